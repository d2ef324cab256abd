# SPDX-License-Identifier: GPL-2.0-or-later
"""What a sample costs the whole machine, in guest instructions, beside perf."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from harness import ROOT, Options, build_workload, print_table
from harness.added_cost import CLOCK_SHIFT, COSTLY_KINDS, JAIL, CostGuest

EHPROF = "ehprof record --no-dwarf --stats stats -o out.pb.gz"
PERF = "perf record -q -B -N --no-bpf-event -o perf.data"
# What lets perf follow frame pointers.
FRAMED = {
    "x86_64": ["-fno-omit-frame-pointer"],
    "armhf": ["-fno-omit-frame-pointer", "-marm", "-mapcs-frame"],
}
PYTHON_FILES = ["/usr/lib/python3*/encodings", "/usr/lib/python3*/os.py"]
Row = list[object]


@dataclass(frozen=True)
class Case:
    frames: int = 32
    processes: int = 1
    libraries: int = 0  # besides the program and the C library
    hz: int = 997

    def work(self, vm: CostGuest, name: str, *flags: str) -> str:
        """A command that takes thousands of samples, since readers work in batches."""
        build = partial(build_workload, "fixed_work", *flags, arch=vm.arch)
        vm.install(name, build())
        libraries = [f"/tmp/{name}{i}.so" for i in range(self.libraries)]
        for library in libraries:
            vm.run(["/vm/busybox/cp", build("-shared", "-fPIC"), JAIL + library])
        millions = 1500 >> CLOCK_SHIFT
        return f"{name} {self.frames} {self.processes} {millions} {' '.join(libraries)}"


def ehprof(vm: CostGuest, work: str, hz: int = 997) -> Row:
    vm.install("ehprof", "/vm/bin/ehprof")
    run = vm.under(f"{EHPROF} -F {hz}", work)
    stats = vm.read_json("stats")
    assert stats["complete"] > (vm.alone(work) << CLOCK_SHIFT) / 1e9 * hz, stats
    assert not stats["backed_off"], stats
    return [
        round(run.added / run.seconds / hz),
        run.reader_kib,
        stats["peak_kernel_bytes"] // 1024,
    ]


def perf(vm: CostGuest, work: str, frames: int, hz: int = 997, how: str = "-g") -> Row:
    vm.install("perf", "/usr/bin/perf")
    run = vm.under(f"{PERF} -e cpu-clock -F {hz} {how}", work)
    text = vm.run_inside("stat -c %s perf.data; perf report --stats -i perf.data")
    samples = int(text.split("SAMPLE events:")[1].split()[0])
    # It has followed the frames, or copied the stack.
    assert int(text.split()[0]) > samples * frames * 8, text
    return [round(run.added / run.seconds / hz), run.reader_kib, ""]


def show(vm: CostGuest, title: str, rows: dict[str, Row]) -> None:
    print_table(
        f"{title}, on {vm.arch}",
        ["Profiler", "Instructions a sample", "Reader KiB", "Kernel KiB"],
        [[name, *row] for name, row in rows.items()],
    )


def native(title: str, case: Case, vm: CostGuest) -> None:
    plain = case.work(vm, "plain")
    framed = case.work(vm, "framed", *FRAMED[vm.arch])
    rows = {
        "ehprof": ehprof(vm, plain, case.hz),
        "perf -g": perf(vm, framed, case.frames - 4, case.hz),
    }
    if case == Case():
        rows["perf --call-graph dwarf"] = perf(
            vm, plain, case.frames, how="--call-graph dwarf"
        )
    show(vm, title, rows)


def python(frames: int, vm: CostGuest) -> None:
    vm.install("python3", "/usr/bin/python3", *PYTHON_FILES)
    script = (ROOT / "tests/workloads/fixed_work.py").read_text()
    vm.write(f"{JAIL}/tmp/work.py", script)
    work = f"PYTHONHASHSEED=0 PYTHONHOME=/usr python3 -S work.py {frames} 1500"
    rows = {"ehprof": ehprof(vm, work)}
    folded = vm.run_inside("ehprof report --format folded out.pb.gz")
    timed = [line for line in folded.splitlines() if ";timed;" in line]
    whole = sum(int(line.split()[-1]) for line in timed if ";level_0;" in line)
    # That is the timed round and nearly all of the one before it.
    assert whole > vm.alone(work) * 2**CLOCK_SHIFT / 1e9 * 997 * 1.75, folded
    rows["perf -g, with no Python frames"] = perf(vm, work, 0)
    if vm.arch == "x86_64" and (py_spy := os.environ.get("EHPROF_TEST_PY_SPY")):
        vm.install("py-spy", py_spy)
        variables, command = work.split(" python3")
        spy = f"{variables} py-spy record -s -f raw -r 20 -o spy"
        run = vm.under(spy, f"{variables} python3{command}")
        rows["py-spy"] = [round(run.added / run.seconds / 20), run.reader_kib, ""]
    show(vm, f"{frames} Python frames", rows)


def switches(vm: CostGuest) -> None:
    thousands = 10
    vm.install("plain", build_workload("fixed_work", arch=vm.arch))
    vm.install("ehprof", "/vm/bin/ehprof")
    vm.install("perf", "/usr/bin/perf")
    work = f"plain 0 2 {thousands}"
    counts = {
        "None: the switch itself": vm.alone(work),
        "ehprof -e off-cpu": vm.under(f"{EHPROF} -e off-cpu", work).added,
        "perf -g -e context-switches -c 1": (
            vm.under(f"{PERF} -g -e context-switches -c 1", work).added
        ),
    }
    rows = [[name, count // (thousands * 1000)] for name, count in counts.items()]
    print_table(f"A context switch, on {vm.arch}", ["Profiler", "Instructions"], rows)


def longest(vm: CostGuest) -> None:
    vm.install("costly", build_workload("costly", arch=vm.arch))
    vm.install("ehprof", "/vm/bin/ehprof")
    rows: list[Row] = []
    for kind, words in COSTLY_KINDS.items():
        if kind == "generated" and vm.arch != "x86_64":
            continue
        vm.run_inside(f"{EHPROF} -F 97 -- costly {kind} 400")
        stats = vm.read_json("stats")
        rows.append([words, stats["longest_interrupt_ns"] >> CLOCK_SHIFT])
    header = ["The stack has", "Instructions"]
    print_table(f"The longest interrupt, on {vm.arch}", header, rows)


ROWS: dict[str, Callable[[CostGuest], None]] = {
    "warm": partial(native, "32 frames at 997 Hz", Case()),
    "processes": partial(native, "10 processes", Case(processes=10)),
    "binaries": partial(native, "20 binaries", Case(libraries=18)),
    "depth": partial(native, "320 frames", Case(frames=320)),
    "rate": partial(native, "9,970 Hz", Case(hz=9970)),
    "python": partial(python, 30),
    "python-depth": partial(python, 300),
    "longest": longest,
    "switches": switches,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arch", choices=FRAMED, action="append")
    parser.add_argument("--row", choices=ROWS, action="append")
    args = parser.parse_args()
    for arch in args.arch or FRAMED:
        packages = () if arch == "x86_64" else ("linux-perf", "python3-minimal")
        with CostGuest(Options(arch=arch, packages=packages)) as vm:
            for row in args.row or ROWS:
                ROWS[row](vm)


if __name__ == "__main__":
    main()
