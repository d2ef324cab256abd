# SPDX-License-Identifier: GPL-2.0-or-later
"""The perf backend beside perf's DWARF mode, on the host, up to a named profile.

Each profiler attaches to a running program, so its CPU time is its own. What the
kernel spends on taking samples is charged to the program, and is in neither figure.
It takes the number of rounds, and then the names of programs.
"""

import os
import random
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

import pytest
from harness import ROOT, Folded, print_table
from harness.native import Native, native_user

SECONDS, RATE_HZ, ROUNDS = 10, 997, 3
QUERY = (
    "with recursive n(i) as (select 1 union all select i + 1 from n) "
    "select count(*) from n where hex(i * 7) || printf('%d', i) like '%12%'"
)
COMPILE = f"gcc -O2 -S -o /dev/null -I{ROOT}/include {ROOT}/kmod/unwind/unwind.c"
PROGRAMS = {
    "sqlite3": ["sqlite3", ":memory:", QUERY],
    "xz": ["xz", "-9", "-c", *["words"] * 1000],
    "gcc": ["sh", "-c", f"while {COMPILE}; do :; done"],
}
HEADER = ["Program", "Profiler", "Samples", "Whole", "CPU, s", "Disk, KiB"]
HEADER += ["Of perf's CPU", "Of its bytes"]


def cpu_seconds(native: Native, output: str, *command: object) -> float:
    """With that of its children, as perf runs addr2line."""
    with (native.folder / output).open("w") as out:
        job = native.start(*command, stdout=out, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(job.pid, 0)
    assert not status, command
    return usage.ru_utime + usage.ru_stime


def by_ehprof(native: Native, pid: int, *flags: str) -> list[float]:
    record = [native.reader, "record", "--backend=perf", "-F", RATE_HZ, *flags]
    target = ["-d", SECONDS, "-p", pid, "--children"]
    seconds = cpu_seconds(native, "log", *record, *target, "-o", "ehprof.pb.gz")
    folded = native.run(native.reader, "report", "--format=folded", "ehprof.pb.gz")
    profile = Folded.parse(folded.stdout)
    size = (native.folder / "ehprof.pb.gz").stat().st_size
    return [profile.total, 100 * profile.complete_share, seconds, size]


def by_perf(native: Native, pid: int, *flags: str) -> list[float]:
    record = ["perf", "record", "--call-graph", "dwarf", "-e", "cpu-clock", "-N"]
    target = ["-F", RATE_HZ, "-p", pid, "--", "sleep", SECONDS]
    seconds = cpu_seconds(native, "log", *record, "-o", "perf.data", *target)
    script = ["perf", "script", "-i", "perf.data", *flags]
    seconds += cpu_seconds(native, "perf.txt", *script)
    samples = (native.folder / "perf.txt").read_text().strip().split("\n\n")
    whole = sum("__libc_start_" in sample for sample in samples)
    size = (native.folder / "perf.data").stat().st_size
    (native.folder / "perf.data").unlink()
    return [len(samples), 100 * whole / len(samples), seconds, size]


PROFILERS = {
    "ehprof": (by_ehprof, []),
    "perf": (by_perf, []),
    "ehprof --no-dwarf": (by_ehprof, ["--no-dwarf"]),
    "perf, --no-inline": (by_perf, ["--no-inline"]),
}


def measure(native: Native, name: str, rounds: int) -> list[list[object]]:
    job = native.start(*PROGRAMS[name], stdout=subprocess.DEVNULL)
    medians = {}
    for profiler, (run, flags) in PROFILERS.items():
        # perf's addr2line takes minutes over the compiler.
        if name == "gcc" and not flags:
            continue
        results = [run(native, job.pid, *flags) for _ in range(rounds)]
        medians[profiler] = list(map(statistics.median, zip(*results, strict=True)))
    os.killpg(job.pid, 9)
    rows: list[list[object]] = []
    values = list(medians.values())
    for index, (profiler, (samples, whole, seconds, size)) in enumerate(
        medians.items()
    ):
        peer = values[index | 1]
        shares = [f"1/{peer[2] / seconds:.1f}", f"1/{peer[3] / size:,.0f}"]
        figures = [int(samples), f"{whole:.1f}%", seconds, int(size) // 1024]
        rows.append([name, profiler, *figures, *(["", ""] if index % 2 else shares)])
    return rows


def main() -> None:
    rounds = int(sys.argv[1]) if sys.argv[1:] else ROUNDS
    with native_user() as native:
        try:
            native.require_perf()
        except pytest.skip.Exception as reason:
            print(f"skipped: {reason}")
            return
        words = random.Random(1).randbytes(4 << 20).hex()
        Path(native.folder, "words").write_text(words)
        for name in filter(shutil.which, sys.argv[2:] or PROGRAMS):
            title = f"{SECONDS} s at {RATE_HZ} Hz, the median of {rounds}"
            print_table(title, HEADER, measure(native, name, rounds))


if __name__ == "__main__":
    main()
