# SPDX-License-Identifier: GPL-2.0-or-later
"""Finds a MIPS guest's emulator, and spares it the two slow steps of its boot.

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

from .arch import HOST, Arch
from .debian import Archive, relative_links
from .host import cached, digest, note, run
from .kernel import run_with_own_libc

LOAD_ADDRESS = 0x80100000
XZ_MAGIC = b"\xfd7zXZ\0"
# estimate_frequencies() has five polling loops around two reads of the counter,
# and then divides. These are distances in instructions.
POLLING_LOOPS = 5
LOOP_LENGTH = 12
REACH = 80


def _has_old_timer(qemu: str) -> bool:
    """Before 8.1, the timer's period was rounded down, and icount could hang it."""
    major, minor = re.findall(r"version (\d+)\.(\d+)", run(qemu, "--version"))[0]
    return (int(major), int(minor)) < (8, 1)


def emulator(arch: Arch, icount: bool) -> str:
    """The host's QEMU, or Debian 13's if the host's is too old for icount."""
    if not icount or not _has_old_timer(arch.qemu):
        return arch.qemu

    def fill(root: Path) -> None:
        note("downloading Debian 13's QEMU, whose MIPS timer works with icount")
        archive, package = Archive("trixie", HOST.debian), "qemu-system-mips"
        libraries = [name for name in archive.closure([package]) if "lib" in name[:4]]
        archive.unpack([package, *libraries], root)
        relative_links(root)
        run_with_own_libc(root, [root / "usr/bin"])

    return f"{cached('qemu-mips-trixie', fill)}/usr/bin/{arch.qemu}"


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


def fast_booting(qemu: str, image: Path) -> Path:
    hz = 10**9 // 6 if _has_old_timer(qemu) else 160_000_000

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
