# SPDX-License-Identifier: GPL-2.0-or-later
"""Profiles of blocked time and of page faults."""

import json

import pytest
from harness import record
from harness.pprof import Pprof


def record_or_skip(vm, event, *arguments):
    command = ["ehprof", "record", "--no-dwarf", "-e", event, *arguments]
    needs = "TRACEPOINTS" if event == "off-cpu" else "PERF_EVENTS"
    if event == "off-cpu" and needs not in vm.kernel.config:
        pytest.skip("with no tracepoints, waits are found in rounds: see test_waits.py")
    result = vm.run(command, check=False)
    if vm.kernel.config.get(needs) != "y":
        assert result.returncode == 1 and f"CONFIG_{needs}" in result.stderr
        pytest.skip(f"this kernel has no CONFIG_{needs}, and the refusal says so")
    assert result.returncode == 0, result.stderr
    return result


# Such a guest has one CPU, and its timers keep time whatever the host's load.
ONE_CPU = pytest.mark.guest(icount=True)


@pytest.mark.parametrize(
    "flag", ["-O2", pytest.param("-fno-omit-frame-pointer", marks=ONE_CPU)]
)
def test_each_wait_has_its_time_its_stack_and_its_kind(vm, workload, tmp_path, flag):
    """With a frame pointer, old x86 kernels make the module look for it."""
    waits = workload("waits", flag)
    result = record_or_skip(vm, "off-cpu", "-o", "off.pb.gz", "--", waits)
    profile = Pprof.decode((tmp_path / "off.pb.gz").read_bytes())
    kinds = {"mutex": "lock", "pipe": "pipe", "time": "sleep"}
    for (name, kind), ms in zip(kinds.items(), result.stdout.split(), strict=True):
        blocked_ns = sum(
            sample.values[-1]
            for sample in profile.samples
            if {"main", f"wait_for_{name}"} <= set(sample.names)
            and sample.labels["wait"] == kind
        )
        assert blocked_ns / 1e6 == pytest.approx(int(ms), rel=0.1), result.stderr


@ONE_CPU
def test_a_storm_of_switches_is_thinned_without_bias(vm, workload, tmp_path):
    """Of two processes that take turns on one CPU, one is always blocked."""
    command = ["taskset", "1", workload("fixed_work"), 0, 2, 20]
    options = ["-F", 200, "-o", "off.pb.gz", "--stats", "stats"]
    result = record_or_skip(vm, "off-cpu", *options, "--", *command)
    profile = Pprof.decode((tmp_path / "off.pb.gz").read_bytes())
    stats = json.loads((tmp_path / "stats").read_text())
    assert stats["samples"] < 200 + 2 * 200 * profile.duration_ns / 1e9
    assert stats["drops"]["task_changed"] <= 0.01 * stats["samples"], stats
    blocked_ns = sum(s.values[-1] for s in profile.samples if "ping_pong" in s.names)
    # The warm-up adds a quarter. A task that is preempted instead does not count.
    assert 0.3 < blocked_ns / (1.25 * int(result.stdout)) < 1.6


@ONE_CPU
def test_page_faults_go_to_the_stacks_that_grow(vm, workload):
    command = ["-F", 5000, "--", workload("waits"), "faults"]
    record_or_skip(vm, "page-faults", "-o", "/dev/null", "--", "true")
    profile = record(vm, "-e", "page-faults", *command)
    # After a back-off these are estimates, from several hundred samples each.
    assert profile.through("grow_much", "touch").total == pytest.approx(3000, rel=0.25)
    assert profile.through("grow_little", "touch").total == pytest.approx(1000, rel=0.4)
