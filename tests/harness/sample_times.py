# SPDX-License-Identifier: GPL-2.0-or-later
"""Reads and writes the sample times of user/formats/pprof.proto."""

from __future__ import annotations

import gzip
from collections.abc import Sequence

from .pprof import Pprof, _list, message, parse, varint

# Nanoseconds from the profile's start, and that moment's part of each value.
Time = tuple[int, list[int]]
STEP, TIMES = 1000, 15


def _unit(step_ns: int) -> int:
    return 10**3 if step_ns < 10**6 else 10**6


def read_times(data: bytes) -> list[list[Time]]:
    """The times of each sample, in the order of Pprof.decode()."""
    top = parse(gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data)
    unit, found = _unit(sum(top[STEP])), []
    for sample in map(parse, top[2]):
        values, units, times = _list(sample[2]), 0, []
        numbers = iter(_list(sample[TIMES]))
        for head in numbers:
            units += -(head >> 2) if head & 2 else head >> 2
            if head & 1:
                values = [next(numbers) for _ in values]
            times.append((units * unit, values))
        found.append(times)
    return found


def with_times(
    profile: Pprof, times: Sequence[Sequence[Time]], step_ns: int = 1000
) -> bytes:
    """Encodes `profile`, whose time_ns must be set, with `times` for each sample."""
    top = parse(profile.encode())
    for index, own in enumerate(times):
        numbers, last = [], 0
        for offset_ns, values in own:
            distance = offset_ns // _unit(step_ns) - last
            numbers += [abs(distance) << 2 | (distance < 0) << 1 | 1, *values]
            last += distance
        top[2][index] += message((TIMES, b"".join(map(varint, numbers))))
    top[STEP] = [step_ns]
    return message(*((key, value) for key in top for value in top[key]))
