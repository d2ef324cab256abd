# SPDX-License-Identifier: GPL-2.0-or-later
"""Names 10,000 addresses with ehprof symbolize and with llvm-symbolizer."""

from __future__ import annotations

import tempfile
from collections import Counter
from pathlib import Path

from harness import print_table, symbols
from harness.programs import Reader

ADDRESSES = 10_000
RUNS = 5
VERDICTS = ["same", "alias", "suffix", "unnamed by llvm"]


def measure(command: list[object], stdin: str, folder: Path) -> tuple[int, int]:
    """The least CPU milliseconds and peak MiB of a few runs."""
    report = folder / "usage"
    usages = []
    for _ in range(RUNS):
        symbols.run("time", "-f", "%U %S %M", "-o", report, *command, stdin=stdin)
        user, system, kib = map(float, report.read_text().split())
        usages.append((round(1000 * (user + system)), round(kib / 1024)))
    return min(usages)


def main() -> None:
    reader = Reader().path
    costs, agreement = [], []
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for language in ("C", "C++", "Rust"):
            program = symbols.real_program(language, folder)
            if not program:
                print(f"skipped: no {language} program with DWARF is installed")
                continue
            addresses = symbols.sample_addresses(program, ADDRESSES)
            raw = symbols.raw_profile(program, addresses, folder / "raw.pb.gz")
            ours = measure([reader, "symbolize", "-o", folder / "out", raw], "", folder)
            theirs = measure(
                ["llvm-symbolizer", f"--obj={program}"],
                symbols.in_hex(addresses),
                folder,
            )
            title = f"{language}: {program.name}"
            costs.append([title, ours[0], theirs[0], ours[1], theirs[1]])
            seen = Counter(v for v, _ in symbols.compare(program, addresses))
            counts = [seen[verdict] for verdict in VERDICTS]
            agreement.append([title, *counts, ADDRESSES - sum(counts)])
    print_table(
        f"Naming {ADDRESSES:,} addresses",
        ["Program", "ehprof CPU ms", "llvm CPU ms", "ehprof MiB", "llvm MiB"],
        costs,
    )
    print_table(
        "Agreement with llvm-symbolizer", ["Program", *VERDICTS, "other"], agreement
    )


if __name__ == "__main__":
    main()
