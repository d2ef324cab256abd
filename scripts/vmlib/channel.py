# SPDX-License-Identifier: GPL-2.0-or-later
"""The host's end of the conversation with agent.c, and the jobs that it runs."""

from __future__ import annotations

import contextlib
import signal
import socket
import struct
import threading
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import BinaryIO

from .host import VmError

HEADER = struct.Struct("<4I")
MAX_JOBS = 64
CHUNK = 32768
DEFAULT_TIMEOUT_S = 900.0


class Kind(IntEnum):
    INPUT = 0
    STDOUT = 1
    STDERR = 2
    START = 3
    START_ON_TTY = 4
    SIGNAL = 5
    STARTED = 6
    EXITED = 7
    INPUT_TAKEN = 8
    READY = 9


@dataclass(frozen=True)
class Result:
    """How a command ended. Death by a signal gives 128 plus its number."""

    returncode: int
    stdout: str
    stderr: str
    stdout_bytes: bytes


class Job:
    """A running shell command, in a process group of its own."""

    def __init__(self, channel: Channel, slot: int, script: str) -> None:
        self.channel = channel
        self.slot = slot
        self.script = script
        self.pid = 0
        self.returncode: int | None = None
        self.input_pending = False
        self.output = {Kind.STDOUT: bytearray(), Kind.STDERR: bytearray()}
        self.sinks: dict[Kind, BinaryIO] = {}

    @property
    def stdout(self) -> str:
        return self.output[Kind.STDOUT].decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self.output[Kind.STDERR].decode(errors="replace")

    def _send(self, kind: Kind, value: int = 0, payload: bytes = b"") -> None:
        if self.returncode is None:
            self.channel.send(kind, self.slot, value, payload)

    def _await(self, condition: Callable[[], bool], timeout: float | None) -> None:
        if not self.channel.wait(condition, timeout):
            self.signal(signal.SIGKILL)
            raise VmError(
                f"still waiting after {timeout} s for: {self.script}\n"
                f"{self.stdout[-4000:]}{self.stderr[-4000:]}"
            )

    def write(self, data: bytes) -> None:
        for start in range(0, len(data), CHUNK):
            self.input_pending = True
            self._send(Kind.INPUT, payload=data[start : start + CHUNK])
            self._await(
                lambda: not self.input_pending or self.returncode is not None, None
            )

    def close_input(self) -> None:
        self._send(Kind.INPUT)

    def signal(self, number: int) -> None:
        """Signal the whole process group, as a terminal would."""
        self._send(Kind.SIGNAL, number)

    def wait_for(self, text: str, timeout: float = DEFAULT_TIMEOUT_S) -> None:
        """Return once `text` is in the standard output or error."""

        def seen() -> bool:
            return text in self.stdout or text in self.stderr

        self._await(lambda: seen() or self.returncode is not None, timeout)
        if not seen():
            raise VmError(
                f"ended without printing {text!r}: {self.script}\n"
                f"{self.stdout}{self.stderr}"
            )

    def wait(self, timeout: float | None = DEFAULT_TIMEOUT_S) -> Result:
        self._await(lambda: self.returncode is not None, timeout)
        assert self.returncode is not None
        raw = bytes(self.output[Kind.STDOUT])
        return Result(self.returncode, self.stdout, self.stderr, raw)


class Channel:
    """Runs jobs at once. `explain` says why the guest is gone, if it goes."""

    def __init__(self, link: socket.socket, explain: Callable[[], str]) -> None:
        self.link = link
        self.explain = explain
        self.jobs: dict[int, Job] = {}
        self.ready = False
        self.closed = False
        self._next_slot = 0
        self._changed = threading.Condition()
        self._sending = threading.RLock()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        with contextlib.suppress(OSError), self.link.makefile("rb") as stream:
            while len(header := stream.read(HEADER.size)) == HEADER.size:
                kind, slot, value, size = HEADER.unpack(header)
                payload = stream.read(size)
                with self._changed:
                    self._take(Kind(kind), slot, value, payload)
                    self._changed.notify_all()
        with self._changed:
            self.closed = True
            self._changed.notify_all()

    def _take(self, kind: Kind, slot: int, value: int, payload: bytes) -> None:
        if kind == Kind.READY:
            self.ready = True
            return
        job = self.jobs[slot]
        if kind == Kind.STARTED:
            job.pid = value
        elif kind == Kind.EXITED:
            job.returncode = value
            del self.jobs[slot]
        elif kind == Kind.INPUT_TAKEN:
            job.input_pending = False
        elif kind in job.sinks:
            try:
                job.sinks[kind].write(payload)
                job.sinks[kind].flush()
            except BrokenPipeError:
                job.signal(signal.SIGPIPE)
        else:
            job.output[kind] += payload

    def send(self, kind: Kind, slot: int, value: int, payload: bytes) -> None:
        """A dead guest is reported by the next wait."""
        with self._sending, contextlib.suppress(OSError):
            self.link.sendall(HEADER.pack(kind, slot, value, len(payload)) + payload)

    def wait(self, condition: Callable[[], bool], timeout: float | None) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: condition() or self.closed, timeout)
            if self.closed and not condition():
                raise VmError(f"the guest stopped:\n{self.explain()}")
            return condition()

    def start(
        self,
        script: str,
        tty: tuple[int, int] | None,
        sinks: tuple[BinaryIO, BinaryIO] | None,
    ) -> Job:
        with self._changed:
            # Slots go round, so that a late signal does not hit the next job.
            slots = [(self._next_slot + i) % MAX_JOBS for i in range(MAX_JOBS)]
            free = [slot for slot in slots if slot not in self.jobs]
            if not free:
                raise VmError(f"a guest runs at most {MAX_JOBS} commands at once")
            job = self.jobs[free[0]] = Job(self, free[0], script)
            self._next_slot = job.slot + 1
        if sinks:
            job.sinks = {Kind.STDOUT: sinks[0], Kind.STDERR: sinks[1]}
        kind, size = (
            (Kind.START_ON_TTY, tty[0] << 16 | tty[1]) if tty else (Kind.START, 0)
        )
        self.send(kind, job.slot, size, script.encode(errors="surrogateescape"))
        if not self.wait(lambda: job.pid != 0, DEFAULT_TIMEOUT_S):
            raise VmError(f"the guest does not answer:\n{self.explain()}")
        return job
