# SPDX-License-Identifier: GPL-2.0-or-later
"""Names profiles from a large build tree, beside what it costs find to list it."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

from harness import print_table, symbols
from harness.build_trees import put
from harness.programs import Reader

FOLDERS = 10_000
# Sources and objects make up most of a real tree too.
NAMES = [f"part{number}.{suffix}" for number in range(9) for suffix in "cho"]
NAMES += ["Makefile", "Kconfig", "README"]
PROFILES = 100


def fill(tree: Path) -> None:
    for number in range(FOLDERS):
        folder = tree / f"package{number // 100}/folder{number}"
        folder.mkdir(parents=True)
        (folder / NAMES[0]).write_text("text\n" * 20)
        for name in NAMES[1:]:
            os.link(folder / NAMES[0], folder / name)


def cpu_ms(command: list[object], folder: Path) -> int:
    symbols.run("time", "-f", "%U %S", "-o", folder / "usage", *command)
    return round(1000 * sum(map(float, (folder / "usage").read_text().split())))


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        tree, inputs = folder / "tree", folder / "in"
        fill(tree)
        program = symbols.build(tree / "package7", "-Wl,--build-id=none")
        addresses = symbols.addresses_in(program, "outer", "main")
        raw = symbols.raw_profile(program, addresses, folder / "raw", "-P", "/program")
        for number in range(PROFILES):
            put(raw, inputs / f"{number}.pb.gz")
        name = [Reader().path, "symbolize", "--debug-dir", tree, "-o", f"{folder}/out/"]
        rows = [
            ["find -name", cpu_ms(["find", tree, "-name", "program"], folder)],
            ["1 profile", cpu_ms([*name, raw], folder)],
            [f"{PROFILES} profiles", cpu_ms([*name, inputs], folder)],
        ]
        program.unlink()
        rows.append(
            ["1 profile whose program is missing", cpu_ms([*name, raw], folder)]
        )
    print_table(f"A tree of {FOLDERS * len(NAMES):,} files", ["Run", "CPU ms"], rows)


if __name__ == "__main__":
    main()
