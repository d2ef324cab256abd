# SPDX-License-Identifier: GPL-2.0-or-later
"""Writes first inputs for fuzz_import into FOLDER/import."""

from __future__ import annotations

import sys
from pathlib import Path

from harness import foreign_profiles as foreign
from harness.pprof import Line, Location, Mapping, Pprof
from harness.sample_times import with_times

FOLDED = "app;main;peek_[i];read_[k] 1\r\n# note\n[truncated];f_[j] 2.5\n 3\n"
TEXTS = [
    "a;main 1 2\na;b+0x10 3 0\n",
    "Mon May  4 2:03:20.5pm +02:00 2026",
    "2026-05-04T14:03Z",
    "1.5 hours ago",
    r"(?:tc_|^\w+::)*[^a-f\d]?é.+$|x",
    foreign.PERF_SCRIPT,
    foreign.PERF_SCRIPT_MANGLED,
    *foreign.PERF_SCRIPT_FORMS.values(),
    *foreign.LEGACY_TEXTS.values(),
]


def waits(event: str) -> bytes:
    types = (("samples", "count"), (event, "nanoseconds"))
    profile = Pprof(types, time_ns=10**18, duration_ns=4 * 10**9)
    profile.add(["main", "poll"], 200, tid=3, state="sleeping", wait="poll")
    profile.add(["main"], 20, tid=3, state="running").add(["[lost: ring full]"], 1)
    long_wait = [(10**9, [100, 10**9]), (2 * 10**9, [100, 10**9])]
    run = [(3 * 10**9 + i * 10**8, [10, 10**8]) for i in range(2)]
    return with_times(profile, [long_wait, run])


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
    (folder / "dropping").write_bytes(foreign.dropping(profile, "p.*|f", "peek"))
    for index, text in enumerate(TEXTS):
        (folder / f"text-{index}").write_text(text)
    for layout in ("<I", ">Q"):
        (folder / f"cpu-{layout[1]}").write_bytes(foreign.legacy_cpu(layout))
    for event in ("off_cpu", "wall"):
        (folder / event).write_bytes(waits(event))


if __name__ == "__main__":
    write_seeds(Path(sys.argv[1]))
