# SPDX-License-Identifier: GPL-2.0-or-later
"""What a refusing server, a full disk and a late backlog may cost: nothing."""

import contextlib
import itertools
import json
import os
import threading
import time
from collections import Counter

import pytest
from harness import free_port, wait_until
from harness.pprof import Pprof
from harness.receiver import Answer, Receiver, one_hour_window
from harness.service import (
    leaves_in,
    numbered,
    once_each,
    profile_of,
    profiles_in,
    services_of,
    write_entry,
)

SPOOL = "spool/pyroscope"
INGEST = ["--pyroscope-route", "ingest"]
PAGE = b"<html>\r\n<head><title>400 No required SSL certificate was sent</title>"


def connect_error(status, code, text):
    return Answer(status, json.dumps({"code": code, "message": text}).encode())


def ingest_error(cause):
    """In the form that Pyroscope 2.2 gives."""
    text = "pushing IngestInput-pprof failed push series with index 0 and id  failed"
    return connect_error(422, "unknown", f"{text}: {cause}")


def losses(service):
    return sum(n for name, n in service.metrics().items() if "profiles_dropped" in name)


def await_requests(receiver, more):
    count = len(receiver.requests) + more
    wait_until(lambda: len(receiver.requests) >= count)


def wide(count=3000):
    """About 60 bytes a sample, uncompressed."""
    return profile_of(*(f"function_{n:020}" for n in range(count)))


def noise(size):
    """Takes about `size` bytes in the spool."""
    return profile_of(*(os.urandom(size // 20).hex() for _ in range(18)))


def fill(folder):
    with contextlib.suppress(OSError), (folder / "filler").open("wb", 0) as filler:
        while True:
            filler.write(bytes(4096))


@pytest.mark.parametrize(
    "answer",
    [
        Answer(400, PAGE),
        Answer(413, PAGE),
        connect_error(400, "invalid_argument", "too many labels"),
        ingest_error("unavailable: no ingester"),
    ],
    ids=["page", "size-page", "own-400", "422"],
)
def test_server_that_refuses_everything_costs_nothing(serve, receiver, answer):
    service = serve("--pyroscope", receiver.url, *INGEST)
    service.feed(*numbered(1))
    service.drain()
    receiver.policy = lambda request: answer
    service.feed(*numbered(4, 1))
    await_requests(receiver, 1)
    assert not losses(service)
    receiver.policy = lambda request: None
    service.drain()
    assert receiver.leaves() == once_each(5) and not losses(service)


@pytest.mark.parametrize("age", [0, 600])
def test_server_that_turns_to_refusing_costs_no_waiting_profile(
    serve, receiver, tmp_path, age
):
    def take_only_one_new_profile(request):
        if receiver.series:
            return connect_error(400, "invalid_argument", "no such tenant")
        return {"waiting": Answer(503), "bad": Answer(400)}.get(request.service)

    profile = Pprof().add(["waiting"], 1, service_name="waiting")
    profile.add(["bad"], 1, service_name="bad")
    write_entry(tmp_path / SPOOL, 1, profile, time.time() - age)
    receiver.policy = take_only_one_new_profile
    service = serve("--pyroscope", receiver.url)
    service.feed(profile_of("new"))
    wait_until(lambda: "no such tenant" in service.text())
    receiver.policy = lambda request: None
    service.drain()
    assert receiver.leaves()["waiting"] == 1


def test_backlog_beyond_a_short_window_is_kept(serve, receiver, tmp_path):
    receiver.policy = lambda request: Answer(400) if b"old" in request.body else None
    for n in range(40):
        write_entry(tmp_path / SPOOL, n + 1, profile_of("old"), time.time() - 60)
    write_entry(tmp_path / SPOOL, 41, profile_of("new"), time.time())
    service = serve("--pyroscope", receiver.url)
    # With a back-off after each refusal, this would take half an hour.
    wait_until(lambda: len(receiver.requests) >= 41)
    service.feed(profile_of("new"))
    service.drain()
    assert leaves_in(tmp_path / SPOOL / "late") == {"old": 40}


@pytest.mark.parametrize(
    "answer",
    [
        Answer(429),
        Answer(429, headers={"Retry-After": "1"}),
        Answer(503),
        Answer(400, b"blocked", {"Content-Type": "text/html"}),
        ingest_error("resource_exhausted: push rate limit exceeded"),
    ],
    ids=["429", "retry-after", "503", "page", "422"],
)
def test_service_that_must_wait_holds_up_no_other(serve, receiver, answer):
    receiver.policy = lambda request: answer if request.service == "a" else None
    service = serve("--pyroscope", receiver.url, *INGEST)
    service.feed(services_of("a"), *(services_of(*"abc", tag=tag) for tag in "123"))
    others = Counter(name + tag for name in "bc" for tag in "123")
    wait_until(lambda: receiver.leaves() == others)
    await_requests(receiver, 1)
    receiver.policy = lambda request: None
    service.drain()
    assert receiver.leaves() == others + Counter(["a", "a1", "a2", "a3"])
    assert not losses(service)


def test_samples_that_become_equal_on_reading_are_sent_once(serve, receiver, tmp_path):
    profile = Pprof().add(["waits"], 1, service_name="a")
    for name in ("0xffffffff81000010", "0xffffffff81000020"):
        profile.add([name], 1, service_name="b")
    write_entry(tmp_path / SPOOL, 1, profile, time.time())
    receiver.policy = lambda request: Answer(429) if request.service == "a" else None
    service = serve("--pyroscope", receiver.url)
    await_requests(receiver, 4)
    receiver.policy = lambda request: None
    service.drain()
    assert receiver.leaves() == {"waits": 1, "[kernel]+0x0": 2}


def test_422_that_blames_the_profile_drops_only_that(serve, receiver):
    answer = ingest_error("invalid_argument: label value too long")
    receiver.policy = lambda request: answer if request.service == "bad" else None
    service = serve("--pyroscope", receiver.url, *INGEST)
    service.feed(services_of("bad", "good"), *numbered(1))
    service.drain()
    assert receiver.leaves() == Counter(["good", "f0"]) and losses(service) == 1


def test_request_size_recovers_after_429s(serve, receiver):
    receiver.answer_first(*[Answer(429)] * 4)
    service = serve("--pyroscope", receiver.url)
    service.feed(wide())
    service.drain()
    before = len(receiver.requests)
    service.feed(wide())
    service.drain()
    assert len(receiver.requests) == before + 1
    assert set(receiver.leaves().values()) == {2}


def test_lasting_429_shrinks_no_other_services_requests(serve, receiver):
    receiver.policy = lambda request: Answer(429) if request.service == "a" else None
    service = serve("--pyroscope", receiver.url, "--max-push-size", "256K")
    service.feed(services_of("a", "b"))
    wait_until(lambda: service.metrics()["ehprof_push_failures_total pyroscope"] >= 3)
    service.feed(wide())
    wait_until(lambda: receiver.leaves().total() == 3001)
    assert [request.service for request in receiver.requests].count("app") == 1


@pytest.mark.parametrize("tool", ["serve_replay", "serve_plain"])
def test_many_services_do_not_wait_for_each_others_answers(serve, receiver, tool):
    arrivals, together = itertools.count(), threading.Barrier(32)

    def hold_the_third_round(request):
        if next(arrivals) >= 8 + 16:
            together.wait(60)

    receiver.policy = hold_the_third_round
    service = serve("--pyroscope", receiver.url, tool=tool)
    names = [f"s{n}" for n in range(8 + 16 + 32)]
    service.feed(services_of(*names))
    service.drain()
    assert receiver.leaves() == Counter(names)


def test_spool_file_that_cannot_be_read_for_now_is_kept(serve, tmp_path):
    path = write_entry(tmp_path / SPOOL, 1, profile_of("old"), time.time())
    os.link(path, tmp_path / "real")
    port = free_port()
    service = serve("--pyroscope", f"http://127.0.0.1:{port}")
    # The service opens no symlink, so this fails as an I/O error would.
    (tmp_path / "link").symlink_to("real")
    (tmp_path / "link").rename(path)
    service.logged("spool file")
    (tmp_path / "real").rename(path)
    with Receiver(port) as receiver:
        service.feed(profile_of("new"))
        service.drain()
        assert receiver.leaves() == {"old": 1, "new": 1}


@pytest.mark.parametrize("status", [400, 429])
def test_parts_keep_their_own_millisecond_across_a_restart(
    serve, receiver, tmp_path, status
):
    def take_two_small_parts(request):
        if len(request.body) > 20000:
            return Answer(status)
        return Answer(503) if len(receiver.series) >= 2 else None

    profile, start = wide(), int(time.time())
    profile.duration_ns = 15 * 10**9
    write_entry(tmp_path / SPOOL, 1, profile, start)
    receiver.policy = take_two_small_parts
    service = serve("--pyroscope", receiver.url)
    service.logged("cannot deliver")
    service.kill()
    receiver.policy = lambda request: None
    serve("--pyroscope", receiver.url, "--max-push-size", "8K").drain()
    assert list(receiver.leaves().values()) == [1] * 3000
    times = {series.profile.time_ns // 10**6 for series in receiver.series}
    assert len(times) == len(receiver.series) > 10
    assert start * 1000 <= min(times) and max(times) < (start + 15) * 1000


def test_late_backlog_becomes_files_for_report(serve, receiver, tmp_path, ehprof):
    receiver.policy = one_hour_window
    start = int(time.time()) - 9000
    for n in range(30):
        profile = Pprof().add([f"f{n}"], 1, service_name="s", executable="app")
        profile.add(["other"], 1, service_name="db", executable="db")
        write_entry(tmp_path / SPOOL, n + 1, profile, start + n)
    service = serve("--pyroscope", receiver.url)
    service.feed(profile_of("new"))
    assert service.drain()["ehprof_profiles_kept_total pyroscope"] == 30
    assert receiver.leaves() == {"new": 1}
    late = tmp_path / SPOOL / "late"
    times = sorted(profile.time_ns // 10**9 for profile in profiles_in(late))
    assert times == list(range(start, start + 30))
    text = ehprof("report", "--process", "app", "-f", "folded", *late.iterdir()).stdout
    assert sorted(text.splitlines()) == sorted(f"app;f{n} 1" for n in range(30))


def test_late_file_holds_only_what_the_server_lacks(serve, receiver, tmp_path):
    receiver.policy = one_hour_window
    path = write_entry(tmp_path / SPOOL, 1, profile_of("a", "b"), time.time() - 9000)
    with path.open("r+b") as file:
        file.seek(96)
        file.write(b"\1")
    service = serve("--pyroscope", receiver.url)
    service.feed(profile_of("new"))
    service.drain()
    assert leaves_in(tmp_path / SPOOL / "late") == {"b": 1}


def test_late_files_count_in_the_cap_and_go_first(serve, receiver, tmp_path):
    receiver.policy = one_hour_window
    for n, profile in enumerate(numbered(3)):
        write_entry(tmp_path / SPOOL, n + 1, profile, 0)
    service = serve("--pyroscope", receiver.url)
    service.drain()
    service.kill()
    url = f"http://127.0.0.1:{free_port()}"
    service = serve("--pyroscope", url, "--spool-size", "16K")
    service.feed(*numbered(3, 3))
    assert leaves_in(tmp_path / SPOOL / "late") == {"f2": 1}
    assert service.metrics()["ehprof_spool_profiles pyroscope"] == 3


def test_full_disk_removes_nothing_from_the_folder(serve, tmpfs):
    service = serve("--output-dir", tmpfs / "out")
    service.feed(*numbered(3))
    service.drain("output-dir")
    fill(tmpfs)
    service.feed(*numbered(2, 3))
    wait_until(lambda: service.metrics()["ehprof_push_failures_total output-dir"] >= 2)
    assert leaves_in(tmpfs / "out") == once_each(3)
    (tmpfs / "filler").unlink()
    service.drain("output-dir")
    assert leaves_in(tmpfs / "out") == once_each(5)


def test_full_disk_removes_nothing_from_the_spool(serve, tmpfs):
    flags = ["--spool", tmpfs, "--spool-size", "64M"]
    service = serve("--pyroscope", f"http://127.0.0.1:{free_port()}", *flags)
    service.feed(*numbered(3))
    files = set((tmpfs / "pyroscope").iterdir())
    fill(tmpfs)
    service.feed(*(noise(900_000) for _ in range(3)))
    service.logged("the spool is full")
    assert set((tmpfs / "pyroscope").glob("*.v1")) == files and len(files) == 3


def test_spool_on_a_tmpfs_gets_the_cap_for_memory(serve, tmpfs):
    service = serve("--pyroscope", f"http://127.0.0.1:{free_port()}", "--spool", tmpfs)
    service.feed(*(noise(600_000) for _ in range(5)))
    sizes = [path.stat().st_size for path in (tmpfs / "pyroscope").iterdir()]
    assert 2**20 < sum(sizes) <= 2**21
