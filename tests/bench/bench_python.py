# SPDX-License-Identifier: GPL-2.0-or-later
"""What a Python sample costs, beside the same stack's C frames and py-spy.

The guest counts instructions: one is a nanosecond.
"""

from __future__ import annotations

import json
import os
from pathlib import Path

from harness import Guest, Options, print_table

PYTHON = Path("/usr/bin/python3")
PROGRAM = """
import sys
def down(depth):
    if depth:
        return (down, across)[depth % 2](depth - 1)
    print("warm", flush=True)
    while True:
        pass
def across(depth):
    return down(depth - 1) if depth else down(0)
down(int(sys.argv[1]) - 2)
"""
RATE_HZ = 997
CPU_TIME = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))
"""


def ehprof_cost(vm: Guest, pid: int) -> int:
    """Instructions in the interrupt. Two runs cancel the cost of starting."""
    runs = []
    for seconds in (0.2, 0.4):
        flags = f"--no-dwarf -F {RATE_HZ} -d {seconds} -p {pid} --stats /tmp/stats"
        vm.run(f"ehprof record {flags} -o /tmp/out.folded")
        runs.append(json.loads(vm.read("/tmp/stats")))
    short, long = runs
    spent = long["interrupt_ns"] - short["interrupt_ns"]
    return int(spent / (long["taken"] - short["taken"]))


def py_spy_cost(vm: Guest, pid: int) -> int | str:
    py_spy = os.environ.get("EHPROF_TEST_PY_SPY")
    if not py_spy:
        return "EHPROF_TEST_PY_SPY is not set"
    runs = []
    for rate_hz in (100, 400):
        flags = f"record -f raw -r {rate_hz} -d 1 -o /tmp/spy -p {pid}"
        spent = vm.run([PYTHON, "-c", CPU_TIME, py_spy, *flags.split()]).stdout
        lines = vm.read("/tmp/spy").splitlines()
        runs.append((float(spent), sum(int(line.split()[-1]) for line in lines)))
    return int(1e9 * (runs[1][0] - runs[0][0]) / (runs[1][1] - runs[0][1]))


def main() -> None:
    rows = []
    with Guest(Options(icount=True)) as vm:
        # The same program, but for the symbol by which ehprof knows it.
        hidden = PYTHON.read_bytes().replace(b"\0_PyRuntime\0", b"\0_PyRuntimX\0")
        vm.write("/tmp/python3", hidden, 0o755)
        for depth in (30,):
            costs: list[int | str] = []
            for python in (Path("/tmp/python3"), PYTHON):
                job = vm.start([python, "-c", PROGRAM, depth])
                job.wait_for("warm")
                costs.append(ehprof_cost(vm, job.pid))
                followed = b"across" in vm.read("/tmp/out.folded")
                assert followed == (python == PYTHON)
                if followed:
                    costs.append(py_spy_cost(vm, job.pid))
                job.signal(9)
                job.wait()
            rows.append((depth, *costs))
    header = ["Python frames", "C frames only", "With Python's", "py-spy"]
    print_table("Instructions for one sample of CPython", header, rows)


if __name__ == "__main__":
    main()
