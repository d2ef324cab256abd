# SPDX-License-Identifier: GPL-2.0-or-later
"""Compiles code of one name and size, which calls spin() on an even or an odd line."""

import gc
import itertools
import sys
import time

SECONDS = float(sys.argv[1]) if sys.argv[1:] else 0.1


def spin():
    stop = time.process_time() + SECONDS * (serial > 200)
    while time.process_time() < stop:
        sum(range(100000))


def even(code):
    exec(code)


def odd(code):
    exec(code)


# The first rounds are short, and let the allocator settle.
for serial in itertools.count():
    if serial == 200:
        print("warm", flush=True)
    line = serial * (serial + 1) // 2 % 40 + 2
    text = "pass" + "\n" * (line - 1) + "spin()"
    (odd if line % 2 else even)(compile(text, "chunk", "exec"))
    gc.collect()
