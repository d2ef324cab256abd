# SPDX-License-Identifier: GPL-2.0-or-later
"""Writes first inputs for the fuzzers of symbols, profiles, settings and runtimes."""

from __future__ import annotations

import gzip
import random
from pathlib import Path

from harness import ROOT, Reader, build_workload

SMALL = ["-shared", "-fPIC", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro"]
DWARF = [["-gdwarf-4"], ["-gdwarf-5"], ["-g", "-gz=zlib"]]
MANGLED = [b"_ZNSt6vectorIiSaIiEE9push_backERKi", b"_RNvCs1234_7mycrate3foo"]
FOLDED = b"app;main;work;leaf_[i];schedule_[k] 3\napp;main;libc.so.6+0x10 1\n"
PERF_SCRIPT = b"app 7 [000] 1.5: 1000 cpu-clock:\n\t4010 work+0x10 (/bin/app)\n\n"


def seeds_by_fuzzer(folder: Path) -> dict[str, list[bytes]]:
    dice = random.Random(1)
    (folder / "folded").write_bytes(FOLDED)
    arguments = ["report", "--format", "pprof", "-o", "-", folder / "folded"]
    pprof = gzip.decompress(Reader()(*arguments, text=False).stdout)
    libraries = [build_workload("inlined", *SMALL, *flags) for flags in DWARF]
    settings = [path.read_bytes() for path in ROOT.glob("user/service/**/*.conf*")]
    noise = [bytes([kind]) + dice.randbytes(2048) for kind in range(32)]
    return {
        "symbols": [*(path.read_bytes() for path in libraries), *MANGLED],
        "import": [FOLDED, PERF_SCRIPT, pprof],
        "spool": [FOLDED, pprof],
        "settings": [*settings, b"0::/system.slice/app.service\n"],
        "runtimes": [b"\x001000 20 one\n1010 40 two\n", *noise],
        "script": [dice.randbytes(2560) for _ in range(16)],
    }


def write_seeds(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, seeds in seeds_by_fuzzer(folder).items():
        (folder / name).mkdir(exist_ok=True)
        for number, seed in enumerate(seeds):
            (folder / name / f"own-{number}").write_bytes(seed)
