# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs the programs in tests/tools that compare the unwinder with others."""

from __future__ import annotations

import collections
import functools
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from vmlib.arch import HOST
from vmlib.host import ROOT
from vmlib.userland import build_reader, make

EMULATORS = {
    "x86_64": [],
    "arm64": ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"],
    "armhf": ["qemu-arm", "-L", "/usr/arm-linux-gnueabihf"],
    "armel": ["qemu-arm", "-L", "/usr/arm-linux-gnueabi"],
    "mips": ["qemu-mips", "-L", "/usr/mips-linux-gnu"],
    "mipsel": ["qemu-mipsel", "-L", "/usr/mipsel-linux-gnu"],
    "riscv64": ["qemu-riscv64", "-L", "/usr/riscv64-linux-gnu"],
    "i386": [],
}


@functools.cache
def tool(name: str) -> Path:
    build = build_reader(HOST).parent
    make(build, str((build / "tools" / name).relative_to(ROOT)))
    return build / "tools" / name


def output_of(*words: object, **env: str) -> list[str]:
    """Run with little environment, which the dynamic linker would spend time on."""
    done = subprocess.run(
        list(map(str, words)),
        env={"PATH": os.environ["PATH"], **env},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=3000,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.splitlines()


def counts_in(line: str) -> dict[str, int]:
    words = line.split()
    return dict(zip(words[::2], map(int, words[1::2]), strict=True))


@dataclass
class Steps:
    """Instructions by outcome, and a line for each place that was not whole."""

    steps: int
    whole: int
    cut: int
    wrong: int
    places: list[str]


def single_step(
    limit: int, *command: object, arch: str = HOST.name, calls_only: bool = False
) -> Steps:
    options = ["--calls", limit] if calls_only else [limit]
    first, *places = output_of(
        tool("oracle_step"), *options, *EMULATORS[arch], *command
    )
    print(command[0], first)
    return Steps(**counts_in(first), places=sorted(places, reverse=True))


def compare_with_gdb(stops: int, *command: object) -> collections.Counter[str]:
    """Counts the verdicts of oracle_walk, each followed by its place if not "same"."""
    script = ROOT / "tests/tools/stop_and_compare.py"
    lines = output_of(
        *("gdb", "-nx", "-batch", "-x", script, "--args", *command),
        EHPROF_ORACLE=str(tool("oracle_walk")),
        EHPROF_STOPS=str(stops),
    )
    found = (line[8:] for line in lines if line.startswith("verdict "))
    verdicts = collections.Counter("same" if "same " in v else v for v in found)
    print(command[0], dict(verdicts))
    return verdicts
