# SPDX-License-Identifier: GPL-2.0-or-later
"""Uses a flame graph's page as a person does: by pointer, by keys and by its pixels."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from playwright.sync_api import Page

from .pprof import Line, Location, Mapping, Pprof

ROW = 19
PROFILE = """\
app;main;parse;peek_[i] 40
app;main;parse;malloc 10
app;main;render;malloc 20
app;main;write;sys_write_[k] 20
app;[truncated: no unwind info];lost 10
"""


def machine(path: Path) -> Path:
    """Two processes of one name, of which the first has two named threads."""
    profile = Pprof(time_ns=1_700_000_000 * 10**9, duration_ns=10**9)
    for stack, count, process, pid, comm, tid in (
        ("main read", 30, "web", 10, "web", 10),
        ("run hash", 20, "web", 10, "worker", 11),
        ("run", 10, "web", 10, "worker", 11),
        ("main read", 25, "web", 20, "web", 20),
        ("main hash", 15, "db", 30, "db", 30),
    ):
        ids = {"process": process, "pid": pid, "comm": comm, "tid": tid}
        profile.add(stack.split(), count, **ids, hostname="alpha")
    return profile.save(path)


def python_profile(path: Path) -> Path:
    """Each frame is written as its binary and its function."""
    files = {"py": "/usr/bin/python3", "s": "[python]", "k": "[kernel.kallsyms]_stext"}
    profile = Pprof()
    for stack, count in (
        ("py:main py:eval s:serve py:call py:eval s:parse py:lookup", 50),
        ("py:main py:eval s:serve py:call z:deflate k:page_fault", 30),
        ("py:main py:finalize", 15),
        ("k:kthread k:flush", 5),
    ):
        frames = [frame.split(":") for frame in stack.split()]
        places = [Location((Line(f),), Mapping(files.get(m, m))) for m, f in frames]
        profile.add(places, count)
    return profile.save(path)


class FlamePage:
    """A place is a share of the graph's width, and a row from its top."""

    def __init__(self, tab: Page, row_height: int = ROW) -> None:
        self.tab, self.row_height = tab, row_height

    def __getitem__(self, name: str) -> str:
        """The text of the element with this id."""
        return self.tab.inner_text(f"#{name}")

    def edges(self, name: str) -> Any:
        script = "(id) => document.getElementById(id).getBoundingClientRect().toJSON()"
        return self.tab.evaluate(script, name)

    def point(self, share: float, row: int) -> tuple[float, float]:
        box = self.edges("graph")
        return box["x"] + box["width"] * share, box["y"] + (row + 0.5) * self.row_height

    def name_at(self, share: float, row: int) -> str | None:
        self.tab.mouse.move(*self.point(share, row))
        return self["tip-name"] if self.tab.is_visible("#tip") else None

    def figures_at(self, share: float, row: int) -> str:
        assert self.name_at(share, row)
        return self["tip-figures"]

    def click_at(self, share: float, row: int) -> None:
        self.tab.mouse.click(*self.point(share, row))

    def click(self, name: str) -> None:
        box = self.edges(name)
        assert box["width"], f"#{name} is hidden"
        self.tab.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def press(self, keys: str) -> str:
        """Gives the name that is then selected."""
        for key in keys.split():
            self.tab.keyboard.press(key)
        return self["name"]

    def search(self, text: str) -> str:
        self.tab.fill("#search", text)
        return self["matched"]

    def pixels(self, y: int, name: str = "graph") -> list[tuple[int, ...]]:
        """Red, green, blue and alpha along one line of a canvas."""
        flat = self.tab.evaluate(
            """([id, y]) => {
                const canvas = document.getElementById(id);
                const copy = new OffscreenCanvas(canvas.width, 1).getContext("2d");
                copy.drawImage(canvas, 0, -y);
                return copy.getImageData(0, 0, canvas.width, 1).data.join();
            }""",
            [name, y],
        ).split(",")
        return [tuple(map(int, flat[i : i + 4])) for i in range(0, len(flat), 4)]

    def colour_at(self, share: float, row: int) -> tuple[int, ...]:
        """That of a box, above its label."""
        line = self.pixels(row * self.row_height + 2)
        return line[round(share * len(line))]

    def table(self) -> list[list[str]]:
        rows = self.tab.locator("#functions tbody tr").all_inner_texts()
        return [row.split("\t") for row in rows]

    def pick(self, function: str) -> None:
        self.tab.locator("#functions").get_by_text(function, exact=True).click()

    def save(self, kind: str, folder: Path) -> Path:
        with self.tab.expect_download() as started:
            self.click(f"save-{kind}")
        path = folder / "saved" / started.value.suggested_filename
        started.value.save_as(path)
        return path

    def scrolls_sideways(self) -> bool:
        script = "document.documentElement.scrollWidth > innerWidth"
        return bool(self.tab.evaluate(script))
