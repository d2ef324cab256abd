# SPDX-License-Identifier: GPL-2.0-or-later
"""Asks the symbolizer, and llvm-symbolizer, about the addresses of a file."""

from __future__ import annotations

import functools
import json
import os
import random
import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from vmlib.arch import HOST
from vmlib.host import ROOT
from vmlib.userland import build_reader, make

from .programs import WORKLOADS

INLINED = WORKLOADS / "inlined.c"
LLVM_SYMBOLIZER = ["llvm-symbolizer", "--no-demangle"]


class Frame(NamedTuple):
    name: str
    symbol: str
    file: str
    line: int
    column: int
    start_line: int


class Symbol(NamedTuple):
    start: int
    size: int
    name: str


def run(*words: object, stdin: str = "", cwd: Path | None = None) -> str:
    command = list(map(str, words))
    done = subprocess.run(
        command, input=stdin, cwd=cwd, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, f"{command}: {done.stderr}"
    return done.stdout


def build(
    folder: Path,
    *flags: object,
    compiler: str = "gcc",
    name: str = "program",
    source: Path = INLINED,
) -> Path:
    """Compile into `folder`, where the program may be stripped or moved."""
    run(compiler, "-O2", "-g", *flags, "-o", name, source, cwd=folder)
    return folder / name


@functools.cache
def driver() -> Path:
    """The program of tests/tools/name_addresses.c."""
    build = build_reader(HOST).parent
    tool = build / "tools/name_addresses"
    make(build, str(tool.relative_to(ROOT)))
    return tool


def in_hex(addresses: Iterable[int]) -> str:
    return "".join(f"{address:#x}\n" for address in addresses)


def frames(path: Path, addresses: Iterable[int], *flags: object) -> list[list[Frame]]:
    text = run(driver(), *flags, path, stdin=in_hex(addresses))
    return [[Frame(*at) for at in json.loads(line)] for line in text.splitlines()]


def raw_profile(path: Path, addresses: Iterable[int], out: Path, *flags: str) -> Path:
    """A sample at each address, as `record --no-symbols` writes it."""
    run(driver(), *flags, "-r", out, path, stdin=in_hex(addresses))
    return out


def llvm_frames(path: Path, addresses: Iterable[int]) -> list[list[Frame]]:
    command = [*LLVM_SYMBOLIZER, "--output-style=JSON", f"--obj={path}"]
    keys = ("FunctionName", "FunctionName", "FileName", "Line", "Column", "StartLine")
    return [
        [Frame(*(at[key] for key in keys)) for at in json.loads(line)["Symbol"]]
        for line in run(*command, stdin=in_hex(addresses)).splitlines()
    ]


def drop_section_headers(path: Path) -> None:
    """As sstrip does."""
    data = bytearray(path.read_bytes())
    offset, size, count = (0x28, 8, 0x3C) if data[4] == 2 else (0x20, 4, 0x30)
    data[offset : offset + size] = bytes(size)
    data[count : count + 4] = bytes(4)
    path.write_bytes(data)


def build_id(path: Path) -> str:
    found = re.search(r"Build ID: (\w+)", run("readelf", "-n", path))
    return found[1] if found else ""


def by_build_id(folder: Path, path: Path) -> Path:
    identity = build_id(path)
    return folder / ".build-id" / identity[:2] / f"{identity[2:]}.debug"


def functions(path: Path) -> list[Symbol]:
    """The functions that have a size, in the file or its installed debug file."""
    debug = by_build_id(Path("/usr/lib/debug"), path)
    text = run("readelf", "-sW", debug if debug.exists() else path)
    rows = re.findall(
        r": (\w+) +(\w+) I?FUNC +\w+ +\w+ +(?:\[.*\] +)?\d+ ([^@\s]+)", text
    )
    mask = (
        ~1 if re.search(r"Machine: +(ARM\n|MIPS)", run("readelf", "-h", path)) else ~0
    )
    found = {Symbol(int(at, 16) & mask, int(size, 0), name) for at, size, name in rows}
    return sorted(symbol for symbol in found if symbol.size)


def addresses_in(path: Path, *names: str) -> list[int]:
    """Every byte of these functions, whatever suffix the compiler gave them."""
    return [
        address
        for symbol in functions(path)
        if symbol.name.split(".")[0] in names
        for address in range(symbol.start, symbol.start + symbol.size)
    ]


def sample_addresses(path: Path, count: int) -> list[int]:
    """Distinct addresses, spread evenly over the bytes of all functions."""
    spans = sorted({(symbol.start, symbol.size) for symbol in functions(path)})
    weights = [size for _, size in spans]
    chance = random.Random(1)
    chosen: dict[int, None] = {}
    assert sum(weights) > 2 * count
    while missing := count - len(chosen):
        for start, size in chance.choices(spans, weights, k=missing):
            chosen[start + chance.randrange(size)] = None
    return list(chosen)


def _same_place(ours: Frame, theirs: Frame) -> bool:
    if not ours.file:
        # With no DWARF, llvm-symbolizer gives the symbol table's file name.
        return not theirs.line
    # It repeats a relative folder that the file's name has too.
    file = os.path.normpath(ours.file).lstrip("./")
    return (ours.line, ours.column) == (
        theirs.line,
        theirs.column,
    ) and os.path.normpath(theirs.file).endswith(file)


def compare(path: Path, addresses: list[int]) -> list[tuple[str, str]]:
    """Give each address a verdict, and what both said."""
    starts: dict[str, set[int]] = {}
    for symbol in functions(path):
        starts.setdefault(symbol.name, set()).add(symbol.start)

    def verdict(ours: list[Frame], theirs: list[Frame]) -> str:
        if len(ours) != len(theirs) or not all(map(_same_place, ours, theirs)):
            return "other lines"
        if [at.symbol for at in ours[:-1]] != [at.symbol for at in theirs[:-1]]:
            return "other inlined calls"
        mine, other = ours[-1].symbol, theirs[-1].symbol.split("@")[0]
        if mine == other:
            return "same"
        if not other and mine in starts:
            return "unnamed by llvm"
        if starts.get(mine, set()) & starts.get(other, set()):
            return "alias"
        whole = re.sub(r"(\.(cold|part|isra|constprop|lto_priv|llvm|\d+))+$", "", mine)
        if whole == other or starts.get(whole, set()) & starts.get(other, set()):
            return "suffix"
        return "other function"

    both = zip(frames(path, addresses), llvm_frames(path, addresses), strict=True)
    return [
        (verdict(ours, theirs), f"{address:#x}\n{ours}\n{theirs}")
        for address, (ours, theirs) in zip(addresses, both, strict=True)
    ]


def real_program(language: str, folder: Path) -> Path | None:
    """Optimized code with DWARF that others wrote, or None if it is missing."""
    if language == "Rust":
        if not shutil.which("rustc"):
            return None
        program = folder / "word_count"
        run("rustc", "-O", "-g", "-o", program, WORKLOADS / "word_count.rs")
        return program
    library = {"C": "libc.so.6", "C++": "libasan.so"}[language]
    path = Path(run("gcc", f"-print-file-name={library}").strip()).resolve()
    has_dwarf = path.exists() and (
        by_build_id(Path("/usr/lib/debug"), path).exists()
        or ".debug_info" in run("readelf", "-SW", path)
    )
    return path if has_dwarf else None


def line_of(marker: str) -> int:
    """The line of inlined.c that ends in the comment `in MARKER`."""
    lines = INLINED.read_text().splitlines()
    return 1 + next(i for i, line in enumerate(lines) if f"/* in {marker} */" in line)
