# SPDX-License-Identifier: GPL-2.0-or-later
"""Programs that a new capture finds hard, and a guest root that is all in memory.

A guest that counts instructions goes on counting while the host serves a file, so
a reader would seem slower on a busy host if its files came from there.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from vmlib.arch import ARCHES
from vmlib.host import run
from vmlib.userland import build_reader, debian_root

from .programs import WORKLOADS, build_workload

MEMORY_ROOT = "/run/memory-root"
DEBUG_FOLDER = "usr/lib/debug/.build-id"
ENTER = f"""
cd {MEMORY_ROOT}
[ -d tmp ] || for folder in tmp dev proc sys vm; do
    mkdir $folder && mount -o bind /$folder $folder
done
LANG=C exec chroot . /vm/busybox/sh -c "$1"
"""


def memory_files(
    arch: str, packages: Sequence[str], paths: Iterable[str | Path]
) -> dict[str, Path]:
    """For `Options.files`: `paths`, with the libraries of each and of the reader.

    A text is a path in the guest's own root, and a Path is one on the host.
    Debug files come too, where they are installed.
    """
    target = ARCHES[arch]
    root = Path("/") if target.native else debian_root(target, packages)
    folders = [root / top / target.triplet for top in ("lib", "usr/lib")]
    left = [(str(p), p if isinstance(p, Path) else root / p[1:]) for p in paths]
    left.append(("/reader", build_reader(target)))
    files: dict[str, Path] = {}
    while left:
        name, path = left.pop()
        if MEMORY_ROOT + name in files or not path.exists():
            continue
        files[MEMORY_ROOT + name] = path
        with path.open("rb") as file:
            if file.read(4) != b"\x7fELF" or path.suffix == ".debug":
                continue
        text = run("readelf", "-dlnW", path)
        for needed in re.findall(r"NEEDED.*\[(.*)\]", text):
            left += [(f"/lib/{target.triplet}/{needed}", f / needed) for f in folders]
        for loader in re.findall(r"interpreter: (.*)\]", text):
            left.append((loader, root / loader[1:]))
        for start, rest in re.findall(r"Build ID: (..)(\w+)", text):
            debug_file = f"{DEBUG_FOLDER}/{start}/{rest}.debug"
            left.append((f"/{debug_file}", root / debug_file))
    return files


def in_memory(script: str) -> list[str]:
    """A command that runs `script` among those files."""
    return ["/vm/busybox/sh", "-c", ENTER, "sh", script]


def hard_stacks(arch: str, ms: int) -> dict[str, Sequence[str | Path]]:
    """Commands that run for `ms`, with a stack that is hard to finish from a copy."""
    program = build_workload("cold_stacks", "-funwind-tables", arch=arch)
    return {
        "deep": [program, "deep", str(ms)],
        "handler": [program, "handler", str(ms)],
        "perl": ["/usr/bin/perl", WORKLOADS / "recursive.pl", str(ms)],
    }


def files_of(command: Sequence[str | Path]) -> list[str | Path]:
    return [word for word in command if str(word).startswith("/")]


def shell_words(command: Sequence[object]) -> str:
    return shlex.join(map(str, command))


def whole_share(stats: dict[str, Any]) -> float:
    """Of all samples taken, those that reach their root. Script frames may lack."""
    whole = stats["complete"] + stats["ends"]["script_frames_missing"]
    return float(whole / stats["taken"])
