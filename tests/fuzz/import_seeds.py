# SPDX-License-Identifier: GPL-2.0-or-later
"""Writes first inputs for fuzz_import into FOLDER/import."""

from __future__ import annotations

import sys
from pathlib import Path

from harness.pprof import Line, Location, Mapping, Pprof

FOLDED = "app;main;peek_[i];read_[k] 1\r\n# note\n[truncated];f_[j] 2.5\n 3\n"


def write_seeds(folder: Path) -> None:
    folder /= "import"
    folder.mkdir(parents=True, exist_ok=True)
    app = Mapping("/bin/app", "ab12", 0x1000)
    caller = Location((Line("main", 3, 1),), app, 0x1010)
    inlined = Location((Line("peek", 7, 5), Line("f.cold", 30, 20)), app, 0x1020)
    profile = Pprof(comments=["note"]).add([caller, inlined], 2, comm="app", pid=3)
    profile.add(["[truncated]", Location((), Mapping("[kernel]"), 8)], 1).add([], 1)
    profile.save(folder / "gzipped")
    (folder / "pprof").write_bytes(profile.encode())
    for encoding in ("utf-8", "utf-16"):
        (folder / encoding).write_bytes(FOLDED.encode(encoding))


if __name__ == "__main__":
    write_seeds(Path(sys.argv[1]))
