# SPDX-License-Identifier: GPL-2.0-or-later
"""ehprof check on a real kernel."""

import json
import re
import shutil
import signal

import pytest
from harness import MODULE_PATH, ROOT
from harness.pprof import Pprof
from vmlib.host import JOBS, run


def check(vm, *prefix):
    done = vm.run([*prefix, "ehprof", "check", "--json"], check=False)
    report = json.loads(done.stdout)
    assert done.returncode == (0 if report["ok"] else 1)
    return report["ok"], {found["id"]: found for found in report["checks"]}


@pytest.mark.smoke
def test_a_ready_machine_passes_the_self_test(vm):
    vm.modprobe("overlay")
    mounts = vm.read("/proc/mounts")
    ok, found = check(vm)
    assert ok, [one for one in found.values() if one["status"] != "ok"]
    assert found["version"]["status"] == "ok", found
    events = found["events"]["detail"].partition("lacks")[0]
    assert "off-cpu" in events, found
    assert ("mutex" in events) == ("TRACEPOINTS" in vm.kernel.config), found
    proved = ["self-test", "system-calls", "programs", "off-cpu"]
    proved += ["kernel-callers"] * ("KALLSYMS" in vm.kernel.config)
    proved += ["overlay"] * ("OVERLAY_FS" in vm.kernel.config)
    for name in proved:
        assert found[name]["status"] == "ok", found[name]
        assert re.match(r"\d+ of \d+ samples", found[name]["detail"]), found[name]
    if vm.arch == "x86_64":  # QEMU emulates no counters there
        assert "cycles" in found["events"]["detail"].partition("lacks")[2]
    assert vm.read("/proc/mounts") == mounts


def break_module(vm, folder):
    """Builds a module with the faults that vendors' kernels have given it."""
    for name in ("include", "kmod"):
        shutil.copytree(ROOT / name, folder / name)
    shutil.copy(ROOT / "VERSION", folder)
    faults = {
        # A system call's stack pointer is that of an earlier entry, as on RHEL 7.
        "x86_old_syscall.c": ("	if (is_plain)\n", "	if (is_plain && false)\n"),
        "x86.c": ("	if (EHPROF_HAS_KERNEL_STACKS)\n", "	if (!regs)\n"),
    }
    for name, (good, bad) in faults.items():
        path = folder / "kmod/arch" / name
        assert good in path.read_text()
        path.write_text(path.read_text().replace(good, bad))
    if vm.kernel.version > (3, 18):
        good = "	copy_regs(user, out);\n"
        stale = "	out->reg[X86_RSP] -= user == regs ? 0 : 256;\n"
        assert good in path.read_text()
        path.write_text(path.read_text().replace(good, good + stale))
    make = ["make", JOBS, "-C", vm.kernel.headers, *vm.kernel.make_args, "KCFLAGS=-g0"]
    run(*make, f"M={folder}/kmod", "modules")
    return folder / "kmod/ehprof.ko"


@pytest.mark.full
@pytest.mark.arch("x86_64")
def test_wrong_stacks_fail_the_self_test_and_are_not_served(
    fresh_vm, workload, tmp_path
):
    vm = fresh_vm(load_module=False)
    vm.write(MODULE_PATH, break_module(vm, tmp_path / "source").read_bytes())
    vm.load_module()
    ok, found = check(vm)
    failed = {name for name in found if found[name]["status"] == "failed"}
    assert not ok and failed >= {"system-calls", "kernel-callers"}, found
    assert found["self-test"]["status"] == "ok"

    job = vm.start("exec ehprof serve --output-dir out -F 199 2>&1")
    job.wait_for("msg=started")
    vm.run(f"for way in leaf long_calls; do {workload('portable')} $way; done")
    job.signal(signal.SIGTERM)
    log = job.wait().stdout
    assert re.search('"self-test failed" check=system-calls .* turned_off=', log), log
    files = [Pprof.decode(path.read_bytes()) for path in tmp_path.glob("out/*.pb.gz")]
    stacks = [sample.names for profile in files for sample in profile.samples]
    assert any("leaf" in names and "main" in names for names in stacks)
    in_kernel = [names for names in stacks if "[callers may be missing]" in names]
    assert any("[truncated: self-test failed]" in names for names in in_kernel)
    assert max(map(len, in_kernel)) == 3


def test_a_missing_module_is_named_and_not_loaded(vm):
    vm.run("rmmod ehprof")
    ok, found = check(vm)
    assert not ok and found["module"]["fix"] and "self-test" not in found
    vm.run("test ! -e /dev/ehprof")


@pytest.mark.arch("x86_64")
def test_an_ordinary_user_is_told_to_use_sudo(vm):
    ok, found = check(vm, "setpriv", "--reuid=1000", "--regid=1000", "--clear-groups")
    assert not ok and "sudo" in found["privilege"]["fix"]
    assert found["module"]["status"] == "ok"


def test_hidden_kernel_addresses_do_no_harm(vm):
    if "KALLSYMS" not in vm.kernel.config:
        pytest.skip("this kernel has no kallsyms")
    setting = "/proc/sys/kernel/kptr_restrict"
    before = vm.read(setting)
    assert check(vm)[1]["kallsyms"]["status"] == "ok"
    vm.run(f"echo 2 >{setting}")
    try:
        ok, found = check(vm)
    finally:
        vm.run(f"cat >{setting}", stdin=before)
    assert ok and found["kallsyms"]["status"] == "ok", found
