# SPDX-License-Identifier: GPL-2.0-or-later
"""ehprof report --format firefox."""

import json
import os
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from harness.pprof import Pprof
from harness.sample_times import with_times

VIEWER = os.environ.get("EHPROF_FIREFOX_PROFILER")
MS = 10**6
START = {"time_ns": 1_700_000_000 * 10**9, "duration_ns": 1000 * MS}
MAIN = {"process": "web", "pid": 10, "comm": "web", "tid": 10}
WORKER = {**MAIN, "comm": 'a "worker"', "tid": 11}


@pytest.fixture
def busy(ehprof, tmp_path):
    """The main thread loads for 300 ms and then serves. A worker hashes later."""
    profile = Pprof(**START).add(["main", "load"], 30, **MAIN)
    profile.add(["main", "serve"], 70, **MAIN).add(["run", "hash"], 20, **WORKER)
    profile.add(["[lost: ring full]"], 5)
    spans = (range(0, 300, 10), range(300, 1000, 10), range(500, 700, 10))
    times = [[(ms * MS, [1, 10 * MS]) for ms in span] for span in spans]
    (tmp_path / "busy").write_bytes(with_times(profile, times))
    ehprof("report", "-o", tmp_path / "busy.json", tmp_path / "busy")
    return tmp_path / "busy.json"


@pytest.fixture
def stalled(ehprof, tmp_path):
    """One wait, from 400 ms to 600 ms."""
    types = [("samples", "count"), ("off_cpu", "nanoseconds")]
    profile = Pprof(types, period=200 * MS, period_type=("", ""), **START)
    profile.add(["main", "poll"], 1, **MAIN)
    (tmp_path / "waits").write_bytes(with_times(profile, [[(600 * MS, [1, 200 * MS])]]))
    ehprof("report", "-o", tmp_path / "waits.json", tmp_path / "waits")
    return tmp_path / "waits.json"


def test_each_thread_has_its_samples_in_order(busy):
    threads = {one["name"]: one for one in json.loads(busy.read_text())["threads"]}
    assert {name: sum(one["samples"]["weight"]) for name, one in threads.items()} == {
        "web": 100,
        'a "worker"': 20,
        "[lost]": 5,
    }
    assert threads["web"]["samples"]["time"] == list(range(0, 1000, 10))


def test_wait_is_a_bar(stalled):
    (thread,) = json.loads(stalled.read_text())["threads"]
    assert (thread["markers"]["startTime"], thread["markers"]["endTime"]) == (
        [400],
        [600],
    )


def test_profile_without_times_is_refused(ehprof):
    done = ehprof("report", "-f", "firefox", "-", input="f 1\n", check=False)
    assert done.returncode == 1 and "needs each sample's time" in done.stderr


@pytest.fixture
def viewer(browser):
    """Opens a file in the Firefox Profiler. Its requests never leave the browser."""
    if not VIEWER:
        pytest.skip("needs EHPROF_FIREFOX_PROFILER, the dist folder of a build of it")

    def answer(route):
        url = urlsplit(route.request.url)
        path = Path(VIEWER, url.path.lstrip("/") or "index.html")
        if url.hostname == "localhost" and path.is_file():
            route.fulfill(path=path)
        else:
            route.abort()

    with browser.new_page(service_workers="block") as tab:
        tab.set_default_timeout(120_000)
        tab.route("**", answer)

        def load(path):
            tab.goto("http://localhost/")
            tab.set_input_files("input[type=file]", path)
            tab.get_by_label("Invert call stack").check()
            return tab

        yield load


@pytest.mark.full
def test_firefox_profiler_shows_threads_stacks_and_waits(viewer, busy, stalled):
    from playwright.sync_api import expect

    tab = viewer(busy)
    totals = tab.locator(".treeViewRowColumn.total")
    expect(tab.locator(".timelineTrackNameButton")).to_contain_text(["web", "worker"])
    tab.locator(".timelineTrackNameButton").filter(has_text="worker").click()
    expect(tab.locator(".treeViewRowColumn.name")).to_have_text(["hash", "run"])
    expect(totals).to_have_text(["20", "20"])
    tab.locator(".timelineTrackNameButton").filter(has_text="web").click()
    expect(tab.locator(".treeViewRowColumn.name")).to_contain_text(["serve", "load"])
    expect(totals).to_contain_text(["70", "30"])
    tab = viewer(stalled)
    expect(totals.first).to_have_text("200")
    tab.get_by_role("tab", name="Marker Table").click()
    expect(tab.locator(".treeViewRowColumn.start")).to_have_text(["0.400s"])
    expect(tab.locator(".treeViewRowColumn.duration")).to_have_text(["200ms"])
    tab.locator(".treeViewRowColumn.name").click()
    expect(tab.locator(".backtraceStackFrame")).to_contain_text(["poll", "main"])
