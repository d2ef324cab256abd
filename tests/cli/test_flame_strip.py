# SPDX-License-Identifier: GPL-2.0-or-later
"""The HTML flame graph's strip of activity over time."""

import pytest
from harness.pprof import Pprof
from harness.sample_times import with_times

MS = 10**6
START = {"time_ns": 1_700_000_000 * 10**9, "duration_ns": 10_000 * MS}


@pytest.fixture
def phases(tmp_path):
    """load runs for the first 4 s, and serve from 6 s to the end. 2 s were lost."""
    profile = Pprof(**START).add(["load"], 400).add(["serve"], 400).add(["[lost]"], 200)
    times = [
        [((first + 10 * i + 5) * MS, [1, 10 * MS]) for i in range(400)]
        for first in (0, 6000)
    ]
    (tmp_path / "phases").write_bytes(with_times(profile, times))
    return tmp_path / "phases"


def drag(page, *shares):
    box, mouse = page.edges("strip"), page.tab.mouse
    mouse.move(box["x"] + box["width"] * shares[0], box["y"] + 10)
    mouse.down()
    mouse.move(box["x"] + box["width"] * shares[-1], box["y"] + 10, steps=2)
    mouse.up()


def busy_tenths(page):
    """The tenths of the strip that have blue bars."""
    line = page.pixels(20, "strip")
    blue = [x for x, (red, _, blue, _) in enumerate(line) if blue > red + 60]
    return {x * 10 // len(line) for x in blue if 3 < x % (len(line) / 10) < 100}


def shares(page):
    return {row[2]: row[0] for row in page.table()}


def test_strip_shows_when_the_zoom_ran(show, phases):
    page = show(phases)
    assert busy_tenths(page) == {0, 1, 2, 3, 6, 7, 8, 9}
    page.click_at(0.9, 1)
    assert busy_tenths(page) == {6, 7, 8, 9}


def test_dragging_picks_a_range(show, phases, tmp_path):
    page = show(phases)
    drag(page, 0.898, 0.302)
    assert page["filters"] == "3 s to 9 s"
    assert "20.00% has no time" in page["strip-range"]
    page.tab.reload()
    assert page["figures"] == "4 s (100.00%)"
    assert shares(page) == {"serve": "75.00%", "load": "25.00%"}
    saved = Pprof.decode(page.save("pprof", tmp_path).read_bytes())
    assert [sample.values[0] for sample in saved.samples] == [100, 300]
    assert saved.duration_ns == 6000 * MS
    assert saved.time_ns == pytest.approx(START["time_ns"] + 3000 * MS, abs=1000)
    drag(page, 0.45, 0.55)
    assert page["empty"] == "No sample was taken in this range of time."
    drag(page, 0.5)
    assert page["figures"] == "10 s (100.00%)"


def test_keys_pick_a_range(show, phases):
    page = show(phases)
    page.tab.focus("#strip")
    page.press("ArrowRight ArrowRight Shift+ArrowRight")
    assert page["filters"] == "0.05 s to 1.1 s"
    assert page["figures"] == "1.05 s (100.00%)"
    page.press("Escape")
    assert page["filters"] == ""


def test_range_takes_its_part_of_a_wait(show, tmp_path):
    types = [("samples", "count"), ("off_cpu", "nanoseconds")]
    profile = Pprof(types, period=8000 * MS, period_type=("", ""), **START)
    profile.add(["wait"], 1)
    (tmp_path / "p").write_bytes(with_times(profile, [[(9000 * MS, [1, 8000 * MS])]]))
    page = show(tmp_path / "p", address="#time=0_3")
    assert page["figures"] == "2 s (100.00%)"
    page.press("Escape")
    assert busy_tenths(page) == set(range(1, 9))
