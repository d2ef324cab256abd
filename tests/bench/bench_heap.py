# SPDX-License-Identifier: GPL-2.0-or-later
"""What the heap library adds to a program, in instructions, beside heaptrack."""

from __future__ import annotations

import re
import subprocess
from pathlib import Path

from harness import ROOT, build_workload, print_table
from harness.heap import library
from harness.heap_programs import ENV, PROGRAMS
from vmlib.arch import ARCHES
from vmlib.userland import build_heap_library

PAIRS = 10_000
TURNS = 3000
HEAPTRACK = {
    "LD_PRELOAD": "/usr/lib/heaptrack/libheaptrack_preload.so",
    "DUMP_HEAPTRACK_OUTPUT": f"{ROOT}/build/heaptrack.raw",
}


def instructions(command: list[str | Path], turns: int, more: dict[str, str]) -> int:
    """Of the program's own process, from its start to its exit."""
    env = ENV | more
    tool = ["valgrind", "--tool=cachegrind", "--cache-sim=no"]
    tool += ["--cachegrind-out-file=/dev/null", "/lib64/ld-linux-x86-64.so.2"]
    # As a variable, it would go to valgrind's launcher, where heaptrack removes it.
    if "LD_PRELOAD" in env:
        tool += ["--preload", env.pop("LD_PRELOAD")]
    done = subprocess.run(
        [*tool, *command, str(turns)],
        env=env,
        check=True,
        capture_output=True,
        text=True,
    )
    return int(re.findall(r"I +refs: +([\d,]+)", done.stderr)[-1].replace(",", ""))


def main() -> None:
    ours = {"LD_PRELOAD": str(library())}
    pairs = [build_workload("heaps"), "pairs"]
    rows = []
    for title, more in {
        "glibc alone": {},
        "ehprof, not sampled": ours | {"EHPROF_HEAP_RATE": "64M"},
        "ehprof, default rate": ours,
        "heaptrack": HEAPTRACK,
    }.items():
        few, many = (instructions(pairs, n * PAIRS, more) for n in (1, 2))
        each = (many - few) / PAIRS
        rows.append([title, each, each - rows[0][1] if rows else 0.0])
    print_table(
        "A malloc() and free() of 32 bytes", ["", "Instructions", "Added"], rows
    )

    rows = []
    for name, title, env in [
        ("perl", "perl", {}),
        ("python", "python", {"PYTHONMALLOC": "pymalloc"}),
        ("python", "python, PYTHONMALLOC=malloc", {}),
    ]:
        alone, *others = (
            instructions(PROGRAMS[name], TURNS, env | m) for m in ({}, ours, HEAPTRACK)
        )
        rows.append([title, alone, *(f"{n / alone - 1:+.2%}" for n in others)])
    print_table("Real programs", ["", "Instructions", "ehprof", "heaptrack"], rows)

    sizes = [[a.name, build_heap_library(a).stat().st_size] for a in ARCHES.values()]
    print_table("The stripped library", ["CPU", "Bytes"], sizes)


if __name__ == "__main__":
    main()
