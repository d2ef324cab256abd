# SPDX-License-Identifier: GPL-2.0-or-later
"""Writes first inputs for fuzz_unwind and fuzz_tables, each into its folder."""

from __future__ import annotations

import random
import struct
import subprocess
import sys
from pathlib import Path

from harness import build_workload
from harness.upx import pack

NO_TABLES = ["-fno-asynchronous-unwind-tables", "-g1"]
SMALL = ["-D_GNU_SOURCE", "-Wl,-z,noseparate-code,-z,max-page-size=4096,-z,norelro"]
# An enum ehprof_isa, a guest's architecture, and compiler flags.
BUILDS = [
    (1, "x86_64", []),
    (1, "x86_64", ["-Wl,--no-eh-frame-hdr,--no-ld-generated-unwind-info"]),
    (1, "x86_64", NO_TABLES),
    (1, "x86_64", [*NO_TABLES, "-gz=zlib"]),
    (2, "x86_64", ["-m32", "-I/usr/include/x86_64-linux-gnu"]),
    (3, "arm64", ["-mbranch-protection=standard"]),
    (4, "armhf", ["-funwind-tables"]),
]
IN_GENERATED, IN_STACK = 1 << 14, 2 << 14
SIGRETURNS = {1: "b80f0000000f0590", 2: "58b877000000cd80", 4: "7770a0e3770090ef"}
# Calls, prologues and returns, for x86 and for arm64.
CODE = {
    False: "e8f0ffffff554889e5ffd0c3f30f1efa",
    True: "fd7bbfa9fd030091feffff97c0035fd6",
}
X86_64_FRAME = bytes.fromhex("0c07089001")
X86_64_CFA_IN_RBX = bytes.fromhex("600d03")


def eh_frame_of(program: Path) -> bytes:
    listing = subprocess.check_output(["readelf", "-x", ".eh_frame", program])
    rows = [row for row in listing.decode().splitlines() if row.startswith("  0x")]
    return bytes.fromhex("".join(row[13:48] for row in rows))


def unwind_input(isa: int, eh_frame: bytes, dice: random.Random) -> bytes:
    """A struct input, then the records."""

    def code() -> int:
        return dice.choice([0, 0, 0, IN_GENERATED]) + dice.randrange(12) * 128 + 8

    def stack() -> int:
        return IN_STACK + 8 * dice.randrange(32)

    words = [code(), *(stack() for _ in range(32))]
    words += [dice.choice([code, code, stack])() for _ in range(64)]
    header = struct.pack("<4BI97H", isa, dice.randrange(64), 100, 5, 0, *words)
    return header + bytes.fromhex(CODE[isa == 3]) * 4 + bytes(2) + eh_frame[:1500]


def record(identifier: int, body: bytes) -> bytes:
    return struct.pack("<II", len(body) + 4, identifier) + body


def records_with(operation: int) -> bytes:
    """FDEs that use one operation, since compilers emit only a few of them."""
    records = record(0, b"\1zR\0\1\x78\x10\1\3" + X86_64_FRAME)
    expression = bytes([0x33, 0x35, 0x77, 0, operation, 1, 0, *[0x96] * 6])
    program = bytes([0x16, 3, len(expression)]) + expression + X86_64_CFA_IN_RBX
    for _ in range(12):
        records += record(len(records) + 4, struct.pack("<IIB", 0, 100, 0) + program)
    return records


def write_seeds(folder: Path) -> None:
    dice = random.Random(1)
    for name in ("unwind", "tables"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for number, (isa, arch, flags) in enumerate(BUILDS):
        program = build_workload("stack_kinds", *SMALL, *flags, arch=arch)
        (folder / f"tables/{number}").write_bytes(program.read_bytes())
        records = eh_frame_of(program)
        for i in range(8):
            kind = 4 if isa == 2 and i % 2 else isa
            (folder / f"unwind/{number}-{i}").write_bytes(
                unwind_input(kind, records, dice)
            )
    pack(
        build_workload("call_chain", "-falign-functions=4096"), folder / "tables/packed"
    )
    for operation in [*range(6, 0x31), 0x50, 0x70, *range(0x90, 0x97)]:
        seed = unwind_input(1, records_with(operation), dice)
        (folder / f"unwind/operation-{operation}").write_bytes(seed)
    for isa, code in SIGRETURNS.items():
        (folder / f"tables/code-{isa}").write_bytes(
            bytes.fromhex(f"0{isa}000000{code}")
        )


if __name__ == "__main__":
    write_seeds(Path(sys.argv[1]))
