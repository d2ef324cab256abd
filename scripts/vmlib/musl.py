# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds the small reader with musl, since a static glibc alone is over 1 MiB."""

from __future__ import annotations

import shlex
import shutil
from pathlib import Path

from .arch import Arch
from .debian import DEFAULT_SUITE, Archive
from .host import BUILD, ROOT, cached, digest, note, run
from .userland import make

GLIBC_NAMES = Path(__file__).with_name("glibc_names.c")
# Each static library, and its Debian package.
LIBRARIES = {
    "libelf.a": "libelf-dev",
    "libz.a": "zlib1g-dev",
    "libjansson.a": "libjansson-dev",
    "libprotobuf-c.a": "libprotobuf-c-dev",
}


def _compiler(arch: Arch, root: Path) -> list[str]:
    return [f"{arch.cross_compile}gcc", f"-specs={root}/specs"]


def _sysroot(arch: Arch) -> Path:
    """musl, the kernel's headers and the libraries that the reader requires."""

    def fill(root: Path) -> None:
        note(f"downloading musl and the reader's libraries for {arch.name}")
        packages = ["musl-dev", "linux-libc-dev", *LIBRARIES.values()]
        Archive(DEFAULT_SUITE, arch.debian).unpack(packages, root)
        musl = arch.triplet.replace("gnu", "musl")
        headers, libraries = root / "usr/include", root / "usr/lib" / musl
        (headers / arch.triplet / "asm").rename(headers / "asm")
        for name in LIBRARIES:
            shutil.copy(root / "usr/lib" / arch.triplet / name, libraries)

        specs = (libraries / "musl-gcc.specs").read_text()
        specs = specs.replace("/usr/", f"{root}/usr/")
        specs = specs.replace("-nostdinc", f"-nostdinc -idirafter {headers}")
        (root / "specs").write_text(specs)
        names = root / "glibc_names.o"
        run(*_compiler(arch, root), "-Os", "-c", "-o", names, GLIBC_NAMES)
        run(f"{arch.cross_compile}ar", "rs", libraries / "libc.a", names)

    key = digest(LIBRARIES, GLIBC_NAMES.read_bytes())
    return cached(f"musl-{arch.name}-{key}", fill)


def build_small_reader(arch: Arch) -> Path:
    """A stripped reader without the optional features, which needs no library."""
    build = BUILD / f"small-reader-{arch.name}"
    compiler = shlex.join(_compiler(arch, _sysroot(arch)))
    make(build, "user", "MINIMAL=1", "STATIC=1", f"CC={compiler}")
    stripped = ROOT / f"build/ehprof-static-{arch.name}"
    run(f"{arch.cross_compile}strip", "-o", stripped, build / "ehprof")
    return stripped
