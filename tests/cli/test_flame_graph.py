# SPDX-License-Identifier: GPL-2.0-or-later
"""The HTML flame graph, in headless Chromium."""

import shutil

import pytest
from harness.pprof import Pprof
from playwright.sync_api import expect, sync_playwright

ROW = 19
PROFILE = """\
app;main;parse;peek_[i] 40
app;main;parse;malloc 10
app;main;render;malloc 20
app;main;write;sys_write_[k] 20
app;[truncated: no unwind info];lost 10
"""


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    if not program:
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page(viewport={"width": 1000, "height": 500})


@pytest.fixture
def show(ehprof, tab, tmp_path):
    """Opens a report. A script error, or a request of the page's, fails the test."""
    out, faults = tmp_path / "flame.html", []

    def on_event(event):
        if getattr(event, "url", None) != out.as_uri():
            faults.append(event)

    def run(*args, text=PROFILE):
        ehprof("report", "-o", out, *(args or ["-"]), input=text)
        tab.goto(out.as_uri(), timeout=120_000)
        return tab

    events = ("pageerror", "console", "dialog", "request")
    expect.set_options(timeout=60_000)
    tab.emulate_media(color_scheme="light")
    for name in events:
        tab.on(name, on_event)
    yield run
    for name in events:
        tab.remove_listener(name, on_event)
    assert not faults


def point(page, share, depth):
    box = page.locator("#graph").bounding_box()
    return box["x"] + box["width"] * share, box["y"] + (depth + 0.5) * ROW


def name_at(page, share, depth):
    page.mouse.move(*point(page, share, depth))
    return page.inner_text("#tip-name") if page.is_visible("#tip") else None


def colour_at(page, share, depth):
    """Red, green, blue and alpha of a box, above its label."""
    return page.evaluate(
        """([share, y]) => {
            const graph = document.getElementById("graph");
            const copy = new OffscreenCanvas(1, 1).getContext("2d");
            copy.drawImage(graph, -Math.round(share * graph.width), -y);
            return [...copy.getImageData(0, 0, 1, 1).data];
        }""",
        [share, depth * ROW + 2],
    )


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)
    return page.inner_text("#name")


def test_boxes_are_as_wide_as_their_samples(show):
    page = show()
    shares = (0.09, 0.11, 0.59, 0.61, 0.79, 0.81)
    names = ["lost", "parse", "parse", "render", "render", "write"]
    assert [name_at(page, share, 3) for share in shares] == names
    assert page.inner_text("#tip-figures") == "20 samples (20.00%) · user"
    assert name_at(page, 0.05, 4) is None


def test_kinds_of_frame_are_told_apart(show):
    page = show()
    places = {"user": (0.15, 4), "inlined": (0.4, 4), "kernel": (0.9, 4)}
    places["truncated"] = (0.05, 2)
    colours = []
    for kind, place in places.items():
        name_at(page, *place)
        assert kind in page.inner_text("#tip-figures")
        assert kind in page.inner_text("#legend")
        colours.append(colour_at(page, *place))
    for i, one in enumerate(colours):
        for other in colours[:i]:
            assert sum(abs(a - b) for a, b in zip(one, other, strict=True)) > 25


def test_click_zooms_and_the_button_resets(show):
    page = show()
    page.mouse.click(*point(page, 0.3, 3))
    assert [name_at(page, share, 4) for share in (0.19, 0.21)] == ["malloc", "peek"]
    assert name_at(page, 0.99, 2) == "main"
    page.click("#reset")
    assert name_at(page, 0.99, 3) == "write"


def test_keys_reach_every_frame(show):
    page = show()
    assert press(page, "ArrowDown ArrowDown ArrowDown ArrowDown") == "peek"
    assert press(page, "ArrowRight ArrowRight ArrowRight") == "sys_write"
    assert press(page, "ArrowUp ArrowLeft Enter ArrowLeft") == "render"
    assert name_at(page, 0.01, 3) == "render"
    assert press(page, "Backspace") == "main"
    assert press(page, "Escape") == "all"
    press(page, "?")
    expect(page.locator("#help")).to_be_visible()


def test_search_counts_each_stack_once(show):
    page = show()
    before = colour_at(page, 0.7, 4)
    assert press(page, "/ M a l Enter") == "malloc"
    assert page.inner_text("#matched") == "30.00% match"
    assert page.inner_text("#figures").startswith("20 samples")
    press(page, "n")
    assert page.inner_text("#figures").startswith("10 samples")
    assert colour_at(page, 0.7, 4) != before
    for text, result in (
        ("^(parse|peek)$", "50.00%"),
        ("[trunc", "10.00%"),
        ("zz", "No"),
    ):
        page.fill("#search", text)
        assert page.inner_text("#matched") == f"{result} match"


def test_inverted_view_joins_a_function_across_callers(show):
    page = show()
    page.click("#invert")
    assert name_at(page, 0.5, 1) == "malloc"
    assert page.inner_text("#tip-figures").startswith("30 samples")
    assert [name_at(page, share, 2) for share in (0.5, 0.65)] == ["render", "parse"]


def test_dark_mode_follows_the_system_and_the_key(show):
    page = show()
    light = colour_at(page, 0.5, 2)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 22, 26)")
    assert sum(colour_at(page, 0.5, 2)) < sum(light) - 150
    press(page, "d")
    assert colour_at(page, 0.5, 2) == light


def test_comparison_colours_growth_and_shows_what_vanished(show, tmp_path):
    (tmp_path / "base").write_text("a 10\nb 80\ngone 110\n")
    page = show("--diff", tmp_path / "base", "-", text="a 60\nb 40\n")
    grew, shrank = colour_at(page, 0.3, 1), colour_at(page, 0.8, 1)
    assert grew[0] > grew[2] + 50 and shrank[2] > shrank[0] + 50
    name_at(page, 0.8, 1)
    assert "shrank 50.00% from 80 samples" in page.inner_text("#tip-figures")
    press(page, "b")
    assert name_at(page, 0.8, 1) == "gone"


def test_hostile_names_stay_text(show, tmp_path):
    names = ["</script><script>alert(1)</script>", "<img src=x onerror=alert(1)>"]
    names += ["<!--<script>", "@VIEW@ \"'\\ `${x}`", "__proto__"]
    path = Pprof().add([*names, b"\xff\x1b"], 1).save(tmp_path / "p")
    page = show("--title", names[0], path)
    assert [press(page, "ArrowDown") for _ in range(6)] == [*names, "\\xff\\x1b"]
    assert page.title() == names[0]


def test_deep_stack_scrolls_to_its_leaf(show):
    page = show(text=";".join(f"f{i}" for i in range(5000)) + ";leaf 1\n")
    assert press(page, "/ l e a f Enter") == "leaf"
    rows = int(page.locator("#graph").bounding_box()["height"]) // ROW
    assert "leaf" in [name_at(page, 0.5, row) for row in range(rows - 3, rows)]


def test_profile_without_samples_says_so(show, tmp_path):
    page = show(Pprof().save(tmp_path / "p"))
    assert press(page, "ArrowDown i Enter") == "all"
    assert page.inner_text("#summary") == "0 cpu, 0 samples"
