# SPDX-License-Identifier: GPL-2.0-or-later
"""Stacks are whole where they can be had, and never another library's."""

import itertools

import pytest
from harness import Folded, record
from harness.faults import require
from harness.kernels import slowdown, with_known_registers
from harness.runtimes import PYTHON, PYTHON_CHAIN, SOURCES, chain_share

FLAGS = ["-D_GNU_SOURCE", "-funwind-tables"]
TWO_NODES = [
    *("-smp", "2,sockets=2"),
    *("-object", "memory-backend-ram,id=a,size=512M", "-numa", "node,memdev=a,cpus=0"),
    *("-object", "memory-backend-ram,id=b,size=512M", "-numa", "node,memdev=b,cpus=1"),
]
two_nodes = pytest.mark.guest(
    qemu_args=TWO_NODES, kernel_args=["numa_balancing=enable"]
)


@pytest.fixture
def program(workload):
    return workload("hard_mappings", *FLAGS, "-ldl")


@pytest.fixture
def library(workload):
    return lambda *flags: workload("call_chain", *FLAGS, "-shared", "-fPIC", *flags)


def test_library_that_took_anothers_place_lends_it_no_names(vm, program, library):
    command = [program, "swap", 5000, library(), library("-DTWIN")]
    profile = record(vm, "-F", 997 // slowdown(vm), "--", *command)
    assert profile.through("[truncated: mappings busy]").total, profile.summary
    for name, others in (("loaded", "OUTER INNER"), ("reloaded", "outer inner")):
        own = profile.of(name)
        assert own.total >= 50 / slowdown(vm), profile
        false = own.where(lambda s, others=others: {*others.split()} & {*s.frames})
        assert not false.total, false


@pytest.mark.guest(icount=True)
def test_library_that_stays_is_unwound_while_the_lock_is_busy(vm, program, library):
    if slowdown(vm) > 1:
        pytest.skip("this kernel seldom gets a stack while the lock is busy")
    profile = record(vm, "--", program, "keep", 1500, library())
    assert "mappings read just after the sample" in profile.summary
    # At times the worker gives up on a lock that is held nine tenths of the time.
    loaded = profile.of("loaded")
    assert loaded.share("main", "run_library", "run_chain") >= 0.7, profile


@pytest.mark.guest(icount=True)
def test_attaching_to_a_process_with_many_mappings(vm, program, library):
    job = vm.start([program, "many", 600000, library()])
    job.wait_for("ready")
    profile = record(vm, "-F", 997 // slowdown(vm), "-p", job.pid, "-d", 0.5)
    assert profile.share("main", "run_library", "run_chain", "phase") >= 0.98, profile
    assert profile.complete_share >= 0.98, profile.cut


def record_when_cold(vm, *command):
    require(vm, "NUMA_BALANCING")
    count = "awk '/numa_pte_updates/ { print $2 }' /proc/vmstat"
    before = int(vm.run(count).stdout)
    job = vm.start(list(command))
    # Old kernels start to scan a process only once it has run on a second node.
    move = f"for cpu in 1 2; do taskset -p $cpu {job.pid}; sleep 1.5; done"
    vm.run(f"until {move}; [ $({count}) -ge {before + 4} ]; do :; done")
    return record(vm, "-F", 499 // slowdown(vm), "-p", job.pid, "-d", 2)


@pytest.mark.arch("x86_64")
@two_nodes
def test_stack_page_that_numa_balancing_took_away_is_read(vm, program):
    profile = with_known_registers(vm, record_when_cold(vm, program, "cold", 600000))
    assert profile.share("work_under_buffer", "phase") >= 0.98, profile
    assert profile.complete_share >= 0.98, profile.cut


@pytest.mark.full
@pytest.mark.arch("x86_64")
@two_nodes
def test_python_frames_that_numa_balancing_took_away_are_read(vm):
    profile = record_when_cold(vm, PYTHON, SOURCES / "chain.py", "outer", 600)
    # The first samples come before the module has the interpreter's layout.
    followed = profile.through("inner")
    assert chain_share(followed, "<module>", *PYTHON_CHAIN) >= 0.98, profile


@pytest.mark.arch("x86_64")
@pytest.mark.guest(icount=True)
@pytest.mark.parametrize("stride", [11, pytest.param(1, marks=pytest.mark.full)])
def test_binary_is_read_again_after_an_error(vm, workload, stride):
    """Each read of the program fails in turn, until a run has no such read."""
    program = workload("short_life")
    disk = workload("failing_disk", "-D_GNU_SOURCE", "-shared", "-fPIC")
    vm.run(f"cp {program} /tmp/app; rm -f /tmp/disk-works")

    def run(first, count, command):
        return vm.run(
            f"FAIL_PATH=/tmp/app FAIL_FROM={first} FAIL_COUNT={count} LD_PRELOAD={disk}"
            " ehprof record --no-dwarf -F 499 --format folded -o -"
            f" -- env -u LD_PRELOAD {command}"
        )

    for number in itertools.count(1, stride):
        done = run(number, 1, "/tmp/app busy 40")
        profile = Folded.parse(done.stdout).of("busy")
        assert profile.share("_start") == profile.share("main", "phase") == 1, profile
        if "a read failed" not in done.stderr:
            break
    assert number > 4

    # An error that lasts costs some samples, but not the later ones.
    script = "/tmp/app early 40; sleep 1; : >/tmp/disk-works; sleep 5; /tmp/app late 40"
    profile = Folded.parse(run(1, 1000, f"sh -c '{script}'").stdout)
    assert profile.of("early").complete_share == 0
    assert profile.of("late").share("main", "phase") == 1, profile
