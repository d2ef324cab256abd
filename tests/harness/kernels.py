# SPDX-License-Identifier: GPL-2.0-or-later
"""What a test must allow for in its guest's kernel."""

import re

import pytest
from vmlib.arch import ARCHES
from vmlib.guest import Guest
from vmlib.kernel import Kernel
from vmlib.userland import build_module

from .folded import Folded


def slowdown(vm: Guest) -> int:
    """How much longer to run, at a rate that much lower, for a reader to keep up."""
    return 10 if "KASAN" in vm.kernel.config else 1


def rate(vm: Guest) -> int:
    return 9973 // slowdown(vm)


def perf_can_hang(vm: Guest) -> bool:
    return (
        vm.arch in ("armhf", "arm64")
        and (vm.options.icount or vm.options.cpus == 1)
        and "SMP" in vm.kernel.config
        and (3, 18) <= vm.kernel.version < (4, 9)
    )


def require_perf(vm: Guest) -> None:
    """Skips unless perf copies stacks there, with every register."""
    if vm.options.small or not ARCHES[vm.arch].suite:
        pytest.skip("the small reader has no perf backend")
    if not vm.kernel.config.get("PERF_EVENTS") or not vm.kernel.config.get(
        "HAVE_PERF_USER_STACK_DUMP"
    ):
        pytest.skip("this kernel's perf cannot copy user stacks")
    if vm.arch == "x86_64" and vm.kernel.version < (4, 16):
        pytest.skip("this kernel keeps some registers from perf")
    if perf_can_hang(vm):
        pytest.skip("perf is refused, since it can hang this kernel")


def probe_answers(kernel: Kernel) -> dict[str, bool]:
    """What the module's build found, which a version does not tell of a vendor's."""
    header = build_module(kernel).parent / "compat/generated/features.h"
    answers = re.findall(r"HAVE_(\w+) (\d)", header.read_text())
    return {probe.lower(): value == "1" for probe, value in answers}


def unwound_in_kernel(vm: Guest, profile: Folded) -> Folded:
    """Leaves out where ARM's own unwinder admits that it stopped, as in assembly."""
    gap = "[callers may be missing]"
    return profile.where(lambda stack: vm.arch != "armhf" or not stack.has(gap))


def with_known_registers(vm: Guest, profile: Folded) -> Folded:
    """Linux 3.10 keeps some from an interrupt, and a stack that needs one says so."""
    if vm.kernel.version >= (4, 1):
        return profile
    known = profile.where(lambda s: s.frames[0] != "[truncated: register unknown]")
    assert known.total >= 0.75 * profile.total, profile
    return known
