# SPDX-License-Identifier: GPL-2.0-or-later
"""The perf backend beside the module, and with the rights that only a guest gives."""

import math
from collections import Counter

import pytest
from harness import Folded, record
from harness.faults import AS_NOBODY, require
from harness.kernels import perf_can_hang, require_perf, slowdown

pytestmark = pytest.mark.guest(icount=True)

PERF = ["--backend", "perf"]
QUERY = (
    "with recursive n(i) as (select 1 union all select i + 1 from n limit 30000) "
    "select count(*) from n where hex(i * 7) || printf('%d', i) like '%12%'"
)


@pytest.fixture
def vm(vm):
    require_perf(vm)
    return vm


@pytest.fixture
def program(workload):
    return workload("short_life")


def leaves(profile):
    counts = Counter()
    for stack in profile.through("sqlite3_step"):
        counts[stack.frames[-1]] += stack.count
    return counts


@pytest.mark.arch("x86_64")
def test_both_give_the_same_top_functions(vm):
    command = ["-F", 4999 // slowdown(vm), "--", "/usr/bin/sqlite3", ":memory:", QUERY]
    module, perf = record(vm, *command), record(vm, *PERF, *command)
    assert "backend: module" in module.summary and "backend: perf" in perf.summary
    one, other = leaves(module), leaves(perf)
    assert min(one.total(), other.total()) >= 500 / slowdown(vm), perf
    for name, both in (one + other).most_common(10):
        share = both / (one.total() + other.total())
        error = math.sqrt(share * (1 - share) * (1 / one.total() + 1 / other.total()))
        shares = one[name] / one.total(), other[name] / other.total()
        print(
            f"{name}: {shares[0]:.1%} and {shares[1]:.1%}, with an error of {error:.1%}"
        )
        assert abs(shares[0] - shares[1]) <= 5 * error, name


@pytest.mark.smoke
@pytest.mark.arch("x86_64", "arm64")
def test_known_stack_is_whole(vm, program):
    profile = record(vm, *PERF, "--", program, "known", 200 * slowdown(vm)).of("known")
    assert profile.share("main", "phase") >= 0.98, profile


def test_machine_has_old_and_new_processes_and_no_stack_inside_exec(vm, program):
    vm.start([program, "old", 600000])
    script = f"for i in $(seq 20); do {program} new 2; done"
    rate = 4999 // slowdown(vm)
    profile = record(vm, *PERF, "-a", "-F", rate, "--", "sh", "-c", script)
    for name in ("old", "new"):
        assert profile.of(name).share("main", "phase") >= 0.95, profile
    if "KALLSYMS" in vm.kernel.config:
        calls = profile.where(lambda stack: "sys_" in " ".join(stack.kernel))
        assert calls.where(lambda stack: stack.user).total, profile
        loading = profile.through("load_elf_binary_[k]")
        assert not loading.where(lambda stack: stack.user).total, loading


@pytest.mark.full
def test_name_and_control_group_choose_processes_from_their_start(vm, program):
    require(vm, "CGROUPS")
    vm.run(f"""cp {program} /tmp/chosen; mkdir -p /tmp/groups
        mount -t cgroup -o none,name=perf none /tmp/groups; mkdir -p /tmp/groups/a""")
    join = "echo $$ >/tmp/groups/a/cgroup.procs"
    vm.start(["sh", "-c", f"{join}; echo; exec /tmp/chosen chosen 600000"]).wait_for(
        "\n"
    )
    vm.start([program, "other", 600000])
    for target in (["--process", "chosen"], ["--cgroup", "/tmp/groups/a"]):
        profile = record(vm, *PERF, *target, "-d", 0.3 * slowdown(vm))
        assert profile.share("main", "phase") >= 0.95, profile
        assert profile.of("chosen").total == profile.total, profile


@pytest.mark.full
def test_page_faults(vm):
    command = ["dd", "if=/dev/zero", "of=/dev/null", "bs=16M", "count=1"]
    profile = record(vm, *PERF, "-e", "page-faults", "--", *command)
    assert profile.total and profile.complete_share >= 0.5, profile


@pytest.mark.full
def test_auto_takes_perf_without_the_module_and_a_refusal_names_the_setting(
    fresh_vm, program
):
    vm = fresh_vm(load_module=False)
    require_perf(vm)
    assert "backend: perf" in record(vm, "--", program, "auto", 50).summary
    command = f"{AS_NOBODY} ehprof record --no-dwarf --format folded -o - -- true"
    vm.run("echo 2 >/proc/sys/kernel/perf_event_paranoid")
    assert "only user code is sampled" in vm.run(command).stderr
    vm.run("echo 3 >/proc/sys/kernel/perf_event_paranoid")
    done = vm.run(command, check=False)
    # Only some distributions' kernels know that level.
    assert not done.returncode or "kernel.perf_event_paranoid is 3" in done.stderr


@pytest.mark.full
@pytest.mark.arch("x86_64")
@pytest.mark.guest(icount=False, cpus=2)
def test_cpu_that_was_offline_is_sampled_again(fresh_vm, program):
    vm = fresh_vm(load_module=False)
    require_perf(vm)
    require(vm, "HOTPLUG_CPU")
    if vm.kernel.version < (5, 8):
        pytest.skip("the reader keeps no right to open events without CAP_PERFMON")
    online = "/sys/devices/system/cpu/cpu1/online"
    script = f"echo 0 >{online}; echo 1 >{online}; taskset 2 {program} back 5000"
    # At Debian's level of 3, an event takes CAP_SYS_ADMIN, which the reader drops.
    vm.run("echo 2 >/proc/sys/kernel/perf_event_paranoid")
    done = vm.run(
        f"ehprof record --backend perf --no-dwarf -a -F 97 --format folded -o -"
        f" -- sh -c '{script}'"
    )
    back = Folded.parse(done.stdout, done.stderr).of("back")
    assert back.total >= 100 and back.share("main", "phase") >= 0.95, done.stderr


@pytest.mark.arch("armhf")
def test_perf_is_refused_where_it_can_hang_the_kernel(fresh_vm):
    vm = fresh_vm(load_module=False)
    if not perf_can_hang(vm):
        pytest.skip("this kernel can wake a reader on one CPU")
    done = vm.run("ehprof record -o /tmp/profile -- true", check=False)
    assert done.returncode == 1 and "perf can hang" in done.stderr, done
