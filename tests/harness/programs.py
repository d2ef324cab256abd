# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds workloads, and runs the reader on the host."""

from __future__ import annotations

import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from vmlib.arch import ARCHES, HOST
from vmlib.host import ROOT
from vmlib.userland import build_reader, compile_program

T = TypeVar("T")
WORKLOADS = ROOT / "tests/workloads"
WORKLOAD_FLAGS = ["-O2", "-fomit-frame-pointer", "-fasynchronous-unwind-tables"]


def build_workload(source: str | Path, *flags: object, arch: str = HOST.name) -> Path:
    """Compile a file of tests/workloads. Later flags override the defaults."""
    path = WORKLOADS / source
    words = [*WORKLOAD_FLAGS, "-pthread", f"-I{ROOT}/include", *map(str, flags)]
    if "-m32" in words:
        words += ["-idirafter", f"/usr/include/{HOST.triplet}"]
    sources = [path if path.suffix else path.with_suffix(".c")]
    return compile_program(ARCHES[arch], sources, words)


class Reader:
    """The reader, built for the host. Call it with its arguments."""

    def __init__(self) -> None:
        self.path = build_reader(HOST)

    def __call__(
        self, *args: object, check: bool = True, **options: Any
    ) -> subprocess.CompletedProcess[Any]:
        """`options` go to subprocess.run; output is text unless text=False."""
        defaults = {"capture_output": True, "text": True, "timeout": 300}
        command = [self.path, *map(str, args)]
        done = subprocess.run(command, check=False, **{**defaults, **options})
        assert not (check and done.returncode), f"{done.returncode}: {done.stderr}"
        return done


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])


def wait_until(condition: Callable[[], T], timeout: float = 120) -> T:
    """Return the first true value of `condition`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s"
        time.sleep(0.2)
    return value
