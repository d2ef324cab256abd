# SPDX-License-Identifier: GPL-2.0-or-later
"""Writes first inputs for fuzz_interp_walk and fuzz_runtimes."""

from __future__ import annotations

import random
import struct
from pathlib import Path

PERF_MAP = b"10 20 name\n0x18 8 another name\r\n"
JITDUMP = (
    struct.pack("<3I28x", 0x4A695444, 1, 40)
    + struct.pack("<2I24x3Q4s", 0, 60, 16, 20, 0, b"abc")
    + struct.pack("<2I24x4Q", 1, 64, 16, 64, 20, 0)
)
# An index, one function's record, its values by pc, and its code.
GO = (
    struct.pack("<6I", 0, 0, 128, 0, 200, 0).ljust(256, b"\0")
    + struct.pack("<11I", 0, 0, 0, 0, 1, 9, 9, 3, 0, 1, 4 << 24).ljust(256, b"\0")
    + bytes([0, 2, 4, 16, 60, 15, 60, 0, 0, 2, 100, 0]).ljust(1024, b"\0")
    + bytes.fromhex("554889e54883e4f0ffd0488b7c2408488b77084889f4c3")
)


def write_seeds(folder: Path) -> None:
    chance = random.Random(1)
    # Mostly small, aligned numbers, so that loads succeed.
    words = [[chance.choice([0, 1, 8, 16, 24]) for _ in range(600)] for _ in range(32)]
    memories = [struct.pack("<600I", *each) for each in words]
    # The walker reads nothing in the first page.
    walks = [[chance.choice([0, 1, 8, 4096, 4112]) for _ in range(800)] for _ in words]
    layouts = [struct.pack("<800I", *each) for each in walks]
    runtimes = [b"\0" + PERF_MAP, b"\1" + JITDUMP]
    runtimes += [bytes([2 + 4 * i]) + memories[i % 32] for i in range(56)]
    runtimes += [bytes([3 + 4 * i]) + GO for i in range(32)]
    for name, seeds in {"interp_walk": layouts, "runtimes": runtimes}.items():
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds):
            (folder / name / f"seed-{number}").write_bytes(seed)
