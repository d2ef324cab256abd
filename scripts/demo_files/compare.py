# SPDX-License-Identifier: GPL-2.0-or-later
"""compare.py FOLDED PERF_SCRIPT: prints the hottest call paths of both side by side."""

import itertools
import sys
from collections import Counter
from pathlib import Path

Stack = tuple[str, ...]  # outermost frame first
KERNEL = "_[k]"
COLUMN = 44


def read_folded(text: str) -> Counter[Stack]:
    stacks: Counter[Stack] = Counter()
    for line in text.splitlines():
        frames, count = line.rsplit(" ", 1)
        stacks[tuple(frames.split(";")[1:])] += int(count)
    return stacks


def read_perf_script(text: str) -> Counter[Stack]:
    """Each sample is a paragraph of `ADDRESS NAME` lines, innermost first."""
    stacks: Counter[Stack] = Counter()
    for sample in text.split("\n\n"):
        lines = [line.split(None, 1) for line in sample.splitlines() if line.strip()]
        frames = [name + KERNEL * at.startswith("ffff") for at, name in lines]
        if frames:
            stacks[tuple(reversed(frames))] += 1
    return stacks


def hottest_path(stacks: Counter[Stack], in_kernel: bool) -> Stack:
    """Follows the widest callee, down to a function whose own time is wider."""
    left = {
        s: n for s, n in stacks.items() if s and s[-1].endswith(KERNEL) == in_kernel
    }
    path: Stack = ()
    while left:
        callees: Counter[Stack] = Counter()
        for stack, count in left.items():
            callees[stack[: len(path) + 1]] += count
        widest = callees.most_common(1)[0][0]
        if widest == path:
            break
        path = widest
        left = {s: n for s, n in left.items() if s[: len(path)] == path}
    return path


def main() -> None:
    ours = read_folded(Path(sys.argv[1]).read_text())
    theirs = read_perf_script(Path(sys.argv[2]).read_text())
    for title, in_kernel in (("in user code", False), ("into the kernel", True)):
        print(f"\nThe hottest path {title}, innermost frame first:\n")
        print(f"    {'ehprof':{COLUMN}}perf record -g")
        print(f"    {'------':{COLUMN}}--------------")
        paths = (reversed(hottest_path(each, in_kernel)) for each in (ours, theirs))
        for left, right in itertools.zip_longest(*paths, fillvalue=""):
            print(f"    {left:{COLUMN}}{right}".rstrip())


main()
