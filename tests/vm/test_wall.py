# SPDX-License-Identifier: GPL-2.0-or-later
"""A wall-clock profile has all of each thread's time, where that was spent."""

import json
from collections import Counter

import pytest
from harness.dumps import start, start_stuck
from harness.pprof import Pprof

# Guest time counts instructions, so a busy host changes no result.
pytestmark = pytest.mark.guest(icount=True)

SECONDS = 3


def record_wall(vm, *args):
    outputs = ["-o", "/tmp/wall.pb.gz", "--stats", "/tmp/stats"]
    vm.run(["ehprof", "record", "--no-dwarf", "-e", "wall", *outputs, *args])
    profile = Pprof.decode(vm.read("/tmp/wall.pb.gz"))
    assert profile.types[-1] == ("wall", "nanoseconds")
    return profile, json.loads(vm.read("/tmp/stats"))


def seconds_by(profile, key):
    totals = Counter()
    for sample in profile.samples:
        totals[key(sample)] += sample.values[-1] / 1e9
    return totals


def by_thread(profile, label="comm"):
    return seconds_by(profile, lambda sample: sample.labels[label])


def by_state(profile):
    return seconds_by(profile, lambda s: (s.labels["comm"], s.labels["state"]))


def seconds_in(profile, comm, function):
    places = seconds_by(profile, lambda s: (s.labels["comm"], function in s.names))
    return places[comm, True]


def check_times(vm, program):
    pid = start(vm, program, "times").pid
    profile, _ = record_wall(vm, "-d", SECONDS, "-p", pid)
    threads = by_thread(profile)
    print(threads, by_state(profile))
    comms = ["hangs", "sleeper", "napper", "mixed"]
    assert threads == pytest.approx(dict.fromkeys(comms, SECONDS), rel=0.03)
    for comm, function, share in [
        ("sleeper", "sleeper", 1),
        ("napper", "short_nap", 0.25),
        ("napper", "long_nap", 0.75),
        ("mixed", "work", 0.25),
        ("mixed", "short_nap", 0.75),
    ]:
        found = seconds_in(profile, comm, function) / SECONDS
        assert found == pytest.approx(share, abs=0.03), (comm, function)
    states = by_state(profile)
    assert states["sleeper", "sleeping"] == threads["sleeper"]
    assert states["mixed", "running"] / SECONDS == pytest.approx(0.25, abs=0.03)


def test_each_thread_has_all_the_time_in_the_right_places(vm, workload):
    check_times(vm, workload("hangs"))


@pytest.mark.full
@pytest.mark.guest(small=True)
@pytest.mark.arch("armhf", "mips", each=True)
def test_a_board_has_the_same_times(vm, workload):
    check_times(vm, workload("hangs"))


@pytest.mark.full
def test_threads_that_share_a_cpu_are_runnable_for_the_rest(vm, workload):
    pids = [start(vm, workload("hangs"), "busy").pid for _ in range(2)]
    profile, _ = record_wall(vm, "-d", 1, "-p", pids[0], "-p", pids[1])
    states = by_state(profile)
    running, runnable = states["spinner", "running"], states["spinner", "runnable"]
    assert running + runnable == pytest.approx(2, rel=0.03)
    assert running == pytest.approx(1, rel=0.1)
    assert seconds_in(profile, "spinner", "spinner") == pytest.approx(2, rel=0.03)


def test_a_thread_that_has_not_run_is_not_read_again(vm, workload):
    """It is counted once a second, for the sake of a timeline."""
    pid = start_stuck(vm, workload("hangs"), "default", 46)
    profile, stats = record_wall(vm, "-d", SECONDS, "-p", pid)
    times = list(by_thread(profile, "tid").values())
    assert times == pytest.approx([SECONDS] * 50, rel=0.03)
    assert stats["stacks_read"] == 50, stats


def test_a_command_counts_from_its_start_to_its_end(vm):
    script = "/vm/busybox/sleep 2; :"
    profile, _ = record_wall(vm, "--", "/vm/busybox/sh", "-c", script)
    assert by_state(profile)["sleep", "sleeping"] == pytest.approx(2, rel=0.03)


@pytest.mark.parametrize("event", ["cpu-clock", "page-faults"])
def test_a_process_that_is_wholly_blocked_gets_advice_that_works(vm, workload, event):
    pid = start_stuck(vm, workload("hangs"), "default")
    done = vm.run(["ehprof", "record", "-e", event, "-d", 0.2, "-p", pid, "-o", "out"])
    assert f"see where it waits with -e wall or 'ehprof dump -p {pid}'" in done.stderr
