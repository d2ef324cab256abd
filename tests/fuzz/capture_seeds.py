# SPDX-License-Identifier: GPL-2.0-or-later
"""Writes first inputs for fuzz_ring and fuzz_upload into FOLDER/ring and /upload."""

from __future__ import annotations

import struct
from pathlib import Path

from fuzz.unwind_seeds import eh_frame_of
from harness import build_workload

SAMPLE, MAPPINGS, DSO = 1, 2, 3
OUTERMOST, NOT_LOADED, LOCK_BUSY = 1, 3, 4
CODE, STACK = 0x400000, 0x7FF000
IN_DSO = 1 << 63 | 1024 << 40
MAPPING = struct.pack("<3QII", CODE, CODE + 0x20000, IN_DSO - CODE, 5, 1)


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


def record(kind: int, body: bytes, flags: int = 0) -> bytes:
    return struct.pack("<IHH", 8 + len(body), kind, flags) + body


def sample(
    stop_reason: int, copy: bytes = b"", weight: int = 10**6, exec_id: int = 7
) -> bytes:
    head = words(weight, 10**9, 0, 0, 0, 0) + struct.pack("<4I", 1, exec_id, 42, 42)
    head += struct.pack("<16s16s4H", b"seed", b"seed", 1, 2, 3, stop_reason)
    frames = words(2**64 - 4096, IN_DSO + 16, CODE, 1024, 4096, 1)
    return record(SAMPLE, head + frames + copy, bool(copy))


def stack_copy(request_id: int, pc: int) -> bytes:
    regs = words(pc, *[STACK] * 32, 0) + struct.pack("<IHH", 0xFFFF, 1, 0)
    stack = words(*[STACK, CODE + 32] * 4, 0, 0)
    head = struct.pack(
        "<IHHQII", request_id, not request_id, 1, STACK + 4096, 16 + len(stack), 0
    )
    return regs + head + words(STACK, len(stack)) + stack + MAPPING * (not request_id)


def ring_seeds() -> list[bytes]:
    deferred = record(MAPPINGS, struct.pack("<IIQII", 9, 1, 10**9, 42, 0) + MAPPING)
    runs = [
        record(DSO, words(1025)) + sample(OUTERMOST) * 2,
        sample(NOT_LOADED, stack_copy(0, CODE + 8)),
        sample(NOT_LOADED, stack_copy(0, CODE + 0x18000)),
        sample(LOCK_BUSY, stack_copy(9, CODE + 8)) + deferred,
        # Two stacks that become one sample, whose sum must not overflow.
        b"".join(sample(OUTERMOST, weight=2**63 - 1, exec_id=n) for n in (7, 8)),
        deferred + sample(LOCK_BUSY, stack_copy(9, CODE + 8)),
    ]
    wrapping = struct.pack("<II", 2**32 - 16, 0) + record(0, bytes(8)) + runs[0]
    return [wrapping, *(bytes(8) + run for run in runs)]


def upload_seed(isa: int, eh_frame: bytes) -> bytes:
    index, at = [], 0
    while at + 8 <= len(eh_frame) and len(index) < 8:
        length, identifier = struct.unpack_from("<II", eh_frame, at)
        if identifier:
            index.append(struct.pack("<iI", 256 * len(index), at))
        at += 4 + length
    size = min(at, len(eh_frame))
    head = struct.pack("<II4QII", isa - 1, len(index), 4096, 8192, 9, 0, size, 0)
    return head + b"".join(index) + eh_frame[:size]


def write_seeds(folder: Path) -> None:
    uploads = [
        upload_seed(isa, eh_frame_of(build_workload("call_chain", arch=arch)))
        for isa, arch in ((1, "x86_64"), (3, "arm64"))
    ]
    for name, seeds in (("ring", ring_seeds()), ("upload", uploads)):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds):
            (folder / name / str(number)).write_bytes(seed)
