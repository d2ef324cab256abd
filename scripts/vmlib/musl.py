# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds the small reader with musl, since a static glibc alone is over 1 MiB."""

from __future__ import annotations

import shlex
import shutil
import tempfile
from pathlib import Path

from .arch import Arch
from .debian import DEFAULT_SUITE, Archive
from .host import BUILD, JOBS, ROOT, cached, digest, note, run
from .userland import make

LIBRARY_FLAGS = ["-Os", "-ffunction-sections", "-fdata-sections"]
# Debian's source package: the library's name, its sources and its headers.
PLAIN_LIBRARIES = {
    "zlib": ("z", "[!g]*.c", "z[cl]*.h"),
    "libinih": ("inih", "ini.c", "ini.h"),
    "protobuf-c": ("protobuf-c", "protobuf-c/*.c", "protobuf-c/*.h"),
}
# Only the rest of elfutils needs these functions, which musl lacks.
NOT_NEEDED = ("argp_parse", "fts_close", "_obstack_free")


def _compiler(arch: Arch, root: Path) -> list[str]:
    return [f"{arch.cross_compile}gcc", f"-specs={root}/specs"]


def _unpack_musl(arch: Arch, root: Path) -> None:
    """Leaves root/include and root/lib, with the kernel's headers and no glibc."""
    Archive(DEFAULT_SUITE, arch.debian).unpack(["musl-dev", "linux-libc-dev"], root)
    musl = arch.triplet.replace("gnu", "musl")
    headers, libraries = f"usr/include/{musl}", f"usr/lib/{musl}"
    (root / headers).rename(root / "include")
    (root / libraries).rename(root / "lib")
    for folder in ("linux", "asm-generic", f"{arch.triplet}/asm"):
        (root / "usr/include" / folder).rename(root / "include" / Path(folder).name)
    specs = (root / "lib/musl-gcc.specs").read_text()
    specs = specs.replace(f"/{headers}", f"{root}/include")
    (root / "specs").write_text(specs.replace(f"/{libraries}", f"{root}/lib"))


def _build_plain(arch: Arch, root: Path, source: Path, parts: tuple[str, ...]) -> None:
    name, sources, headers = parts
    compiler = _compiler(arch, root)
    run(*compiler, *LIBRARY_FLAGS, "-c", *source.glob(sources), cwd=source)
    run(f"{arch.cross_compile}ar", "rcs", root / f"lib/lib{name}.a", *source.glob("*.o"))
    for header in source.glob(headers):
        target = root / "include" / header.relative_to(source)
        target.parent.mkdir(exist_ok=True)
        shutil.copy(header, target)


def _build_libelf(arch: Arch, root: Path, source: Path) -> None:
    run(
        *("sh", "./configure", f"--host={arch.triplet}", "--disable-nls"),
        *("--disable-debuginfod", "--disable-libdebuginfod", "--disable-demangler"),
        *("--disable-symbol-versioning", "--disable-dependency-tracking"),
        f"CC={shlex.join(_compiler(arch, root))}",
        f"CFLAGS={shlex.join(LIBRARY_FLAGS)} -Wno-error",
        "LDFLAGS=-static",
        *(f"ac_cv_search_{name}=none required" for name in NOT_NEEDED),
        cwd=source,
    )
    run("make", JOBS, "-C", source / "libelf", "libelf.a")
    shutil.copy(source / "libelf/libelf.a", root / "lib")
    for header in ("libelf.h", "gelf.h"):
        shutil.copy(source / "libelf" / header, root / "include")


def _sysroot(arch: Arch) -> Path:
    def fill(root: Path) -> None:
        note(f"building libelf, zlib, inih and protobuf-c for musl on {arch.name}")
        _unpack_musl(arch, root)
        archive = Archive(DEFAULT_SUITE, "source")
        with tempfile.TemporaryDirectory() as folder:
            for package, parts in PLAIN_LIBRARIES.items():
                source = archive.unpack_source(package, Path(folder))
                _build_plain(arch, root, source, parts)
            _build_libelf(arch, root, archive.unpack_source("elfutils", Path(folder)))

    return cached(f"musl-{arch.name}-{digest(PLAIN_LIBRARIES, LIBRARY_FLAGS)}", fill)


def build_small_reader(arch: Arch) -> Path:
    build = BUILD / f"small-reader-{arch.name}"
    compiler = shlex.join(_compiler(arch, _sysroot(arch)))
    make(build, "user", "MINIMAL=1", "STATIC=1", f"CC={compiler}")
    stripped = ROOT / f"build/ehprof-static-{arch.name}"
    run(f"{arch.cross_compile}strip", "-o", stripped, build / "ehprof")
    return stripped
