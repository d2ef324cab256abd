# SPDX-License-Identifier: GPL-2.0-or-later
"""The flame graph's speed in Chromium. Arguments name readers to set beside it."""

import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from bench_report import make_profile
from harness import Reader, print_table
from playwright.sync_api import sync_playwright

RUNS = 5
# Each is a key, or the text to search for. One in 18 functions has "f17".
ACTIONS = {
    "invert": "i",
    "search": "/f17",
    "move down": "ArrowDown",
    "zoom in": "Enter",
    "move right": "ArrowRight",
    "reset the zoom": "Escape",
}


def act(page, action):
    if action.startswith("/"):
        page.fill("#search", action[1:])
        page.focus("#scroller")
    else:
        page.keyboard.press(action)


def time_page(browser, path):
    """The CPU milliseconds of the page's thread, for opening and for each action."""
    with browser.new_page(viewport={"width": 1600, "height": 900}) as page:
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})

        def busy_ms():
            page.evaluate(
                "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
            )
            metrics = session.send("Performance.getMetrics")["metrics"]
            return 1e3 * next(
                m["value"] for m in metrics if m["name"] == "TaskDuration"
            )

        page.goto(path.as_uri(), timeout=0)
        times = [busy_ms()]
        # Playwright's own script loads on the first look at an element.
        page.focus("#scroller")
        for action in ACTIONS.values():
            before = busy_ms()
            act(page, action)
            times.append(busy_ms() - before)
        return times


def main(folder):
    readers = [Reader().path, *sys.argv[1:]]
    profile = make_profile(folder / "graph.pb.gz", 100_000)
    pages = [folder / f"{i}.html" for i in range(len(readers))]
    for reader, page in zip(readers, pages, strict=True):
        subprocess.run([reader, "report", "-o", page, profile], check=True)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        runs = [[time_page(browser, page) for page in pages] for _ in range(RUNS)]
    rows = [["file, KiB", *(page.stat().st_size >> 10 for page in pages)]]
    for step, name in enumerate(["open", *ACTIONS]):
        medians = (
            statistics.median(run[i][step] for run in runs) for i in range(len(pages))
        )
        rows.append([name, *map(round, medians)])
    print_table(
        "A flame graph of 100,000 distinct stacks: CPU ms of the page's thread",
        ["Action", "This reader", *sys.argv[1:]],
        rows,
    )


if __name__ == "__main__":
    if shutil.which("chromium"):
        with tempfile.TemporaryDirectory() as scratch:
            main(Path(scratch))
    else:
        print("skipped: the flame graph's timings need chromium on PATH")
