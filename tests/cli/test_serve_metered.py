# SPDX-License-Identifier: GPL-2.0-or-later
"""Fewer uploads, and a budget of bytes a day."""

import contextlib
import random
import socket
import threading
import time
from collections import Counter

import pytest
from harness import wait_until
from harness.pprof import Pprof
from harness.receiver import Answer
from harness.sample_times import with_times
from harness.service import (
    numbered,
    once_each,
    profile_of,
    profiles_in,
    totals_by,
    write_entry,
)

RATE = 30_000  # bytes a second
BUDGET = ["--upload-budget", RATE * 86400]


class Meter:
    """Passes connections on to the receiver, and counts their bytes both ways."""

    def __init__(self, receiver):
        self.bytes, self.port = [], receiver.server_port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                near = self.listener.accept()[0]
                far = socket.create_connection(("127.0.0.1", self.port))
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self.copy, args=ends, daemon=True).start()

    def copy(self, source, sink):
        with contextlib.suppress(OSError), source:
            while data := source.recv(1 << 16):
                self.bytes.append(len(data))
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def meter(receiver):
    meter = Meter(receiver)
    with meter.listener:
        yield meter


def crowded(seed, key="process"):
    """About 60 KB when compressed. A third of web's time is in `heavy`."""
    draw, profile = random.Random(seed), Pprof()
    for name, count in [("web", 400), ("db", 200)]:
        for _ in range(count):
            stack = [draw.randbytes(12).hex() for _ in range(4)]
            profile.add(["main", *stack], 1, **{key: name})
    return profile.add(["main", "heavy"], 200, **{key: "web"})


def by_service(receiver):
    totals = Counter()
    for series in list(receiver.series):
        name = series.labels.get("service_name") or series.labels["service.name"]
        totals[name] += totals_by(series.profile, lambda sample: 0)[0]
    return totals


def test_intervals_become_one_upload_and_the_folder_keeps_each(
    serve, receiver, tmp_path
):
    flags = ["--upload-interval", "1h", "--output-dir", "out"]
    service = serve("--pyroscope", receiver.url, *flags)
    service.feed(*numbered(3), *numbered(3))
    service.drain("output-dir")
    assert len(profiles_in(tmp_path / "out")) == 6 and not receiver.requests
    assert service.stop() == 0
    (series,) = receiver.series
    assert receiver.leaves() == once_each(3) + once_each(3)
    assert len(series.profile.samples) == 3


def test_uploads_follow_each_other_without_a_gap(serve, receiver):
    service = serve("--pyroscope", receiver.url, "--upload-interval", 0.4)
    service.write("steady", profile_of("busy").encode())
    wait_until(lambda: len(receiver.series) >= 3)
    first, second = (series.profile for series in receiver.series[1:3])
    assert first.duration_ns >= 0.37e9
    assert abs(second.time_ns - first.time_ns - first.duration_ns) < 0.2e9


def test_merged_times_are_right_when_the_clock_is_set_between(
    serve, receiver, tmp_path
):
    (tmp_path / "clock").write_text(str(int(500 - time.time())))
    started = time.time()
    service = serve("--otlp", receiver.url, "--upload-interval", "1h")
    timed = with_times(Pprof(time_ns=1).add(["f"], 1), [[(0, [1, Pprof.period])]])
    service.feed(timed)
    service.write("clock", b"0")
    service.feed(timed)
    assert service.stop() == 0
    (before,), (after,) = receiver.series[0].times
    assert started - 1 < before / 1e9 < after / 1e9 < time.time()


def test_upload_of_hours_is_dated_within_the_servers_window(serve, receiver, tmp_path):
    profile = Pprof(duration_ns=3 * 3600 * 10**9).add(["f"], 1, service_name="app")
    write_entry(tmp_path / "spool/pyroscope", 1, profile, time.time() - 3 * 3600)
    serve("--pyroscope", receiver.url).drain()
    assert abs(time.time() - receiver.series[0].profile.time_ns / 1e9 - 1800) < 120


@pytest.mark.parametrize("route", ["pyroscope", "otlp"])
def test_budget_is_met_by_coarser_profiles_with_true_totals(
    serve, receiver, meter, route
):
    started = time.monotonic()
    service = serve(f"--{route}", meter.url, *BUDGET)
    service.feed(*map(crowded, range(3)))
    wait_until(lambda: by_service(receiver) == {"web": 1800, "db": 600})
    assert sum(meter.bytes) <= RATE * (time.monotonic() - started)
    assert service.drain(route)[f"ehprof_profiles_thinned_total {route}"]
    assert receiver.leaves()["heavy"] > 400
    stacks = {
        len(s.names) for series in receiver.series for s in series.profile.samples
    }
    assert stacks == {2, 5}


def test_profile_that_fits_the_budget_is_sent_as_it_is(serve, receiver):
    service = serve("--pyroscope", receiver.url, *BUDGET)
    service.feed(*numbered(20))
    wait_until(lambda: receiver.leaves() == once_each(20))
    assert not service.metrics()["ehprof_profiles_thinned_total pyroscope"]


def test_budget_holds_over_retries_and_restarts(serve, receiver, meter, tmp_path):
    for number in (1, 2):
        profile = crowded(number, "service_name")
        profile.duration_ns = 10**9
        write_entry(tmp_path / "spool/pyroscope", number, profile, time.time())
    receiver.policy = lambda request: Answer(503) if request.service == "db" else None
    started = time.monotonic()
    for _ in range(2):
        seen = len(receiver.requests)
        service = serve("--pyroscope", meter.url, *BUDGET)
        wait_until(lambda: len(receiver.requests) >= seen + 2)  # noqa: B023
        assert service.stop() == 0
        assert sum(meter.bytes) <= RATE * (time.monotonic() - started)
    receiver.policy = lambda request: None
    serve("--pyroscope", meter.url, *BUDGET).drain()
    assert by_service(receiver) == {"web": 1200, "db": 400}
    assert sum(meter.bytes) <= RATE * (time.monotonic() - started)
