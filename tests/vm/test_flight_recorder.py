# SPDX-License-Identifier: GPL-2.0-or-later
"""The service's history, triggers, dumps and wall-clock profiles, with the module."""

import re

import pytest
from harness import HOST_ADDRESS, Folded, wait_until
from harness.dumps import Dump, start, start_stuck
from harness.pprof import Pprof
from harness.sample_times import read_times
from harness.service import STEADY_GUEST, totals_by
from harness.service_guest import stop_service
from vmlib.guest import KERNEL_FAULT

pytestmark = pytest.mark.guest(**STEADY_GUEST)


def serve(vm, *flags):
    job = vm.start(["ehprof", "serve", *flags])
    job.wait_for("msg=started")
    return job


def saved(vm, job, trigger):
    """Waits for a snapshot, and gives its reason, its dump and its history."""
    job.wait_for(f"-{trigger}.txt", timeout=120)
    log = stop_service(job)
    stem = re.search(rf"file=(\S+-{trigger})\.txt", log)[1]
    reason, _, threads = vm.read(f"{stem}.txt").decode().partition("\n\n")
    return reason, Dump(threads), Pprof.decode(vm.read(f"{stem}-cpu-clock.pb.gz"))


def check_past_and_stuck_task(vm, workload):
    """With no destination and no listener."""
    program, hangs = workload("two_shares"), workload("hangs")
    flags = ["-F", 97, "--interval", 1, "--snapshot-dir", "/tmp/stuck"]
    job = serve(vm, *flags, "--snapshot-on", "stuck:2s", "--exclude", "process:hidden")
    vm.run([program, 2])
    data = vm.run("ehprof snapshot -o -").stdout_bytes
    times = {"heavy": [], "light": []}
    for sample, own in zip(Pprof.decode(data).samples, read_times(data), strict=True):
        for name in times.keys() & sample.names:
            assert sample.labels["process"] == "two_shares"
            times[name] += [offset_ns for offset_ns, _ in own]
    heavy, light = times.values()
    assert len(heavy) == pytest.approx(1.5 * 97, rel=0.1)
    assert len(light) == pytest.approx(0.5 * 97, rel=0.2)
    assert max(heavy) < min(light)
    late = Folded.parse(
        vm.run("sleep 1; ehprof snapshot --last 1 -f folded -o -").stdout
    )
    assert not late.where(lambda stack: "heavy" in stack.user).total, late

    vm.run(f"cp {hangs} /tmp/hidden")
    hidden, deadlocked = (start(vm, p, "default").pid for p in ("/tmp/hidden", hangs))
    stuck = vm.start([workload("state_d")]).pid
    reason, threads, past = saved(vm, job, "stuck")
    assert f"of state_d (pid {stuck}) has been in state D" in reason
    thread = threads.thread("state_d", stuck)
    assert thread.state == "uninterruptible" and "wait_for_child" in thread.user, (
        threads
    )
    assert threads.cycles.keys() == {deadlocked} and hidden not in threads.pids, threads
    assert totals_by(past, lambda sample: "heavy" in sample.names)[True] == len(heavy)


def test_past_and_stuck_task_are_saved(vm, workload):
    check_past_and_stuck_task(vm, workload)


@pytest.mark.full
@pytest.mark.guest(small=True)
@pytest.mark.arch("armhf", "mips", each=True)
def test_small_reader_saves_them_too(vm, workload):
    check_past_and_stuck_task(vm, workload)


@pytest.mark.full
def test_oom_kill_is_saved_by_default(fresh_vm):
    vm = fresh_vm(cpus=1, memory_mib=192)
    job = serve(vm, "-F", 199, "--spool", "/tmp/spool")
    assert vm.run("/vm/busybox/tail /dev/zero", check=False, timeout=200).returncode
    reason, threads, past = saved(vm, job, "oom")
    assert re.search(r"tail \(pid \d+\) was killed for lack of memory", reason)
    assert 1 in threads.pids, threads
    # The OOM killer prints a call trace of its own.
    console = vm.kernel_faults()
    assert len(KERNEL_FAULT.findall(console)) == console.count("invoked oom-killer")
    assert totals_by(past, lambda sample: sample.labels.get("process"))["tail"] > 5


def test_crash_is_saved_by_default(vm, workload):
    pid = start_stuck(vm, workload("hangs"), "default")
    job = serve(vm, "-F", 199, "--spool", "/tmp/crashed")
    vm.run([workload("two_shares"), 0.3])
    assert vm.run(["/vm/busybox/sh", "-c", "kill -ABRT $$"], check=False).returncode
    reason, threads, past = saved(vm, job, "crash")
    assert re.search(r"sh \(pid \d+\) crashed with signal 6", reason)
    assert threads.cycles.keys() == {pid}, threads
    assert totals_by(past, lambda sample: "heavy" in sample.names)[True] > 30


def get(vm, path):
    url = f"http://127.0.0.1:6060/debug/pprof/{path}"
    return vm.run(["busybox", "wget", "-qO-", url])


def test_listener_gives_threads_and_their_wall_clock_time(vm, workload):
    flags = ["--listen", 6060, "--duty-cycle", 1, "--label", "state=ohio"]
    job = serve(vm, "--spool", "memory", *flags)
    pid = start_stuck(vm, workload("hangs"), "default")
    threads = Dump(get(vm, f"threads?debug=1&pid={pid}").stdout)
    assert threads.pids == threads.cycles.keys() == {pid}, threads
    assert threads.thread("forwards").state == "sleeping"
    profile = Pprof.decode(get(vm, "threads?comm=hangs").stdout_bytes)
    assert sum(sample.values[0] for sample in profile.samples) == len(threads.threads)
    scraped = Pprof.decode(get(vm, "goroutine?comm=hangs").stdout_bytes)
    assert scraped.types[-1] == scraped.period_type == ("goroutine", "count")
    assert sum(sample.values[-1] for sample in scraped.samples) == len(threads.threads)
    assert not any({"pid", "tid"} & sample.labels.keys() for sample in scraped.samples)

    profile = Pprof.decode(get(vm, f"wall?seconds=2&pid={pid}").stdout_bytes)
    own = [sample for sample in profile.samples if "forwards" in sample.names]
    assert sum(sample.values[1] for sample in own) == pytest.approx(2e9, rel=0.05)
    assert {sample.labels["state"] for sample in own} == {"sleeping"}
    stop_service(job)


def test_wall_clock_time_is_pushed_and_kept(vm, workload, receiver):
    start_stuck(vm, workload("hangs"), "default")
    url = f"http://{HOST_ADDRESS}:{receiver.server_port}"
    flags = ["--spool", "memory", "--interval", 1, "--include", "hangs"]
    job = serve(vm, "-e", "cpu-clock,wall", "--pyroscope", url, *flags)
    wait_until(lambda: len(receiver.series) >= 2)
    past = Pprof.decode(vm.run("ehprof snapshot -e wall -o -").stdout_bytes)
    stop_service(job)

    def check(profiles):
        samples = (sample for profile in profiles for sample in profile.samples)
        waited = sum(s.values[-1] for s in samples if "forwards" in s.names)
        assert waited == pytest.approx(sum(p.duration_ns for p in profiles), rel=0.05)

    assert {series.labels["__name__"] for series in receiver.series} == {"wall"}
    check([series.profile for series in receiver.series])
    check([past])
