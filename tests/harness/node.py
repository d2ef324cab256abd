# SPDX-License-Identifier: GPL-2.0-or-later
"""What the tests of Node.js share: its workloads' truths, and its tiers."""

from __future__ import annotations

import json
import math
import re
import subprocess
from collections import Counter

import pytest

from .pprof import Line, Location, Pprof, Sample
from .runtimes import SOURCES

UNKNOWN = "[unknown JavaScript function]"
TIERS_SCRIPT, CHURN_SCRIPT = SOURCES / "tiers.js", SOURCES / "churn.js"
CALLS_SCRIPT = SOURCES / "calls.js"
# The flags that keep a program at one tier, and the first version that has them.
TIERS = {
    "default": ((), 18),
    "interpreter": (("--no-opt", "--no-sparkplug"), 18),
    "baseline": (("--no-opt", "--always-sparkplug"), 18),
    "maglev": (("--maglev", "--no-turbofan"), 24),
}
CHURN_FLAGS = ("--expose-gc", "--no-compilation-cache")
COMPACTING = ("--stress-compaction", "--compact-on-every-full-gc")
# Where churn.js has each function of a generation, and which of them may call it.
GENERATED = {
    "inner": ((2,), "middle"),
    "middle": ((3,), "outer"),
    "poke": ((4,), "middle"),
    "outer": ((5, 6, 7), "phase"),
}


def major_version(node: str) -> int:
    return int(subprocess.check_output([node, "-v"], text=True)[1:].split(".")[0])


def tier_flags(node: str, tier: str) -> tuple[str, ...]:
    flags, since = TIERS[tier]
    version = major_version(node)
    if version < since:
        pytest.skip(f"Node.js {version} has no {tier}")
    return (*flags, "--no-maglev") if "--no-opt" in flags and version > 18 else flags


def is_javascript(location: Location) -> bool:
    return bool(location.mapping and location.mapping.file == "[javascript]")


def javascript(sample: Sample) -> list[Line]:
    """Its JavaScript frames, inlined ones too, outermost first."""
    return [
        line
        for at in sample.locations
        if is_javascript(at)
        for line in reversed(at.lines)
    ]


def of_main_thread(profile: Pprof) -> list[Sample]:
    """Helpers compile and collect, and never run JavaScript."""
    main = re.compile(r"node::Start|\[truncated")
    return [s for s in profile.samples if main.search(str(s.names[:8]))]


def is_nearly_all(part: int, total: int) -> bool:
    """Whether that is 95%, within four standard errors."""
    return part >= 0.95 * total - 4 * math.sqrt(total * 0.95 * 0.05)


def is_as_traced(profile: Pprof, first_line: str, with_lines: bool = True) -> bool:
    """Whether nearly all samples have the frames in tiers.js of V8's own trace."""
    trace = [tuple(frame) for frame in json.loads(first_line)["warm"]]
    names = ["<tiers.js:1>", *(name for name, _ in trace[1:])]
    assert names[-1] == "inner" and len(names) == 7, trace
    counts: Counter[bool] = Counter()
    for sample in of_main_thread(profile):
        own = [line for line in javascript(sample) if line.file == str(TIERS_SCRIPT)]
        found = [line.name for line in own] == names
        if with_lines:
            found &= [x.line for x in own[:-1]] == [line for _, line in trace[:-1]]
        counts[found and "[truncated" not in str(sample.names[0])] += sample.values[0]
    print(f"as V8 traces it: {counts[True]} of {counts.total()}")
    assert counts.total() >= 50
    return is_nearly_all(counts[True], counts.total())


def is_named_throughout(sample: Sample, jit_frames: int = 0) -> bool:
    doubts = "[truncated", "Builtins_InterpreterEntryTrampoline"
    files = [at.mapping.file for at in sample.locations if at.mapping]
    # That builtin is the innermost frame until it has made its function's.
    names = map(str, sample.names[:-1] if len(sample.names) > 2 else sample.names)
    return (
        files.count("[jit]") <= jit_frames
        and UNKNOWN not in sample.names
        and not any(name.startswith(doubts) for name in names)
    )


def check_generations(profile: Pprof) -> tuple[int, int]:
    """Fails on any wrong frame of churn.js. Gives the samples that name it, and all."""
    named = total = 0
    for sample in of_main_thread(profile):
        frames = javascript(sample)
        is_whole = is_named_throughout(sample)
        numbers, phases, caller = set(), set(), ""
        for frame in frames:
            kind, _, digits = str(frame.name).partition("_")
            if kind == "phase":
                phases.add(int(digits))
            elif kind in GENERATED:
                lines, its_caller = GENERATED[kind]
                numbers.add(int(digits))
                assert frame.file == f"generation_{digits}.js", frames
                assert frame.line - int(digits) in lines, frames
                assert frame.start_line - int(digits) == lines[0], frames
                assert caller == its_caller or not is_whole, sample.names
            caller = kind
        assert len(numbers) <= 1, frames
        assert not (numbers and phases - {n % 7 for n in numbers}), frames
        named += sample.values[0] * bool(numbers and phases)
        total += sample.values[0]
    print(f"named after their generation: {named} of {total}")
    return named, total


def check_steps(profile: Pprof) -> bool:
    """Fails if a stack of calls.js skips a function. True if nearly all are whole."""
    counts: Counter[bool] = Counter()
    for sample in of_main_thread(profile):
        names = [str(line.name) for line in javascript(sample)]
        steps = [int(name[5:]) for name in names if name.startswith("step_")]
        # Its WebAssembly, and the code that leads there and back, have no names.
        is_whole = is_named_throughout(sample, jit_frames=3 * (steps[-1:] >= [10]))
        if is_whole:
            assert steps == list(range(len(steps))), sample.names
        counts[is_whole and bool(steps)] += sample.values[0]
    print(f"named throughout: {counts[True]} of {counts.total()}")
    assert counts.total() >= 200
    return is_nearly_all(counts[True], counts.total())
