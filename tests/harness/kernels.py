# SPDX-License-Identifier: GPL-2.0-or-later
"""What a test must allow for in its guest's kernel."""

from vmlib.guest import Guest


def slowdown(vm: Guest) -> int:
    """How much longer to run, at a rate that much lower, for a reader to keep up."""
    return 10 if "KASAN" in vm.kernel.config else 1


def rate(vm: Guest) -> int:
    return 9973 // slowdown(vm)


def needs_mmap_lock(vm: Guest) -> bool:
    """Whether this kernel has no way to pin a task's pages without that lock."""
    return vm.arch == "armhf" and "ARM_LPAE" not in vm.kernel.config
