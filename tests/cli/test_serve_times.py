# SPDX-License-Identifier: GPL-2.0-or-later
"""Sample times in the service's files and pushes."""

import time

from harness import wait_until
from harness.pprof import Pprof
from harness.sample_times import read_times, with_times
from harness.service import profile_of

MS = 10**6
ONE = [1, Pprof.period]


def timed(*offsets_ms):
    """One stack with a sample at each offset, and one whose time is not known."""
    profile = profile_of("untimed")
    profile.add(["main", "timed"], len(offsets_ms), process="app", pid="7")
    profile.time_ns = 1
    return with_times(profile, [[], [(ms * MS, ONE) for ms in offsets_ms]])


def test_files_keep_times_that_other_readers_pass_over(serve, tmp_path, go_pprof):
    service = serve("--output-dir", "out")
    service.feed(timed(1, 7, 4))
    service.drain("output-dir")
    (path,) = (tmp_path / "out").iterdir()
    assert read_times(path.read_bytes()) == [[], [(n * MS, ONE) for n in (1, 7, 4)]]
    assert go_pprof(path) == {"timed": 75, "untimed": 25}


def test_pyroscope_gets_no_times(serve, receiver):
    service = serve("--pyroscope", receiver.url)
    service.feed(timed(1, 7, 4))
    service.drain()
    (series,) = receiver.series
    assert [sample.labels for sample in series.profile.samples] == [{}, {}]
    assert read_times(series.raw) == [[], []]


def test_otlp_has_a_sample_for_each_time_by_the_true_clock(serve, receiver):
    service = serve("--otlp", receiver.url, "--interval", 0.5)
    service.write("clock", b"%d" % (100 - time.time()))
    service.feed(timed(1, 7, 4))
    service.drain("otlp")
    (series,) = receiver.series
    start = series.profile.time_ns
    assert abs(start / 1e9 - time.time()) < 120
    assert series.times == [[], *([start + ms * MS] for ms in (1, 7, 4))]
    assert receiver.leaves() == {"timed": 3, "untimed": 1}


def test_otlp_joins_times_past_the_limit_of_a_request(serve, receiver):
    service = serve("--otlp", receiver.url, "--max-push-size", "8K")
    service.feed(timed(*[n % 9 for n in range(20000)]))
    wait_until(lambda: receiver.leaves() == {"timed": 20000, "untimed": 1})
    assert max(len(request.body) for request in receiver.requests) <= 8192
    assert sum(len(series.times) for series in receiver.series) > 50
