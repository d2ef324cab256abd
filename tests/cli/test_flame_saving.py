# SPDX-License-Identifier: GPL-2.0-or-later
"""The pprof and SVG files that the HTML flame graph saves."""

import subprocess
from xml.etree import ElementTree

from harness.flame_page import PROFILE, ROW, machine, python_profile
from harness.pprof import Pprof


def test_saved_pprof_opens_in_go_with_the_totals_shown(show, go_pprof, tmp_path):
    page = show(machine(tmp_path / "p"))
    page.click_at(0.1, 1)
    saved = page.save("pprof", tmp_path)
    assert saved.name == "alpha-web-20231114T221320Z.pb.gz"
    assert go_pprof(saved) == {"read": 50, "hash": 33.33, "run": 16.67}
    top = ["go", "tool", "pprof", "-top", "-tagfocus=comm=worker", saved]
    done = subprocess.run(top, capture_output=True, text=True, check=True)
    assert "accounting for 300ms, 50.00% of 600ms total" in done.stdout
    assert not done.stderr


def test_saved_pprof_keeps_kinds_inlining_and_hiding(show, ehprof, tmp_path):
    saved = show(PROFILE).save("pprof", tmp_path)
    folded = ehprof("report", "-f", "folded", saved).stdout
    assert sorted(folded.splitlines()) == sorted(PROFILE.splitlines())
    page = show(python_profile(tmp_path / "p"))
    page.press("s k")
    folded = ehprof("report", "-f", "folded", page.save("pprof", tmp_path)).stdout
    assert "serve;deflate 30\nserve;parse 50\n" in folded


def test_saved_comparison_has_both_totals(show, tmp_path):
    (tmp_path / "base").write_text("a 1\nb 1\nc 1\n")
    page = show("a 7\nb 3\n", "--diff", tmp_path / "base", "--normalize")
    saved = Pprof.decode(page.save("pprof", tmp_path).read_bytes())
    assert [name for name, _ in saved.types] == ["base_samples", "samples"]
    assert [sample.values for sample in saved.samples] == [[3, 7], [4, 3], [3, 0]]


def test_saved_svg_looks_like_the_view(show, tmp_path):
    page = show(PROFILE + "app;main;tail;" + "😀" * 200 + " 20\n")
    page.click_at(0.5, 2)
    page.search("malloc")
    page.press("Escape d")
    places = [(x / 10 + 0.03, row) for x in range(10) for row in (3, 4)]
    colours = [page.colour_at(*place)[:3] for place in places]
    width = page.edges("graph")["width"]
    saved = page.save("svg", tmp_path)
    texts = [part.text for part in ElementTree.parse(saved).findall(".//{*}text")]
    assert {"main", "parse", "peek", "sys_write"} <= set(texts) and "lost" not in texts
    assert any(text.endswith("😀…") for text in texts)
    drawn = page.tab.evaluate(
        """async ([svg, points]) => {
            const image = new Image();
            image.src = "data:image/svg+xml," + encodeURIComponent(svg);
            await image.decode();
            const pen = new OffscreenCanvas(image.width, image.height).getContext(
                "2d", { willReadFrequently: true });
            pen.drawImage(image, -12, -50);
            return points.map(([x, y]) => [...pen.getImageData(x, y, 1, 1).data]);
        }""",
        [saved.read_text(), [(round(x * width), row * ROW + 2) for x, row in places]],
    )
    assert [tuple(pixel[:3]) for pixel in drawn] == colours
    assert len(set(colours)) > 4
