# SPDX-License-Identifier: GPL-2.0-or-later
"""Files of a big-endian board, read on this machine."""

import json
import re

import pytest
from harness import symbols
from harness.runtimes import go_build
from harness.symbols import addresses_in, build, frames, line_of, run

MIPS = "mips-linux-gnu-"
CHAIN = [(name, line_of(name)) for name in ("inner", "middle", "outer")]


def build_mips(folder, *flags, **options):
    return build(folder, *flags, compiler=f"{MIPS}gcc", **options)


def chains(found):
    return [[(at.name.split(".")[0], at.line) for at in place] for place in found]


def names(found):
    return {place[-1].name.split(".")[0] if place else None for place in found}


@pytest.mark.parametrize(
    "flags",
    [
        "-gdwarf-4",
        "-gdwarf-5 -mips16",
        "-mips16 -gz=zlib",
        "-gz=zlib-gnu",
        "-mmicromips",
    ],
)
def test_dwarf_gives_what_binutils_gives(tmp_path, flags):
    program = build_mips(tmp_path, "-fPIC", *flags.split())
    addresses = addresses_in(program, "outer")[::2]
    found = frames(program, addresses)
    assert CHAIN in chains(found)
    assert names(found) == {"outer"}

    # The line table has the odd addresses of compressed code.
    odd = symbols.in_hex(address | 1 for address in addresses)
    lines = run(f"{MIPS}addr2line", "-e", program, stdin=odd)
    expected = [int(line) for line in re.findall(r":(\d+)", lines)]
    assert [place[0].line for place in found] == expected


@pytest.mark.parametrize("version", [4, 5])
def test_split_dwarf_gives_what_whole_dwarf_gives(tmp_path, version):
    flags = ["-mips16", f"-gdwarf-{version}"]
    whole = build_mips(tmp_path, *flags, name="whole")
    addresses = addresses_in(whole, "outer", "main")
    expected = frames(whole, addresses)
    program = build_mips(tmp_path, *flags, "-gsplit-dwarf")
    assert CHAIN in chains(expected)
    assert frames(program, addresses) == expected

    if version == 4:
        (dwo,) = tmp_path.glob("*.dwo")
        # dwp passes over sections of MIPS's own type for DWARF.
        dwo.write_bytes(dwo.read_bytes().replace(b"\x70\0\0\x1e", b"\0\0\0\1"))
        run(f"{MIPS}dwp", "-o", f"{program}.dwp", dwo)
        dwo.unlink()
        assert frames(program, addresses) == expected


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_debuglink_leads_to_the_debug_file(tmp_path, build_id):
    program = build_mips(tmp_path, "-mips16", f"-Wl,--build-id={build_id}")
    addresses, debug = addresses_in(program, "outer"), tmp_path / "p.debug"
    run(f"{MIPS}objcopy", "--only-keep-debug", program, debug)
    run(f"{MIPS}objcopy", "-S", f"--add-gnu-debuglink={debug}", program)
    assert CHAIN in chains(frames(program, addresses))


@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_exports_and_stubs_need_no_section_headers(tmp_path, style):
    flags = ["-mips16", "-fPIE", "-pie", "-rdynamic", f"-Wl,--hash-style={style}"]
    program = build_mips(tmp_path, *flags)
    main, outer = addresses_in(program, "main"), addresses_in(program, "outer")
    stub = re.search(r"(\w+) FUNC +UND clock", run("readelf", "-A", program))[1]
    assert names(frames(program, [int(stub, 16)])) == {"clock@plt"}
    run(f"{MIPS}strip", program)
    symbols.drop_section_headers(program)
    assert names(frames(program, main)) == {"main"}
    assert names(frames(program, outer)) == {None}
    assert names(frames(program, [int(stub, 16) + 12])) == {"clock@plt"}


def test_linkers_mark_lends_no_name(tmp_path):
    source = tmp_path / "start.s"
    source.write_text(".text\n.globl __start\n__start: nop\n")
    program = build_mips(tmp_path, "-nostdlib", "-static", "-g0", source=source)
    start = int(re.search(r"(\w+) T _ftext", run("nm", program))[1], 16)
    assert names(frames(program, [start])) == {"__start"}


def test_module_is_relocated(tmp_path, ehprof):
    module = build_mips(tmp_path, "-r", "-nostdlib", "-Wl,--build-id", name="fs.ko")
    size = len(addresses_in(module, "outer"))
    flags = ["-P", "[kernel.module]fs", "-k", "4096"]
    raw = symbols.raw_profile(module, range(4096, 4096 + size), tmp_path / "r", *flags)
    done = ehprof("symbolize", "--debug-dir", module, "--format=folded", "-o-", raw)
    assert "outer_[k];middle" in done.stdout
    assert "unnamed" not in done.stderr


@pytest.mark.parametrize("stripped", [False, True])
@pytest.mark.parametrize("flags", ["-mips16", "-static -Wl,--no-eh-frame-hdr"])
def test_check_finds_the_tables_that_readelf_lists(tmp_path, ehprof, flags, stripped):
    program = build_mips(tmp_path, "-fasynchronous-unwind-tables", *flags.split())
    identity = symbols.build_id(program)
    listing = run("readelf", "--debug-dump=frames", program).split(".debug_frame")[0]
    spans = re.findall(r"FDE .* pc=(\w+)\.\.(\w+)", listing)
    described = sum(int(end, 16) - int(start, 16) for start, end in spans)
    if stripped:
        symbols.drop_section_headers(program)
    (file,) = json.loads(ehprof("check", "--json", program).stdout)["files"]
    assert file["unwind_bytes"]["eh_frame"] == pytest.approx(described, rel=0.02)
    assert file["build_id"] == identity


@pytest.mark.parametrize(
    ("flag", "variant"),
    [
        ("-mabi=n32", "MIPS n32"),
        ("-mabi=64", "MIPS n64"),
        ("-mmicromips", "microMIPS"),
        ("-march=mips32r6", "MIPS release 6"),
    ],
)
def test_other_kinds_of_mips_are_not_unwound(tmp_path, ehprof, flag, variant):
    source = tmp_path / "small.c"
    source.write_text("int twice(int x) { return 2 * x; }\n")
    library = build_mips(tmp_path, flag, "-shared", "-nostdlib", source=source)
    done = ehprof("check", library, check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert f"is {variant} code" in done.stderr


@pytest.mark.full
def test_go_table_gives_what_the_other_order_gives(tmp_path):
    def starts_of(arch):
        program = go_build("go", tmp_path / arch, GOARCH=arch, CGO_ENABLED="0")
        starts = [at.start for at in symbols.functions(program) if "main." in at.name]
        symbols.drop_section_headers(program)
        return frames(program, starts, "-n")

    big = starts_of("mips")
    assert big and all(place[0].line for place in big)
    assert big == starts_of("mipsle")
