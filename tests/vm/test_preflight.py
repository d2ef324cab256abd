# SPDX-License-Identifier: GPL-2.0-or-later
"""ehprof check on a real kernel."""

import json

import pytest


def check(vm, *prefix):
    done = vm.run([*prefix, "ehprof", "check", "--json"], check=False)
    report = json.loads(done.stdout)
    assert done.returncode == (0 if report["ok"] else 1)
    return report["ok"], {found["id"]: found for found in report["checks"]}


def test_a_ready_machine_passes_the_self_test(vm):
    ok, found = check(vm)
    assert ok, found
    assert found["version"]["status"] == found["self-test"]["status"] == "ok"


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
    assert ok and found["kallsyms"]["status"] == "ok"
