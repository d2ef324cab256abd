# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs programs under the heap library, on the host: it needs no module."""

from __future__ import annotations

import contextlib
import os
import struct
import subprocess
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from vmlib.arch import HOST
from vmlib.host import run
from vmlib.userland import build_reader

from .pprof import Pprof

TYPES = ["alloc_objects", "alloc_space", "inuse_objects", "inuse_space"]
MIB = 1 << 20
RECORD = ["record", "-e", "heap", "--no-dwarf", "-o", "heap.pb.gz"]


def library() -> Path:
    return build_reader(HOST).with_name("libehprof-heap.so")


def preloaded(**more: object) -> dict[str, str]:
    added = {"LD_PRELOAD": library(), **more}
    return os.environ | {name: str(value) for name, value in added.items()}


def over(allocator: str) -> dict[str, str]:
    """The environment of a program that uses this shared library's malloc()."""
    if allocator and allocator not in run("/sbin/ldconfig", "-p"):
        pytest.skip(f"needs {allocator}")
    return os.environ | {"LD_PRELOAD": allocator}


def record_heap(ehprof: Any, folder: Path, *args: object, **options: Any) -> Any:
    """The profile, with what the reader has printed as its `summary`."""
    done = ehprof(*RECORD, *args, cwd=folder, **options)
    profile: Any = Pprof.decode((folder / "heap.pb.gz").read_bytes())
    profile.summary = done.stderr
    return profile


@contextlib.contextmanager
def started(*command: object, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """A program that has the library, and no reader."""
    options = {"env": preloaded(), "stdout": subprocess.PIPE, **options}
    words = list(map(str, command))
    with subprocess.Popen(words, stdin=subprocess.PIPE, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def paused(*command: object, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Likewise, once the workload has come to a pause."""
    with started(*command, **options) as process:
        assert process.stdout.readline() == b"paused\n"
        yield process


def resume(process: subprocess.Popen[bytes]) -> bytes:
    """Lets the workload go on, and waits for its next pause or its end."""
    process.stdin.write(b".")
    process.stdin.flush()
    return process.stdout.readline()


def region_of(pid: int) -> int:
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    (line,) = (line for line in lines if " rw" in line and "libehprof-heap" in line)
    start, end = (int(word, 16) for word in line.split()[0].split("-"))
    with Path(f"/proc/{pid}/mem").open("rb", buffering=0) as memory:
        memory.seek(start)
        data = memory.read(end - start)
    return int(struct.unpack_from("<Q", data, data.index(b"ehpheap1") + 8)[0])


def has_reader(pid: int) -> bool:
    with Path(f"/proc/{pid}/mem").open("rb", buffering=0) as memory:
        memory.seek(region_of(pid) + 84)
        return any(memory.read(4))


def by_leaf(profile: Pprof, kind: str = "inuse_space") -> Counter[str | bytes]:
    assert [name for name, _ in profile.types] == TYPES
    totals: Counter[str | bytes] = Counter()
    for sample in profile.samples:
        totals[sample.names[-1]] += sample.values[TYPES.index(kind)]
    return +totals
