# SPDX-License-Identifier: GPL-2.0-or-later
"""Time spent waiting for a lock goes to the stack that held it."""

import pytest
from harness.pprof import Pprof

# Such a guest's timers keep time whatever the host's load.
pytestmark = pytest.mark.guest(icount=True)
MUSL = ["-static", "-specs=/usr/lib/x86_64-linux-musl/musl-gcc.specs"]
# In the order in which the workload prints their times, with each lock's name.
HOLDERS = {
    "hold_global": "table_lock",
    "hold_on_heap": "",
    "hold_inheriting": "inheriting_lock",
    "hold_to_write": "routes_lock",
}


def contention(vm, program):
    """The profile, and the nanoseconds that the program waited for each lock."""
    command = ["ehprof", "record", "--no-dwarf", "-e", "mutex", "-o", "/tmp/m.pb.gz"]
    done = vm.run([*command, "--", program], check=False)
    if "TRACEPOINTS" not in vm.kernel.config:
        assert done.returncode == 1 and "CONFIG_TRACEPOINTS" in done.stderr
        pytest.skip("this kernel has no CONFIG_TRACEPOINTS, and the refusal says so")
    assert done.returncode == 0, done.stderr
    waited = [int(ms) * 1e6 for ms in done.stdout.split()]
    return Pprof.decode(vm.read("/tmp/m.pb.gz")), waited


def delay(samples):
    return sum(sample.values[1] for sample in samples)


@pytest.mark.parametrize("flags", [[], MUSL], ids=["glibc", "musl"])
def test_the_slow_holder_is_charged_and_the_idle_are_not(vm, workload, flags):
    if flags and vm.arch != "x86_64":
        pytest.skip("only the host has a compiler for musl")
    profile, waited = contention(vm, workload("contention", *flags))
    assert list(profile.types) == [("contentions", "count"), ("delay", "nanoseconds")]
    assert profile.period_type == ("contentions", "count")
    for (holder, lock), ns in zip(HOLDERS.items(), waited, strict=True):
        held = [s for s in profile.samples if {"main", holder} <= set(s.names)]
        assert delay(held) == pytest.approx(ns, rel=0.05), holder
        named = [s for s in held if s.labels.get("lock", "") == lock]
        assert delay(named) == pytest.approx(ns, rel=0.05), held
        assert not lock or {s.names[-1] for s in named} == {f"[lock: {lock}]"}
    assert delay(profile.samples) == pytest.approx(sum(waited), rel=0.03)


def test_a_stripped_program_has_its_locks_by_address(vm, workload):
    profile, waited = contention(vm, workload("contention", "-static", "-s"))
    assert delay(profile.samples) == pytest.approx(sum(waited), rel=0.03)
    locks = {s.labels.get("lock") for s in profile.samples if s.values[1] > 1e8}
    assert len(locks) == len(HOLDERS), locks
    assert all("+0x" in lock for lock in locks - {None})
