# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs the service in a guest that counts instructions, and says what it costs."""

from __future__ import annotations

import re
import signal

from . import Guest, Job, build_workload

SINK_URL = "http://127.0.0.1:4040"
GROUPS = "/tmp/groups/system.slice"


def start_sink(vm: Guest) -> Job:
    program = build_workload("http_sink", "-static", arch=vm.arch)
    job = vm.start(f"cp {program} /tmp/sink && exec /tmp/sink")
    job.wait_for("ready")
    return job


def mount_groups(vm: Guest) -> None:
    vm.run("mkdir /tmp/groups && mount -t cgroup2 none /tmp/groups")
    vm.run("echo 0 >/proc/sys/kernel/sched_autogroup_enabled", check=False)


def start_service(vm: Guest, *flags: object, url: str = SINK_URL) -> Job:
    job = vm.start(["ehprof", "serve", "--pyroscope", url, *flags])
    job.wait_for("msg=started")
    return job


def stop_service(job: Job) -> str:
    """Returns its log."""
    job.signal(signal.SIGTERM)
    done = job.wait()
    assert not done.returncode, done.stderr
    return done.stderr


def sizes_kib(text: str) -> dict[str, int]:
    """Reads /proc/meminfo or /proc/PID/status."""
    return {key: int(kib) for key, kib in re.findall(r"(\w+):\s*(\d+) kB", text)}


def kernel_kib(sizes: dict[str, int]) -> int:
    """All that a module can allocate."""
    return sum(sizes[key] for key in ("SUnreclaim", "VmallocUsed", "Percpu"))
