# SPDX-License-Identifier: GPL-2.0-or-later
"""A profile holds the time that was used, or says what became of it."""

import re
import signal

import pytest
from harness import ROOT, Folded, record
from harness.faults import require
from harness.kernels import slowdown
from harness.pprof import Pprof

pytestmark = pytest.mark.guest(icount=True)
MAX_RATE = "/proc/sys/kernel/perf_event_max_sample_rate"


def seconds(samples):
    return sum(sample.values[1] for sample in samples) / 1e9


@pytest.mark.parametrize("limit", [250, 1000])
def test_total_is_true_under_the_limit_of_perf(vm, workload, limit):
    require(vm, "PERF_EVENTS")
    before = vm.read(MAX_RATE)
    vm.run(f"echo {limit} >{MAX_RATE}")
    try:
        profile = record(vm, "-F", 997, "--", workload("short_life"), "busy", 1000)
    finally:
        vm.run(f"echo {int(before)} >{MAX_RATE}")
    assert profile.of("busy").total == pytest.approx(997, rel=0.03), profile.summary


@pytest.mark.parametrize("output", ["folded", "pb.gz"])
def test_what_a_stopped_reader_lost_stands_in_the_profile(vm, workload, output):
    script = f"kill -STOP $PPID; {workload('short_life')} busy 500; kill -CONT $PPID"
    flags = ["--no-dwarf", "--kernel-memory", "1200K", "-F", 2000]
    path = f"/tmp/lost.{output}"
    done = vm.run(["ehprof", "record", *flags, "-o", path, "--", "sh", "-c", script])
    if output == "folded":
        profile = Folded.parse(vm.read(path).decode())
        total, lost = profile.total, profile.through("[lost: ring full]").total
    else:
        samples = Pprof.decode(vm.read(path)).samples
        total = seconds(samples) * 2000
        lost = sum(s.values[0] for s in samples if "[lost: ring full]" in s.names)
    assert lost > 100 and 980 <= total <= 1100 * slowdown(vm) ** 0.5, done.stderr
    assert f"dropped: {lost} ring_full" in done.stderr


def serve(vm, *flags):
    vm.run("rm -rf /tmp/out")
    job = vm.start(["ehprof", "serve", "--output-dir", "/tmp/out", *flags])
    job.wait_for("msg=started")
    return job


def finish(vm, job):
    job.signal(signal.SIGTERM)
    assert job.wait().returncode == 0
    paths = vm.run("ls /tmp/out/*.pb.gz").stdout.split()
    return [s for path in paths for s in Pprof.decode(vm.read(path)).samples]


def test_service_logs_and_publishes_what_it_lost(vm, workload):
    job = serve(vm, "-F", 2000, "--kernel-memory", "1200K")
    program = workload("short_life")
    vm.run(f"kill -STOP {job.pid}; {program} busy 500; kill -CONT {job.pid}")
    samples = finish(vm, job)
    lost = [s for s in samples if "[lost: ring full]" in s.names]
    assert {s.labels["service_name"] for s in lost} == {"unknown"}
    assert seconds(samples) >= 0.49
    assert re.search(
        r'msg="lost samples" event=cpu-clock cause="ring full"', job.stderr
    )


@pytest.mark.parametrize(
    ("threads", "hz"), [(1000, 997), pytest.param(5000, 19, marks=pytest.mark.full)]
)
def test_draining_keeps_up_among_runnable_threads(vm, workload, threads, hz):
    job = serve(vm, "-F", hz // slowdown(vm) or 1)
    program = workload("runnable_threads")
    used = float(vm.run([program, threads, 4], timeout=900).stdout)
    samples = finish(vm, job)
    own = [s for s in samples if s.labels["service_name"] == program.name]
    # There the reader unwinds each sample just after it, where no sample can fall.
    unseen = 0.1 * hz / 1000 if "PREEMPT_RT" in vm.kernel.config else 0
    assert 0.95 <= seconds(own) / used <= 1.05 + unseen, job.stderr
    whole = [s for s in own if not s.names[-1].startswith("[truncated")]
    assert seconds(whole) >= 0.95 * seconds(own)
    assert "lost samples" not in job.stderr


@pytest.mark.arch("x86_64")
def test_unit_allows_the_drain_threads_priority(vm):
    unit = (ROOT / "scripts/package/service/ehprof.service").read_text()
    limit = re.search(r"LimitRTPRIO=(\d+)", unit)[1]
    confined = f"prlimit --rtprio={limit} setpriv --bounding-set=-sys_resource"
    job = vm.start(f"exec {confined} ehprof serve --output-dir /tmp/out")
    job.wait_for("msg=started")
    # The 41st field of a thread's stat is its policy, and SCHED_FIFO is 1.
    policy = f"awk '/ehprof-drain/ {{ print $41 }}' /proc/{job.pid}/task/*/stat"
    assert "1" in vm.run(f"for i in 1 2 3; do sleep 1; {policy}; done").stdout


# Where an instruction takes a nanosecond, so short a sample stays under 1%.
@pytest.mark.guest(icount=False)
def test_summary_counts_as_the_profile_does_after_a_back_off(vm, workload):
    flags = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
    command = [workload("short_life", *flags), "busy", 300]
    options = ["--no-derive", "-F", 9973, "--max-overhead", 1]
    profile = record(vm, *options, "--", *command)
    summary = profile.summary
    assert "backed off" in summary
    assert f"ehprof: {profile.total} samples" in summary
    cut = profile.through("[truncated: no unwind info]").total
    assert re.search(rf"cut short: .*\b{cut} no unwind info", summary), summary
    assert (
        0.9 * cut <= int(re.search(r"    (\d+) in ", summary)[1]) <= profile.cut.total
    )


@pytest.mark.arch("x86_64")
@pytest.mark.guest(cpu="qemu64,-tsc", cpus=1, icount=False)
def test_rate_backs_off_where_the_schedulers_clock_counts_ticks(vm, workload):
    """Such a clock, which many boards have, stands still while interrupts are off."""
    options = ["-F", 4999, "--max-overhead", 1]
    profile = record(vm, *options, "--", workload("short_life"), "busy", 1000)
    assert "backed off" in profile.summary
