# SPDX-License-Identifier: GPL-2.0-or-later
"""What the heap library adds to a program, in instructions, beside heaptrack."""

from __future__ import annotations

import re
import subprocess
from pathlib import Path

from harness import build_workload, print_table
from harness.heap import library
from harness.heap_programs import ENV, PROGRAMS
from vmlib.arch import ARCHES
from vmlib.userland import build_heap_library

PAIRS = 20_000
TURNS = 3000
HEAPTRACK = {
    "LD_PRELOAD": "/usr/lib/heaptrack/libheaptrack_preload.so",
    "DUMP_HEAPTRACK_OUTPUT": "/dev/null",
}


def instructions(command: list[str | Path], turns: int, more: dict[str, str]) -> int:
    """Of the program's own process, from its start to its exit."""
    tool = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--trace-children=yes"]
    tool += ["--cachegrind-out-file=/dev/null", "env"]
    tool += [f"{name}={value}" for name, value in more.items()]
    done = subprocess.run(
        [*tool, *command, str(turns)],
        env=ENV,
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
    for name, command in PROGRAMS.items():
        alone, *others = (
            instructions(command, TURNS, m) for m in ({}, ours, HEAPTRACK)
        )
        rows.append([name, alone, *(f"{n / alone - 1:+.2%}" for n in others)])
    print_table("Real programs", ["", "Instructions", "ehprof", "heaptrack"], rows)

    sizes = [[a.name, build_heap_library(a).stat().st_size] for a in ARCHES.values()]
    print_table("The stripped library", ["CPU", "Bytes"], sizes)


if __name__ == "__main__":
    main()
