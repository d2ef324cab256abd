# SPDX-License-Identifier: GPL-2.0-or-later
"""Writes first inputs for the fuzzers of symbols, runtimes and scripts."""

from __future__ import annotations

import random
from pathlib import Path

from harness import build_workload

SMALL = ["-shared", "-fPIC", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro"]
DWARF = [["-gdwarf-4"], ["-gdwarf-5"], ["-g", "-gz=zlib"]]
MANGLED = [b"_ZNSt6vectorIiSaIiEE9push_backERKi", b"_RNvCs1234_7mycrate3foo"]


def seeds_by_fuzzer() -> dict[str, list[bytes]]:
    dice = random.Random(1)
    libraries = [build_workload("inlined", *SMALL, *flags) for flags in DWARF]
    noise = [bytes([kind]) + dice.randbytes(2048) for kind in range(32)]
    return {
        "symbols": [*(path.read_bytes() for path in libraries), *MANGLED],
        "runtimes": [b"\x001000 20 one\n1010 40 two\n", *noise],
        "interp_walk": [dice.randbytes(2560) for _ in range(16)],
    }


def write_seeds(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, seeds in seeds_by_fuzzer().items():
        (folder / name).mkdir(exist_ok=True)
        for number, seed in enumerate(seeds):
            (folder / name / f"own-{number}").write_bytes(seed)
