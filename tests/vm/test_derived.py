# SPDX-License-Identifier: GPL-2.0-or-later
"""Programs with no unwind tables give whole stacks, through derived rules."""

import random
import re

import pytest
from harness import derived_corpus, record
from harness.oracles import output_of, tool

# Guest time counts instructions, so a busy host changes no result.
pytestmark = pytest.mark.guest(icount=True)

RATE = ["-F", 2999]
WHOLE = 0.95
NO_TABLES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
MUSL = ["-static", "-specs=/usr/lib/x86_64-linux-musl/musl-gcc.specs"]
UNNAMED = re.compile(r"busybox\+0x[0-9a-f]+")
AWK = 'BEGIN { while (i++ < 20000) { a[i % 99] = sprintf("%g", i / 7); sub(/1/, 2) } }'
SHELL = "f() { y=${x#1}; }; while [ $((x += 1)) -lt 20000 ]; do f; done"
APPLETS = {
    "awk": [AWK],
    "sh": ["-c", SHELL],
    "gzip": ["-9kf", "/tmp/words", "/tmp/words"],
    "sort": ["-k2", "-o/dev/null", "/tmp/words", "/tmp/words"],
}
# By package: the program's path, then its arguments.
STOCK_PROGRAMS = {
    "dash": ["bin/dash", *APPLETS["sh"]],
    "gzip": ["bin/gzip", *APPLETS["gzip"]],
    "mawk": ["usr/bin/mawk", AWK],
    "xz-utils": ["usr/bin/xz", "-1kf", "/tmp/words"],
}


@pytest.fixture
def words(vm):
    dice = random.Random(1)
    lines = (f"{dice.random()} {dice.getrandbits(40):x}\n" for _ in range(10_000))
    vm.write("/tmp/words", "".join(lines).encode())


@pytest.fixture
def busybox(vm):
    """The one that is linked dynamically, with next to no tables."""
    return derived_corpus.debian_file(vm.arch, "busybox", "bin/busybox")


def installed(vm, program):
    vm.write(f"/tmp/{program.name}", program.read_bytes(), 0o755)
    return f"/tmp/{program.name}"


def assert_whole(profile):
    print(f"{profile.complete_share:.2%} of {profile.total} samples are whole")
    print(profile.summary)
    assert profile.total >= 100
    assert profile.complete_share >= WHOLE, profile.cut


def assert_functions_are_grouped(profile, busybox):
    spans = output_of(tool("derive_dump"), busybox)
    # In this file, the code's addresses are its offsets.
    starts = {f"busybox+0x{span.split()[2]}" for span in spans}
    names = {f for stack in profile for f in stack.frames if UNNAMED.fullmatch(f)}
    assert len(names & starts) >= 5
    # The entry point's rule is a stub's, which names no function.
    strays = profile.where(lambda stack: (names - starts).intersection(stack.user[1:]))
    assert strays.total <= 0.1 * profile.total, names - starts


@pytest.mark.parametrize(
    "applet",
    ["awk", *(pytest.param(a, marks=pytest.mark.full) for a in ("sh", "gzip", "sort"))],
)
def test_busybox_has_whole_stacks(vm, words, busybox, applet):
    command = [installed(vm, busybox), applet, *APPLETS[applet]]
    profile = record(vm, *RATE, "--", *command)
    assert_whole(profile)
    assert "derived" in profile.summary
    assert_functions_are_grouped(profile, busybox)


def test_derivation_can_be_turned_off(vm, busybox):
    command = [installed(vm, busybox), "awk", "BEGIN { while (i++ < 30000); }"]
    profile = record(vm, *RATE, "--no-derive", "--", *command)
    in_program = profile.where(lambda s: any("busybox+" in f for f in s.user))
    assert in_program.total and in_program.complete_share < 0.5
    assert "derived" not in profile.summary


@pytest.mark.arch("x86_64")
def test_a_static_musl_program_with_no_tables_has_whole_stacks(vm, workload):
    program = workload("frame_shapes", *NO_TABLES, *MUSL)
    profile = record(vm, *RATE, "--", program, 14_000)
    assert_whole(profile)
    assert profile.share("main", "run_shapes") > 0.1
    assert profile.share("start", "run_shapes") > 0.1
    in_leaf = profile.through("leaf")
    assert in_leaf.share("run_shapes") >= WHOLE, in_leaf


@pytest.mark.full
@pytest.mark.arch("armhf")
@pytest.mark.parametrize("name", STOCK_PROGRAMS)
def test_stock_armhf_programs_have_whole_stacks_through_glibc(vm, words, name):
    path, *arguments = STOCK_PROGRAMS[name]
    program = derived_corpus.debian_file(vm.arch, name, path)
    profile = record(vm, *RATE, "--", installed(vm, program), *arguments)
    assert_whole(profile)
    assert profile.share("__libc_start_main") >= 0.5, profile
