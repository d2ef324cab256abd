# SPDX-License-Identifier: GPL-2.0-or-later
"""The edge of /dev/ehprof. edge.c and look.c in tests/workloads hold the answers."""

import pytest
from harness import MODULE_PATH
from harness.faults import install, install_tools, require, shell

CHECKS = ["order", "sizes", "configs", "limits", "ids", "uploads", "padding"]
CHECKS += ["garbage 300", "race 500"]
THREAD_CHECKS = ["answers", "targets", "race 500"]


@pytest.mark.parametrize("check", CHECKS)
def test_misuse_is_refused(vm, check):
    install_tools(vm)
    vm.run(shell(f"edge {check}"))


@pytest.mark.parametrize("check", THREAD_CHECKS)
def test_requests_about_threads(vm, check):
    install_tools(vm)
    vm.run(shell(f"look {check}"))


@pytest.mark.parametrize("check", ["answers", "race 500"])
def test_waits_are_taken_once_and_crashes_survive_races(vm, check):
    install_tools(vm)
    vm.run(shell(f"take_wait {check}"))


@pytest.mark.arch("x86_64")
def test_32_bit_caller_gets_the_same_answers(vm):
    require(vm, "IA32_EMULATION")
    install(vm, {"edge32": ["edge", "-m32"], "look32": ["look", "-m32"]})
    vm.run(shell("; ".join(f"edge32 {check}" for check in CHECKS)))
    vm.run(shell("; ".join(f"look32 {check}" for check in THREAD_CHECKS)))


def test_user_and_root_of_a_user_namespace_cannot_open_it(vm):
    install_tools(vm)
    script = """[ $(stat -c %a:%u /dev/ehprof) = 600:0 ]
        chmod 666 /dev/ehprof; trap 'chmod 600 /dev/ehprof' EXIT; edge strangers"""
    vm.run(shell(script))


def test_module_stays_while_the_device_is_open(vm):
    refusal = vm.run(shell("exec 3</dev/ehprof; rmmod ehprof"), check=False)
    # This is how the kernel says that a module is in use.
    assert refusal.returncode and "temporarily unavailable" in refusal.stderr
    vm.run(shell(f"await rmmod ehprof; insmod {MODULE_PATH}"))
