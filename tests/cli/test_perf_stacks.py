# SPDX-License-Identifier: GPL-2.0-or-later
"""The perf backend on the host: stacks are whole, or else cut, and never another's."""

import os
import random
import shutil
import signal
from pathlib import Path

import pytest
from harness import ROOT, derived_corpus, wait_until
from harness.native import is_sampling, native_user
from harness.truth import CHAIN, STARTUP, assert_true_stacks, under_phase

QUERY = (
    "with recursive n(i) as (select 1 union all select i + 1 from n limit 400000) "
    "select count(*) from n where hex(i * 7) || printf('%d', i) like '%12%'"
)
AWK = 'BEGIN { while (i++ < 3e5) { a[i % 99] = sprintf("%g", i / 7); sub(/1/, 2) } }'
PERL = 'my %h; $h{$_ % 9999} .= sprintf("%x", $_) =~ s/a/b/r for 1 .. 600000'
SOURCE = ROOT / "kmod/unwind/cfi_program.c"
STOCK_PROGRAMS = {
    "sqlite3": [":memory:", QUERY],
    "xz": ["-1kf", "-T2", "--block-size=1M", "words"],
    "perl": ["-e", PERL],
    "/usr/bin/gcc": ["-O2", "-c", f"-I{ROOT}/include", SOURCE],
}
NO_TABLES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
LIBRARY = ["-shared", "-fPIC"]
RATE = ["-F", 1999]
CUT_SHORT = "[truncated: stack copy too short]"


@pytest.fixture
def native():
    with native_user() as user:
        user.require_perf()
        yield user


def assert_whole(profile):
    """Nearly all stacks fit a copy, and 99% of those are whole."""
    print(f"{profile.complete_share:.2%} of {profile.total} samples are whole")
    assert profile.total >= 50, profile.summary
    assert profile.share(CUT_SHORT) <= 0.1, profile.cut
    # The fault that grows a stack leaves perf nothing to copy.
    cut = profile.cut.where(lambda s: not s.has(CUT_SHORT) and not s.kernel)
    assert cut.total <= max(5, 0.01 * profile.total), f"{profile.summary}{cut}"


def delivered(profile):
    """A busy host can keep the reader from its rings, which the profile then says."""
    return profile.where(lambda stack: not stack.frames[0].startswith("[lost"))


@pytest.mark.parametrize("name", STOCK_PROGRAMS)
def test_stock_program_is_whole(native, name):
    if not shutil.which(name):
        pytest.skip(f"needs {name}")
    (native.folder / "words").write_text(random.Random(1).randbytes(1 << 20).hex())
    profile = native.record(*RATE, "--", name, *STOCK_PROGRAMS[name])
    assert "backend: perf; the module" in profile.summary
    assert_whole(delivered(profile))


def test_program_with_no_tables_is_whole(native):
    program = native.workload("call_chain", *NO_TABLES)
    profile = delivered(native.record(*RATE, "--", program, "bare", 300))
    pattern = under_phase(CHAIN, root=STARTUP + "main;run_chain;")
    assert_true_stacks(profile.of("bare"), [pattern], "outer;inner")
    assert "rules derived from machine code" in profile.summary


@pytest.mark.full
def test_stripped_busybox_is_whole(native):
    busybox = derived_corpus.debian_file("x86_64", "busybox", "bin/busybox")
    assert_whole(delivered(native.record(*RATE, "--", busybox, "awk", AWK)))


def assert_no_twins(profile, least=20):
    """Each library's samples have a thread name of their own."""
    for name, others in (("loaded", "OUTER INNER"), ("reloaded", "outer inner")):
        own = profile.of(name)
        assert own.total >= least, profile
        false = own.where(lambda s, others=others: {*others.split()} & {*s.frames})
        assert not false.total, false


@pytest.fixture
def swap(native):
    program = native.workload("hard_mappings", "-ldl")
    one = native.workload("call_chain", *LIBRARY, name="one.so")
    two = native.workload("call_chain", *LIBRARY, "-DTWIN", name="two.so")
    return [program, "swap", 800, one, two]


def test_library_that_took_anothers_place_has_its_own_names(native, swap):
    profile = native.record(*RATE, "--", *swap)
    assert_no_twins(profile)
    for name, caller in (("loaded", "outer"), ("reloaded", "OUTER")):
        assert profile.of(name).through(caller).share("main", "run_library") >= 0.95


def test_exec_at_the_same_addresses_gives_each_program_its_names(native):
    one = native.workload("short_life", "-no-pie", name="one")
    two = native.workload("short_life", "-no-pie", "-DWORK=second_work", name="two")
    script = f"for i in $(seq 20); do {one} first 5 {two} second 5; done"
    profile = native.record(*RATE, "--", "sh", "-c", script)
    for name, own, other in (
        ("first", "first_work", "second_work"),
        ("second", "second_work", "first_work"),
    ):
        assert profile.of(name).through("main", "phase", own).total >= 20, profile
        assert not profile.of(name).through(other).total, profile


def test_fork_inherits_the_code(native):
    loop = "i=0; while [ $((i += 1)) -lt 5000 ]; do :; done"
    script = f"for n in $(seq 30); do ({loop}); done"
    assert_whole(delivered(native.record(*RATE, "--", "sh", "-c", script)))


def test_deleted_binary_keeps_its_names(native):
    native.workload("short_life", name="app")
    script = "exec 3<app; rm app; exec /proc/self/fd/3 deleted 300"
    profile = native.record(*RATE, "--", "sh", "-c", script).of("deleted")
    assert profile.share("main", "phase") >= 0.99, profile


def record_while_stopped(native, script, then=":"):
    """The reader sleeps through all of `script`, and then sees `then` run."""
    stopped = "until grep -q 'State:.T' /proc/$PPID/status; do :; done"
    whole = f"kill -STOP $PPID; {stopped}; {script}; kill -CONT $PPID; {then}"
    return native.record("--", "sh", "-c", whole)


@pytest.mark.parametrize("rewrite", ["cp -p two app", "rm app; cp two app"])
def test_file_that_changed_before_it_was_read_lends_no_names(native, rewrite):
    native.workload("call_chain", name="app")
    native.workload("call_chain", "-DTWIN", name="two")
    old = record_while_stopped(native, f"./app old 40; {rewrite}").of("old")
    if not old.total:
        pytest.skip("the rings were full before the program ran")
    assert not old.where(lambda s: {"OUTER", "INNER"} & set(s.frames)).total, old
    assert old.share("[truncated: file unreadable]") >= 0.9, old


def test_lost_samples_stand_in_the_profile(native):
    native.workload("short_life", name="app")
    profile = record_while_stopped(native, "./app early 600", "./app late 100")
    assert profile.through("[lost: ring full]").total >= 300, profile
    assert native.stats["drops"]["ring_full"] >= 300


def test_lost_task_records_lend_no_names(native):
    """New names fill each ring, so that the reader never hears of the exec."""
    one = native.workload("short_life", "-no-pie", name="one")
    two = native.workload("short_life", "-no-pie", "-DWORK=second_work", name="two")
    flood = "for i in $(seq 12000); do printf x >/proc/$$/comm; done"
    script = f"""kill -STOP $PPID
        for cpu in {" ".join(map(str, os.sched_getaffinity(0)))}; do
            taskset -cp $cpu $$ >/dev/null; {flood}
        done
        exec {one} first 5 {two} second 600000"""
    reader = native.start(*native.record_command("-F", 97, "--", "sh", "-c", script))
    children = Path(f"/proc/{reader.pid}/task/{reader.pid}/children")
    if not children.exists():
        pytest.skip("the kernel does not list a process's children")
    child = Path("/proc", wait_until(children.read_text).split()[0])
    wait_until(lambda: (child / "comm").read_text() == "second\n")
    reader.send_signal(signal.SIGCONT)

    def ticks():
        return int((child / "stat").read_text().rsplit(")")[-1].split()[11])

    wait_until(lambda: is_sampling(reader))
    goal = ticks() + 60
    wait_until(lambda: ticks() >= goal)
    reader.terminate()
    profile = native.profile(reader.communicate(timeout=120)[1])
    assert profile.of("second").share("main", "phase", "second_work") >= 0.7, profile
    assert not profile.through("first_work").total, profile
    assert not profile.of("x").through("phase").total, profile


@pytest.mark.full
def test_copy_shrinks_to_shallow_stacks_and_grows_for_deep_ones(native):
    program = native.workload("copy_sizes")
    native.record(*RATE, "--", program, 1, "brief", 1, 200)
    largest = native.stats["ring_bytes"] / native.stats["samples"]
    if largest < 60000:
        pytest.skip("the limit on locked memory leaves no room for large copies")

    phases = ["shallow", 1, 6000, "deep", 40, 600]
    profile = native.record(*RATE, "--", program, 1, *phases)
    assert native.stats["ring_bytes"] / native.stats["samples"] < 0.75 * largest
    assert_whole(profile.of("shallow"))
    assert profile.of("deep").share("run_phases", "under_buffer") >= 0.5, profile


def test_stack_beyond_the_limit_is_cut_and_none_of_it_is_written(native):
    program = native.workload("copy_sizes")
    before = set(native.folder.iterdir())
    profile = native.record(*RATE, "--", program, 1, "huge", 100, 200).of("huge")
    assert profile.share(CUT_SHORT, "under_buffer", "phase") >= 0.95, profile
    assert set(native.folder.iterdir()) == before
    assert "SECRET" not in (native.folder / "out.folded").read_text()
