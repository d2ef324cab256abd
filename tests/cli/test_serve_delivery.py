# SPDX-License-Identifier: GPL-2.0-or-later
"""Every profile arrives once, whatever the server, the disk and the clock do."""

import ctypes
import os
import resource
import select
import time
from collections import Counter
from email.utils import formatdate

import pytest
from harness import free_port, wait_until
from harness.pprof import Pprof, message
from harness.receiver import Answer, Receiver, one_hour_window
from harness.service import (
    leaves_in,
    numbered,
    once_each,
    profile_of,
    services_of,
    write_entry,
)

both_clients = pytest.mark.parametrize("tool", ["serve_replay", "serve_plain"])
DROPPED = "ehprof_profiles_dropped_total pyroscope"
SPOOL = "spool/pyroscope"
YEAR = 365 * 86400


def spooled(tmp_path):
    return sorted((tmp_path / SPOOL).iterdir())


@both_clients
def test_outage_loses_nothing(serve, tool):
    port = free_port()
    service = serve("--pyroscope", f"http://127.0.0.1:{port}", tool=tool)
    service.feed(*numbered(5))
    service.logged("cannot deliver")
    with Receiver(port) as receiver:
        assert service.drain()["ehprof_profiles_delivered_total pyroscope"] == 5
        assert list(receiver.leaves().items()) == list(once_each(5).items())
    assert service.text().count("cannot deliver") == 1


def watch_for_changes(folder):
    """A descriptor that becomes readable when anything in `folder` is written."""
    modify, moved_to, create, delete = 0x2, 0x80, 0x100, 0x200
    libc = ctypes.CDLL(None)
    watch = libc.inotify_init()
    events = modify | moved_to | create | delete
    assert libc.inotify_add_watch(watch, bytes(folder), events) > 0
    return open(watch, "rb", 0)


def test_nothing_is_written_while_the_server_answers(serve, receiver, tmp_path):
    service = serve("--pyroscope", receiver.url, "--interval", 0.7)
    service.write("steady", services_of("a", "b").encode())
    with watch_for_changes(tmp_path / SPOOL) as changes:
        wait_until(lambda: len(receiver.requests) >= 4)
        assert service.stop() == 0
        assert not select.select([changes], [], [], 0)[0]

        # An outage that the stop itself finds is written.
        service = serve("--pyroscope", receiver.url, "--interval", "1h")
        receiver.policy = lambda request: Answer(503)
        assert service.stop() == 0
        assert select.select([changes], [], [], 0)[0]
    before = receiver.leaves()
    receiver.policy = lambda request: None
    serve("--pyroscope", receiver.url, "--interval", "1h").drain()
    assert receiver.leaves() - before == Counter("ab")


def test_writing_ends_with_the_outage(serve, receiver, tmp_path):
    receiver.answer_first(Answer(503))
    service = serve("--pyroscope", receiver.url, "--interval", 0.7)
    service.write("steady", profile_of("steady").encode())
    wait_until(lambda: spooled(tmp_path))
    wait_until(lambda: receiver.series and not spooled(tmp_path))
    with watch_for_changes(tmp_path / SPOOL) as changes:
        count = len(receiver.series)
        wait_until(lambda: len(receiver.series) >= count + 2)
        assert not select.select([changes], [], [], 0)[0]


def test_stop_stores_the_profile_long_before_it_gives_up(serve, receiver, tmp_path):
    """So an init system that soon sends SIGKILL costs nothing."""
    receiver.answer_first(Answer(hang=True))
    service = serve("--pyroscope", receiver.url, "--interval", "1h")
    service.write("steady", profile_of("last").encode())
    service.process.terminate()
    wait_until(lambda: list((tmp_path / SPOOL).glob("*.v1")))
    assert "wait in the spool" not in service.text()
    service.kill()
    serve("--pyroscope", receiver.url, "--interval", "1h").drain()
    assert receiver.leaves() == {"last": 1}


@both_clients
@pytest.mark.parametrize("form", ["seconds", "date"])
def test_retry_after_is_obeyed(serve, receiver, tool, form):
    headers = {"Retry-After": "2"}
    if form == "date":
        now = time.time()
        headers = {"Date": formatdate(now), "Retry-After": formatdate(now + 2)}
    receiver.answer_first(Answer(429, headers=headers))
    service = serve("--pyroscope", receiver.url, tool=tool)
    service.feed(*numbered(3))
    service.drain()
    assert receiver.requests[1].arrived - receiver.requests[0].arrived >= 2
    assert receiver.leaves() == once_each(3)


def test_back_off_grows(serve, receiver):
    receiver.answer_first(*[Answer(503)] * 3)
    service = serve("--pyroscope", receiver.url)
    service.feed(*numbered(1))
    assert service.drain()["ehprof_push_failures_total pyroscope"] == 3
    times = [request.arrived for request in receiver.requests]
    assert all(times[n + 1] - times[n] >= 0.25 * 2**n for n in range(3))


@pytest.mark.parametrize(
    "answer",
    [Answer(401), Answer(404), Answer(302), Answer(0), Answer(200, b"<html>", kept=[])],
    ids=lambda answer: str(answer.status),
)
def test_fault_that_is_not_the_profiles_keeps_it(serve, receiver, answer):
    receiver.answer_first(answer)
    service = serve("--pyroscope", receiver.url)
    service.feed(*numbered(2))
    service.drain()
    assert receiver.leaves() == once_each(2)


@both_clients
def test_hung_connection_times_out(serve, receiver, tool):
    receiver.answer_first(Answer(hang=True))
    service = serve("--pyroscope", receiver.url, "--timeout", 3, tool=tool)
    service.feed(*numbered(3))
    service.drain()
    assert receiver.leaves() == once_each(3)


def test_hung_destination_stalls_no_other_nor_the_exit(serve, receiver, tmp_path):
    with Receiver() as hung:
        hung.policy = lambda request: Answer(hang=True)
        flags = ["--otlp", receiver.url, "--output-dir", "out", "--timeout", "1h"]
        service = serve("--pyroscope", hung.url, *flags)
        service.feed(*numbered(4))
        service.drain("otlp")
        service.drain("output-dir")
        assert receiver.leaves() == once_each(4)
        assert len(list((tmp_path / "out").iterdir())) == 4
        assert service.stop() == 0
    assert len(spooled(tmp_path)) == 4


@both_clients
def test_kill_resends_only_the_push_whose_answer_was_lost(
    serve, receiver, tmp_path, tool
):
    def hang_on_b(request):
        is_b = request.series[0].labels["service_name"] == "b"
        return Answer(hang=True, kept=request.series) if is_b else None

    receiver.policy = hang_on_b
    service = serve("--pyroscope", receiver.url, tool=tool)
    service.feed(services_of("a", "b", "c", "d"), *numbered(2))
    wait_until(lambda: len(receiver.requests) == 4)
    wait_until(lambda: spooled(tmp_path)[0].read_bytes()[96] == 0b1101)
    service.kill()
    receiver.policy = lambda request: None
    serve("--pyroscope", receiver.url).drain()
    assert receiver.leaves() == Counter("abbcd") + once_each(2)


def test_full_disk_keeps_profiles_in_memory(serve, receiver, tmp_path):
    receiver.policy = lambda request: Answer(503)
    service = serve("--pyroscope", receiver.url)
    big = [profile_of(*(os.urandom(8).hex() for _ in range(400))) for _ in range(2)]
    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (4000, -1))
    service.feed(*big)
    service.logged("keeping profiles in memory")
    assert spooled(tmp_path) == []
    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (-1, -1))
    service.feed(*numbered(1))
    service.kill()
    receiver.policy = lambda request: None
    serve("--pyroscope", receiver.url).drain()
    assert list(receiver.leaves().values()) == [1] * 801


@pytest.mark.parametrize("spool", ["spool", "memory"])
def test_full_spool_drops_the_oldest_and_counts_it(serve, tmp_path, spool):
    port = free_port()
    flags = ["--spool", spool, "--spool-size", "16K"]
    service = serve("--pyroscope", f"http://127.0.0.1:{port}", *flags)
    padding = os.urandom(2500).hex()
    service.feed(*(Pprof().add([padding, f"f{n}"], 1) for n in range(10)))
    metrics = service.metrics()
    dropped = int(metrics[f"{DROPPED} spool_full"])
    assert 4 <= dropped <= 6 and metrics["ehprof_spool_bytes pyroscope"] <= 16384
    assert (tmp_path / "spool").exists() == (spool == "spool")
    service.logged("the spool is full")
    with Receiver(port) as receiver:
        service.drain()
        assert receiver.leaves() == once_each(10 - dropped, dropped)


@both_clients
@pytest.mark.parametrize("to", ["pyroscope", "otlp"])
def test_refusal_is_logged_and_costs_only_its_service(serve, receiver, tool, to):
    def refuse_bad(request):
        if any("bad" in series.labels.values() for series in request.series):
            return Answer(400, b'no "bad"\nlabels\x1b here', chunked=True)
        return None

    receiver.policy = refuse_bad
    service = serve(f"--{to}", receiver.url, tool=tool)
    service.feed(services_of("good", "bad", "fine"), *numbered(1))
    assert service.drain(to)[f"ehprof_profiles_dropped_total {to} refused"] == 1
    assert receiver.leaves() == Counter(["good", "fine", "f0"])
    assert service.logged("refused")["reason"] == 'HTTP 400: no "bad" labels here'


@both_clients
@pytest.mark.parametrize("to", ["pyroscope", "otlp"])
def test_only_the_service_that_was_throttled_is_sent_again(serve, receiver, tool, to):
    answers = {"c": Answer(429), "e": Answer(0)}
    receiver.policy = lambda request: answers.pop(request.service, None)
    service = serve(f"--{to}", receiver.url, tool=tool)
    service.feed(services_of(*"abcdefghijkl"))
    service.drain(to)
    assert receiver.leaves() == Counter("abcdefghijkl") and not answers


def test_profile_that_breaks_the_server_does_not_block_the_queue(
    serve, receiver, tmp_path
):
    receiver.policy = lambda r: Answer(500, b"panic") if b"poison" in r.body else None
    service = serve("--pyroscope", receiver.url)
    service.feed(profile_of("poison"))
    service.write("steady", profile_of("steady").encode())
    wait_until(lambda: service.metrics()[f"{DROPPED} refused"] == 1)
    assert set(receiver.leaves()) == {"steady"}
    assert service.logged("refused")["reason"] == "HTTP 500: panic"
    # An internal error is no verdict on the profile, so it is not thrown away.
    assert leaves_in(tmp_path / SPOOL / "late") == {"poison": 1}


def test_server_that_fails_for_everything_loses_nothing(serve, receiver):
    receiver.answer_first(*[Answer(500)] * 3)
    service = serve("--pyroscope", receiver.url)
    service.feed(*numbered(2))
    service.drain()
    assert receiver.leaves() == once_each(2)


def test_otlp_partial_success_is_logged_and_not_retried(serve, receiver):
    receiver.answer_first(Answer(200, message((1, message((1, 1), (2, b"quota"))))))
    service = serve("--otlp", receiver.url)
    service.feed(*numbered(1))
    assert service.drain("otlp")["ehprof_profiles_dropped_total otlp refused"] == 1
    assert service.logged("refused")["reason"] == "1 rejected: quota"
    assert len(receiver.requests) == 1


def test_damaged_files_cost_only_themselves(serve, receiver, tmp_path):
    paths = [
        write_entry(tmp_path / SPOOL, n + 1, profile, time.time())
        for n, profile in enumerate(numbered(5))
    ]
    paths[0].write_bytes(b"")
    paths[1].write_bytes(paths[1].read_bytes()[:-9])
    paths[2].write_bytes(paths[2].read_bytes()[:-9] + bytes(9))
    newer = paths[3].rename(paths[3].with_suffix(".v2"))
    assert serve("--pyroscope", receiver.url).drain()[f"{DROPPED} damaged"] == 3
    assert receiver.leaves() == once_each(1, 4)
    assert spooled(tmp_path) == [newer]


@pytest.mark.parametrize("age", [7200, 56 * YEAR], ids=["held-long", "clock-unset"])
@pytest.mark.parametrize("action", ["default", "restamp", "drop"])
def test_late_profile_is_not_lost_in_silence(serve, receiver, tmp_path, age, action):
    receiver.policy = one_hour_window
    recent = int(time.time()) - 600
    write_entry(tmp_path / SPOOL, 1, profile_of("old"), time.time() - age)
    write_entry(tmp_path / SPOOL, 2, profile_of("recent"), recent)
    flags = [] if action == "default" else ["--late-profiles", action]
    service = serve("--pyroscope", receiver.url, *flags)
    metrics = service.drain()
    service.logged("a late profile")
    times = {s.labels.get("delayed"): s.profile.time_ns for s in receiver.series}
    assert times.pop(None) == recent * 10**9
    assert list(times) == ["true"] * (action == "restamp")
    assert metrics[f"{DROPPED} too_late"] == (action != "restamp")
    kept = ["old"] * (action == "default")
    assert list(leaves_in(tmp_path / SPOOL / "late").elements()) == kept
    assert metrics["ehprof_profiles_kept_total pyroscope"] == len(kept)


@pytest.mark.parametrize("offset", [-50 * YEAR, -7200, YEAR])
def test_wrong_clock_goes_by_the_servers(serve, receiver, tmp_path, offset):
    receiver.policy = one_hour_window
    (tmp_path / "clock").write_text(str(offset))
    start = time.time()
    service = serve("--pyroscope", receiver.url)
    service.feed(*numbered(1))
    service.drain()
    (series,) = receiver.series
    assert start - 30 < series.profile.time_ns / 1e9 < time.time()
    assert "delayed" not in series.labels
    service.logged("the clocks disagree")


def test_profile_from_before_the_clock_was_set_gets_its_true_time(serve, tmp_path):
    (tmp_path / "clock").write_text(str(-50 * YEAR))
    port, start = free_port(), time.time()
    service = serve("--otlp", f"http://127.0.0.1:{port}")
    service.feed(*numbered(1))
    end = time.time()
    service.write("clock", b"0")
    with Receiver(port) as receiver:
        service.drain("otlp")
        assert start - 1 < receiver.series[0].profile.time_ns / 1e9 < end


def test_sigterm_sends_the_unfinished_interval(serve, receiver):
    service = serve("--pyroscope", receiver.url, "--interval", "1h")
    service.write("steady", profile_of("last").encode())
    assert service.stop() == 0
    assert receiver.leaves() == {"last": 1}


def test_folder_rotates_under_its_cap_across_restarts(serve, tmp_path):
    out = tmp_path / "new/out"
    for first in (0, 3):
        service = serve("--output-dir", out, "--output-size", "16K")
        (out / "mine.pb.gz").write_bytes(bytes(20000))
        service.feed(*numbered(3, first))
        assert service.stop() == 0
        # Setting the clock back must not make new files look old.
        (tmp_path / "clock").write_text(str(-YEAR))
    files = sorted(out.glob("ehprof-*-cpu-clock.pb.gz"))
    leaves = [Pprof.decode(path.read_bytes()).samples[0].names[-1] for path in files]
    assert leaves == ["f2", "f3", "f4", "f5"]
    assert {path.stat().st_mode & 0o777 for path in files} == {0o600}
    assert out.stat().st_mode & 0o777 == 0o700
    assert len(list(out.iterdir())) == 5


def test_folder_that_was_taken_away_is_made_again(serve, tmp_path):
    service = serve("--output-dir", "out")
    (tmp_path / "out").rmdir()
    service.feed(*numbered(1))
    service.drain("output-dir")
    assert len(list((tmp_path / "out").iterdir())) == 1


@pytest.mark.full
def test_memory_and_descriptors_stay_flat(serve, receiver):
    """Over 1,000 intervals and 10,000 processes, with no recorder."""
    flags = ["--interval", 0.01, "--spool", "memory", "--output-dir", "out"]
    service = serve("--otlp", receiver.url, "--output-size", "16K", *flags)
    readings = []
    for quarter in range(4):
        profiles = [Pprof() for _ in range(250)]
        for n in range(2500):
            pid = str(quarter * 2500 + n)
            profiles[n // 10].add(["main", f"f{pid}"], 1, process=f"p{pid}", pid=pid)
        service.feed(*profiles)
        memory = service.drain("otlp")["ehprof_private_memory_bytes"]
        readings.append((memory, len(os.listdir(f"/proc/{service.process.pid}/fd"))))
    print(readings)
    assert receiver.leaves().total() == 10000
    assert readings[-1][0] <= readings[0][0] + 2**19
    assert readings[-1][1] <= readings[0][1] + 2
