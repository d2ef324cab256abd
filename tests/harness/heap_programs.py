# SPDX-License-Identifier: GPL-2.0-or-later
"""Real programs that allocate much and alike on each run, and heaptrack's view."""

from __future__ import annotations

import gzip
import os
import subprocess
from collections import Counter
from pathlib import Path

from .programs import WORKLOADS

# Each takes a count of turns.
PROGRAMS = {
    "perl": ["/usr/bin/perl", f"{WORKLOADS}/allocates.pl"],
    "python": ["/usr/bin/python3", "-S", f"{WORKLOADS}/allocates.py"],
}
ENV = {
    "PATH": os.defpath,
    "PERL_HASH_SEED": "0",
    "PYTHONHASHSEED": "0",
    # Else small objects come from pools of Python's own.
    "PYTHONMALLOC": "malloc",
}


def heaptrack(command: list[str], folder: Path) -> Counter[tuple[tuple[str, ...], int]]:
    """How often each stack, leaf first, has allocated each size."""
    tool = ["heaptrack", "-o", folder / "heaptrack"]
    subprocess.run([*tool, *command], env=ENV, check=True, cwd=folder)
    (path,) = folder.glob("heaptrack.*")
    if path.suffix == ".gz":
        text = gzip.decompress(path.read_bytes())
    else:
        text = subprocess.check_output(["zstd", "-dc", path])
    strings, functions, stacks, kinds = [""], [""], [()], []
    counts: Counter[int] = Counter()
    for line in text.decode(errors="replace").splitlines():
        kind, _, rest = line.partition(" ")
        if kind == "+":
            counts[int(rest, 16)] += 1
        elif kind == "s":
            strings.append(rest.partition(" ")[2])
        elif kind in ("i", "t", "a"):
            first, second, *more = (int(word, 16) for word in rest.split())
            if kind == "i":
                functions.append(strings[more[0]] if more else "")
            elif kind == "t":
                stacks.append((functions[first], *stacks[second]))
            else:
                kinds.append((stacks[second], first))
    totals: Counter[tuple[tuple[str, ...], int]] = Counter()
    for index, count in counts.items():
        totals[kinds[index]] += count
    return totals
