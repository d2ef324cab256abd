# SPDX-License-Identifier: GPL-2.0-or-later
"""What kernels and architectures do differently, where no compiler would notice."""

import re

import pytest
from harness import build_workload, record
from harness.faults import require
from harness.kernels import slowdown, unwound_in_kernel
from vmlib.arch import ARCHES
from vmlib.kernel import find_kernel
from vmlib.musl import build_small_reader

# Counting instructions lets a sample land on any of them, whatever the load.
pytestmark = pytest.mark.guest(icount=True)
RATE_HZ = 2503
LIFE = re.compile("execve|do_exit|_dl_|ld-linux")


def profile_way(vm, program, way, *options):
    """The samples inside `way`, once none of them shows a wrong caller."""
    profile = record(vm, "-F", RATE_HZ, *options, "--", program, way)
    callers = ("main", "outer", "middle", way)
    for stack in profile.through(way):
        above = stack.frames[: stack.frames.index(way) + 1]
        known = above if stack.complete else above[1:]
        assert known[-4:] == callers[-len(known) :], str(stack)
    if slowdown(vm) > 1:  # where starting and ending take a third of the time
        profile = profile.where(lambda s: not LIFE.search(";".join(s.frames)))
    print(f"{way}: {profile.share(*callers):.1%} whole of {profile.total}")
    return profile


def whole_share(profile, way):
    whole = profile.where(lambda stack: stack.complete)
    return whole.through("main", "outer", "middle", way).total / profile.total


@pytest.mark.smoke
@pytest.mark.parametrize("way", ["leaf", "signals", "vdso"])
def test_user_stack_is_whole(vm, workload, way):
    profile = profile_way(vm, workload("portable"), way)
    # Start-up and the workload's own clock take the rest.
    assert whole_share(profile, way) > 0.85, profile
    assert profile.complete_share > 0.95, profile.cut


@pytest.mark.smoke
@pytest.mark.parametrize("way", ["short_calls", "long_calls", "faults"])
def test_user_stack_is_whole_under_the_kernel(vm, workload, way):
    """Old x86-64 kernels save neither rbp nor, in 3.10, rsp on these paths."""
    profile = profile_way(vm, workload("portable"), way)
    in_kernel = profile.where(lambda stack: stack.kernel)
    assert in_kernel.total > 0.2 * profile.total, profile
    assert whole_share(in_kernel, way) > 0.8, in_kernel


@pytest.mark.smoke
def test_user_stack_is_whole_while_the_mmap_lock_is_busy(vm, workload):
    profile = profile_way(vm, workload("portable"), "unmaps")
    assert "mappings read just after the sample" in profile.summary
    unmapping = profile.where(lambda s: s.kernel and "munmap" in " ".join(s.user))
    assert unmapping.total >= 50 / slowdown(vm), profile
    assert whole_share(unmapping, "unmaps") >= 0.98, unmapping


@pytest.mark.smoke
def test_stack_that_a_child_inherited_is_whole(vm, workload):
    """Where the CPU keeps no accessed bit, the outer frames' page would fault."""
    profile = profile_way(vm, workload("portable"), "forked")
    child = profile.through("leaf")
    assert child.total >= 100 / slowdown(vm), profile
    assert whole_share(child, "forked") >= 0.98, child


def assert_all_true(profile, way):
    """99% of the samples are whole, and none has a caller that it cannot have."""
    chain = ("main", "outer", "middle", way)
    own = {*chain, "leaf", "signals", "vdso", "short_calls", "long_calls", "faults"}
    for stack in profile:
        seen = tuple(frame for frame in stack.user if frame in own)
        possible = chain if stack.complete else chain[chain.index(*seen[:1] or [way]) :]
        assert seen == possible[: len(seen)] and stack.has(*seen), str(stack)
        if stack.complete and re.search("getppid|read_(iter_)?zero", str(stack.kernel)):
            assert seen == chain, str(stack)
    print(f"{way}: {profile.complete_share:.2%} whole of {profile.total}")
    assert profile.share(*chain) > 0.5, profile
    assert profile.complete_share >= 0.99, profile.cut


@pytest.mark.parametrize("way", ["short_calls", "long_calls"])
def test_life_in_system_calls_is_whole(vm, workload, way):
    profile = record(vm, "-F", RATE_HZ, "--", workload("portable"), way)
    assert_all_true(profile.of("portable"), way)


@pytest.mark.arch("x86_64")
@pytest.mark.guest(icount=True, kernel_args=["audit=1"])
def test_audited_system_calls_are_whole(fresh_vm, target, workload):
    """RHEL audits by default, and old entry code has a path of its own for that."""
    kernel = find_kernel(ARCHES[target.arch], target.kernel)
    if kernel.version >= (4, 15) or "AUDITSYSCALL" not in kernel.config:
        pytest.skip("this kernel has no such path")
    command = [workload("portable"), "short_calls"]
    profile = record(fresh_vm(), "-F", RATE_HZ, "--", *command).of("portable")
    assert profile.where(lambda stack: "audit_syscall" in str(stack.kernel)).total
    assert_all_true(profile, "short_calls")


def test_program_in_an_overlay_is_whole(vm, workload):
    if "OVERLAY_FS" not in vm.kernel.config:
        pytest.skip("the kernel has no overlayfs")
    vm.modprobe("overlay")
    vm.run(f"""set -e; mkdir /tmp/layers; cd /tmp/layers; mkdir lower upper work root
        cp {workload("portable")} lower
        mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work none root""")
    profile = record(vm, "-F", RATE_HZ, "--", "/tmp/layers/root/portable", "leaf")
    vm.run("umount /tmp/layers/root && rm -r /tmp/layers")
    assert_all_true(profile.of("portable"), "leaf")


@pytest.mark.smoke
def test_kernel_stack_leads_from_the_system_call_to_the_driver(vm, workload):
    require(vm, "KALLSYMS")
    profile = record(vm, "-F", RATE_HZ, "--", workload("portable"), "long_calls")
    reads = profile.where(lambda s: re.search("zero|clear_user", " ".join(s.kernel)))
    assert reads.total > 0.5 * profile.total, profile
    reads = unwound_in_kernel(vm, reads)
    assert not reads.through("[callers may be missing]").total, reads
    called = reads.where(lambda stack: any("vfs_read" in f for f in stack.kernel))
    assert called.total > 0.95 * reads.total, reads
    entry = re.compile("sys(tem)?_?call|el0|tracesys|exception|entry", re.IGNORECASE)
    entered = called.where(lambda stack: entry.search(stack.kernel[0]))
    assert entered.total > 0.95 * called.total, called
    assert not profile.where(
        lambda s: any("hrtimer_interrupt" in f for f in s.kernel)
    ).total


@pytest.mark.arch("x86_64", "arm64")
@pytest.mark.parametrize("way", ["leaf", "signals", "long_calls"])
def test_32_bit_task_on_a_64_bit_kernel(vm, way):
    if vm.arch == "arm64":
        program = build_workload("portable", "-static", arch="armhf")
    else:
        program = build_workload("portable", "-static", "-m32")
    profile = profile_way(vm, program, way)
    assert whole_share(profile, way) > 0.8, profile


@pytest.mark.full
@pytest.mark.arch("arm64")
def test_32_bit_reader_on_a_64_bit_kernel(fresh_vm):
    vm = fresh_vm(files={"/vm/bin/ehprof": build_small_reader(ARCHES["armhf"])})
    assert vm.read("/vm/bin/ehprof")[:5] == b"\x7fELF\x01"
    program = build_workload("portable", "-static", arch="arm64")
    profile = profile_way(vm, program, "long_calls")
    assert whole_share(profile, "long_calls") > 0.8, profile
    # This reader derives no rules, so ARM code needs .debug_frame, which libc lacks.
    program = build_workload("portable", "-static", "-g", arch="armhf")
    profile = profile_way(vm, program, "leaf")
    assert profile.share("main", "outer", "middle", "leaf") > 0.8, profile


@pytest.mark.arch("armhf")
@pytest.mark.parametrize(
    ("source", "rounds"), [("frame_shapes", 80_000), ("containers.cc", 600)]
)
def test_arm_programs_with_tables_are_whole(vm, workload, source, rounds):
    profile = record(vm, "--", workload(source, "-funwind-tables"), rounds)
    print(f"{source}: {profile.complete_share:.2%} whole of {profile.total}")
    assert profile.total >= 300
    assert profile.complete_share >= 0.99, profile.cut


@pytest.mark.smoke
@pytest.mark.arch("armel")
def test_atomics_in_the_vectors_page_are_whole(vm, workload):
    """ARMv5 has no atomic instruction, so programs call a page of the kernel's."""
    profile = profile_way(vm, workload("portable"), "atomics")
    assert whole_share(profile, "atomics") > 0.95, profile


@pytest.mark.full
@pytest.mark.arch("armhf")
def test_real_time_arm_has_whole_stacks(fresh_vm, workload):
    vm = fresh_vm(kernel="bookworm-rt")
    for way in ("leaf", "unmaps"):
        profile = profile_way(vm, workload("portable"), way)
        assert whole_share(profile, way) > 0.85, profile


@pytest.mark.full
@pytest.mark.arch("arm64")
@pytest.mark.parametrize("kernel", ["bookworm", "trixie-16k"])
def test_signed_return_addresses_and_larger_pages(fresh_vm, workload, kernel):
    vm = fresh_vm(kernel=kernel, cpu="max,pauth-impdef=on,sve=off")
    assert "paca" in vm.run("cat /proc/cpuinfo").stdout.split()
    program = workload("portable", "-mbranch-protection=standard")
    for way in ("leaf", "signals", "long_calls"):
        assert whole_share(profile_way(vm, program, way), way) > 0.8


@pytest.mark.arch("arm64")
def test_cycles_are_sampled(vm, workload):
    """QEMU emulates a cycle counter on this architecture."""
    profile = profile_way(vm, workload("portable"), "leaf", "-e", "cycles")
    assert whole_share(profile, "leaf") > 0.7, profile


@pytest.mark.arch("x86_64")
def test_hardware_event_without_a_pmu_is_refused(vm):
    result = vm.run("ehprof record -e cycles -o /tmp/none.pb.gz -- true", check=False)
    assert result.returncode == 1
    assert "cycles" in result.stderr and "cpu-clock" in result.stderr
