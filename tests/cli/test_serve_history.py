# SPDX-License-Identifier: GPL-2.0-or-later
"""The flight recorder, through `ehprof snapshot` and the listener."""

import random
import signal
import socket
import stat
import time
from collections import Counter
from urllib.error import HTTPError

import pytest
from harness import wait_until
from harness.pprof import Line, Location, Mapping, Pprof
from harness.sample_times import read_times, with_times
from harness.service import fetch, leaves_in, profile_of, profiles_in, totals_by

HISTORY = "/debug/pprof/history"
ONE = [1, Pprof.period]


@pytest.fixture
def snapshot(ehprof, tmp_path):
    def take(*flags, check=True, name="past.pb.gz"):
        path = tmp_path / name
        done = ehprof(
            "snapshot", "--socket", tmp_path / "sock", "-o", path, *flags, check=check
        )
        return path.read_bytes() if check else done

    return take


def leaves(data):
    return totals_by(Pprof.decode(data), lambda sample: sample.names[-1])


def test_snapshot_gives_back_frames_threads_and_times(
    serve, snapshot, go_pprof, tmp_path
):
    binary = Mapping("/bin/web", "ab12", 0x1000, 0x9000, 0x200)
    inlined = Location(
        (Line("inner", 7, 5, "a.c", "_Z5inner"), Line("outer", 20)), binary, 0x1234
    )
    stack = ["main", Location((), binary, 0x1300), inlined]
    profile = Pprof(time_ns=1).add(stack, 3, process="web", pid="10")
    profile.add(["main", "cold"], 1, process="db", pid="11")
    service = serve("--socket", "sock")
    service.feed(with_times(profile, [[(0, ONE), (9 * 10**6, ONE)], []]))

    data = snapshot()
    hot, cold = Pprof.decode(data).samples
    assert (hot.locations, hot.values) == (
        profile.samples[0].locations,
        [3, 3 * Pprof.period],
    )
    assert (
        hot.labels.items()
        >= {"pid": 10, "process": "web", "service_name": "web"}.items()
    )
    assert (cold.names, cold.labels["tid"]) == (["main", "cold"], 11)
    (first, second), untimed = read_times(data)
    assert (second[0] - first[0], first[1], untimed) == (9 * 10**6, ONE, [])
    assert go_pprof(tmp_path / "past.pb.gz") == {"inner (inline)": 75, "cold": 25}
    assert b"main;cold 1\n" in snapshot(name="past.folded")
    assert stat.S_IMODE((tmp_path / "sock").stat().st_mode) == 0o600


def test_snapshot_reaches_up_to_now_and_costs_the_files_nothing(
    serve, snapshot, tmp_path
):
    service = serve("--socket", "sock", "--interval", "1h", "--output-dir", "out")
    for count in (1, 2):
        service.write("steady", profile_of("busy").encode())
        assert leaves(snapshot()) == {"busy": count}
    assert service.stop() == 0
    assert leaves_in(tmp_path / "out") == {"busy": 3}
    (saved,) = profiles_in(tmp_path / "out")
    assert set(saved.samples[0].labels) == {"service_name", "executable", "hostname"}


def test_old_samples_leave_and_last_picks_the_newest(serve, snapshot):
    service = serve("--socket", "sock", "--history", "2s")
    service.feed(profile_of("old"))
    wait_until(lambda: service.metrics()["ehprof_history_seconds cpu-clock"] >= 1)
    assert "old" not in leaves(snapshot("--last", "0.5"))
    service.write("steady", profile_of("new").encode())
    wait_until(lambda: leaves(snapshot()).keys() == {"new"})
    assert Pprof.decode(snapshot()).duration_ns <= 2 * 10**9


def test_last_counts_from_now_while_the_duty_cycle_is_off(serve, snapshot, tmp_path):
    timed = with_times(Pprof(time_ns=1).add(["old"], 1), [[(0, ONE)]])
    (tmp_path / "steady").write_bytes(timed)
    service = serve("--socket", "sock", "--interval", 20, "--duty-cycle", 1)
    wait_until(lambda: service.metrics()["ehprof_intervals_total"])
    time.sleep(0.6)
    assert not leaves(snapshot("--last", "0.5"))
    assert leaves(snapshot()) == {"old": 1}


def test_history_is_dated_by_the_clock_as_it_is_now(serve, snapshot, tmp_path):
    (tmp_path / "clock").write_text(str(int(500 - time.time())))
    started = time.time()
    service = serve("--socket", "sock")
    service.feed(with_times(Pprof(time_ns=1).add(["early"], 1), [[(0, ONE)]]))
    service.write("clock", b"0")
    data = snapshot()
    (((offset_ns, _),),) = read_times(data)
    assert started - 1 < (Pprof.decode(data).time_ns + offset_ns) / 1e9 < time.time()


def test_full_history_is_thinned_and_keeps_every_total(serve, snapshot):
    draw, expected = random.Random(1), Counter()
    service = serve("--socket", "sock", "--history-size", "32K")
    for _ in range(8):
        profile = Pprof()
        for _ in range(150):
            name = draw.choice(["web", "web", "db"])
            stack = [f"function_{draw.randrange(3000)}" for _ in range(8)]
            profile.add(stack, 1, process=name, pid="7")
            expected[name] += 1
        service.feed(profile.add(["main", "heavy"], 100, process="web", pid="7"))
        expected["web"] += 100
        assert service.metrics()["ehprof_history_bytes cpu-clock"] <= 32 << 10
    past = Pprof.decode(snapshot())
    assert totals_by(past, lambda sample: sample.labels["process"]) == expected
    assert totals_by(past, lambda sample: sample.names[-1])["heavy"] >= 800
    assert "thinned" in past.comments[0]


def test_rules_hold_for_the_past_too(serve, snapshot, tmp_path):
    (tmp_path / "conf").write_text("exclude = process:vault\n")
    service = serve("--socket", "sock", "--config", "conf")
    service.feed(profile_of("secret", process="vault"), profile_of("open"))
    assert leaves(snapshot()) == {"open": 1}
    for rule, left in [("rename = app=x", {"open": 1}), ("exclude = app", {})]:
        (tmp_path / "conf").write_text(f"exclude = process:vault\n{rule}\n")
        seen = service.metrics()["ehprof_reloads_total"]
        service.process.send_signal(signal.SIGHUP)
        wait_until(lambda: service.metrics()["ehprof_reloads_total"] > seen)  # noqa: B023
        assert leaves(snapshot()) == left


def test_labels_named_like_a_threads_still_reach_the_server(serve, receiver):
    flags = ["--process-labels", "pid", "--label", "comm=mine"]
    service = serve("--pyroscope", receiver.url, *flags)
    service.feed(profile_of("f"))
    service.drain()
    labels = receiver.series[0].labels
    assert (labels["pid"], labels["comm"]) == ("7", "mine")
    assert not {"tid", "process", "__pid"} & labels.keys()


def test_listener_serves_the_history(serve):
    service = serve()
    service.feed(
        profile_of("a"), Pprof().add(["b"], 2, process="a-very-long-name", pid="8")
    )
    for query, expected in [
        ("", {"a": 1, "b": 2}),
        ("?pid=8", {"b": 2}),
        ("?comm=a-very-long-name&seconds=1h", {"b": 2}),
        ("?comm=ap", {}),
    ]:
        assert leaves(fetch(service.url + HISTORY + query).read()) == expected
    assert fetch(f"{service.url}{HISTORY}?debug=1").headers.get_content_type() == (
        "text/plain"
    )
    with pytest.raises(HTTPError, match="404") as caught:
        fetch(f"{service.url}{HISTORY}?interval=5")
    with caught.value as answer:
        assert b"no longer in the history" in answer.read()


def test_snapshot_says_what_is_wrong(serve, snapshot, tmp_path):
    def fails(*flags):
        done = snapshot(*flags, check=False)
        assert done.returncode and not (tmp_path / "past.pb.gz").exists()
        return done.stderr

    assert "start 'ehprof serve'" in fails()
    assert "--last takes a time" in fails("--last", "soon")
    service = serve("--socket", "sock", "--history", "0")
    assert "keeps no history" in fails()
    service.kill()
    assert "start 'ehprof serve'" in fails()
    serve("--socket", "sock")
    assert "start it with -e off-cpu" in fails("-e", "off-cpu")


def test_client_that_sends_nonsense_leaves_the_service_working(
    serve, snapshot, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    service = serve("--socket", "sock")
    for request in (b"", b"short", b"\xff" * 48):
        with socket.socket(socket.AF_UNIX) as client:
            client.connect("sock")
            client.sendall(request)
    service.feed(profile_of("f"))
    assert leaves(snapshot()) == {"f": 1}
