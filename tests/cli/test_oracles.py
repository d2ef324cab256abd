# SPDX-License-Identifier: GPL-2.0-or-later
"""The unwinder agrees with libdw, with a shadow stack and with gdb."""

from pathlib import Path

import pytest
from harness import build_workload
from harness.derived_corpus import BARE_FLAGS, debian_file, without_tables
from harness.oracles import compare_with_gdb, counts_in, output_of, single_step, tool
from vmlib.arch import ARCHES
from vmlib.debian import Archive
from vmlib.host import ROOT, run
from vmlib.sysroot import musl_sysroot

FLAGS = ["-D_GNU_SOURCE", "-funwind-tables"]
C_LIBRARIES = [
    "/usr/lib/x86_64-linux-gnu/libc.so.6",
    "/usr/lib32/libc.so.6",
    "/usr/aarch64-linux-gnu/lib/libc.so.6",
]
FOLDERS = ["/usr/bin", "/usr/lib/x86_64-linux-gnu", "/usr/aarch64-linux-gnu/lib"]
# ET_EXEC or ET_DYN, then the machine: x86-64, i386 or arm64.
PROGRAM_HEADERS = {bytes([t, 0, m, 0]) for t in (2, 3) for m in (62, 3, 183)}

PYTHON = "import json, re\nwhile 1: re.sub('[0-4]+', '', json.dumps([*range(999)]))"
PERL = "sub f { my $n = shift; @a = sort { f($n - 1) } 1, 2 if $n } f(30) while 1"
SQL = "with recursive c(x) as (select 1 union select x + 1 from c) select sum(x) from c"
PROGRAMS = {
    "python": ["/usr/bin/python3", "-I", "-S", "-c", PYTHON],
    "perl": ["perl", "-e", PERL],
    "sqlite": ["sqlite3", ":memory:", SQL],
    "awk": ["awk", "BEGIN { while (1) { s = sin(i++); sub(/1/, 2, s) } }"],
    "bash": ["bash", "-c", "f() { x=$((x + 1)); y=${x//1/2}; }; while :; do f; done"],
    "openssl": ["openssl", "speed", "-seconds", "1", "sha256", "rsa2048", "ecdsap256"],
}


def is_program(path):
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.read(20)
    return header.startswith(b"\x7fELF") and header[16:] in PROGRAM_HEADERS


def assert_rules_equal_libdw(files):
    *differences, summary = output_of(tool("oracle_rules"), *files)
    print(summary)
    assert differences == []
    assert counts_in(summary)["rows"] > 100 * len(files)


def test_rules_of_the_c_libraries_equal_libdw():
    assert_rules_equal_libdw(C_LIBRARIES)


@pytest.mark.full
def test_rules_of_every_installed_program_equal_libdw():
    files = [p for folder in FOLDERS for p in Path(folder).iterdir() if is_program(p)]
    assert len(files) >= 500
    assert_rules_equal_libdw(files)


def assert_true_at_every_step(result, least_steps, least_whole=0.99):
    assert result.steps >= least_steps
    assert not result.wrong, result.places[:20]
    assert result.whole >= least_whole * result.steps, result.places[:20]


@pytest.mark.parametrize(
    "flags",
    [
        ["-static"],
        ["-static", "-specs=/usr/lib/x86_64-linux-musl/musl-gcc.specs"],
        pytest.param(["-fuse-ld=lld", "-Wl,-z,lazy"], marks=pytest.mark.full),
    ],
    ids=["static", "musl", "lld"],
)
def test_every_instruction_of_a_short_life_has_its_true_stack(flags):
    program = build_workload("every_step", *FLAGS, *flags)
    assert_true_at_every_step(single_step(200_000, program), 1000)


@pytest.mark.full
def test_every_instruction_of_the_i386_dynamic_linker_has_its_true_stack():
    program = build_workload("every_step", *FLAGS, "-m32")
    assert_true_at_every_step(single_step(200_000, program), 40_000)


@pytest.mark.parametrize("arch", ["arm64", "armhf"])
def test_every_instruction_on_arm_has_its_true_stack(arch):
    flags = ["-mbranch-protection=standard"] if arch == "arm64" else []
    program = build_workload("every_step", *FLAGS, *flags, "-static", arch=arch)
    result = single_step(100_000, program, "no signals", arch=arch)
    assert_true_at_every_step(result, 1000)


@pytest.mark.full
@pytest.mark.parametrize(
    ("arch", "flags"),
    [
        ("mips", ["-Os", "-mips16"]),
        ("mipsel", ["-static"]),
        ("riscv64", []),
        ("armel", []),
    ],
)
def test_every_instruction_of_glibc_on_a_board_has_its_true_stack(arch, flags):
    program = build_workload("every_step", "-D_GNU_SOURCE", *flags, arch=arch)
    result = single_step(200_000, program, "no signals", arch=arch)
    assert_true_at_every_step(result, 5000)


@pytest.mark.full
@pytest.mark.parametrize("arch", ["mips", "riscv64", "i386", "armel"])
def test_every_instruction_of_musl_on_a_board_has_its_true_stack(arch, tmp_path):
    source, program = ROOT / "tests/workloads/every_step.c", tmp_path / "program"
    compiler = musl_sysroot(ARCHES[arch]) / "gcc"
    # Debian 12's RISC-V linker crashes on the DWARF of Debian 13's musl.
    flags = ["-Os", "-D_GNU_SOURCE", "-static", "-Wl,--strip-debug"]
    run(compiler, *flags, source, "-o", program)
    bare = without_tables(program, arch, tmp_path / "bare")
    assert_true_at_every_step(single_step(50_000, bare, "no signals", arch=arch), 5000)


@pytest.mark.full
@pytest.mark.parametrize("arch", ["riscv64", "i386", "armel"])
def test_every_instruction_of_a_shared_musl_has_its_true_stack(arch, tmp_path):
    """Its dynamic linker jumps to the program, and leaves a stale return address."""
    Archive(ARCHES[arch].suite, ARCHES[arch].debian).unpack(["musl"], tmp_path)
    (libc,) = tmp_path.glob("**/libc.so")
    source, program = ROOT / "tests/workloads/every_step.c", tmp_path / "program"
    flags = ["-Os", "-D_GNU_SOURCE", f"-L{libc.parent}", f"-Wl,-dynamic-linker,{libc}"]
    compiler = musl_sysroot(ARCHES[arch]) / "gcc"
    run(compiler, *flags, "-Wl,--strip-debug", source, "-o", program)
    result = single_step(200_000, program, "no signals", arch=arch)
    assert_true_at_every_step(result, 5000)


def test_the_stack_is_true_in_a_system_call_that_the_cfi_leaves_out(tmp_path):
    """This is musl's inline assembly for five arguments, around getpid."""
    code = """.set noreorder | .globl __start
    __start: jal wrapper | nop | li $2, 4001 | syscall
    wrapper: .cfi_startproc | addiu $sp, -24 | .cfi_def_cfa_offset 24
        sw $31, 20($sp) | .cfi_offset 31, -4
        addiu $sp, -32 | sw $8, 16($sp) | li $2, 4020 | syscall | addiu $sp, 32
        lw $31, 20($sp) | jr $31 | addiu $sp, 24 | .cfi_endproc"""
    source, program = tmp_path / "code.s", tmp_path / "program"
    source.write_text(code.replace(" | ", "\n") + "\n")
    flags = ["-static", "-nostdlib", *BARE_FLAGS["mips"]]
    run("mips-linux-gnu-gcc", *flags, source, "-o", program)
    assert_true_at_every_step(single_step(100, program, arch="mips"), 11, 1)


@pytest.mark.full
@pytest.mark.parametrize("arch", ["i386", "armel"])
def test_every_instruction_of_a_bare_busybox_has_its_true_stack(arch, tmp_path):
    stock = debian_file(arch, "busybox-static", "bin/busybox")
    bare = without_tables(stock, arch, tmp_path / "busybox")
    result = single_step(40_000, bare, *PROGRAMS["awk"], arch=arch)
    assert_true_at_every_step(result, 40_000)


@pytest.mark.full
@pytest.mark.parametrize("name", ["python", "perl", "sqlite", "bash"])
def test_every_instruction_of_a_real_program_has_its_true_stack(name):
    assert_true_at_every_step(single_step(1_000_000, *PROGRAMS[name]), 1_000_000)


@pytest.mark.full
def test_every_instruction_of_openssl_assembly_has_its_true_stack():
    program = build_workload("ciphers", "-static", "-lcrypto")
    assert_true_at_every_step(single_step(1_000_000, program), 100_000)


@pytest.mark.full
@pytest.mark.parametrize(
    ("arch", "flags"), [("arm64", []), ("armhf", ["-mthumb"]), ("armhf", ["-marm"])]
)
def test_every_instruction_of_dynamic_linking_on_arm_has_its_true_stack(arch, flags):
    program = build_workload("every_step", *FLAGS, *flags, arch=arch)
    result = single_step(1_000_000, program, "no signals", arch=arch)
    assert_true_at_every_step(result, 40_000)


@pytest.mark.parametrize(
    "flags",
    [
        ["-mthumb", "-fexceptions"],
        pytest.param(["-marm", "-O0"], marks=pytest.mark.full),
        pytest.param(["-marm", "-Os"], marks=pytest.mark.full),
    ],
    ids=" ".join,
)
def test_exidx_is_true_at_every_call(flags):
    program = build_workload("every_step", *FLAGS, *flags, "-static", arch="armhf")
    result = single_step(10_000, program, "no signals", arch="armhf", calls_only=True)
    assert not result.wrong, result.places
    # Most of the C library has no entries, but the program's own calls do.
    assert result.whole >= 20, result.places


def assert_same_as_gdb(name, stops):
    verdicts = compare_with_gdb(stops, *PROGRAMS[name])
    # A program that runs for a set time can end before the last stop.
    assert verdicts["same"] >= max(stops / 5, 0.97 * verdicts.total()), verdicts
    assert not [v for v in verdicts if v.startswith(("wrong", "shorter"))], verdicts


def test_stacks_equal_gdb():
    assert_same_as_gdb("bash", 100)


@pytest.mark.full
@pytest.mark.parametrize("name", PROGRAMS)
def test_stacks_of_real_programs_equal_gdb(name):
    assert_same_as_gdb(name, 500)
