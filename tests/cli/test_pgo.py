# SPDX-License-Identifier: GPL-2.0-or-later
"""Sample profiles for clang and gcc, from samples placed with llvm-symbolizer."""

import json
import os
import re
import shutil
import struct
import subprocess

import pytest
from harness import ROOT, symbols
from harness.pprof import Line, Location, Mapping, Pprof

SOURCE = ROOT / "tests/workloads/pgo_dispatch.c"
ONE_LINE = ROOT / "tests/workloads/pgo_one_line.c"
# The variable holds the paths of more versions to test, with spaces between.
GCCS = ["gcc", *os.environ.get("EHPROF_TEST_GCCS", "").split()]
FLAGS = {"clang": ["-fdebug-info-for-profiling"], "gcc": []}


def run(*command, **options):
    return subprocess.run(
        command, check=True, capture_output=True, text=True, **options
    )


def line_of(text):
    lines = SOURCE.read_text().splitlines()
    return next(i for i, line in enumerate(lines, 1) if text in line)


def make_profile(compiler, folder):
    """Builds the program, and samples it at known lines in two processes."""
    program = folder / "app"
    run(compiler, "-O2", "-g", "-pie", "-fPIE", *FLAGS[compiler], "-o", program, SOURCE)
    listing = run("objdump", "-d", "--no-show-raw-insn", "-j.text", program).stdout
    addresses = [f"0x{a}" for a in re.findall(r"^ +(\w+):", listing, re.M)]
    places = {}
    answers = run("llvm-symbolizer", "--output-style=JSON", "-e", program, *addresses)
    for answer in json.loads(answers.stdout):
        line = answer["Symbol"][0]["Line"]
        places.setdefault(line, []).append(int(answer["Address"], 16))
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]
    profile = Pprof()
    for start in (0x10000000, 0x20000000):
        mapping = Mapping("/elsewhere/renamed", build_id, start)

        def at(mark, index=-1, mapping=mapping):
            address = mapping.start + places[line_of(f"/* {mark} */")][index]
            return Location((), mapping, address)

        profile.add([at("MAIN"), at("CALL"), at("MIX", 0)], 4000)
        profile.add([at("MAIN"), at("CALL"), at("MIX", 1)], 1000)
        profile.add([at("MAIN"), at("CALL"), at("RARE")], 5)
        profile.add([at("MAIN"), at("CALL")], 3000)
        profile.add([at("MAIN"), at("LOOP")], 2000)
        profile.add([at("MAIN"), "in_another_binary"], 70)
    return program, profile.save(folder / "cpu")


def test_clang_reads_lines_inlines_and_call_targets(ehprof, tmp_path):
    program, cpu = make_profile("clang", tmp_path)
    out = tmp_path / "app.prof"
    ehprof("report", "--format", "llvm", "--binary", program, "-o", out, cpu)
    text = re.sub(r"\.\d+:", ":", out.read_text())
    call = line_of("/* CALL */") - line_of("int drive(")
    # A line counts as its hottest instruction, over all processes.
    assert "usual:10000:8000\n 2: mix:10000\n  2: 8000\n" in text.replace(
        "\n   ", "\n  "
    )
    assert re.search(
        rf"^ {call}: 6000 (usual:10000 rare:10|rare:10 usual:10000)$", text, re.M
    )
    run("llvm-profdata", "show", "--sample", out)

    flags = ["-O2", "-g", *FLAGS["clang"], f"-fprofile-sample-use={out}"]
    flags += ["-Rpass-analysis=sample-profile", "-Rpass=pgo-icall-prom"]
    remarks = run("clang", *flags, "-o", program, SOURCE).stderr
    assert re.search(rf":{line_of('/* LOOP */')}:.*Applied 4000 samples", remarks)
    assert "Promote indirect call to usual" in remarks


def test_gcc_reads_counts_and_call_targets(ehprof, tmp_path):
    program, cpu = make_profile("gcc", tmp_path)
    out = tmp_path / "app.gcov"
    ehprof("report", "--format", "gcov", "--binary", program, "-o", out, cpu)
    flags = [
        "-O2",
        "-g",
        f"-fauto-profile={out}",
        "-fdump-ipa-afdo-details-blocks=dump",
    ]
    assert not run("gcc", *flags, "-o", program, SOURCE, cwd=tmp_path).stderr
    dump = (tmp_path / "dump").read_text()
    assert "count 6000 (auto FDO)" in dump
    assert re.search(r"Indirect call -> direct call .* => usual", dump)


def profile_one_line(compiler, folder):
    """Gives 5,000 samples to each instruction of a loop, and 1 to the others."""
    program = folder / "app"
    run(compiler, "-O2", "-g", "-Wl,--build-id", "-o", program, ONE_LINE)
    listing = run("objdump", "--disassemble=spin", "--no-show-raw-insn", program).stdout
    jumps = re.findall(r"^ +(\w+):\tj\w+ +(\w+) <", listing, re.M)
    last, first = next(
        (int(at, 16), int(to, 16)) for at, to in jumps if int(to, 16) < int(at, 16)
    )
    segments = run("readelf", "-lW", program).stdout
    offset, start = re.search(r"LOAD +(\w+) (\w+) .* R E ", segments).groups()
    mapping = Mapping(
        "app", symbols.build_id(program), int(start, 0), file_offset=int(offset, 0)
    )
    profile = Pprof()
    for text in re.findall(r"^ +(\w+):", listing, re.M):
        address = int(text, 16)
        count = 5000 if first <= address <= last else 1
        profile.add([Location((), mapping, address)], count)
    return program, profile.save(folder / "cpu")


def count_of_loop(compiler, profile):
    """What gcc takes for the block that multiplies, against the function's entry."""
    flags = [
        "-O2",
        "-g",
        f"-fauto-profile={profile}",
        "-fdump-ipa-afdo-details-blocks=dump",
    ]
    assert not run(compiler, *flags, "-c", ONE_LINE, cwd=profile.parent).stderr
    dump = (profile.parent / "dump").read_text()
    blocks = dump[dump.rindex("basic block 2,") :].split("basic block ")
    loop = next(block for block in blocks if "* 2654435761" in block)
    entry = re.search(r"ENTRY .* count:(\d+)", blocks[1])[1]
    return int(re.search(r"count (\d+)", loop)[1]) / max(int(entry), 1)


@pytest.mark.parametrize("compiler", GCCS)
def test_loop_on_one_line_is_hot_for_each_gcc(ehprof, tmp_path, compiler):
    program, cpu = profile_one_line(compiler, tmp_path)
    out = tmp_path / "app.gcov"
    ehprof("report", "-f", "gcov", "--binary", program, "-o", out, cpu)
    assert count_of_loop(compiler, out) > 100

    # Without the binary there are no discriminators, and PATH has the gcc.
    ehprof("report", "-f", "pprof", "--binary", program, "-o", tmp_path / "named", cpu)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/gcc").symlink_to(shutil.which(compiler))
    path = {**os.environ, "PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    ehprof("report", "-f", "gcov", "-o", out, tmp_path / "named", env=path)
    assert count_of_loop(compiler, out) > 100


@pytest.mark.parametrize("compiler", GCCS[1:])
def test_named_gcc_reads_the_profile_of_another(ehprof, tmp_path, compiler):
    program, cpu = profile_one_line("gcc", tmp_path)
    out, version = tmp_path / "app.gcov", run(compiler, "-dumpversion").stdout.strip()
    ehprof(
        "report", "-f", "gcov", "--gcc", version, "--binary", program, "-o", out, cpu
    )
    assert count_of_loop(compiler, out) > 100


@pytest.mark.parametrize(("gcc", "version"), [("11", 1), ("14.2.0", 2), ("16", 3)])
def test_format_follows_the_named_gcc(ehprof, tmp_path, gcc, version):
    at = Location((Line("f", 12, 10),), Mapping("app"), 1)
    path = Pprof().add([at], 5).save(tmp_path / "p")
    written = ehprof("report", "-f", "gcov", "--gcc", gcc, path, text=False).stdout
    assert written[:8] == struct.pack("=II", 0x67636461, version)
    second_block = struct.pack("=IIQ", 2 << 16 | 1, 0, 5)
    assert (second_block in written) == (version > 1)


def test_binary_names_a_table_too(ehprof, tmp_path):
    program, cpu = make_profile("gcc", tmp_path)
    folded = ehprof("report", "-f", "folded", "--binary", program, cpu).stdout
    assert "main;drive;usual;mix_[i] 10000\n" in folded


def test_another_build_is_refused(ehprof, tmp_path):
    _, cpu = make_profile("gcc", tmp_path)
    for name, words in (("renamed", "not the build"), ("other", "no addresses in")):
        run("gcc", "-O0", "-o", tmp_path / name, SOURCE)
        done = ehprof(
            "report", "-f", "llvm", "--binary", tmp_path / name, cpu, check=False
        )
        assert done.returncode == 1
        assert words in done.stderr


@pytest.mark.parametrize(
    ("symbol", "expected"),
    [("f.isra.0", "f"), ("_Z1f.__uniq.12.cold", "_Z1f.__uniq.12"), ("a:1\nb", None)],
)
def test_profile_with_lines_needs_no_binary(ehprof, tmp_path, symbol, expected):
    at = Location((Line("f()", 12, 10, system_name=symbol),), Mapping("app"), 1)
    path = Pprof().add([at], 5).save(tmp_path / "p")
    text = ehprof("report", "-f", "llvm", path, check=False).stdout
    assert text == (f"{expected}:5:5\n 2: 5\n" if expected else "")
