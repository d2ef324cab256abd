# SPDX-License-Identifier: GPL-2.0-or-later
"""Faults while the machine is sampled fast under load. Best on the debug kernel."""

import shutil

import pytest
from harness import ROOT
from harness.faults import (
    AS_NOBODY,
    HONEST,
    LOAD_AND_UNLOAD,
    TOOLS,
    assert_honest,
    assert_no_leak,
    fast_hz,
    faults_of,
    install,
    install_tools,
    record_script,
    recording,
    require,
    results,
    shell,
    under_load,
)
from vmlib.host import run

pytestmark = pytest.mark.full


def assert_only_call_traces(vm):
    """The kernel prints one whenever it runs out of memory."""
    console = vm.kernel_faults()
    assert not any(word in console for word in ("BUG", "WARNING", "UBSAN")), console


def test_load_and_unload(vm):
    install_tools(vm)
    vm.run(shell(under_load(LOAD_AND_UNLOAD)))


@pytest.mark.quick
@pytest.mark.guest(cpus=1)
def test_load_and_unload_on_one_cpu(vm):
    """With two, QEMU 7.2 at times hangs as the kernel patches its scheduler."""
    test_load_and_unload(vm)


@pytest.mark.quick
def test_recording_is_right_after_the_short_faults(vm):
    short = ("hotplug", "reader_killed", "exits", "truncated_binary", "umount")
    scripts = [script for name, script in faults_of(vm).items() if name in short]
    steps = [under_load("\n".join(scripts)), f"taskset 2 {HONEST}"]
    assert_honest(record_script(vm, "\n".join(steps), "-a")[0])


def test_each_allocation_failing(vm):
    require(vm, "FAILSLAB", "FAIL_PAGE_ALLOC")
    install_tools(vm)
    script = """debugfs; cd /sys/kernel/debug
        for f in fail*/verbose; do echo 0 >$f; done
        for f in fail*/ignore-gfp-*; do echo N >$f; done
        echo 0 >fail_page_alloc/min-order; edge allocations"""
    vm.run(shell(script), timeout=900)
    assert_only_call_traces(vm)


def test_recording_is_right_after_each_fault(vm):
    """It follows the tests above, and so judges what they leave too."""
    faults = faults_of(vm)
    # On the CPU that hotplug takes away.
    steps = [
        f"echo {name}; {under_load(script)}; taskset 2 call_chain after{number} 4000"
        for number, (name, script) in enumerate(faults.items())
    ]
    profile, _ = record_script(vm, "\n".join(steps), "-a")
    assert "Killed process" in vm.console()
    assert_only_call_traces(vm)
    for number in range(len(faults)):
        assert_honest(profile, f"after{number}")


@pytest.mark.arch("x86_64")
def test_stack_in_device_memory_is_not_read(vm):
    require(vm, "DEVMEM")
    profile, _ = record_script(vm, "storm device 2000")
    there = profile.where(lambda stack: stack.user[-1:] == ("spin_at",))
    reasons = ("[truncated: stack unreadable]", "[truncated: mappings busy]")
    refused = there.where(lambda stack: stack.frames[0] in reasons)
    assert refused.total >= max(10, 0.95 * there.total), profile


@pytest.mark.parametrize("call", ["open", "read"])
def test_hung_file_system_costs_only_its_own_names(vm, call):
    require(vm, "FUSE_FS")
    vm.modprobe("fuse")
    install_tools(vm)
    # As many mounts as the reader has threads for files.
    mounts = "for m in hung1 hung2 hung3 hung4 hung5 hung6 hung7 hung8; do"
    serve = f"{mounts} mkdir -p $m; hung_fs {call} {TOOLS}/call_chain $m & done; wait"
    server = vm.start(shell(serve))
    vm.run(shell(f"{mounts} await test -e $m/app; done"))
    stuck = f"{mounts} {AS_NOBODY} $m/app stuck 300; done"
    job = vm.start(recording(vm, f"{stuck}; cp {TOOLS}/call_chain .; ./{HONEST}"))
    server.wait_for("hanging")
    job.wait_for("}\n}\n")
    profile, _ = results(job.stdout)
    assert_honest(profile)
    assert profile.of("stuck").complete_share < 0.1

    server.signal(9)
    assert not job.wait().returncode
    vm.run(shell(f"{mounts} await umount $m; done; rm call_chain"))


@pytest.mark.arch("x86_64")
def test_nmis_land_in_the_unwinder(vm, tmp_path):
    if vm.kernel.version != (6, 1):
        pytest.skip("the stand-in for a hardware counter is written for Linux 6.1")
    source = shutil.copytree(ROOT / "tests/workloads/nmi_pmu", tmp_path / "pmu")
    run("make", "-C", vm.kernel.headers, f"M={source}", *vm.kernel.make_args, "modules")
    vm.run(shell(f"[ -d /sys/module/nmi_pmu ] || insmod {source}/nmi_pmu.ko"))
    install(vm, {"costly": ["costly"]})
    timer = f"""ehprof record -a -q --no-dwarf -F {fast_hz(vm)} -o t.folded \\
        --max-overhead 50 -- sh -c 'costly registers 5000 & costly cached 5000; wait'"""
    script = f"{timer}; {under_load(HONEST)}"
    profile, _ = record_script(vm, script, "-a", "-e", "cycles", "--max-overhead", 50)
    assert_honest(profile)
    assert profile.through("ehprof_sample_[k]").total, profile


def test_nothing_has_leaked(vm):
    require(vm, "DEBUG_KMEMLEAK")
    install_tools(vm)
    vm.run(shell("edge race 500; look race 500; edge events 500; take_wait race 500"))
    assert_no_leak(vm)


@pytest.mark.arch("x86_64")
def test_suspend_and_resume(vm):
    """Last, since the host's files are lost: the 9p driver cannot resume."""
    require(vm, "PM_DEBUG", "SUSPEND")
    install_tools(vm)
    vm.run("""mkdir -p /tmp/ram; cd /tmp/ram; mkdir -p dev proc sys tmp vm
        cp -L --parents $(ldd /vm/bin/ehprof | grep -o '/[^ ]*') .
        for d in dev proc sys tmp vm; do mount --bind /$d $d; done""")
    suspend = """echo 1 >/sys/module/suspend/parameters/pm_test_delay
        for stage in devices processors core; do
            echo $stage >/sys/power/pm_test; echo mem >/sys/power/state
        done"""
    script = f"{under_load(suspend)}; taskset 2 {HONEST}"
    try:
        done = vm.run(["/vm/busybox/chroot", "/tmp/ram", *recording(vm, script, "-a")])
        assert not vm.kernel_faults()
    finally:
        vm.close()
    assert_honest(results(done.stdout, done.stderr)[0])
