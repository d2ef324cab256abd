# SPDX-License-Identifier: GPL-2.0-or-later
"""A capture's first seconds, when no unwind table is loaded yet, beside perf.

The guest has one CPU and counts instructions. To run a part:

    PYTHONPATH=scripts:tests tests/bench/bench_cold_start.py --arch x86_64 node
"""

import argparse
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import Guest, Options, build_workload, print_table
from harness.cold_start import (
    files_of,
    hard_stacks,
    in_memory,
    memory_files,
    shell_words,
    whole_share,
)
from harness.programs import WORKLOADS

LOOK_MS = 2000
COMMAND_MS = 500
TIMEOUT_S = 3000
EHPROF = "ehprof record -q --stats /tmp/stats -o /tmp/out.pb.gz"
PERF = "perf record -q -B -N --no-bpf-event -e cpu-clock -F 997 -o /tmp/perf.data"
PERF_SCRIPT = "perf script --no-inline --max-stack 1024 -F ip,sym -i /tmp/perf.data"
# perf does not say how a stack ended, so one that gets this far counts as whole.
ROOT_FRAME = re.compile(r" (_start|main|__libc_start\w+|start_thread|_*clone3?)$", re.M)
PACKAGES = {"x86_64": (), "armhf": ("linux-perf", "perl-base", "python3")}
PYTHON_FILES = [
    f"/usr/lib/python3.11/{name}.py"
    for name in ("os", "encodings/__init__", "encodings/aliases", "encodings/utf_8")
]
COLUMNS = ["Whole %", "Dropped", "In kernel %", "CPU %", "CPU ms", "Written after, ms"]


@dataclass(frozen=True)
class Row:
    command: Sequence[str | Path]
    perf_flags: str
    needs: Sequence[str] = ()
    is_running: bool = False  # it prints "warm", and then the profiler attaches
    slowdown: int = 1


def rows_for(arch: str) -> dict[str, Row]:
    large: list[str | Path]
    if arch == "x86_64":
        name, needs, perf = "node", [], "-g"
        large = ["/usr/bin/node", WORKLOADS / "runtimes/busy.js"]
    else:  # JIT code cannot be unwound on 32-bit ARM
        name, needs, perf = "python", PYTHON_FILES, "--call-graph dwarf"
        large = ["/usr/bin/python3", "-S", WORKLOADS / "runtimes/busy.py"]
    rows = {name: Row(large, perf, needs, is_running=True)}
    for kind, command in hard_stacks(arch, COMMAND_MS).items():
        rows[kind] = Row(command, "--call-graph dwarf,65528")
    rows[f"{name}-slow"] = Row(large, perf, needs, is_running=True, slowdown=4)
    return rows


class Bench:
    def __init__(self, vm: Guest) -> None:
        self.vm = vm
        self.meter = build_workload("cpu_meter", arch=vm.arch)

    def run(self, script: str) -> str:
        return self.vm.run(in_memory(script), timeout=TIMEOUT_S).stdout

    def measure(self, row: Row, tool: str, ending: str) -> tuple[int, int, int]:
        """The tool's CPU time while it records and in all, and its delay, in ns."""
        command = shell_words(row.command)
        if row.is_running:
            script = (
                f"rm -f /tmp/warm; mkfifo /tmp/warm; {command} >/tmp/warm &"
                f" read line </tmp/warm; {self.meter} {LOOK_MS} {tool} -p $! {ending};"
                " kill $!"
            )
            early, cpu, length = map(int, self.run(script).split())
            return early, cpu, length - LOOK_MS * 10**6
        meter = f"{self.meter} {COMMAND_MS}"
        inner, outer = self.run(f"{meter} {tool} -- {meter} {command}").splitlines()
        early, cpu, length = map(int, outer.split())
        return early, cpu, length - int(inner.split()[2])

    def ehprof(self, row: Row) -> list[object]:
        early, cpu, delay = self.measure(row, EHPROF, f"-d {LOOK_MS / 1000}")
        stats = json.loads(self.run("cat /tmp/stats"))
        window_ms = LOOK_MS if row.is_running else COMMAND_MS
        return [
            100 * whole_share(stats),
            sum(stats["drops"].values()),
            100 * stats["in_kernel"] / stats["taken"],
            (early + stats["interrupt_ns"]) / window_ms / 1e4,
            (cpu + stats["interrupt_ns"]) // 10**6,
            delay // 10**6,
        ]

    def perf(self, row: Row) -> list[object]:
        """Its interrupts are not counted, and it unwinds and names afterwards."""
        tool = f"{PERF} {row.perf_flags}"
        early, cpu, delay = self.measure(row, tool, f"-- sleep {LOOK_MS / 1000}")
        *lines, times = self.run(f"{self.meter} 1 {PERF_SCRIPT}").splitlines()
        stacks = [text for text in "\n".join(lines).split("\n\n") if text.strip()]
        _, script_cpu, script_length = map(int, times.split())
        return [
            100 * sum(bool(ROOT_FRAME.search(text)) for text in stacks) / len(stacks),
            "",
            "",
            early / (LOOK_MS if row.is_running else COMMAND_MS) / 1e4,
            (cpu + script_cpu) // 10**6,
            (delay + script_length) // 10**6,
        ]


def guest_for(arch: str, rows: Iterable[Row], slowdown: int, with_perf: bool) -> Guest:
    paths = [path for row in rows for path in (*files_of(row.command), *row.needs)]
    paths += [build_workload("cpu_meter", arch=arch), *["/usr/bin/perf"] * with_perf]
    files = memory_files(arch, PACKAGES[arch], paths)
    shift = ["-icount", f"shift={slowdown.bit_length() - 1},sleep=off"]
    return Guest(Options(arch=arch, icount=True, files=files, qemu_args=shift))


def run_rows(arch: str, rows: dict[str, Row], slowdown: int, with_perf: bool) -> None:
    table = []
    with guest_for(arch, rows.values(), slowdown, with_perf) as vm:
        bench = Bench(vm)
        for name, row in rows.items():
            table.append([name, "ehprof", *bench.ehprof(row)])
            if with_perf:
                table.append([name, f"perf {row.perf_flags}", *bench.perf(row)])
    title = f"{arch} at {1000 // slowdown:,} million instructions a second, 997 Hz"
    print_table(title, ["Program", "Profiler", *COLUMNS], table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", choices=PACKAGES)
    parser.add_argument("--no-perf", action="store_true")
    parser.add_argument("rows", nargs="*", help="by default, all of them")
    args = parser.parse_args()
    known = {arch: rows_for(arch) for arch in PACKAGES if args.arch in (None, arch)}
    names = {name for rows in known.values() for name in rows}
    if not names.issuperset(args.rows):
        parser.error(f"the rows are: {', '.join(sorted(names))}")
    for arch, rows in known.items():
        for slowdown in sorted({row.slowdown for row in rows.values()}):
            chosen = {
                name: row
                for name, row in rows.items()
                if row.slowdown == slowdown and name in (args.rows or names)
            }
            if chosen:
                run_rows(arch, chosen, slowdown, not args.no_perf)


if __name__ == "__main__":
    main()
