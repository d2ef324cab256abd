# SPDX-License-Identifier: GPL-2.0-or-later
"""ehprof report --since and --until."""

import os
from datetime import datetime

import pytest
from harness.pprof import Pprof
from harness.sample_times import read_times, with_times

SECOND = 10**9
# Central Europe's rules, spelt out so that no zone file is needed.
ZONE = {**os.environ, "TZ": "CET-1CEST,M3.5.0,M10.5.0/3"}


def minute(path, start, step_ns=1000):
    """From `start`, one sample a second, in a function called after the moment."""
    first = int(datetime.fromisoformat(start).timestamp())
    profile = Pprof(time_ns=first * SECOND, duration_ns=60 * SECOND)
    for second in range(60):
        profile.add([f"{start[8:16]}:{second:02}"], 1)
    times = [[(n * SECOND, [1, profile.period])] for n in range(60)]
    path.write_bytes(with_times(profile, times, step_ns))
    return path


@pytest.fixture
def report(ehprof):
    def run(path, since, until, *flags, check=True):
        ends = [f"--since={since}"] * bool(since) + [f"--until={until}"] * bool(until)
        return ehprof(
            "report", "-f", "folded", *ends, *flags, path, env=ZONE, check=check
        )

    return run


def ends_of(done):
    names = [line.split()[0] for line in done.stdout.splitlines()]
    return names[0], names[-1]


@pytest.mark.parametrize(
    "since",
    [
        "14:03:20",
        " 14:03:19.5 ",
        "2:03:20 PM",
        "2026-05-04 14:03:20",
        "2026-05-04 14:03:19,500",
        "2026/5/4 14:03:20",
        "2026-05-04T12:03:20Z",
        "2026-05-04t12:03:20z",
        "2026-05-04T14:03:20.000+02:00",
        "20260504T120320Z",
        "12:03:20 utc",
        "07:03:20 -0500",
        "14:03:20 CEST",
        "May  4 14:03:20",
        "May 4, 2026 2:03:20 pm",
        "Mon May  4 14:03:20 CEST 2026",
        "Mon 2026-05-04 14:03:20 CEST",
        "Mon, 04 May 2026 12:03:20 GMT",
        "04/May/2026:14:03:20 +0200",
        "@1777896200",
        "+20",
        "+20s",
        "+19500ms",
        "+0.25m5s",
    ],
)
def test_time_as_people_and_logs_write_it(report, tmp_path, since):
    done = report(minute(tmp_path / "p", "2026-05-04T14:03+02:00"), since, "+30")
    assert ends_of(done) == ("04T14:03:20", "04T14:03:29")
    assert not done.stderr


def test_time_with_no_date_is_on_the_last_day_that_has_it(report, tmp_path):
    for start in ("04T14:03", "05T14:03", "05T23:59", "06T00:00"):
        minute(tmp_path / f"{start}.pb.gz", f"2026-05-{start}+02:00")
    done = report(tmp_path, "14:03", "14:03:20")
    assert ends_of(done) == ("05T14:03:00", "05T14:03:19")
    assert "several days" in done.stderr
    done = report(tmp_path, "23:59:50", "0:00:10")
    assert ends_of(done) == ("05T23:59:50", "06T00:00:09")
    assert ends_of(report(tmp_path, "", "2026-05-05")) == ("04T14:03:00", "04T14:03:59")


def test_hour_that_comes_twice_needs_a_zone(report, tmp_path):
    minute(tmp_path / "summer.pb.gz", "2026-10-25T02:30+02:00")
    minute(tmp_path / "winter.pb.gz", "2026-10-25T02:30+01:00")
    assert "twice" in report(tmp_path, "02:30:10", "", check=False).stderr
    assert len(report(tmp_path, "02:30:10 CET", "").stdout.splitlines()) == 50


@pytest.mark.parametrize(
    ("since", "until", "status", "words"),
    [
        ("25:00", "", 2, "--since takes a time such as 14:03"),
        ("", "20", 2, "+SECONDS from the start, not '20'"),
        ("04/05/2026 14:03", "", 2, "--since takes"),
        ("2026-02-30", "", 2, "--since takes"),
        ("14:03 PST", "", 2, "--since takes"),
        ("14:04", "14:03", 2, "--until 14:03 is not after --since 14:04"),
        ("14:03:30", "+20", 2, "+SECONDS counts from the profile's start"),
        ("2026-03-29 02:30", "", 2, "clocks went forward"),
        ("15:00", "", 1, "run from 2026-05-04 14:03:00 +0200 until 2026-05-04 14:04"),
        ("+61", "", 1, "no sample was taken"),
    ],
)
def test_bad_time_is_explained(report, tmp_path, since, until, status, words):
    path = minute(tmp_path / "p", "2026-05-04T14:03+02:00")
    done = report(path, since, until, check=False)
    assert (done.returncode, done.stdout) == (status, "")
    assert words in done.stderr


def test_file_without_times_is_taken_whole_or_not_at_all(report, tmp_path):
    old = Pprof(time_ns=1777896180 * SECOND, duration_ns=15 * SECOND).add(["f"], 9)
    path = old.save(tmp_path / "old")
    assert report(path, "14:03", "14:04").stdout == "f 9\n"
    assert "all or none" in report(path, "14:03:05", "", check=False).stderr
    path.write_text("f 9\n")
    assert "it has no times" in report(path, "+1", "", check=False).stderr


def test_steps_of_a_second_are_pointed_out(report, tmp_path):
    path = minute(tmp_path / "p", "2026-05-04T14:03+02:00", step_ns=SECOND)
    done = report(path, "14:03:20", "14:03:30")
    assert ends_of(done) == ("04T14:03:20", "04T14:03:29")
    assert "in steps of 1 s" in done.stderr


def test_range_takes_its_part_of_a_wait_and_of_the_loss(report, ehprof, tmp_path):
    types = [("samples", "count"), ("off_cpu", "nanoseconds")]
    profile = Pprof(types, period=8 * SECOND, time_ns=10**18, duration_ns=10 * SECOND)
    profile.add(["wait"], 1).add(["[lost: ring full]"], 10)
    path = tmp_path / "p"
    path.write_bytes(with_times(profile, [[(9 * SECOND, [1, 8 * SECOND])]]))
    assert report(path, "", "+5").stdout == (
        f"[lost: ring full] {40 * SECOND}\nwait {4 * SECOND}\n"
    )
    cut = ehprof("report", "-f", "pprof", "--since=+2", "--until=+5", path, text=False)
    assert Pprof.decode(cut.stdout).time_ns == 10**18 + 2 * SECOND
    assert read_times(cut.stdout)[0] == [(3 * SECOND, [1, 3 * SECOND])]
