# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs the service on the host, with profiles that a test supplies."""

from __future__ import annotations

import functools
import gzip
import itertools
import shlex
import struct
import subprocess
import zlib
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

from prometheus_client.parser import text_string_to_metric_families
from vmlib.host import ROOT
from vmlib.userland import make

from .pprof import Pprof, Sample
from .programs import free_port, wait_until

# A guest whose clock counts instructions while it runs, so that a busy host costs
# it no samples, and keeps real time while it waits for a server.
STEADY_GUEST = {"network": True, "cpus": 1, "qemu_args": ["-icount", "shift=2"]}

_numbers = itertools.count()


@functools.cache
def driver(name: str = "serve_replay") -> Path:
    """A program of tests/tools."""
    make(ROOT / "build", f"build/tools/{name}")
    return ROOT / "build/tools" / name


def fetch(url: str, data: bytes | None = None, **headers: str) -> Any:
    """urlopen(), past any proxy of the environment."""
    return build_opener(ProxyHandler({})).open(Request(url, data, headers), timeout=120)


def parse_metrics(text: str) -> dict[str, float]:
    """By Prometheus's own parser. A key is the name, then the label values."""
    return {
        " ".join([sample.name, *sample.labels.values()]): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def parse_log(text: str) -> list[dict[str, str]]:
    lexers = [shlex.shlex(line, posix=True) for line in text.split("\n")[:-1]]
    for lexer in lexers:
        lexer.whitespace_split, lexer.quotes, lexer.commenters = True, '"', ""
    return [dict(word.split("=", 1) for word in lexer) for lexer in lexers]


def profile_of(*leaves: str, process: str = "app") -> Pprof:
    """One sample for each leaf."""
    profile = Pprof()
    for leaf in leaves:
        profile.add(["main", leaf], 1, process=process, pid="7")
    return profile


def numbered(count: int, first: int = 0) -> list[Pprof]:
    return [profile_of(f"f{n}") for n in range(first, first + count)]


def once_each(count: int, first: int = 0) -> Counter[str]:
    """The leaves of numbered()."""
    return Counter(f"f{n}" for n in range(first, first + count))


def profiles_in(folder: Path) -> list[Pprof]:
    paths = sorted(folder.glob("ehprof-*.pb.gz"))
    return [Pprof.decode(path.read_bytes()) for path in paths]


def leaves_in(folder: Path) -> Counter[str | bytes]:
    """The count of each leaf function in the service's files."""
    counts: Counter[str | bytes] = Counter()
    for profile in profiles_in(folder):
        for sample in profile.samples:
            counts[sample.names[-1]] += sample.values[0]
    return counts


def totals_by(profile: Pprof, key: Callable[[Sample], object]) -> Counter[object]:
    totals: Counter[object] = Counter()
    for sample in profile.samples:
        totals[key(sample)] += sample.values[0]
    return totals


def services_of(*names: str, tag: str = "") -> Pprof:
    """One sample for each service, whose leaf is its name and `tag`."""
    profile = Pprof()
    for name in names:
        profile.add(["main", name + tag], 1, process=name, pid="7")
    return profile


def write_entry(folder: Path, number: int, profile: Pprof, seconds: float) -> Path:
    """A spool file from an earlier boot, as docs/destinations.md describes it."""
    pprof, count = gzip.compress(profile.encode()), len(profile.samples)
    fields = (count, int(seconds) * 10**9, 0, len(pprof), b"x" * 36, b"cpu-clock")
    rest = struct.pack("<IQQQ36s20s", *fields)
    start = struct.pack("<4sII", b"EHSP", 1, zlib.crc32(rest + pprof))
    path = folder / f"ehprof-{number:010}.v1"
    folder.mkdir(parents=True, exist_ok=True)
    path.write_bytes(start + rest + bytes(-(-count // 8)) + pprof)
    return path


class Replay:
    """tests/tools/serve_replay.c at work in `folder`, with a listener."""

    def __init__(
        self,
        folder: Path,
        *flags: object,
        tool: str = "serve_replay",
        env: dict[str, str] | None = None,
        host: str = "127.0.0.1",
    ) -> None:
        self.folder, self.port = folder, free_port()
        self.url = f"http://{host}:{self.port}"
        self.log_path = folder / f"log-{next(_numbers)}"
        listen = self.port if host == "127.0.0.1" else f"{host}:{self.port}"
        defaults = ["--spool", "spool", "--interval", 0.05, "--listen", listen]
        # The host's own trouble must leave no files in a test's folder.
        defaults += ["--snapshot-on", "none"]
        command = [str(word) for word in (driver(tool), *defaults, *flags)]
        with self.log_path.open("w") as log:
            self.process = subprocess.Popen(
                command, cwd=folder, stderr=log, env=env or {}
            )
        wait_until(
            lambda: "msg=started" in self.text() or self.process.poll() is not None
        )
        assert self.process.poll() is None, self.text()

    def text(self) -> str:
        return self.log_path.read_text()

    def logged(self, words: str) -> dict[str, str]:
        """Waits for the first line with `words` in its message."""
        return wait_until(
            lambda: [line for line in parse_log(self.text()) if words in line["msg"]]
        )[0]

    def write(self, name: str, data: bytes) -> None:
        (self.folder / "next").write_bytes(data)
        (self.folder / "next").rename(self.folder / name)

    def feed(self, *profiles: Pprof | bytes) -> None:
        """Returns once each has been an interval's profile, and is queued."""
        for profile in profiles:
            data = profile if isinstance(profile, bytes) else profile.encode()
            self.write(f"{next(_numbers):06}.once", data)
        wait_until(lambda: not list(self.folder.glob("*.once")))
        seen = self.metrics()["ehprof_intervals_total"]
        wait_until(lambda: self.metrics()["ehprof_intervals_total"] > seen)

    def metrics(self) -> dict[str, float]:
        return parse_metrics(fetch(f"{self.url}/metrics").read().decode())

    def drain(self, destination: str = "pyroscope") -> dict[str, float]:
        """Waits for an empty spool, and returns the metrics."""
        wait_until(lambda: not self.metrics()[f"ehprof_spool_profiles {destination}"])
        return self.metrics()

    def stop(self) -> int:
        self.process.terminate()
        return self.process.wait(120)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


def busy(service: Replay) -> Replay:
    """Keeps two processes at work, with three times as much in `hot` as in `cold`."""
    profile = Pprof().add(["main", "hot"], 30, process="web", pid="10")
    profile.add(["main", "cold"], 10, process="<b>db", pid="11")
    service.write("steady", profile.encode())
    return service
