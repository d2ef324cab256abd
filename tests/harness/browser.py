# SPDX-License-Identifier: GPL-2.0-or-later
"""Fixtures for tests in headless Chromium, which conftest.py loads."""

from __future__ import annotations

import itertools
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

# Playwright loads slowly, and only for the tests that ask.
if TYPE_CHECKING:
    from playwright.sync_api import Browser, Page

    from .flame_page import FlamePage
    from .programs import Reader


@pytest.fixture(scope="session")
def browser() -> Iterator[Browser]:
    from playwright.sync_api import expect, sync_playwright

    program = shutil.which("chromium")
    if not program:
        pytest.skip("needs chromium on PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="session")
def shared_tab(browser: Browser) -> Page:
    page = browser.new_page()
    page.set_default_timeout(60_000)
    return page


@pytest.fixture
def tab(shared_tab: Page) -> Iterator[Page]:
    """A light window of 1,200 by 600. A script error or a dialog fails the test."""
    faults: list[object] = []

    def on_fault(event: object) -> None:
        faults.append(event)

    shared_tab.set_viewport_size({"width": 1200, "height": 600})
    shared_tab.emulate_media(color_scheme="light")
    shared_tab.mouse.move(0, 0)
    shared_tab.on("pageerror", on_fault)
    shared_tab.on("dialog", on_fault)
    yield shared_tab
    shared_tab.remove_listener("pageerror", on_fault)
    shared_tab.remove_listener("dialog", on_fault)
    assert not faults


@pytest.fixture
def show(
    ehprof: Reader, tab: Page, tmp_path: Path
) -> Iterator[Callable[..., FlamePage]]:
    """Opens the report of folded text or of a file. A request fails the test."""
    from .flame_page import FlamePage

    pages = (tmp_path / f"flame{i}.html" for i in itertools.count())
    faults: list[object] = []

    def on_request(request: Any) -> None:
        if not request.is_navigation_request() and request.url[:5] != "blob:":
            faults.append(request)

    def on_console(message: Any) -> None:
        faults.append(message.text)

    def run(profile: str | Path, *flags: object, address: str = "") -> FlamePage:
        out, text = next(pages), profile if isinstance(profile, str) else None
        ehprof("report", "-o", out, *flags, "-" if text else profile, input=text)
        tab.goto(out.as_uri() + address)
        return FlamePage(tab)

    tab.on("request", on_request)
    tab.on("console", on_console)
    yield run
    tab.remove_listener("request", on_request)
    tab.remove_listener("console", on_console)
    assert not faults
