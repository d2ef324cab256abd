# SPDX-License-Identifier: GPL-2.0-or-later
"""Real programs that allocate much and alike on each run, and heaptrack's view."""

from __future__ import annotations

import gzip
import os
import subprocess
from collections import Counter
from pathlib import Path

PERL = r"""
my ($sum, %index) = 0;
for my $n (1 .. $ARGV[0]) {
    my @words = split / /, join " ", map { "word" . ($n * $_ % 9973) } 1 .. 12;
    my $row = { id => $n, words => [sort @words], text => uc "@words" x 3 };
    $row->{text} =~ s/WORD(\d)/<$1>/g;
    $index{$n % 5000} = $row;
    $sum += length $row->{text};
}
print "$sum\n";
"""
PYTHON = """
import json, re, sys
index, total = {}, 0
for n in range(int(sys.argv[1])):
    words = " ".join(f"word{n * i % 9973}" for i in range(12)).split()
    text = json.dumps({"id": n, "words": sorted(words), "set": list(set(words))})
    index[n % 5000] = json.loads(text)
    total += len(re.sub(r"word(\\d)", "<>", text).encode())
print(total)
"""
# Each takes a count of turns.
PROGRAMS = {
    "perl": ["/usr/bin/perl", "-e", PERL],
    "python": ["/usr/bin/python3", "-S", "-c", PYTHON],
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
    subprocess.run([*tool, *command], env=ENV, check=True, capture_output=True)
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
