# SPDX-License-Identifier: GPL-2.0-or-later
"""Checks that includes run one way, and that no two source files share a name."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

# Each order runs from the top. A row may use the rows below it, and the members of
# a row do not use each other. A member is a folder, or a file without its suffix.
MODULE_ORDER = [
    ["kmod"],
    ["kmod/events"],
    ["kmod/sample"],
    ["kmod/dso"],
    ["kmod/core"],
    ["kmod/arch"],
    ["kmod/unwind", "kmod/compat"],
    ["include"],
]
READER_ORDER = [
    ["user"],
    ["user/service", "user/top", "user/check"],
    ["user/recorder", "user/formats"],
    ["user/backend", "user/runtimes"],
    ["user/symbols", "user/cfi"],
    ["user/arch"],
    ["user/elf", "user/profile", "user/net"],
    ["user/util"],
    ["include"],
]
SERVICE_ORDER = [
    ["user/service/service"],
    ["user/service/server", "user/service/triggers"],
    ["user/service"],
    ["user/service/export", "user/service/history"],
    ["user/service/spool"],
    ["user/service/config"],
    ["user/service/labels"],
]
ORDERS = (MODULE_ORDER, READER_ORDER, SERVICE_ORDER)
TREES = ("include", "kmod", "preload", "user")
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def _place(path: Path, order: list[list[str]]) -> tuple[int, str] | None:
    """The row and the member that hold `path` most closely."""
    rows = {member: row for row, members in enumerate(order) for member in members}
    holders = map(str, [path.with_suffix(""), *path.parents])
    return next(((rows[name], name) for name in holders if name in rows), None)


def _may_include(source: Path, header: Path) -> bool:
    if header.parts[0] not in (source.parts[0], "include"):
        return False
    for order in ORDERS:
        own, other = _place(source, order), _place(header, order)
        if own and other and own != other and own[0] >= other[0]:
            return False
    return True


def _headers_of(source: Path, files: set[Path]) -> Iterator[Path]:
    for name in INCLUDE.findall(source.read_text()):
        folders = (source.parent, Path(source.parts[0]), *map(Path, TREES))
        paths = ((folder / name).resolve() for folder in folders)
        known = (path.relative_to(Path.cwd()) for path in paths if path.is_file())
        if header := next((path for path in known if path in files), None):
            yield header


def _circles(uses: dict[Path, set[Path]]) -> Iterator[list[Path]]:
    while True:
        try:
            TopologicalSorter(uses).prepare()
            return
        except CycleError as error:
            circle = error.args[1][::-1]
            uses[circle[0]].discard(circle[1])
            yield circle


def find_faults(paths: list[Path]) -> Iterator[str]:
    """`paths` are relative to the current folder, which is the top of the tree."""
    files = {p for p in paths if p.parts[0] in TREES and p.suffix in (".c", ".h")}
    by_name: dict[str, Path] = {}
    uses: dict[Path, set[Path]] = defaultdict(set)
    for source in sorted(files):
        if by_name.setdefault(source.name, source) != source:
            yield f"{source}: has the same name as {by_name[source.name]}"
        for header in _headers_of(source, files):
            if not _may_include(source, header):
                yield f"{source}: includes {header}, which is not below it"
            # A source file and its header count as one.
            elif header.with_suffix("") != source.with_suffix(""):
                uses[source.with_suffix("")].add(header.with_suffix(""))
    for circle in _circles(uses):
        yield f"includes run in a circle: {' -> '.join(map(str, circle))}"
