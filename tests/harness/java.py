# SPDX-License-Identifier: GPL-2.0-or-later
"""Finds JDKs, and compiles the Java workloads."""

from __future__ import annotations

import functools
import subprocess
from pathlib import Path
from typing import Any

import pytest
from vmlib.guest import Guest
from vmlib.host import ROOT

from .runtimes import SOURCES, installed, with_more

JAVA_CHAIN = ("Chain.main", "Chain.outer", "Chain.middle", "Chain.inner")
UNKNOWN_METHOD = "[unknown Java method]"
# One thread compiles, and the program waits for it, so a warm program stays the same.
STEADY = ["-Xbatch", "-Xmx64m", "-XX:+UnlockDiagnosticVMOptions"]
TIERS = {
    "interpreted": ["-Xint"],
    "c1": ["-XX:TieredStopAtLevel=1"],
    "c2": ["-XX:-TieredCompilation"],
}
every_java = pytest.mark.parametrize("java", with_more("java", "EHPROF_TEST_JAVAS"))


@functools.cache
def classes() -> Path:
    """The folder of all the workloads' classes, which JDK 8 can run too."""
    folder, sources = ROOT / "build/java", sorted(SOURCES.glob("*.java"))
    stamp = folder / "stamp"
    newest = max(source.stat().st_mtime for source in sources)
    if not stamp.exists() or stamp.stat().st_mtime < newest:
        folder.mkdir(parents=True, exist_ok=True)
        flags = ["-J-XX:TieredStopAtLevel=1", "--release", "8", "-nowarn"]
        subprocess.run([installed("javac"), *flags, "-d", folder, *sources], check=True)
        stamp.touch()
    return folder


def java_command(java: str, *words: object) -> list[object]:
    return [installed(java), *STEADY, "-cp", classes(), *words]


def guest_java(vm: Guest, *words: object) -> list[Any]:
    """Another CPU's guest has Debian's package, unpacked but not set up."""
    if vm.arch == "x86_64":
        java = Path(installed("java"))
    else:
        java = Path(f"/usr/lib/jvm/java-17-openjdk-{vm.arch}/bin/java")
    return [java, *STEADY, "-XX:+UseSerialGC", "-cp", classes(), *words]
