# SPDX-License-Identifier: GPL-2.0-or-later
"""Does to programs, kernels and modules what embedded build systems do."""

from __future__ import annotations

import shutil
import struct
from pathlib import Path

from .symbols import drop_section_headers, run

MIPS = "mips-linux-gnu-"


def put(source: Path, target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(source, target))


def touch(top: Path, *names: str) -> None:
    for name in names:
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).touch()


def sstrip(path: Path) -> None:
    """Keep only what a 32-bit program loads, less its last zeros."""
    data = path.read_bytes()
    order = ">" if data[5] == 2 else "<"
    (table,) = struct.unpack_from(f"{order}I", data, 28)
    (count,) = struct.unpack_from(f"{order}H", data, 44)
    headers = range(table, table + 32 * count, 32)
    spans = {at: struct.unpack_from(f"{order}4xI8xI", data, at) for at in headers}
    kept = bytearray(data[: max(map(sum, spans.values()))].rstrip(b"\0"))
    for at, (offset, size) in spans.items():
        left = max(0, min(size, len(kept) - offset))
        struct.pack_into(f"{order}I", kept, at + 16, left)
    path.write_bytes(kept)
    drop_section_headers(path)


def strip_module(path: Path, prefix: str = MIPS) -> None:
    """As OpenWrt does: no build id, and numbers for the names that must stay."""
    objcopy = f"{prefix}objcopy"
    run(objcopy, "--strip-unneeded", "-R", ".note.gnu.build-id", "-R", ".pdr", path)
    rows = [line.split() for line in run(f"{prefix}nm", path).splitlines()]
    names = sorted({row[2] for row in rows if len(row) == 3 and row[1] in "tT"})
    names = [name for name in names if not name.endswith("_module")]
    run(objcopy, *(f"--redefine-sym={x}=_{i}" for i, x in enumerate(names)), path)
