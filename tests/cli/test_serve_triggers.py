# SPDX-License-Identifier: GPL-2.0-or-later
"""Snapshots that the service takes by itself. Those of OOM kills need a guest."""

import random
import shutil
import subprocess
import time

import pytest
from harness import build_workload, wait_until
from harness.pprof import Pprof
from harness.service import parse_log, profile_of


@pytest.fixture
def hang(tmp_path):
    """Starts a process of a name of its own that stays in state D."""
    started = []

    def start(name, *arguments):
        program = shutil.copy(build_workload("state_d"), tmp_path / name)
        started.append(subprocess.Popen([program, *map(str, arguments)]))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def saved(service):
    return [line for line in parse_log(service.text()) if "saved a" in line["msg"]]


def test_memory_above_its_limit_is_saved_once(serve, tmp_path):
    service = serve("--snapshot-on", "memory:1%:1s", "--snapshot-gap", "10ms")
    service.write("steady", profile_of("busy").encode())
    line = service.logged("saved a snapshot")
    assert line["reason"].startswith("memory use is")
    time.sleep(0.6)
    past, text = sorted((tmp_path / "spool/snapshots").iterdir())
    assert past.name.endswith("-memory-cpu-clock.pb.gz")
    assert text == tmp_path / line["file"] and line["reason"] in text.read_text()
    assert 'thread 7 "app"' in text.read_text()
    profile = Pprof.decode(past.read_bytes())
    assert profile.samples[0].names == ["main", "busy"]
    assert profile.comments == [line["reason"]]
    assert service.metrics()["ehprof_snapshots_total"] == 1


def test_cpu_above_its_limit(serve):
    with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as busy:
        try:
            reason = serve("--snapshot-on", "cpu:1:1").logged("saved a")["reason"]
        finally:
            busy.kill()
    assert "has been 1% or more for" in reason


def test_only_a_stuck_task_that_the_rules_keep_is_saved(serve, hang):
    flags = ["--include", "process:hangs-*", "--exclude", "executable:hangs-hidden"]
    service = serve("--snapshot-on", "stuck:1s", "--snapshot-gap", "10ms", *flags)
    hang("hangs-hidden")
    hang("hangs-briefly", 20)
    time.sleep(0.7)
    stuck = hang("hangs-for-good")
    reason = service.logged("saved a snapshot")["reason"]
    assert f"of hangs-for-good (pid {stuck.pid}) has been in state D" in reason
    assert len(saved(service)) == 1


def test_trigger_pauses_after_a_snapshot(serve, hang):
    service = serve("--snapshot-on", "stuck:1s", "--include", "process:pauses-*")
    hang("pauses-first")
    service.logged("saved a snapshot")
    hang("pauses-second")
    time.sleep(2)
    assert len(saved(service)) == 1


def test_folder_stays_within_its_size(serve, tmp_path):
    folder, draw = tmp_path / "kept", random.Random(1)
    folder.mkdir()
    for name in ("ehprof-0000000001-x-oom.txt", "ehprof-0000000001-x.pb.gz", "mine"):
        (folder / name).write_bytes(bytes(30000))
    large = profile_of(*(draw.randbytes(20).hex() for _ in range(700)))
    (tmp_path / "steady").write_bytes(large.encode())
    flags = ["--snapshot-dir", folder, "--snapshot-size", "64K", "--interval", 0.3]
    serve("--snapshot-on", "memory:1:1", *flags).logged("saved a snapshot")
    *ours, mine = sorted(folder.iterdir())
    assert mine.name == "mine"
    assert [path.name[:17] for path in ours] == ["ehprof-0000000002"] * 2
    assert sum(path.stat().st_size for path in ours) <= 64 << 10
    assert Pprof.decode(ours[0].read_bytes()).samples


def test_nearly_full_disk_is_left_alone(serve, tmpfs):
    (tmpfs / "filler").write_bytes(bytes((8 << 20) - (100 << 10)))
    service = serve("--snapshot-on", "memory:1:1", "--snapshot-dir", tmpfs / "kept")
    assert "too little room" in service.logged("cannot save a snapshot")["error"]
    assert not list((tmpfs / "kept").iterdir())
    wait_until(lambda: service.metrics()["ehprof_snapshot_failures_total"] == 1)
