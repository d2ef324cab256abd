# SPDX-License-Identifier: GPL-2.0-or-later
"""Writes first inputs for fuzz_derive into FOLDER/derive."""

from __future__ import annotations

import sys
from pathlib import Path

from harness.derived_corpus import bare_shapes, without_tables

MIXED_MODES = 0x20
# An enum ehprof_isa, and a build of tests/workloads/frame_shapes.c.
BUILDS = [
    (1, "x86_64", "gcc", "-O2", "-fstack-clash-protection"),
    (1, "x86_64", "clang", "-Os"),
    (2, "i386", "gcc", "-O2"),
    (2, "i386", "clang", "-Os"),
    (3, "arm64", "gcc", "-O2", "-mbranch-protection=standard"),
    (4, "armhf", "gcc", "-O2", "-mthumb"),
    (4, "armhf", "clang", "-Os", "-marm"),
    (4, "armel", "gcc", "-Os", "-mthumb"),
    (5, "mipsel", "gcc", "-O2"),
    (5 | MIXED_MODES, "mipsel", "gcc", "-Os", "-mips16"),
    (6, "riscv64", "gcc", "-Os", "-msave-restore"),
]
SMALL_LIBRARIES = {
    "x86_64": "/usr/lib/x86_64-linux-gnu/libdl.so.2",
    "armhf": "/usr/arm-linux-gnueabihf/lib/libBrokenLocale.so.1",
    "i386": "/usr/i686-linux-gnu/lib/libBrokenLocale.so.1",
    "mips": "/usr/mips-linux-gnu/lib/libBrokenLocale.so.1",
}
SLICE_BYTES = 256


def write_seeds(folder: Path) -> None:
    folder /= "derive"
    folder.mkdir(parents=True, exist_ok=True)
    for arch, library in SMALL_LIBRARIES.items():
        without_tables(Path(library), arch, folder / f"library-{arch}")
    for number, (isa, arch, *build) in enumerate(BUILDS):
        program = without_tables(bare_shapes(arch, *build), arch, folder / str(number))
        image = program.read_bytes()
        for at in range(0, len(image), SLICE_BYTES):
            code = image[at : at + SLICE_BYTES]
            if code.count(0) < SLICE_BYTES // 2:
                (folder / f"{number}-{at}").write_bytes(bytes([isa]) + code)


if __name__ == "__main__":
    write_seeds(Path(sys.argv[1]))
