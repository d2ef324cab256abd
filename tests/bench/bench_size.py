# SPDX-License-Identifier: GPL-2.0-or-later
"""The size of the small static reader on each CPU, beside BusyBox and its budget."""

import zlib

from harness import print_table
from vmlib.arch import ARCHES, Arch
from vmlib.musl import build_small_reader
from vmlib.userland import busybox

BUDGETS_KIB = {"armhf": 600, "armel": 600, "mips": 900, "mipsel": 900}


def row(arch: Arch) -> list[object]:
    reader = build_small_reader(arch).read_bytes()
    sizes = len(reader), len(zlib.compress(reader, 9)), busybox(arch).stat().st_size
    kib, packed_kib, peer_kib = (-(-size // 1024) for size in sizes)
    budget = BUDGETS_KIB.get(arch.name, "")
    return [arch.name, kib, budget, packed_kib, peer_kib if arch.suite else ""]


def main() -> None:
    header = ["CPU", "Reader", "Budget", "Reader, gzipped", "Debian's static BusyBox"]
    print_table("Stripped size in KiB", header, map(row, ARCHES.values()))


if __name__ == "__main__":
    main()
