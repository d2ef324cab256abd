# SPDX-License-Identifier: GPL-2.0-or-later
"""Programs with no unwind tables give whole stacks, through derived rules."""

import random
import re
import shutil

import pytest
from harness import derived_corpus, record
from harness.oracles import output_of, tool

WHOLE = 0.95
NO_TABLES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
MUSL = ["-static", "-specs=/usr/lib/x86_64-linux-musl/musl-gcc.specs"]
UNNAMED = re.compile(r"busybox\+0x[0-9a-f]+")
# Each runs until it is stopped. BUSYBOX stands for the program.
APPLETS = {
    "awk": "BUSYBOX awk 'BEGIN { for (;;) { a[i++ % 99] = sin(i); sub(/1/, 2, a[1]) } }'",
    "sh": "BUSYBOX sh -c 'f() { x=$((x + 1)); y=${x#1}; }; while :; do f; done'",
    "gzip": "while :; do BUSYBOX gzip -9 -c /tmp/words; done",
    "sort": "while :; do BUSYBOX sort -k2 /tmp/words; done",
}
STOCK_PROGRAMS = {
    "gzip": "while :; do gzip -9 -c /tmp/words /tmp/words /tmp/words; done",
    "mawk": "mawk 'BEGIN { for (;;) a[i++ % 99] = sprintf(\"%g\", sin(i)) }'",
    "xz": "while :; do cat /tmp/words; done | xz -1",
    "sqlite3": """sqlite3 :memory: 'with recursive c(x) as (select 1 union
        select x + 1 from c) select max(printf("%d", x)) from c'""",
}


@pytest.fixture
def words(vm):
    dice = random.Random(1)
    lines = (f"{dice.random()} {dice.getrandbits(40):x}\n" for _ in range(10_000))
    vm.write("/tmp/words", "".join(lines).encode())


@pytest.fixture
def busybox(vm, tmp_path):
    return shutil.copy(derived_corpus.dynamic_busybox(vm.arch), tmp_path)


def profile_of(vm, script, *options, seconds=2):
    command = ["sh", "-c", f"exec >/dev/null; {script}"]
    return record(vm, "--no-dwarf", "-F", 299, "-d", seconds, *options, "--", *command)


def assert_whole(profile):
    print(f"{profile.complete_share:.2%} of {profile.total} samples are whole")
    assert profile.total >= 100
    assert profile.complete_share >= WHOLE, profile.cut


@pytest.mark.parametrize(
    "applet",
    ["awk", *(pytest.param(a, marks=pytest.mark.full) for a in ("sh", "gzip", "sort"))],
)
def test_busybox_has_whole_stacks(vm, words, busybox, applet):
    profile = profile_of(vm, APPLETS[applet].replace("BUSYBOX", busybox))
    assert_whole(profile.of("busybox"))
    assert "derived" in profile.summary


def test_a_function_without_a_name_is_one_frame(vm, busybox):
    script = APPLETS["awk"].replace("BUSYBOX", busybox)
    profile = profile_of(vm, script).of("busybox")
    names = {f for stack in profile for f in stack.frames if UNNAMED.fullmatch(f)}
    spans = output_of(tool("derive_dump"), busybox)
    # In a position-independent file, code's addresses are its offsets.
    starts = {f"busybox+0x{span.split()[2]}" for span in spans}
    assert len(names) >= 5
    assert profile.where(
        lambda stack: starts.issuperset(names.intersection(stack.frames))
    ).total >= 0.9 * profile.total, names - starts


def test_derivation_can_be_turned_off(vm, busybox):
    script = APPLETS["awk"].replace("BUSYBOX", busybox)
    profile = profile_of(vm, script, "--no-derive", seconds=1)
    assert profile.of("busybox").complete_share < 0.1
    assert "derived" not in profile.summary


@pytest.mark.arch("x86_64")
def test_a_static_musl_program_with_no_tables_has_whole_stacks(vm, workload):
    program = workload("frame_shapes", *NO_TABLES, *MUSL)
    profile = profile_of(vm, f"exec {program} 1000000000").of("frame_shapes")
    assert_whole(profile)
    assert profile.share("main", "run_shapes") > 0.1
    assert profile.share("start", "run_shapes") > 0.1
    in_leaf = profile.through("leaf")
    assert in_leaf.share("run_shapes") >= WHOLE, in_leaf


@pytest.mark.full
@pytest.mark.arch("armhf")
@pytest.mark.packages("gzip", "mawk", "xz-utils", "sqlite3")
@pytest.mark.parametrize("name", STOCK_PROGRAMS)
def test_stock_armhf_programs_have_whole_stacks_through_glibc(vm, words, name):
    profile = profile_of(vm, STOCK_PROGRAMS[name], seconds=5).of(name)
    assert_whole(profile)
    assert profile.share("__libc_start_main") >= 0.9, profile
