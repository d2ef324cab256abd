# SPDX-License-Identifier: GPL-2.0-or-later
"""Counts the instructions that a profiler adds to a fixed piece of work.

The guest has one CPU, whose clock counts instructions. So the time that a profiler
adds is all that it ran: the timer interrupt, its kernel half and its reader.
"""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from . import Guest, Options

# A slower clock gives as many samples for less emulation.
CLOCK_SHIFT = 2
# The clock jumps while the guest waits for a file of the host's, by more on a busy
# host. So all that is measured runs in a root of its own, in the guest's memory.
JAIL = "/tmp/root"
SET_UP = f"""set -e; PATH=/vm/busybox:$PATH
mkdir -p {JAIL}/bin {JAIL}/tmp {JAIL}/vm; cp -a /vm/busybox {JAIL}/vm
for folder in dev proc sys; do
    mkdir {JAIL}/$folder; mount -o bind /$folder {JAIL}/$folder
done
echo 1024 >/proc/sys/kernel/perf_event_max_stack"""
PEAK_MEMORY = "awk '/VmHWM/ { print $2 }' /proc/$PPID/status"

# The ways in which tests/workloads/costly.c makes an interrupt long.
COSTLY_KINDS = {
    "registers": "Every register saved in every frame",
    "faults": "Every register saved on an absent page",
    "lookups": "Every register saved where nothing is mapped",
    "cached": "Twelve registers in a rule that the cache holds",
    "states": "Nothing but DW_CFA_remember_state and restore_state",
    "offsets": "Nothing but DW_CFA_offset and restore",
    "numbers": "Operands padded to their greatest length",
    "rotations": "Operations that the module leaves to the reader",
    "shifts": "Shifts and comparisons in expressions",
    "loads": "Unaligned loads in expressions",
    "listed": "Every register saved, and a list of all mappings",
    "generated": "JIT code with large frames",  # x86-64 only
}


@dataclass(frozen=True)
class Run:
    added: int  # instructions
    seconds: float  # that the work took
    reader_kib: int  # the profiler's peak resident memory


class CostGuest(Guest):
    def __init__(self, options: Options) -> None:
        clock = ("-icount", f"shift={CLOCK_SHIFT},sleep=off")
        slower = (*options.qemu_args, *clock)
        super().__init__(replace(options, icount=True, qemu_args=slower))
        self._alone_ns: dict[str, int] = {}
        self._installed: set[str] = set()
        self.run(SET_UP)

    def install(self, name: str, program: str | Path, *folders: str) -> None:
        """Put a program, its libraries and `folders` where commands find them."""
        if name in self._installed:
            return
        self._installed.add(name)
        self.run(f"""set -e; PATH=/vm/busybox:$PATH; cp {program} {JAIL}/bin/{name}
            needed=$(LD_TRACE_LOADED_OBJECTS=1 {program} | grep -o '/[^ ]*')
            for path in $needed {" ".join(folders)}; do
                [ -e {JAIL}$path ] || cp -RL --parents $path {JAIL}
            done""")

    def run_inside(self, script: str) -> str:
        shell = ["/vm/busybox/chroot", JAIL, "/vm/busybox/sh", "-c"]
        return self.run([*shell, f"cd /tmp; {script}"], timeout=1800).stdout

    def read_json(self, name: str) -> Any:
        return json.loads(self.read(f"{JAIL}/tmp/{name}"))

    def alone(self, work: str) -> int:
        """The instructions of `work`, a command that prints its nanoseconds."""
        if work not in self._alone_ns:
            self._alone_ns[work] = int(self.run_inside(f"SETTLE=1 {work}"))
        return self._alone_ns[work] >> CLOCK_SHIFT

    def under(self, profiler: str, work: str) -> Run:
        self.write(f"{JAIL}/tmp/work", f"SETTLE=1 {work}; {PEAK_MEMORY}; true")
        took_ns, kib = map(int, self.run_inside(f"{profiler} -- sh work").split())
        return Run((took_ns >> CLOCK_SHIFT) - self.alone(work), took_ns / 1e9, kib)
