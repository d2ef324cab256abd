# SPDX-License-Identifier: GPL-2.0-or-later
"""Seeds for fuzz_heap: what the library has really written, before and after frees."""

from __future__ import annotations

import re
import struct
from pathlib import Path

from harness import build_workload
from harness.heap import paused, region_of

LOOK = struct.pack("<II", 100_000, 0)
READ_BYTES = 1 << 20


def _writes(pid: int) -> bytes:
    with Path(f"/proc/{pid}/mem").open("rb", buffering=0) as memory:
        memory.seek(region_of(pid))
        region = memory.read(READ_BYTES)
    # So that the fuzzer starts from no file of this machine's.
    region = re.sub(
        rb" /[!-~]+\n", lambda m: b" /" + b"x" * (len(m[0]) - 3) + b"\n", region
    )
    runs = re.finditer(rb"[^\0](\0{0,63}[^\0])*", region)
    return b"".join(struct.pack("<II", r.start(), len(r[0])) + r[0] for r in runs)


def write_seeds(folder: Path) -> None:
    (folder / "heap").mkdir(parents=True, exist_ok=True)
    for shape in ("one", "forms", "threads"):
        with paused(build_workload("heaps"), shape, 200, "pause") as process:
            writes = _writes(process.pid)
        no_blocks = struct.pack("<II", 128 + 3 * 32768 + 65536, 64) + bytes(64)
        more_frees = struct.pack("<III", 60, 4, 99)
        (folder / "heap" / shape).write_bytes(
            writes + LOOK + no_blocks + more_frees + LOOK
        )
