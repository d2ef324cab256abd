# SPDX-License-Identifier: GPL-2.0-or-later
"""The HTML flame graph, in headless Chromium."""

from xml.etree import ElementTree

import pytest
from harness.flame_page import PROFILE, ROW, FlamePage, machine, python_profile
from harness.pprof import Line, Location, Mapping, Pprof
from playwright.sync_api import expect

HOSTILE = ["</script><script>alert(1)</script>", "<img src=x onerror=alert(1)>"]
HOSTILE += ["<!--<script>", "@PROFILE@ \"'\\ `${x}`", "__proto__", "]]>&x;#&a=%\uffff"]


def test_boxes_are_as_wide_as_their_samples(show):
    page = show(PROFILE)
    shares = (0.09, 0.11, 0.59, 0.61, 0.79, 0.81)
    names = ["lost", "parse", "parse", "render", "render", "write"]
    assert [page.name_at(share, 3) for share in shares] == names
    assert page["tip-figures"] == "20 samples (20.00%) · user"
    assert page.name_at(0.05, 4) is None
    assert not page.tab.is_visible("#timeline")


def test_kinds_of_frame_are_told_apart(show):
    page = show(PROFILE)
    places = {"user": (0.15, 4), "inlined": (0.4, 4), "kernel": (0.9, 4)}
    places["truncated"] = (0.05, 2)
    colours = []
    for kind, place in places.items():
        assert kind in page.figures_at(*place)
        assert kind in page["legend"]
        colours.append(page.colour_at(*place))
    for i, one in enumerate(colours):
        for other in colours[:i]:
            assert sum(abs(a - b) for a, b in zip(one, other, strict=True)) > 25


def test_click_zooms_and_the_button_resets(show):
    page = show(PROFILE)
    page.click_at(0.3, 3)
    assert [page.name_at(share, 4) for share in (0.19, 0.21)] == ["malloc", "peek"]
    assert page.name_at(0.99, 2) == "main"
    page.click("reset")
    assert page.name_at(0.99, 3) == "write"


def test_keys_reach_every_frame(show):
    page = show(PROFILE)
    assert page.press("ArrowDown ArrowDown ArrowDown ArrowDown") == "peek"
    assert page.press("ArrowRight ArrowRight ArrowRight") == "sys_write"
    assert page.press("ArrowUp ArrowLeft Enter ArrowLeft") == "render"
    assert page.name_at(0.01, 3) == "render"
    assert page.press("Backspace") == "main"
    assert page.press("Escape") == "all"
    page.press("?")
    expect(page.tab.locator("#help")).to_be_visible()


def test_zoom_by_keyboard_leaves_no_stale_tooltip(show):
    page = show(PROFILE)
    page.press("ArrowDown ArrowDown ArrowDown")
    assert page.name_at(0.9, 3) == "write"
    assert page.press("Enter") == "parse"
    assert not page.tab.is_visible("#tip")
    page.click_at(0.1, 4)
    assert page["tip-figures"].startswith("10 samples (100.00% of the zoom")


def test_enter_after_a_click_on_a_button_goes_to_the_graph(show):
    page = show(PROFILE)
    page.press("ArrowDown")
    page.click("table")
    page.press("Enter")
    assert not page.tab.is_visible("#functions")
    assert page["filters"] == "under app"
    page.tab.focus("#table")
    page.press("Enter Enter Enter")
    assert page.tab.is_visible("#functions")


def test_zoom_to_a_deep_frame_shows_its_callees(show):
    callers = ";".join(f"f{i}" for i in range(100))
    page = show(f"{callers};deep;{callers};leaf 1\n")
    assert page.press("/ d e e p Enter Enter") == "deep"
    assert [page.name_at(0.5, row) for row in (2, 3, 12)] == ["deep", "f0", "f9"]


def test_deep_stack_scrolls_to_its_leaf(show):
    page = show(";".join(f"f{i}" for i in range(5000)) + ";leaf 1\n")
    assert page.press("/ l e a f Enter") == "leaf"
    rows = int(page.edges("graph")["height"]) // ROW
    assert "leaf" in [page.name_at(0.5, row) for row in range(rows - 3, rows)]


def test_inverted_view_joins_a_function_across_callers(show):
    page = show(PROFILE)
    page.click("inverted")
    assert page.name_at(0.5, 1) == "malloc"
    assert page["tip-figures"].startswith("30 samples")
    assert [page.name_at(share, 2) for share in (0.5, 0.65)] == ["render", "parse"]


def test_function_is_one_whether_inlined_or_not(show, tmp_path):
    (tmp_path / "base").write_text("app;main;hash 100\n")
    page = show("app;main;hash_[i] 100\n", "--diff", tmp_path / "base")
    assert "unchanged" in page.figures_at(0.5, 3)
    page = show("app;a;hash 30\napp;b;hash_[i] 30\napp;sort 40\n")
    page.press("i")
    assert [page.name_at(share, 1) for share in (0.01, 0.59)] == ["hash", "hash"]
    assert page["tip-figures"] == "60 samples (60.00%) · user, partly inlined"


def test_dark_mode_follows_the_system_and_the_key(show):
    page = show(PROFILE)
    light = page.colour_at(0.5, 2)
    page.tab.emulate_media(color_scheme="dark")
    expect(page.tab.locator("body")).to_have_css("background-color", "rgb(20, 22, 26)")
    assert sum(page.colour_at(0.5, 2)) < sum(light) - 150
    page.press("d")
    assert page.colour_at(0.5, 2) == light
    page.tab.reload()
    assert page.colour_at(0.5, 2) == light


def test_comparison_colours_growth_and_shows_what_vanished(show, tmp_path):
    (tmp_path / "base").write_text("a 10\nb 80\ngone 110\n")
    page = show("a 60\nb 40\n", "--diff", tmp_path / "base")
    grew, shrank = page.colour_at(0.3, 1), page.colour_at(0.8, 1)
    assert grew[0] > grew[2] + 50 and shrank[2] > shrank[0] + 50
    assert "shrank 50.00% from 80 samples" in page.figures_at(0.8, 1)
    assert [row[1:] for row in page.table()] == [
        ["−110", "gone"],
        ["+50", "a"],
        ["−40", "b"],
    ]
    page.press("b")
    assert page.name_at(0.8, 1) == "gone"


def test_heading_of_a_comparison_tells_the_files_apart(show, tmp_path):
    paths = [tmp_path / "monday/cpu", tmp_path / "tuesday/cpu", tmp_path / "other"]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.write_text("f 1\n")
    assert show(paths[2], "--diff", paths[0])["title"] == "other against cpu"
    title = show(paths[1], "--diff", paths[0])["title"]
    assert title == f"{paths[1]} against {paths[0]}"


def test_hostile_names_stay_text(show, tmp_path):
    profile = Pprof().add([*HOSTILE, b"\xff\x1b"], 1, process="../" + HOSTILE[1])
    page = show(profile.save(tmp_path / "p"), "--title", HOSTILE[0] + "\x01")
    names = [*HOSTILE, "\\xff\\x1b"]
    page.press("ArrowDown")
    assert [page.press("ArrowDown") for _ in names] == names
    assert sorted(row[2] for row in page.table()) == sorted(names)
    assert page.tab.title() == HOSTILE[0] + "\\x01"
    page.press("Enter")
    page.search(HOSTILE[5])
    page.tab.reload()
    assert page["name"] == names[-1]
    assert page.tab.input_value("#search") == HOSTILE[5]

    page.search(HOSTILE[5] + "\x02")
    saved = page.save("svg", tmp_path)
    assert (
        saved.name == "script-script-alert-1-script-x01-img-src-x-onerror-alert-1.svg"
    )
    picture = ElementTree.parse(saved).getroot()
    tags = {part.tag.split("}")[1] for part in picture.iter()}
    assert tags == {"svg", "title", "g", "rect", "text"}
    texts = {part.text for part in picture.iter()}
    assert {name.replace("\uffff", "\ufffd") for name in names} <= texts


def test_profile_without_samples_says_why(show, tmp_path):
    page = show(Pprof(comments=["pid 7 has exited"]).save(tmp_path / "p"))
    page.press("ArrowDown ArrowLeft i Enter Backspace Escape c n k v f")
    assert page.tab.is_visible("#empty")
    assert "no samples. Nothing that was profiled ran" in page["empty"]
    assert page["empty"].endswith("pid 7 has exited")
    waits = Pprof([("samples", "count"), ("off_cpu", "nanoseconds")])
    assert "profiled waited in" in show(waits.save(tmp_path / "p"))["empty"]


@pytest.mark.parametrize("width", [320, 420, 700])
def test_comparison_fits_a_narrow_window(show, tab, tmp_path, width):
    name = "std::vector<" + "VeryLongTemplateArgument" * 6 + ">::push_back"
    base = tmp_path / ("release-" * 9)
    base.write_text(f"app;{name} 123456789\n")
    tab.set_viewport_size({"width": width, "height": 700})
    page = show(f"app;{name} 987654321\n", "--diff", base)
    if tab.is_visible("#options"):
        page.click("options")
    page.search("push_back")
    assert page.press("Enter Enter f") == name
    assert not page.scrolls_sideways()
    for part in ("title", "name", "figures", "matched", "save-svg", "side", "graph"):
        box = page.edges(part)
        assert 0 <= box["left"] < box["right"] <= width and box["bottom"] <= 700, part
    assert page.edges("name")["width"] > width / 2


def test_first_tap_selects_and_the_second_zooms(ehprof, browser, tmp_path):
    ehprof("report", "-o", tmp_path / "p.html", "-", input=PROFILE)
    phone = {"viewport": {"width": 420, "height": 800}, "has_touch": True}
    with browser.new_page(**phone, is_mobile=True) as tab:
        tab.goto((tmp_path / "p.html").as_uri())
        page = FlamePage(tab, row_height=27)
        tab.touchscreen.tap(*page.point(0.7, 3))
        expect(tab.locator("#name")).to_have_text("render")
        assert page["figures"].startswith("20 samples (20.00%)")
        tab.touchscreen.tap(*page.point(0.7, 3))
        expect(tab.locator("#filters")).to_have_text("under render")
        assert not tab.is_visible("#tip")


def test_processes_come_first_and_threads_are_a_switch(show, tmp_path):
    page = show(machine(tmp_path / "p"))
    roots = ["web (10)", "web (10)", "web (20)", "db (30)"]
    assert [page.name_at(share, 1) for share in (0.01, 0.59, 0.61, 0.99)] == roots
    page.click_at(0.5, 2)
    page.click("threads")
    path = ["web (10)", "worker (11)", "run"]
    assert [page.name_at(0.01, row) for row in (1, 2, 3)] == path
    assert page["name"] == "run"
    page.press("t Escape m")
    assert page.name_at(0.84, 1) == "web"
    assert page["tip-figures"].startswith("850 ms (85.00%)")


def test_busiest_process_is_first_beside_a_loss(show, tmp_path):
    profile = Pprof().add(["[lost: ring full]"], 1)
    profile.add(["main"], 9, process="a").add(["main"], 90, process="b")
    assert show(profile.save(tmp_path / "p")).name_at(0.05, 1) == "b"


def test_comparison_matches_processes_by_name(show, tmp_path):
    base = Pprof().add(["main"], 5, process="web", pid=1).save(tmp_path / "monday")
    after = Pprof().add(["main"], 5, process="web", pid=2).save(tmp_path / "tuesday")
    page = show(after, "--diff", base)
    assert "unchanged" in page.figures_at(0.5, 2)


def test_shares_search_and_inverting_follow_the_zoom(show, tmp_path):
    page = show(machine(tmp_path / "p"))
    assert page.search("hash") == "2 matches · 35.00%"
    page.click_at(0.1, 1)
    assert page["matched"] == "1 match · 33.33%"
    assert page.table() == [["33.33%", "33.33%", "hash"]]
    assert page.figures_at(0.9, 2) == (
        "300 ms (50.00% of the zoom, 30.00% of all) · self 100 ms (16.67%) · user"
    )
    page.press("i")
    assert page.name_at(0.5, 0) == "all under web (10)"
    assert page.figures_at(0.6, 1).startswith("200 ms (33.33% of the zoom")
    page.click_at(0.6, 1)
    page.press("i")
    assert page.name_at(0.01, 2) == "run"
    assert page["tip-figures"].startswith("200 ms (100.00% of the zoom")


def test_title_gives_process_host_and_time(ehprof, tab, tmp_path):
    main = Location((Line("main"),), Mapping("/db"), 0x10)
    profile = Pprof(time_ns=1_700_000_000 * 10**9)
    profile.add([main], 1, process="db", hostname="alpha").add(["[lost]"], 1)
    ehprof("symbolize", "-o", tmp_path / "p.html", profile.save(tmp_path / "p"))
    tab.goto((tmp_path / "p.html").as_uri())
    assert tab.title() == "db on alpha, 2023-11-14 22:13:20 UTC"


def test_view_survives_reload_back_and_sending(show, tmp_path):
    def seen():
        return page.tab.evaluate(
            "[document.getElementById('graph').toDataURL(), document.body.innerText]"
        )

    page = show(machine(tmp_path / "p"))
    views = [seen()]
    for step in (
        lambda: page.click_at(0.1, 1),
        lambda: page.press("/ r u n Escape"),
        lambda: page.press("i"),
        lambda: page.press("v"),
        lambda: page.press("t"),
        lambda: page.pick("run"),
    ):
        step()
        page.tab.mouse.move(0, 0)
        views.append(seen())
        assert views[-1] not in views[:-1]
    address = "#" + page.tab.url.split("#")[1]
    page.tab.reload()
    for view in reversed(views[1:]):
        assert seen() == view
        page.tab.go_back()
    assert seen() == views[0]
    # The other page numbers its names differently.
    extra = Pprof().add(["aaa"], 0, process="a").save(tmp_path / "extra")
    page = show(tmp_path / "p", extra, address=address)
    assert seen()[0] == views[-1][0] and "under web (10)" in page["filters"]


def test_address_that_does_not_fit_says_so(show):
    junk = "#zoom=2-abc&function=__proto__&value=x&time=1_NaN&base&threads&%=%"
    page = show(PROFILE, address=junk)
    assert page.tab.is_visible("#notice")
    assert page.figures_at(0.5, 0) == "100 samples (100.00%)"
    page.tab.emulate_media(color_scheme="dark")
    expect(page.tab.locator("#dark")).to_have_attribute("aria-pressed", "true")
    assert page.tab.is_visible("#notice")
    page.press("i")
    assert not page.tab.is_visible("#notice")


def test_table_agrees_with_the_text_report(show, ehprof):
    text = PROFILE + "app;main;parse;parse;peek 5\n"
    text += "".join(f"app;many{i} {i % 7 + 1}\n" for i in range(120))
    report = ehprof("report", "-", input=text).stdout.split("FUNCTION\n")[1]
    rows = [line.split(maxsplit=4) for line in report.splitlines()]
    page = show(text)
    while len(page.table()) < len(rows):
        count = len(page.table())
        page.tab.locator("#table-end").scroll_into_view_if_needed()
        expect(page.tab.locator("#functions tbody tr")).not_to_have_count(count)
    assert page.table() == [[row[1], row[3], row[4]] for row in rows]
    page.tab.click("[data-order=total] button")
    assert [row[2] for row in page.table()[:3]] == ["app", "main", "parse"]


def test_callers_and_callees_are_shown_together(show):
    page = show("a;f;x 30\nb;f;y 10\nb;f;f;y 10\nb;f 10\nother 40\n")
    page.pick("f")
    assert page["figures"] == (
        "60 samples (100.00% of the zoom, 60.00% of all)"
        " · self 10 samples (16.67%) · user"
    )
    assert [page.name_at(0.1, row) for row in range(3)] == ["a", "f", "x"]
    assert [page.name_at(share, 2) for share in (0.6, 0.8, 0.9)] == ["f", "y", None]
    page.click_at(0.9, 0)
    assert [page.name_at(0.1, row) for row in range(4)] == ["b", "f", "f", "y"]
    assert page.press("ArrowDown ArrowDown") == "f"
    page.tab.reload()
    assert [page.name_at(0.9, row) for row in range(3)] == ["b", "f", None]
    assert page.press("Escape") == "all"
    # From a zoom to one of its calls, the key still shows every caller.
    page.click_at(0.1, 2)
    assert page.press("c ArrowUp ArrowRight") == "b"
    page.press("Escape")
    page.tab.focus("#functions tbody tr")
    assert page.press("ArrowDown Enter") == "x"


def test_values_are_a_switch(show, tmp_path):
    types = [("objects", "count"), ("change", "bytes"), ("space", "bytes")]
    profile = Pprof(types).add(["big"], 1).add(["many"], 1).add(["freed"], 1)
    for sample, values in zip(
        profile.samples, ([1, -5, 3 << 20], [7, 5, 1 << 20], [2, 0, 0]), strict=True
    ):
        sample.values = values
    page = show(profile.save(tmp_path / "p"))
    assert page.tab.locator("#value option").all_inner_texts() == ["objects", "space"]
    assert page.figures_at(0.7, 1).startswith("3 MiB (75.00%)")
    page.tab.select_option("#value", label="objects")
    assert page.figures_at(0.7, 1).startswith("7 objects (70.00%)")
    assert page["summary"] == "10 objects"
    assert [row[2] for row in page.table()] == ["many", "freed", "big"]


def test_kernel_and_interpreter_frames_can_be_hidden(show, tmp_path):
    page = show(python_profile(tmp_path / "p"))
    page.click("hideInterpreter")
    stack = ["serve", "deflate", "page_fault"]
    assert [page.name_at(0.3, row) for row in (1, 2, 3)] == stack
    page.click_at(0.3, 3)
    page.click("hideKernel")
    assert page["name"] == "deflate"
    page.click("reset")
    assert {row[2]: row[0] for row in page.table()} == {
        "parse": "50.00%",
        "deflate": "30.00%",
        "finalize": "15.00%",
        "[kernel]": "5.00%",
        "serve": "0.00%",
        "main": "0.00%",
    }
