# SPDX-License-Identifier: GPL-2.0-or-later
"""Spares a MIPS guest the two slow steps of its boot.

Debian's kernel would decompress itself under emulation. And every Malta kernel
finds its timer's rate by polling the real-time clock for two seconds. On a busy host
it misses the edge again and again, and with icount it takes minutes or gets a wrong
rate. So the copy that boots has QEMU's rate in place of that measurement.
"""

from __future__ import annotations

import itertools
import lzma
import re
import struct
from pathlib import Path

from .arch import Arch
from .host import cached, digest, note, run

LOAD_ADDRESS = 0x80100000
XZ_MAGIC = b"\xfd7zXZ\0"
# estimate_frequencies() has five polling loops around two reads of the counter,
# and then divides. These are distances in instructions.
POLLING_LOOPS = 5
LOOP_LENGTH = 12
REACH = 80


def _timer_hz(arch: Arch) -> int:
    """Before 8.1, QEMU rounded the period of 6.25 ns down."""
    major, minor = re.findall(r"version (\d+)\.(\d+)", run(arch.qemu, "--version"))[0]
    return 160_000_000 if (int(major), int(minor)) >= (8, 1) else 10**9 // 6


def _decompressed(elf: bytes, order: str) -> bytes:
    """The code that a vmlinuz holds, as an ELF file of one segment."""
    code = lzma.LZMADecompressor().decompress(elf[elf.rindex(XZ_MAGIC) :])
    header = bytearray(elf[:52])
    struct.pack_into(f"{order}III", header, 24, LOAD_ADDRESS, 52, 0)
    struct.pack_into(f"{order}HHHH", header, 44, 1, 0, 0, 0)
    segment = (1, 84, LOAD_ADDRESS, LOAD_ADDRESS, len(code), len(code), 7, 4)
    return bytes(header) + struct.pack(f"{order}8I", *segment) + code


def _is_short_loop(word: int) -> bool:
    return word >> 26 in (1, 4, 5) and word & 0xFFFF >= 0x10000 - LOOP_LENGTH


def _edits(words: tuple[int, ...], hz: int) -> dict[int, int]:
    """New instructions by their index, or none if the measurement is not found."""
    reads = [i for i, word in enumerate(words) if word & 0xFFE0FFFF == 0x40004800]
    for first, second in itertools.pairwise(reads):
        if second - first > REACH:
            continue
        after = range(second, second + REACH)
        mflo = next((i for i in after if words[i] & 0xFFFF07FF == 0x12), first)
        around = range(first - 2 * LOOP_LENGTH, mflo)
        loops = [i for i in around if _is_short_loop(words[i])]
        if len(loops) == POLLING_LOOPS:
            lui = 0x3C000000 | (words[mflo] >> 11) << 16 | round(hz / 0x10000)
            return {**dict.fromkeys(loops, 0), mflo: lui}
    return {}


def fast_booting(arch: Arch, image: Path) -> Path:
    hz = _timer_hz(arch)

    def fill(folder: Path) -> None:
        elf = image.read_bytes()
        order = ">" if elf[5] == 2 else "<"
        if image.name.startswith("vmlinuz") and XZ_MAGIC in elf:
            elf = _decompressed(elf, order)
        edits = _edits(struct.unpack_from(f"{order}{len(elf) // 4}I", elf), hz)
        if not edits:
            note(f"{image} will measure its timer, so --icount gives it a wrong clock")
        copy = bytearray(elf)
        for index, word in edits.items():
            struct.pack_into(f"{order}I", copy, 4 * index, word)
        (folder / "vmlinux").write_bytes(copy)

    key = digest(image, image.stat().st_mtime, hz)
    return cached(f"vmlinux-{key}", fill) / "vmlinux"
