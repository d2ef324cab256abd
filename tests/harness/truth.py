# SPDX-License-Identifier: GPL-2.0-or-later
"""Judges sampled stacks against the call trees of the phase.h workloads."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .folded import Folded, Stack

# How the C library reaches main: its frames have names in some builds only.
STARTUP = r"_start;(?:[^;]+;){0,3}"
# What phase() itself calls.
TIMEKEEPING = ["now_ms ...", "name_thread ..."]
CHAIN = "chain outer inner (?:htonl|ntohl)(?:@plt)?"
LEAST_SAMPLES = 50


def prefixes(path: str) -> str:
    """A pattern for every leading part of `path`, whose "..." is any frames."""
    pattern = ""
    for name in reversed(path.split()):
        frame = "(?:[^;]+;)*" if name == "..." else f"(?:{name});"
        pattern = f"(?:{frame}{pattern})?"
    return pattern


def under_phase(*paths: str, root: str = STARTUP + "main;") -> str:
    """A pattern for the stacks of a phase whose work can take any of `paths`."""
    choices = "|".join(map(prefixes, [*paths, *TIMEKEEPING]))
    return f"{root}phase;(?:{choices})"


def text_of(stack: Stack) -> str:
    """The user frames that have return addresses, each ending in a semicolon."""
    names = (name for name in stack.user if not name.endswith("_[i]"))
    return "".join(f"{name};" for name in names)


def assert_true_stacks(
    profile: Folded,
    patterns: Sequence[str],
    reaches: str,
    least_share: float = 0.99,
) -> None:
    """Nearly every stack fits a pattern, and a good part get as far as `reaches`."""
    assert profile.total >= LEAST_SAMPLES, f"{profile}\n{profile.summary}"
    true = re.compile("|".join(f"(?:{pattern})" for pattern in patterns))
    false = profile.where(lambda stack: not true.fullmatch(text_of(stack)))
    allowed = max(1, (1 - least_share) * profile.total)
    assert false.total <= allowed, f"of {profile.total}, not true: {false}"
    deep = profile.where(lambda stack: re.search(reaches, text_of(stack)))
    assert deep.total >= 0.02 * profile.total, f"too few reach {reaches}: {profile}"
