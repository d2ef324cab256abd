# SPDX-License-Identifier: GPL-2.0-or-later
"""How long a dump of many threads takes, beside gdb, at 10^9 instructions a second.

The guest has one CPU and counts instructions. --no-peer leaves out gdb, which is slow.
"""

import sys

from harness import Guest, Options, build_workload, print_table
from harness.dumps import start

THREADS = (50, 500, 5000)
PEER_THREADS = 500
BUDGET_S = 2
GDB = (
    "gdb -nx -batch -iex 'set auto-load off' -iex 'set debug-file-directory'"
    " -iex 'set debuginfod enabled off' -ex 'thread apply all bt' -p"
)


def seconds_once(vm: Guest, command: str) -> float:
    script = f"date +%s%N; {command} >/tmp/stacks 2>&1; date +%s%N"
    begun, ended = map(int, vm.run(script, timeout=3000).stdout.split())
    return (ended - begun) / 1e9


def seconds(vm: Guest, command: str) -> float:
    """The best of three: while the guest waits for a host's file, its clock leaps."""
    times = [seconds_once(vm, command) for _ in range(3)]
    print(command, times, file=sys.stderr)
    return min(times)


def row(vm: Guest, count: int) -> list[object]:
    job = start(vm, build_workload("hangs"), "sleepers", count - 1)
    vm.run("sleep 1")
    commands = ["ehprof dump --no-dwarf", "ehprof dump"]
    if count <= PEER_THREADS and "--no-peer" not in sys.argv:
        commands.append(GDB)
    times = []
    for command in commands:
        times.append(f"{seconds(vm, f'{command} {job.pid}'):.2f}")
        assert int(vm.run("grep -ci 'thread [0-9]' /tmp/stacks").stdout) >= count
    vm.kill_jobs()
    return [count, *times, *[""] * (3 - len(times))]


def main() -> None:
    with Guest(Options(icount=True)) as vm:
        rows = [row(vm, count) for count in THREADS]
    header = ["Threads", "ehprof, no DWARF", "ehprof", "gdb, no DWARF"]
    print_table(f"Seconds for a dump; the budget is {BUDGET_S}", header, rows)


if __name__ == "__main__":
    main()
