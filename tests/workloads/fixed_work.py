# SPDX-License-Identifier: GPL-2.0-or-later
"""fixed_work.py FRAMES THOUSANDS: fixed_work.c in Python, with a function a frame."""

import itertools
import sys
import time


def rounds(count):
    for _ in itertools.repeat(None, count):
        pass


def calling(callee, depth):
    names = {"callee": callee}
    exec(f"def level_{depth}(count): callee(count)", names)
    return names[f"level_{depth}"]


def timed(count):
    start = time.monotonic_ns()
    outermost(count)
    return time.monotonic_ns() - start


frames, thousands = map(int, sys.argv[1:])
outermost = rounds
for level in range(frames - 3):
    outermost = calling(outermost, level)
# The profiler first loads the interpreter, and then meets the loop's many addresses.
for share in (50, 800, 1000):
    time.sleep(20)
    took = timed(thousands * share)
print(took)
