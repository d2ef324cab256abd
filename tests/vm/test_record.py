# SPDX-License-Identifier: GPL-2.0-or-later
"""`ehprof record`: its targets, its outputs and its ways to end."""

import json
import re
import shutil
import signal
import subprocess

import pytest
from harness import Folded, record, wait_until
from harness.kernels import slowdown, unwound_in_kernel
from harness.pprof import Pprof

RECORD = ["ehprof", "record", "--no-dwarf"]


def cpu_ticks(vm, pid):
    return int(vm.read(f"/proc/{pid}/stat").split()[13])


def wait_for_sampling(vm, job):
    wait_until(lambda: "drain" in vm.run(f"cat /proc/{job.pid}/task/*/comm").stdout)


@pytest.mark.skipif(not shutil.which("go"), reason="needs Go, for its pprof")
@pytest.mark.arch("x86_64")
@pytest.mark.guest(icount=True)
def test_go_pprof_shows_the_split_and_the_accounted_time(vm, workload, tmp_path):
    """The guest counts instructions, so that a busy host loses it no ticks."""
    output = tmp_path / "cpu.pb.gz"
    program = [workload("two_shares"), slowdown(vm)]
    result = vm.run([*RECORD, "-F", 997 // slowdown(vm), "-o", output, "--", *program])
    command = ["go", "tool", "pprof", "-top", "-unit=ms", output]
    text = subprocess.check_output(command, text=True)
    shares = {
        name: float(share)
        for share, name in re.findall(r"([\d.]+)%  (\w+)$", text, re.M)
    }
    total_ms = float(re.search(r"of ([\d.]+)ms total", text)[1])
    assert shares["heavy"] == pytest.approx(75, abs=3), text
    assert shares["light"] == pytest.approx(25, abs=3), text
    assert total_ms == pytest.approx(float(result.stdout) * 1000, rel=0.05)


def test_pprof_has_mappings_build_ids_and_labels(vm, workload, tmp_path):
    program = workload("two_shares", "-Wl,--build-id=0xfeedc0de12345678")
    vm.run([*RECORD, "-o", "cpu.pb.gz", "--", program, 0.4])
    profile = Pprof.decode((tmp_path / "cpu.pb.gz").read_bytes())
    hot = [sample for sample in profile.samples if "heavy" in sample.names]
    assert hot
    for sample in hot:
        assert sample.labels["comm"] == sample.labels["process"] == "two_shares"
        assert sample.labels["pid"] == sample.labels["tid"] > 1
        assert sample.locations[0].mapping.file == str(program)
        assert sample.locations[0].mapping.build_id == "feedc0de12345678"


def test_a_system_call_has_kernel_frames_over_its_callers(vm, workload):
    if vm.kernel.config.get("KALLSYMS") != "y":
        pytest.skip("this kernel has no names for its functions")
    profile = record(vm, "--", workload("waits"), "reads").of("reads")
    profile = unwound_in_kernel(vm, profile)
    inside = profile.where(lambda stack: "vfs_read" in stack.kernel)
    assert inside.total > profile.total / 2, profile
    assert inside.share("main", "phase", "read_random") > 0.95, inside
    assert all(
        stack.frames == stack.user + tuple(f"{name}_[k]" for name in stack.kernel)
        for stack in inside.where(lambda stack: stack.complete)
    )


def test_a_command_is_followed_into_daemons_and_nowhere_else(vm, workload):
    program = workload("two_shares")
    vm.run(f"cp {program} /tmp/bystander && cp {program} /tmp/daemon")
    vm.start(["/tmp/bystander", 60])
    script = "(setsid /tmp/daemon 0.4 &) | cat"
    profile = record(vm, "--", "sh", "-c", script)
    assert profile.of("daemon").through("main", "heavy").total > 20, profile
    assert not profile.of("bystander").total


def test_a_process_and_the_machine(vm, workload):
    program = workload("two_shares")
    vm.run(f"cp {program} /tmp/one && cp {program} /tmp/other")
    jobs = [vm.start([name, 60]) for name in ("/tmp/one", "/tmp/other")]
    wait_until(lambda: all(cpu_ticks(vm, job.pid) > 2 for job in jobs))
    alone = record(vm, "-p", jobs[0].pid, "-d", 0.5)
    assert alone.of("one").total == alone.total > 0
    everything = record(vm, "-a", "-d", 0.5)
    assert everything.of("one").total and everything.of("other").total


def test_recording_a_process_ends_with_it(vm):
    target = vm.start(["sleep", 60])
    job = vm.start([*RECORD, "-o", "/tmp/p.folded", "-p", target.pid])
    wait_for_sampling(vm, job)
    target.signal(signal.SIGKILL)
    assert job.wait().returncode == 0


@pytest.mark.parametrize(
    ("arguments", "status"),
    [("-- sh -c 'exit 7'", 7), ("-- sh -c 'kill -9 $$'", 137), ("-d 0.2 sleep 60", 0)],
)
def test_the_commands_status_is_returned(vm, arguments, status):
    result = vm.run(f"ehprof record --no-dwarf -o /tmp/s {arguments}", check=False)
    assert result.returncode == status, result.stderr


@pytest.mark.parametrize("name", ["-", "/dev/stdout"])
def test_stdout_holds_the_profile_alone(vm, workload, name):
    command = ["--format", "folded", "-o", name, "--", workload("two_shares"), 0.3]
    result = vm.run([*RECORD, *command])
    assert Folded.parse(result.stdout).through("heavy").total
    assert re.search(r"\d+ samples in .* complete, .* in the kernel", result.stderr)


def test_ctrl_c_ends_the_progress_and_keeps_the_profile(vm, workload):
    command = [*RECORD, "-o", "/tmp/c.html", "--", workload("two_shares"), 60]
    job = vm.start(command, tty=(24, 80))
    wait_until(lambda: re.search(r"recording, \d+ s, \d\d\d+ samples", job.stdout))
    job.write(b"\x03")
    assert job.wait().returncode == 128 + signal.SIGINT
    assert "open it with: xdg-open /tmp/c.html" in job.stdout
    assert b"heavy" in vm.read("/tmp/c.html")


def test_counters_add_up(vm, workload):
    record(vm, "--stats", "/tmp/stats", "--", workload("two_shares"), 0.3)
    stats = json.loads(vm.read("/tmp/stats"))
    assert stats["taken"] == stats["samples"] + sum(stats["drops"].values()) > 0
    assert sum(stats["ends"].values()) == stats["samples"]


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("-p 4000000", 1, "no process has the pid 4000000"),
        ("-- no-such-program", 127, "command not found: no-such-program"),
        ("-o /nowhere/x -- touch /tmp/ran", 1, "cannot write to /nowhere/x"),
        ("--kernel-memory 1M -a", 1, "give --kernel-memory at least"),
    ],
)
def test_a_refusal_is_one_line_and_changes_nothing(vm, arguments, status, words):
    vm.write("/tmp/kept", "before")
    result = vm.run(f"ehprof record -o /tmp/kept {arguments}", check=False)
    assert result.returncode == status
    assert words in result.stderr and result.stderr.count("\n") == 1
    assert vm.run("cat /tmp/kept /tmp/ran", check=False).stdout == "before"


@pytest.mark.arch("x86_64")
def test_no_privilege_and_no_pmu_name_the_fix(vm):
    command = "ehprof record -a -d 1 -o /dev/null"
    result = vm.run(f"setpriv --reuid 65534 {command}", check=False)
    assert result.returncode == 1 and "use sudo" in result.stderr
    result = vm.run(f"{command} -e cycles", check=False)
    assert result.returncode == 1 and "cpu-clock" in result.stderr


@pytest.mark.arch("x86_64")
def test_another_abi_is_refused(vm, workload):
    shim = workload("other_abi", "-shared", "-fPIC")
    result = vm.run(f"LD_PRELOAD={shim} ehprof record -a -o /dev/null", check=False)
    assert result.returncode == 1
    assert "has ABI 99" in result.stderr and "rmmod ehprof" in result.stderr


def test_the_module_unloads_after_the_reader_is_killed(vm, workload):
    vm.start([workload("two_shares"), 60])
    job = vm.start([*RECORD, "-a", "-o", "/tmp/never"])
    wait_for_sampling(vm, job)
    assert vm.run("rmmod ehprof", check=False).returncode
    job.signal(signal.SIGKILL)
    job.wait()
    try:
        wait_until(lambda: not vm.run("rmmod ehprof", check=False).returncode, 20)
        result = vm.run("ehprof record --backend module -a -o /dev/null", check=False)
        assert result.returncode == 1 and "modprobe ehprof" in result.stderr
    finally:
        vm.load_module()
