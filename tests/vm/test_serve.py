# SPDX-License-Identifier: GPL-2.0-or-later
"""The service with the real module, sending to a receiver on the host."""

import signal
from collections import Counter

import pytest
from harness import HOST_ADDRESS, ROOT, wait_until
from harness.pprof import Pprof
from harness.receiver import Answer
from harness.service import STEADY_GUEST, parse_metrics

pytestmark = pytest.mark.guest(**STEADY_GUEST)
CAP_DAC_READ_SEARCH, CAP_SYS_PTRACE, CAP_SYSLOG = 2, 19, 34
CAP_SETGID, CAP_SETUID = 6, 7


def from_guest(receiver):
    return f"http://{HOST_ADDRESS}:{receiver.server_port}"


def start(vm, *flags):
    defaults = ["--spool", "memory", "--interval", 1, "-F", 199]
    job = vm.start(["ehprof", "serve", *defaults, *flags])
    job.wait_for("msg=started")
    return job


def stop(job):
    job.signal(signal.SIGTERM)
    assert job.wait().returncode == 0


def get(vm, path):
    return vm.run(["busybox", "wget", "-qO-", f"http://127.0.0.1:6060{path}"])


def count(profiles, frame):
    samples = (sample for profile in profiles for sample in profile.samples)
    return sum(sample.values[0] for sample in samples if frame in sample.names)


def test_every_destination_gets_the_same_samples(vm, workload, receiver, tmp_path):
    url, program = from_guest(receiver), workload("two_shares")
    flags = ["--pyroscope", url, "--otlp", url, "--output-dir", "out", "--label", "a=b"]
    job = start(vm, *flags)
    vm.run([program, 2])
    stop(job)

    pushed, exported = (
        [s.profile for s in receiver.series if s.labels.get(key) == "two_shares"]
        for key in ("service_name", "service.name")
    )
    files = [Pprof.decode(path.read_bytes()) for path in tmp_path.glob("out/*.pb.gz")]
    heavy, light = count(files, "heavy"), count(files, "light")
    assert heavy > 50 and heavy / (heavy + light) == pytest.approx(0.75, abs=0.05)
    assert count(pushed, "heavy") == heavy and count(pushed, "light") == light
    assert count(exported, "heavy") == heavy
    assert all(series.labels["a"] == "b" for series in receiver.series)


def test_running_service(vm, workload):
    """It is alone, holds few privileges, and serves one process's profile."""
    job = start(vm, "--listen", 6060, "--duty-cycle", 20)
    second = vm.run(["ehprof", "serve", "--listen", 6061], check=False)
    assert second.returncode == 1 and f"as pid {job.pid}:" in second.stderr

    kept = sum(1 << bit for bit in (CAP_DAC_READ_SEARCH, CAP_SYS_PTRACE, CAP_SYSLOG))
    kept |= 1 << CAP_SETGID | 1 << CAP_SETUID
    lines = vm.run(f"grep -h CapPrm /proc/{job.pid}/task/*/status").stdout
    assert {int(line.split()[1], 16) for line in lines.splitlines()} == {kept}

    spinner = vm.start([workload("two_shares"), 1000])
    # A slow guest can spend the first requests reading the program's files.
    for _ in range(5):
        answer = get(vm, f"/debug/pprof/profile?seconds=2&pid={spinner.pid}")
        profile = Pprof.decode(answer.stdout_bytes)
        if count([profile], "heavy") > 20:
            break
    assert count([profile], "heavy") > 20
    assert {sample.labels["pid"] for sample in profile.samples} == {spinner.pid}
    wait_until(lambda: f"pid={spinner.pid}" in get(vm, "/").stdout)
    metrics = parse_metrics(get(vm, "/metrics").stdout)
    assert metrics["ehprof_samples_complete_total cpu-clock"] > 20
    assert metrics["ehprof_samples_dropped_total cpu-clock ring_full"] == 0
    stop(job)


def test_process_is_named_after_its_unit(vm, workload, receiver):
    if not vm.kernel.config.get("CGROUPS"):
        pytest.skip("needs control groups")
    vm.run(
        """mkdir -p /tmp/groups && cd /tmp/groups
        [ -e tasks ] || mount -t cgroup -o none,name=systemd none /tmp/groups
        mkdir -p /tmp/groups/system.slice/shop.service"""
    )
    job = start(vm, "--pyroscope", from_guest(receiver), "--include", "shop")
    tasks = "/tmp/groups/system.slice/shop.service/tasks"
    vm.run(f"echo $$ >{tasks}; exec {workload('two_shares')} 1")
    stop(job)
    assert {series.labels["systemd_unit"] for series in receiver.series} == {
        "shop.service"
    }


@pytest.mark.full
@pytest.mark.guest(network=False, cpus=2, qemu_args=[])
def test_duty_cycle_and_cpu_mask(vm, workload, tmp_path):
    program = workload("two_shares")
    for cpu in (0, 1):
        vm.start(f"cp {program} /tmp/on{cpu}; exec taskset -c {cpu} /tmp/on{cpu} 1000")
    job = start(
        vm, "--output-dir", "out", "--duty-cycle", 25, "--cpus", 1, "--interval", 4
    )
    files = wait_until(lambda: sorted(tmp_path.glob("out/*.pb.gz"))[2:])
    stop(job)
    profile = Pprof.decode(files[0].read_bytes())
    assert profile.duration_ns / 1e9 == pytest.approx(1, abs=0.7)
    names = {sample.labels["service_name"] for sample in profile.samples}
    assert "on1" in names and "on0" not in names


@pytest.mark.full
def test_full_disk_then_kill_loses_nothing_that_was_spooled(vm, workload, receiver):
    vm.run("mkdir -p /tmp/small && mount -t tmpfs -o size=256k none /tmp/small")
    vm.run("dd if=/dev/zero of=/tmp/small/filler", check=False)
    vm.start([workload("two_shares"), 1000])
    receiver.policy = lambda request: Answer(503)
    flags = ["--pyroscope", from_guest(receiver), "--spool", "/tmp/small"]
    job = start(vm, *flags)
    job.wait_for("No space left on device")
    vm.run("rm /tmp/small/filler")

    def spooled():
        return vm.run("ls /tmp/small/pyroscope").stdout.split()

    wait_until(lambda: len(spooled()) >= 3)
    job.signal(signal.SIGKILL)
    job.wait()
    names = spooled()
    assert names == [f"ehprof-{n + 1:010}.v1" for n in range(len(names))]

    receiver.policy = lambda request: None
    job = start(vm, *flags, "--exclude", "*")
    wait_until(lambda: not spooled())
    stop(job)
    times = Counter(
        series.profile.time_ns
        for series in receiver.series
        if series.labels["service_name"] == "two_shares"
    )
    assert list(times.values()) == [1] * len(names)


@pytest.mark.full
def test_busybox_init_script(vm, workload, receiver):
    vm.write("/tmp/conf", f"pyroscope = {from_guest(receiver)}\nspool = memory\n")
    vm.write("/tmp/defaults", "DAEMON=$(command -v ehprof) CONFIG=/tmp/conf\n")
    text = (ROOT / "scripts/package/service/ehprof.init").read_text()
    vm.write("/tmp/init", text.replace("/etc/default/ehprof", "/tmp/defaults"))
    script = ["busybox", "sh", "/tmp/init"]
    assert vm.run([*script, "status"], check=False).returncode == 3
    for action in ("start", "start", "status", "reload", "restart"):
        vm.run([*script, action])
    vm.run([workload("two_shares"), 1])
    vm.run([*script, "stop"])
    assert receiver.leaves()["heavy"]
    assert vm.run([*script, "status"], check=False).returncode == 3
