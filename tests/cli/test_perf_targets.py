# SPDX-License-Identifier: GPL-2.0-or-later
"""What the perf backend does for a user who is not root, and what it refuses."""

import os
import re
import signal
from pathlib import Path

import pytest
from harness import free_port, wait_until
from harness.dumps import Dump, Waiter
from harness.native import is_sampling, native_user, setting
from harness.pprof import Pprof
from harness.service import fetch

RATE_HZ = 499
CYCLE = {
    Waiter("forwards", "forwards", "backwards"),
    Waiter("backwards", "backwards", "forwards"),
}


@pytest.fixture
def anyone():
    with native_user(unprivileged=True) as user:
        yield user


@pytest.fixture
def user(anyone):
    anyone.require_perf()
    return anyone


def require_paranoid(least):
    if setting("perf_event_paranoid") < least:
        pytest.skip(f"needs kernel.perf_event_paranoid at {least} or more")


def test_own_command_is_profiled_by_default(user):
    program = user.workload("short_life")
    profile = user.record("--backend=auto", "-F", 1999, "--", program, "mine", 200)
    assert profile.of("mine").share("main", "phase") >= 0.99, profile
    assert "backend: perf" in profile.summary


def test_kernel_time_that_may_not_be_sampled_is_owned_up_to(user):
    require_paranoid(2)
    command = ["dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=100"]
    summary = user.record("--", *command).summary
    assert "only user code is sampled" in summary
    assert "kernel.perf_event_paranoid at 1" in summary
    assert int(re.search(r"(\d+)% of the CPU time has no sample", summary)[1]) > 50


@pytest.mark.parametrize("how", ["-p", "--process"])
def test_running_process_is_counted_once_with_its_new_threads(user, how):
    name = f"sizes{os.getpid()}"
    program = user.workload("copy_sizes", name=name)
    job = user.start(program, 6, "work", 1, 100)
    job.stdout.readline()
    bystander = user.start(user.workload("short_life"), "bystander", 100)
    target = job.pid if how == "-p" else name
    reader = user.start(*user.record_command("-F", RATE_HZ, how, target))
    wait_until(lambda: is_sampling(reader))
    seconds = float(job.communicate(timeout=120)[0])
    bystander.communicate(timeout=120)
    reader.send_signal(signal.SIGINT)
    profile = user.profile(reader.communicate(timeout=120)[1])
    # Half of the threads would give 0.5, and double counting 1.5 or more.
    assert 0.7 <= profile.total / (seconds * RATE_HZ) <= 1.3, profile
    assert profile.of("work").share("run_phases", "under_buffer") >= 0.98, profile
    assert not profile.of("bystander").total


def test_it_works_inside_namespaces_of_its_own(user):
    box = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc", "--net"]
    if user.run(*box, "true").returncode:
        pytest.skip("this user may not make namespaces")
    program = user.workload("short_life")
    user.prefix += box
    profile = user.record("-F", 1999, "--", program, "boxed", 200)
    assert profile.of("boxed").share("main", "phase") >= 0.99, profile


def test_refusals_name_the_setting(user):
    require_paranoid(1)
    done = user.run(user.reader, "record", "-a", "-d", 0.1)
    assert done.returncode == 1 and done.stderr.count("\n") == 1
    assert "kernel.perf_event_paranoid is " in done.stderr and "sudo" in done.stderr


def test_process_of_another_user_is_refused(user):
    if not user.prefix:
        pytest.skip("needs root, to be two users")
    for command in ("record", "dump"):
        done = user.run(user.reader, command, "-p", os.getpid())
        assert done.returncode == 1 and "another user's" in done.stderr


def test_seccomp_filter_is_named_and_the_command_does_not_run(user):
    filtered = [user.workload("no_perf_events"), user.reader]
    done = user.run(*filtered, "record", "--", "touch", "ran")
    assert done.returncode == 1 and "seccomp" in done.stderr
    assert "CAP_PERFMON" in done.stderr and "/dev/ehprof" in done.stderr
    assert not (user.folder / "ran").exists()


@pytest.mark.parametrize("event", ["wall", "off-cpu", "mutex"])
def test_waits_ask_for_the_module(anyone, event):
    done = anyone.run(anyone.reader, "record", "-e", event, "--", "true")
    assert done.returncode == 1 and f"-e {event} needs the module" in done.stderr


def test_crash_asks_for_the_module(user):
    done = user.run(
        *user.record_command("--", "sh", "-c", "ulimit -c 0; kill -ABRT $$")
    )
    assert done.returncode == 128 + signal.SIGABRT
    assert "the stack of a crash needs the module" in done.stderr


def start_stuck(user, kind):
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    if scope.exists() and int(scope.read_text()):
        pytest.skip("kernel.yama.ptrace_scope hides a user's own threads")
    job = user.start(user.workload("hangs"), kind)
    job.stdout.readline()
    tasks = Path(f"/proc/{job.pid}/task")
    looks = [""]

    def is_at_rest():
        text = "".join(path.read_text() for path in tasks.glob("*/status"))
        looks.append(re.findall(r"(?:State:|voluntary_ctxt_switches:)\t\w+", text))
        return looks[-1] == looks[-2] and "State:\tR" not in looks[-1]

    wait_until(is_at_rest)
    return job.pid


def test_dump_finds_a_deadlock_even_where_perf_is_forbidden(anyone):
    pid = start_stuck(anyone, "default")
    filtered = [anyone.workload("no_perf_events"), anyone.reader]
    done = anyone.run(*filtered, "dump", "--no-dwarf", pid)
    seen = Dump(done.stdout, done.stderr)
    assert seen.cycles == {pid: CYCLE}, seen
    assert all(thread.complete for thread in seen.threads), seen
    assert "without the module" in seen.notes


def test_service_follows_the_users_own_processes(user):
    require_paranoid(1)
    if not user.prefix:
        pytest.skip("needs root, for a user who has no other process")
    port = free_port()
    flags = ["--listen", port, "--spool", "memory", "--socket", "socket", "-F", 199]
    refused = user.run(user.reader, "serve", *flags)
    assert refused.returncode == 1 and "--backend perf" in refused.stderr

    service = user.start(user.reader, "serve", "--backend", "perf", *flags)
    log = ""
    while "started" not in log:
        log += (line := service.stderr.readline())
        assert line, log
    program = user.workload("short_life")
    user.start(program, "later", 600000)
    url = f"http://127.0.0.1:{port}/debug/pprof/"

    def samples():
        profile = Pprof.decode(fetch(url + "profile?seconds=1").read())
        return [
            s for s in profile.samples if s.labels.get("executable") == program.name
        ]

    assert any("first_work" in sample.names for sample in wait_until(samples))
    with pytest.raises(OSError, match="400"):
        fetch(url + "wall?seconds=1")
    service.terminate()
    log += service.communicate(timeout=120)[1]
    assert not service.returncode and "only your own processes" in log, log
