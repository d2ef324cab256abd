# SPDX-License-Identifier: GPL-2.0-or-later
"""The service's index, in headless Chromium."""

import re
import socket

import pytest
from harness import wait_until
from harness.flame_page import FlamePage
from harness.pprof import Pprof
from harness.service import profile_of

HOST = socket.gethostname()
HOSTILE = "<b>&x=\"'#/"


@pytest.fixture
def index(serve, tab):
    """Opens the one interval in which these processes ran. All have exited since."""
    profile = Pprof().add(["main", "hot"], 30, process="web", pid="4000000")
    profile.add(["main", "warm"], 10, process="web", pid="4000000")
    profile.add(["main", "other"], 7, process="web", pid="11")
    profile.add(["main", "cold"], 3, process=HOSTILE, pid="12", exe="/" + "w" * 200)
    service = serve("--interval", 0.3)
    service.feed(profile)
    service.feed(profile_of("later", process="web"))
    tab.goto(service.url)
    while not tab.get_by_role("cell", name="4000000").count():
        tab.get_by_role("link", name="Earlier").click()
        tab.wait_for_load_state()
    return service


def link(tab, pid, name):
    row = tab.get_by_role("row").filter(
        has=tab.get_by_role("cell", name=pid, exact=True)
    )
    return row.get_by_role("link", name=name)


def test_index_fits_a_phone(index, tab):
    tab.set_viewport_size({"width": 420, "height": 800})
    assert not FlamePage(tab).scrolls_sideways()
    for pid in ("4000000", "12"):
        box = link(tab, pid, "flame graph").bounding_box()
        assert box["x"] + box["width"] <= 420
    assert HOSTILE in tab.inner_text("table") and tab.title() == f"ehprof on {HOST}"


def test_link_of_an_exited_process_lasts_and_shows_its_row(index, tab):
    assert tab.get_by_role("row").nth(1).inner_text().startswith("80.0%")
    when = re.search(r"from (\S+ \S+) UTC", tab.inner_text("body"))[1]
    link(tab, "4000000", "flame graph").click()
    tab.wait_for_load_state()
    page = FlamePage(tab)
    assert tab.title() == f"web (4000000) on {HOST}, {when} UTC"
    assert "40 samples" in page["summary"]
    shown = tab.inner_text("body")

    seen = index.metrics()["ehprof_intervals_total"]
    wait_until(lambda: index.metrics()["ehprof_intervals_total"] > seen)
    tab.reload()
    assert tab.inner_text("body") == shown
    assert {"hot", "warm"} <= {
        page.name_at(x, row) for x in (0.3, 0.9) for row in range(5)
    }


def test_download_is_named_for_its_host_process_and_time(index, tab):
    with tab.expect_download() as started:
        link(tab, "12", "pprof").click()
    name = rf"{HOST}-_b__x_____-12-\d{{8}}T\d{{6}}Z-cpu-clock\.pb\.gz"
    assert re.fullmatch(name, started.value.suggested_filename)
    (sample,) = Pprof.decode(started.value.path().read_bytes()).samples
    assert (sample.names, sample.values[0]) == (["main", "cold"], 3)
