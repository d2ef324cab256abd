# SPDX-License-Identifier: GPL-2.0-or-later
"""The pushing service's CPU and memory: beside perf, at ten times the work, on a board.

The guests count instructions: one is a nanosecond, so their CPU runs at 1 GHz.
Arguments choose among the parts in PARTS.
"""

from __future__ import annotations

import re
import signal
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from harness import Guest, Job, Options, build_workload, print_table
from harness.service_board import run_board
from harness.service_guest import (
    GROUPS,
    mount_groups,
    sizes_kib,
    start_service,
    start_sink,
    stop_service,
)

PROGRAMS = {
    "x86_64": [
        "python3 -c 'import json\nwhile True: json.dumps(list(range(999)))'",
        "perl -e '$h{$i++ % 999} = sprintf(q(%x), $i) while 1'",
        "bash -c 'while :; do x=$((x + 1)); done'",
        "gzip -c /dev/urandom",
        "openssl dgst /dev/zero",
    ],
    "armhf": [
        "busybox awk 'BEGIN { while (1) h[i++ % 999] = sprintf(\"%x\", i) }'",
        "dash -c 'while :; do x=$((x + 1)); done'",
        "busybox gzip -c /dev/urandom",
        "busybox sha256sum /dev/zero",
    ],
}
PERF = "exec perf record -q -B -a -g -e cpu-clock -F {hz} -o - >/dev/null"
HEADER = [
    "Reader",
    "Private MiB",
    "% of a CPU, second minute",
    "fifth minute",
    "Instructions a sample",
]


@dataclass(frozen=True)
class Crowd:
    """Units of ten busy processes. Each unit has a binary of its own."""

    units: int = 20
    hz: int = 19

    def start(self, vm: Guest) -> Job:
        script = f"""unit() {{
            mkdir -p {GROUPS}/unit$1.service; cp /tmp/crowd /tmp/crowd$1
            (echo 0 >{GROUPS}/unit$1.service/cgroup.procs; count=10
            until [ -e /tmp/go ]; do sleep 5; done
            [ -z "$2" ] || {{ count=9; eval "exec $2" >/dev/null & }}
            exec /tmp/crowd$1 stay $count) &
        }}
        cp {build_workload("crowd", arch=vm.arch)} /tmp/crowd; i=0
        while [ $i -lt {self.units} ]; do unit $i "$1"; shift $(($# > 0)); i=$((i + 1))
        done; echo started; : >/tmp/go; wait"""
        script = f"busybox renice 19 $$ || exit; {script}"
        job = vm.start(["sh", "-c", script, "-", *PROGRAMS[vm.arch]])
        job.wait_for("started")
        return job

    def rows(self, vm: Guest, with_perf: bool = False) -> list[list[object]]:
        mount_groups(vm)
        start_sink(vm)
        service = start_service(vm, "-F", self.hz, "--spool", "/tmp/spool")
        readers = {f"ehprof serve, {self.units * 10} processes, {self.hz} Hz": service}
        if with_perf:
            readers["perf record -g"] = vm.start(PERF.format(hz=self.hz))
        self.start(vm)
        early, late = cpu_shares(vm, readers, 60), cpu_shares(vm, readers, 120)
        rows: list[list[object]] = [
            [
                name,
                private_mib(vm, job),
                f"{100 * early[name]:.3f}",
                f"{100 * late[name]:.3f}",
                round(late[name] * 1e9 / self.hz),
            ]
            for name, job in readers.items()
        ]
        vm.run(f"kill -{signal.SIGKILL:d} $(cat {GROUPS}/*/cgroup.procs)")
        log = stop_service(service)
        assert "msg=delivering" in log and "cannot deliver" not in log, log
        return rows


def private_mib(vm: Guest, job: Job) -> float:
    """Memory that no file backs, with every page that relocation has written."""
    return sizes_kib(vm.read(f"/proc/{job.pid}/status").decode())["RssAnon"] / 1024


def cpu_shares(vm: Guest, readers: dict[str, Job], after: int) -> dict[str, float]:
    """Each reader's share of the minute that starts `after` seconds on."""
    stats = " ".join(f"/proc/{job.pid}/task/*/schedstat" for job in readers.values())
    look = f"busybox grep . /proc/uptime {stats}"
    text = vm.run(f"sleep {after}; {look}; sleep 60; echo; {look}", timeout=3600).stdout

    def growth(prefix: str) -> float:
        before, later = (
            sum(
                float(line.partition(":")[2].split()[0])
                for line in half.splitlines()
                if line.startswith(prefix)
            )
            for half in text.split("\n\n")
        )
        return later - before

    return {
        name: growth(f"/proc/{job.pid}/") / 1e9 / growth("/proc/uptime")
        for name, job in readers.items()
    }


def beside_perf(arch: str) -> None:
    packages = ["linux-perf"] * (arch != "x86_64")
    with Guest(Options(arch, icount=True, packages=packages)) as vm:
        rows = Crowd().rows(vm, with_perf=True)
    title = f"{arch}: stacks that hardly repeat (perf names and sends nothing)"
    print_table(title, HEADER, rows)


def tenfold() -> None:
    with Guest(Options(icount=True, memory_mib=2048)) as vm:
        rows = Crowd(units=200, hz=190).rows(vm)
    print_table("x86_64: ten times the processes, binaries and rate", HEADER, rows)


def board() -> None:
    run = run_board(minutes=10)
    rows = [
        ["The service, resident, at its peak", run.peak_kib, 3072],
        ["The most after its first minute", max(run.resident_kib[1:]), 3072],
        ["The module with its capture, at its peak", run.module_kib, 1536],
    ]
    with tempfile.TemporaryDirectory() as folder:
        profile = run.named(Path(folder))
    own = profile.where(lambda stack: stack.comm in ("lua", "busybox"))
    named = own.where(lambda stack: not any("+0x" in frame for frame in stack.user))
    print_table("mips with 32 MiB, over 10 minutes", ["", "KiB", "Budget"], rows)
    print(f"{profile.total} samples arrived, {profile.complete_share:.1%} whole.")
    print(f"Of BusyBox's and Lua's {own.total}, {named.total} were named in full.")
    kept = re.findall(r"history_bytes=(\d+) history_seconds=(\d+)", run.log)[0]
    print(f"The history held {kept[1]} s in {int(kept[0]) // 1024} KiB.")
    print("The spool was", "written." if run.spool_was_written else "not written.")


PARTS = {
    "x86_64": lambda: beside_perf("x86_64"),
    "armhf": lambda: beside_perf("armhf"),
    "tenfold": tenfold,
    "board": board,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
