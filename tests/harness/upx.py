# SPDX-License-Identifier: GPL-2.0-or-later
"""Packs programs with Debian's UPX, which not every suite has."""

from __future__ import annotations

from pathlib import Path

from vmlib.arch import HOST
from vmlib.debian import Archive
from vmlib.host import cached, run


def pack(program: Path, output: Path, *flags: str, suite: str = "trixie") -> Path:
    archive = Archive(suite, HOST.debian)
    root = cached(
        f"upx-{suite}", lambda to: archive.unpack(archive.closure(["upx-ucl"]), to)
    )
    folders = [root / top / HOST.triplet for top in ("lib", "usr/lib")]
    loader = next(
        path for folder in folders for path in folder.glob("ld-*.so*") if path.exists()
    )
    upx = [
        loader,
        "--library-path",
        ":".join(map(str, folders)),
        root / "usr/bin/upx-ucl",
    ]
    output.unlink(missing_ok=True)
    run(*upx, "-qq", *flags, "-o", output, program)
    return output
