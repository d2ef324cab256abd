# SPDX-License-Identifier: GPL-2.0-or-later
"""ehprof report beside go tool pprof."""

import gzip
import random
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import Reader, print_table
from harness.pprof import Line, Location, Mapping, Pprof, message, varint

FUNCTIONS = 20_000


def make_profile(path, count):
    """Distinct stacks of 8 to 32 locations, from walks over a call graph."""
    rng = random.Random(1)
    binary = Mapping("/usr/bin/app")
    tables = Pprof()
    for i in range(FUNCTIONS):
        lines = [Line(f"app::module{i % 97}::f{i}", 10, 1, f"file{i % 500}.cc")]
        if i % 5 == 0:
            lines.insert(0, Line(f"helper{i % 300}", 3, 1, "helper.h"))
        tables.add([Location(tuple(lines), binary, 0x1000 + 16 * i)], 0)
    ids = [varint(i + 1) for i in range(FUNCTIONS)]
    callees = [rng.choices(range(FUNCTIONS), k=8) for _ in range(FUNCTIONS)]
    # The first callee takes most of the calls, as in a real program.
    choices = [0] * 20 + [1] * 4 + [2, 2, 3, 4, 5, 6, 7, 7]
    stacks = {}
    while len(stacks) < count:
        at, frames = 0, []
        for choice in rng.choices(choices, k=rng.randint(8, 32)):
            frames.append(ids[at])
            at = callees[at][choice]
        stacks[b"".join(reversed(frames))] = None
    values = message((2, varint(1) + varint(tables.period)))
    # What message((2, message((1, stack)) + values)) gives, many times faster.
    heads = [
        b"\x12" + varint(2 + size + len(values)) + b"\x0a" + varint(size)
        for size in range(128)
    ]
    samples = b"".join(heads[len(stack)] + stack + values for stack in stacks)
    path.write_bytes(gzip.compress(tables.encode() + samples, 1))
    return path


def measure(command):
    """CPU seconds, peak MiB, and the output. time(1) keeps our own RSS out."""
    words = ["time", "-f", "%U %S %M", *command]
    done = subprocess.run(words, check=True, capture_output=True, text=True)
    user, system, peak = map(float, done.stderr.splitlines()[-1].split())
    return user + system, round(peak / 1024), done.stdout


def compare_with_pprof(ehprof, folder):
    if not shutil.which("go"):
        print("skipped: the comparison with pprof needs go on PATH")
        return
    path = make_profile(folder / "million.pb.gz", 1_000_000)
    subprocess.run(["go", "tool", "pprof", "-h"], check=False, capture_output=True)
    *ours, table = measure([ehprof.path, "report", path])
    *theirs, peer = measure(["go", "tool", "pprof", "-symbolize=none", "-top", path])
    hottest = table.splitlines()[3].split()
    row = peer[peer.index("cum%") :].splitlines()[1].split()
    assert hottest[4] == row[5], (hottest, row)
    print_table(
        "A table of 1,000,000 distinct stacks",
        ["Command", "CPU s", "Peak MiB"],
        [["ehprof report", *ours], ["go tool pprof -top", *theirs]],
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        compare_with_pprof(Reader(), Path(scratch))
