# SPDX-License-Identifier: GPL-2.0-or-later
"""The ways in which a kernel can mislead an unwinder that runs in an interrupt."""

import re
import subprocess

import pytest
from harness.faults import (
    HONEST,
    TOOLS,
    assert_honest,
    install,
    record_script,
    require,
)
from harness.kernels import slowdown
from vmlib.userland import build_module

pytestmark = pytest.mark.full


def imports_of(vm):
    return subprocess.check_output(["nm", "-u", build_module(vm.kernel)], text=True)


def is_real_time(vm):
    return "PREEMPT_RT" in vm.kernel.config


@pytest.fixture(scope="module")
def recordings():
    return {}


@pytest.fixture
def storms(vm, target, recordings):
    """One recording of a loop of mmaps, one of execs, and code in /dev/zero."""
    if target not in recordings:
        ms = 300 * slowdown(vm)
        script = f"storm mmaps {2 * ms}; storm execs {2 * ms}; storm zero {ms}"
        recordings[target] = record_script(vm, script)
    return recordings[target]


def test_cache_of_mappings_is_never_asked(vm):
    if vm.kernel.version >= (6, 1):
        pytest.skip("the kernel has no such cache")
    assert not re.search(r"\bfind_vma\b", imports_of(vm))


def test_real_time_kernel_takes_no_lock_in_the_interrupt(vm):
    if not is_real_time(vm):
        pytest.skip("the kernel is not a real-time one")
    profile, stats = record_script(vm, HONEST)
    assert stats["user_frames"] == 0
    assert_honest(profile)


@pytest.mark.quick
def test_busy_lock_hides_none_of_the_cost_of_mmap(vm, storms):
    profile, stats = storms
    in_loop = profile.of("mmaps")
    assert stats["late_mappings"] and not stats["drops"]["ring_full"], stats
    whole = in_loop.share("main", "phase")
    assert whole + in_loop.share("[truncated: mappings busy]") >= 0.9, in_loop
    # On a slow guest, the worker seldom finds the lock free to list the mappings.
    if vm.arch == "x86_64" and "KASAN" not in vm.kernel.config:
        assert whole >= 0.9, in_loop
    # Where an interrupt enters the kernel, any function can be the caller.
    calls = [
        stack
        for stack in in_loop.through("mmaps")
        if re.search("sys_(mmap|munmap|mprotect)", " ".join(stack.kernel), re.I)
    ]
    assert calls, in_loop
    for stack in calls:
        wrapper = stack.user[stack.user.index("mmaps") + 1 :]
        assert re.search("mmap|munmap|mprotect", " ".join(wrapper)), stack


@pytest.mark.arch("x86_64")
def test_huge_page_that_an_interrupt_read_is_freed(vm):
    require(vm, "HUGETLB_PAGE")
    script = """pool=/proc/sys/vm/nr_hugepages; echo 8 >$pool; storm huge 1000
        await grep -q 'HugePages_Free: *8$' /proc/meminfo; echo 0 >$pool"""
    profile, stats = record_script(vm, script)
    assert stats["late_mappings"] >= 10, stats
    assert profile.of("huge").share("map_many") >= 0.5, profile


@pytest.mark.quick
def test_exec_shows_no_stack_of_the_old_image(vm, storms):
    require(vm, "KALLSYMS")
    loading = storms[0].through("load_elf_binary_[k]")
    assert loading.total, storms[0]
    assert not loading.where(lambda stack: stack.user).total, loading


@pytest.mark.quick
def test_kernel_stack_starts_at_the_interrupted_code(storms):
    # The timer's handler runs with interrupts off, so no sample can land in it.
    own = ("ehprof_sample", "ehprof_arch_kernel_stack", "hrtimer_interrupt")
    assert storms[0].where(lambda stack: stack.kernel).total
    assert not storms[0].where(lambda stack: set(own) & set(stack.kernel)).total
    in_user_code = storms[0].of("zero").where(lambda stack: not stack.kernel)
    assert in_user_code.total


@pytest.mark.quick
def test_code_in_dev_zero_is_no_object(storms):
    named = storms[0].where(lambda s: any(f.startswith("zero+") for f in s.frames))
    assert storms[0].of("zero").total and not named.total, named


@pytest.mark.quick
@pytest.mark.packages("util-linux")
def test_stopped_reader_holds_no_lock_no_write_and_no_mount(vm):
    """The loop ends with the reader's threads stopped, so only the module lets go."""
    script = f"""mkdir -p held; mount -t tmpfs none held; cp {TOOLS}/storm held/app
        kill -STOP $PPID; trap 'kill -CONT $PPID' EXIT
        held/app locked 1000
        await /usr/bin/flock -n held/app true
        await sh -c ': >>held/app' 2>/dev/null
        await umount held 2>/dev/null"""
    profile, _ = record_script(vm, script)
    assert profile.of("locked").total


REWRITES = {
    "cp_p": "cp -p one box/app; box/app old 1000; cp -p two box/app",
    "new_inode": "cp one box/app; box/app old 1000; rm box/app; cp two box/app",
    "copy_up": """mkdir box/l box/u box/w box/m; cp -p one box/l/app
        mount -t overlay -o lowerdir=box/l,upperdir=box/u,workdir=box/w none box/m
        box/m/app old 1000; cat two >box/m/app; touch -r one box/m/app""",
}


@pytest.mark.parametrize("how", REWRITES)
@pytest.mark.quick
def test_file_that_changed_before_it_was_read_lends_no_names(vm, how):
    require(vm, "OVERLAY_FS")
    vm.modprobe("overlay")
    install(vm, {"twin": ["call_chain", "-DTWIN"]})
    script = f"""cp {TOOLS}/call_chain one; cp {TOOLS}/twin two; touch -r one two
        mkdir -p box; mount -t tmpfs none box; kill -STOP $PPID
        trap 'kill -CONT $PPID; sleep 2; umount -l box' EXIT
        {REWRITES[how]}"""
    old = record_script(vm, script)[0].of("old")
    assert old.total >= 10
    assert not old.where(lambda s: {"OUTER", "INNER"} & set(s.frames)).total, old
