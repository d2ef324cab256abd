# SPDX-License-Identifier: GPL-2.0-or-later
"""Searching the HTML flame graph."""

from harness.flame_page import PROFILE, ROW
from playwright.sync_api import expect


def test_text_is_text(show):
    names = ["[unknown Python function]", "[no stack]", "chacha_permute_[k]"]
    names += ["chacha_permute", "operator()", "a.c", "abc"]
    page = show("".join(f"app;{name} {2**i}\n" for i, name in enumerate(names)))
    for text, samples in (
        ("[unknown Python function]", 1),
        ("[NO stack]", 2),
        ("chacha_permute [k]", 4),
        (" chacha_permute_[k] ", 4),
        ("operator()", 16),
        ("a.c", 32),
    ):
        assert page.search(text) == f"1 match · {samples / 127:.2%}", text
    assert page.search("^a") == "No match"


def test_search_counts_each_stack_once(show):
    page = show(PROFILE + "app;main;parse;malloc;malloc 100\n")
    before = page.colour_at(0.85, 4)
    assert page.press("/ M a l Enter") == "malloc"
    assert page["matched"] == "1 of 2 · 65.00%"
    assert page["figures"].startswith("110 samples")
    assert page.colour_at(0.85, 4) != before


def test_no_pattern_freezes_the_tab(show):
    page = show(PROFILE + "app;" + "long_name" * 20 + " 100\n")
    matched = page.tab.locator("#matched")
    page.click("pattern")
    page.search("^(parse|peek)$")
    expect(matched).to_have_text("1 match · 25.00%")
    page.search("(")
    expect(matched).to_have_text("Not a valid pattern")
    assert page.search(r"(\w+_?)+foo") == "Searching…"
    assert page.press("Escape ArrowDown") == "app"
    expect(matched).to_have_text("This pattern takes too long")
    page.search(r"(\w+_?)+bar")
    page.search("m.ll")
    expect(matched).to_have_text("2 matches · 15.00%")


def test_every_narrow_match_is_marked_and_reached(show):
    lines = [
        f"app;f{i:02};busy 10000\napp;f{i:02};g;h;rare {99 - i}\n" for i in range(52)
    ]
    page = show("".join(lines))
    assert page.search("rare").startswith("52 matches")
    line = page.pixels(5 * ROW + 2)
    lit = [red > 150 and blue > 150 and green < 80 for red, green, blue, _ in line]
    starts = [x for x in range(1, len(lit)) if lit[x] and not lit[x - 1]]
    assert len(starts) == 52
    assert page.name_at((starts[9] + 1) / len(lit), 5) == "rare"
    assert page["tip-figures"].startswith("90 samples")
    for button in ("next", "next", "next"):
        page.click(button)
    assert page["matched"].startswith("3 of 52")
    assert page["figures"].startswith("97 samples")
    for button in ("previous", "previous", "previous"):
        page.click(button)
    assert page["matched"].startswith("52 of 52")


def test_search_finds_what_vanished(show, tmp_path):
    (tmp_path / "base").write_text("app;kept 10\napp;old;gone 30\n")
    page = show("app;kept 10\n", "--diff", tmp_path / "base")
    assert page.search("gone") == "1 match · vanished, was 30 samples"
    assert page.press("Enter") == "gone"
    assert "vanished" in page["figures"]
    page.press("Enter")
    assert page.name_at(0.5, 3) == "gone"
    assert page.tab.get_attribute("#byBase", "aria-pressed") == "true"


def test_search_covers_callers_and_callees_and_the_inverted_graph(show):
    page = show("x1;f;x2 10\nx1;f;y 20\nb;f;y;x2 30\nb;f 40\n")
    assert page.search("x") == "2 matches · 60.00%"
    page.press("Escape i")
    assert page["matched"] == "2 matches · 60.00%"
    page.search("")
    page.pick("f")
    assert page.search("x") == "3 matches · 60.00%"
    assert [page.press(key) for key in ("Enter", "n", "n")].count("x2") == 2
