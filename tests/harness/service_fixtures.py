# SPDX-License-Identifier: GPL-2.0-or-later
"""Fixtures for the tests of the service, which conftest.py loads."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

# Their libraries load slowly, and only for the tests that ask.
if TYPE_CHECKING:
    from .receiver import Receiver
    from .service import Replay


@pytest.fixture
def receiver() -> Iterator[Receiver]:
    from .receiver import Receiver

    with Receiver() as server:
        yield server


@pytest.fixture
def serve(tmp_path: Path) -> Iterator[Callable[..., Replay]]:
    """Starts a Replay in tmp_path with the flags given."""
    from .service import Replay

    started: list[Replay] = []

    def start(*flags: object, **options: Any) -> Replay:
        started.append(Replay(tmp_path, *flags, **options))
        return started[-1]

    yield start
    for replay in started:
        replay.kill()
        print(replay.text())


@pytest.fixture
def tmpfs(tmp_path: Path) -> Iterator[Path]:
    """A file system of 8 MiB in memory, which only this test sees."""
    folder = tmp_path / "tmpfs"
    folder.mkdir()
    script = 'mount -t tmpfs -o size=8m none "$0" && echo mounted && read -r _'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as sh:
        if not (sh.stdout and sh.stdout.readline()):
            pytest.skip("needs user and mount namespaces")
        yield Path(f"/proc/{sh.pid}/root{folder}")


@pytest.fixture
def go_pprof(tmp_path: Path) -> Callable[[object], dict[str, float]]:
    """Gives each function's own percentage, as `go tool pprof` sees a source."""
    if not shutil.which("go"):
        pytest.skip("needs Go, for its pprof")

    def top(source: object) -> dict[str, float]:
        command = ["go", "tool", "pprof", "-top", str(source)]
        env = {**os.environ, "PPROF_TMPDIR": str(tmp_path), "no_proxy": "*"}
        text = subprocess.check_output(command, env=env, text=True)
        rows = re.findall(r"^ *\S+ +([\d.]+)%.*%  (.*)$", text, re.M)
        return {name: float(share) for share, name in rows if float(share)}

    return top
