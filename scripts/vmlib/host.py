# SPDX-License-Identifier: GPL-2.0-or-later
"""Host commands, and a cache that several checkouts can use at once."""

from __future__ import annotations

import fcntl
import hashlib
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build" / "vm"
CACHE = Path(os.environ.get("EHPROF_CACHE") or Path.home() / ".cache/ehprof")
JOBS = f"-j{len(os.sched_getaffinity(0))}"


class VmError(Exception):
    """A guest could not be prepared, or stopped answering."""


def note(message: str) -> None:
    print(f"vm: {message}", file=sys.stderr, flush=True)


def run(
    *args: str | Path, cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> str:
    """Return a command's output; a failure raises with all that it printed."""
    words = [str(arg) for arg in args]
    try:
        done = subprocess.run(
            words,
            cwd=cwd,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
    except FileNotFoundError:
        raise VmError(f"no {words[0]}: run 'scripts/install-deps test'") from None
    if done.returncode:
        raise VmError(f"{shlex.join(words)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other processes from working on `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{path}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """Return the cache's folder `name`, made by `fill` if it is not whole yet.

    The folder is filled in place, since kernel trees record their own path.
    """
    folder = CACHE / name
    whole = folder / ".whole"
    if not whole.exists():
        with locked(folder):
            if not whole.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                fill(folder)
                whole.touch()
    return folder
