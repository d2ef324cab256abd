# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs the perf backend on the host, and only ever on processes that a test starts."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pytest

from .folded import Folded
from .programs import Reader, build_workload


class Native:
    """A folder with the reader in it, and a user to run things as."""

    def __init__(self, folder: Path, prefix: Sequence[object] = ()) -> None:
        self.folder, self.prefix = folder, list(prefix)
        self.reader = self.install(Reader().path, "ehprof")
        self.jobs: list[subprocess.Popen[str]] = []

    def install(self, program: Path, name: str) -> Path:
        return Path(shutil.copy(program, self.folder / name))

    def workload(self, source: str, *flags: object, name: str = "") -> Path:
        program = build_workload(source, "-D_GNU_SOURCE", *flags)
        return self.install(program, name or source)

    def start(self, *command: object, **options: Any) -> subprocess.Popen[str]:
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        job = subprocess.Popen(
            list(map(str, [*self.prefix, *command])),
            **{**pipes, "cwd": self.folder, "text": True, **options},
            start_new_session=True,
        )
        self.jobs.append(job)
        return job

    def run(self, *command: object) -> subprocess.CompletedProcess[str]:
        job = self.start(*command)
        out, err = job.communicate(timeout=300)
        return subprocess.CompletedProcess(job.args, job.returncode, out, err)

    def record_command(self, *args: object) -> list[object]:
        outputs = ["-o", "out.folded", "--stats", "stats.json"]
        return [self.reader, "record", "--backend=perf", "--no-dwarf", *outputs, *args]

    def profile(self, summary: str) -> Folded:
        return Folded.parse((self.folder / "out.folded").read_text(), summary)

    @property
    def stats(self) -> dict[str, Any]:
        return dict(json.loads((self.folder / "stats.json").read_text()))

    def record(self, *args: object) -> Folded:
        done = self.run(*self.record_command(*args))
        assert not done.returncode, done.stderr
        return self.profile(done.stderr)

    def require_perf(self) -> None:
        done = self.run(*self.record_command("--", "true"))
        if done.returncode:
            forbidden = ("forbids", "no perf events", "cannot copy", "locked memory")
            assert any(words in done.stderr for words in forbidden), done.stderr
            pytest.skip(done.stderr.strip())


@contextmanager
def native_user(unprivileged: bool = False) -> Iterator[Native]:
    """Under root, an unprivileged user is one that has no other process."""
    uid = 2_000_000 + os.getpid()
    prefix: list[object] = []
    if unprivileged and not os.geteuid():
        prefix = ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder).chmod(0o777)
        native = Native(Path(folder), prefix)
        try:
            if prefix and native.run("true").returncode:
                pytest.skip("root cannot become another user here")
            yield native
        finally:
            for job in native.jobs:
                if job.poll() is None:
                    with suppress(ProcessLookupError), job:
                        os.killpg(job.pid, 9)


def setting(name: str) -> int:
    return int(Path("/proc/sys/kernel", name).read_text())


def is_sampling(reader: subprocess.Popen[str]) -> bool:
    """The drain thread starts just before sampling does, and then the reader waits."""
    task = Path(f"/proc/{reader.pid}/task")
    assert reader.poll() is None, reader.communicate()
    with suppress(FileNotFoundError, ProcessLookupError):
        names = [path.read_text() for path in task.glob("*/comm")]
        wait = (task / f"{reader.pid}/wchan").read_text()
        state = (task / f"{reader.pid}/status").read_text()
        is_waiting = "sigtimedwait" in wait or (wait == "0" and "State:\tS" in state)
        return "ehprof-drain\n" in names and is_waiting
    return False
