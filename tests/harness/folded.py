# SPDX-License-Identifier: GPL-2.0-or-later
"""Reads folded text, and answers what share of the samples looks a given way."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from vmlib.guest import Guest

GAP = "[callers may be missing]"


@dataclass(frozen=True)
class Stack:
    """One line. `frames` run from the root to the leaf, with their suffixes."""

    comm: str
    frames: tuple[str, ...]
    count: int

    @property
    def user(self) -> tuple[str, ...]:
        frames = tuple(frame for frame in self.frames if not frame.endswith("_[k]"))
        # There, the marker stands for the kernel's outer frames.
        return frames[:-1] if self.kernel and frames[-1:] == (GAP,) else frames

    @property
    def kernel(self) -> tuple[str, ...]:
        return tuple(f.removesuffix("_[k]") for f in self.frames if f.endswith("_[k]"))

    @property
    def complete(self) -> bool:
        return not any(f.startswith(("[truncated", "[lost")) for f in self.frames)

    def has(self, *names: str) -> bool:
        """Whether `names` are next to each other in the stack, caller first."""
        size = len(names)
        return any(self.frames[i : i + size] == names for i in range(len(self.frames)))

    def __str__(self) -> str:
        return f"{';'.join((self.comm, *self.frames))} {self.count}"


class Folded:
    """A profile. `summary` is what ehprof printed on standard error."""

    def __init__(self, stacks: Iterable[Stack], summary: str = "") -> None:
        self.stacks = sorted(stacks, key=lambda stack: -stack.count)
        self.summary = summary

    @classmethod
    def parse(cls, text: str, summary: str = "") -> Folded:
        stacks = []
        for line in filter(None, text.split("\n")):
            path, count = line.rsplit(" ", 1)
            comm, *frames = path.split(";")
            stacks.append(Stack(comm, tuple(frames), int(count)))
        return cls(stacks, summary)

    def __iter__(self) -> Iterator[Stack]:
        return iter(self.stacks)

    def __repr__(self) -> str:
        return "\n".join([f"{self.total} samples", *map(str, self.stacks[:20])])

    @property
    def total(self) -> int:
        return sum(stack.count for stack in self.stacks)

    def where(self, test: Callable[[Stack], object]) -> Folded:
        return Folded(filter(test, self.stacks), self.summary)

    def of(self, comm: str) -> Folded:
        return self.where(lambda stack: stack.comm == comm)

    def through(self, *names: str) -> Folded:
        return self.where(lambda stack: stack.has(*names))

    @property
    def cut(self) -> Folded:
        return self.where(lambda stack: not stack.complete)

    def share(self, *names: str) -> float:
        """The share of samples, from 0 to 1, with `names` next to each other."""
        assert self.total, f"no samples\n{self.summary}"
        return self.through(*names).total / self.total

    @property
    def complete_share(self) -> float:
        assert self.total, f"no samples\n{self.summary}"
        return 1 - self.cut.total / self.total


def record(
    guest: Guest, *args: object, timeout: float = 300, dwarf: bool = False
) -> Folded:
    """Run `ehprof record` with `args`, which must succeed.

    DWARF is off unless asked for: libc's takes an emulated guest seconds to read.
    """
    output = "/tmp/harness.folded"
    flags = ["-o", output, *([] if dwarf else ["--no-dwarf"])]
    result = guest.run(["ehprof", "record", *flags, *args], timeout=timeout)
    return Folded.parse(guest.read(output).decode(errors="replace"), result.stderr)
