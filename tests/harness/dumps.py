# SPDX-License-Identifier: GPL-2.0-or-later
"""Starts tests/workloads/hangs.c, and reads the text of `ehprof dump`."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from . import Guest, Job, wait_until

THREAD = re.compile(r'  thread (\d+) "(.*)" of process (\d+) ".*": (\w+)(?:, (.*))?')
WAITER = re.compile(r'  thread \d+ "(.*?)" waits(?: in (\S+))? for mutex 0x\w+, (.*)')
HOLDER = re.compile(r'held by thread \d+ "(.*)"')


@dataclass(frozen=True)
class Thread:
    tid: int
    comm: str
    pid: int
    state: str
    wait: str
    user: tuple[str, ...]  # names and markers, root first
    kernel: tuple[str, ...]

    @property
    def complete(self) -> bool:
        return not any(name.startswith("[truncated") for name in self.user)

    def has(self, *names: str) -> bool:
        """Whether `names` are next to each other in the stack, caller first."""
        starts = range(len(self.user))
        return any(self.user[i : i + len(names)] == names for i in starts)


@dataclass(frozen=True)
class Waiter:
    comm: str
    function: str
    holder: str  # the name of that thread, or else the dump's own words


def _waiter(line: str) -> Waiter:
    comm, function, rest = WAITER.fullmatch(line).groups()
    holder = HOLDER.fullmatch(rest)
    return Waiter(comm, function, holder[1] if holder else rest)


def _group(lines: list[str]) -> list[Thread]:
    frames = [line[4:] for line in reversed(lines) if line.startswith("    ")]
    kernel = tuple(f.removesuffix(" [k]") for f in frames if f.endswith(" [k]"))
    user = tuple(f.split(" at ")[0] for f in frames if not f.endswith(" [k]"))
    members = [THREAD.fullmatch(line) for line in lines if line.startswith("  t")]
    return [
        Thread(int(m[1]), m[2], int(m[3]), m[4], m[5] or "", user, kernel)
        for m in members
    ]


class Dump:
    def __init__(self, text: str, notes: str = "") -> None:
        self.text, self.notes = text, notes
        self.cycles: dict[int, set[Waiter]] = {}  # by pid
        self.suspects: set[Waiter] = set()
        self.groups: list[list[Thread]] = []
        heading, *blocks = (block.splitlines() for block in text.split("\n\n"))
        for title, *lines in blocks:
            if title.startswith("Deadlock in process "):
                self.cycles[int(title.split()[3])] = set(map(_waiter, lines))
            elif title.startswith("Threads that wait for mutexes"):
                self.suspects = set(map(_waiter, lines))
            else:
                self.groups.append(_group(lines))
                assert len(self.groups[-1]) == int(title.split()[0]), text
        self.threads = [thread for group in self.groups for thread in group]
        assert len(self.threads) == int(heading[0].split()[0]), text

    def __repr__(self) -> str:
        return self.text + self.notes

    def thread(self, comm: str, pid: int = 0) -> Thread:
        found = [t for t in self.threads if t.comm == comm and pid in (0, t.pid)]
        assert len(found) == 1, self
        return found[0]

    @property
    def pids(self) -> set[int]:
        return {thread.pid for thread in self.threads}


def dump(vm: Guest, *args: object) -> Dump:
    done = vm.run(["ehprof", "dump", "--no-dwarf", *args], timeout=600)
    return Dump(done.stdout, done.stderr)


def wait_until_at_rest(vm: Guest, *pids: int) -> None:
    """Until no thread has run between two looks, but for one that is to spin."""
    files = " ".join(f"/proc/{pid}/task/*/status" for pid in pids)
    looks = [""]

    def is_at_rest() -> bool:
        text = vm.run(f"/vm/busybox/grep -hE '^(Name|State|voluntary)' {files}").stdout
        looks.append(re.sub(r"Name:\tspinner\nState:.*", "", text))
        return looks[-1] == looks[-2] and "State:\tR" not in looks[-1]

    wait_until(is_at_rest)


def start(vm: Guest, program: str | Path, *args: object) -> Job:
    """Returns once the program has printed a line, as hangs.c does when it is set."""
    job = vm.start([program, *args])
    job.wait_for("\n")
    return job


def start_stuck(vm: Guest, program: str | Path, *args: object) -> int:
    pid = start(vm, program, *args).pid
    wait_until_at_rest(vm, pid)
    return pid
