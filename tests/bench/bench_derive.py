# SPDX-License-Identifier: GPL-2.0-or-later
"""How right derived rules are, and what deriving them costs."""

from __future__ import annotations

import resource
import subprocess
from pathlib import Path

from harness import derived, derived_corpus, print_table
from harness.derived_corpus import debian_file
from vmlib.arch import ARCHES

# Its code starts with cold fragments, on which most guesses fail late.
WORST_CASE = ("python3.11-minimal", "usr/bin/python3.11")
KIB = 1024
MIB = 1024 * KIB
SIZES = [1, 256 * KIB, 512 * KIB, MIB]


def objdump_ms(program: Path, arch: str, size: int) -> int:
    """The peer only disassembles the same bytes."""
    listing = derived.output("readelf", "-SW", program)
    start = int(listing.split(" .text ")[1].split()[1], 16)
    command = [f"{ARCHES[arch].triplet}-objdump", "-d", "-j.text", str(program)]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        [*command, f"--stop-address={start + size}"],
        stdout=subprocess.DEVNULL,
        check=True,
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return round(1000 * (sum(after[:2]) - sum(before[:2])))


def cost_row(arch: str, program: Path, size: int) -> list[object]:
    done, cpu_ns, peak_kib = derived.cost(program, size)
    ms = round(cpu_ns / 1e6)
    rate = round(ms * MIB / done) if size > 1 else ""
    peer = objdump_ms(program, arch, done) if size == MIB else ""
    return [f"{arch} {program.name}", done // KIB, ms, rate, peer, peak_kib / KIB]


def busybox(arch: str) -> Path:
    """Debian 13 has moved it into /usr."""
    old = debian_file(arch, "busybox-static", "bin/busybox")
    return old if old.exists() else old.parent.parent / "usr/bin/busybox"


def print_costs() -> None:
    rows = [
        cost_row(arch, busybox(arch), size)
        for arch in ARCHES
        if ARCHES[arch].suite
        for size in SIZES
    ]
    rows.append(cost_row("x86_64", debian_file("x86_64", *WORST_CASE), 256 * KIB))
    print_table(
        "Deriving the rules of the first part of a program's code",
        ["Code", "KiB", "CPU ms", "ms a MiB", "objdump -d ms", "Peak RSS MiB"],
        rows,
    )


def print_accuracy() -> None:
    arches = ("x86_64", "i386", "arm64", "riscv64")
    scores = {arch: derived.debian_score(arch) for arch in arches}
    for build in derived_corpus.ARM_BUILDS:
        scores[" ".join(build)] = derived.arm_score(*build)
    for build in derived_corpus.SMALL_BUILDS + derived_corpus.MIPS_BUILDS:
        scores[" ".join(build[:4])] = derived.stb_score(*build)
    scores["mips BusyBox, as OpenWrt"] = derived.router_score("bin/busybox")
    print_table(
        "Derived rules against the compiler's, on files held out from tuning",
        ["Code", "Files", "Instructions", "With a rule", "Wrong", "Functions found"],
        [
            [
                name,
                score.files,
                score.instructions,
                f"{score.coverage:.2%}",
                f"{score.error_rate:.3%}",
                f"{score.functions_found / score.functions:.1%}",
            ]
            for name, score in scores.items()
        ],
    )


if __name__ == "__main__":
    print_costs()
    print_accuracy()
