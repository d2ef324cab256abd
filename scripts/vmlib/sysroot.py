# SPDX-License-Identifier: GPL-2.0-or-later
"""Turns Debian's compilers into ones for musl, and builds libraries with them."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .arch import HOST, Arch
from .debian import DEFAULT_SUITE, SOURCE, Archive, unpack_source
from .host import JOBS, cached, note, run

# Routers have no FPU, and OpenWrt's kernels do not emulate one. Debian's libgcc
# is marked as using it, but only its integer functions are taken.
MIPS_FLAGS = "-mips32r2 -mtune=24kc -msoft-float -mno-branch-likely"
MIPS_LINK_FLAGS = "--no-warn-mismatch"
MIPS_LOADERS = {"mips": "ld-musl-mips-sf.so.1", "mipsel": "ld-musl-mipsel-sf.so.1"}
SMALL_CODE = [
    *("-Os", "-ffunction-sections", "-fdata-sections"),
    *("-fno-unwind-tables", "-fno-asynchronous-unwind-tables"),
]
SOFT_FLOAT_SOURCES = ("*[sd]f[23].c", "fix*[sd]f[sd]i.c", "float*[sd]i[sd]f.c")
# What those sources take from the rest of glibc.
SOFT_FLOAT_PRELUDE = """
#include <endian.h>
#include <stdlib.h>
#define strong_alias(old, new) extern __typeof(old) new __attribute__((alias(#old)));
"""


def build_objects(command: list[str], sources: Iterable[Path]) -> list[Path]:
    """Compile each source into an object beside it."""

    def build(source: Path) -> Path:
        run(*command, "-w", "-c", "-o", source.with_suffix(".o"), source)
        return source.with_suffix(".o")

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(build, sorted(sources)))


def build_archive(
    arch: Arch, archive: Path, command: list[str], sources: Iterable[Path]
) -> None:
    run(f"{arch.cross_compile}ar", "rcs", archive, *build_objects(command, sources))


def _write_compiler(arch: Arch, root: Path) -> None:
    mips = arch.name in MIPS_LOADERS
    lib = root / "lib"
    loader = f"-dynamic-linker /lib/{MIPS_LOADERS[arch.name]}" if mips else ""
    specs = {
        "link_libgcc": f"-L{lib} -L .%s",
        "libgcc": f"{lib}/libsoftfloat.a " * mips + "libgcc.a%s libgcc_eh.a%s",
        "startfile": f"%{{!shared:{lib}/Scrt1.o}} {lib}/crti.o crtbeginS.o%s",
        "endfile": f"crtendS.o%s {lib}/crtn.o",
        "link": "-nostdlib %{shared} %{static} %{rdynamic:-export-dynamic}"
        f" %{{!static:{loader}}} {MIPS_LINK_FLAGS * mips}",
    }
    (root / "specs").write_text("\n".join(f"*{k}:\n{v}\n" for k, v in specs.items()))
    gcc = f"{arch.cross_compile}gcc"
    own_headers = run(gcc, "-print-file-name=include").strip()
    words = [gcc, f"-specs={root}/specs", *MIPS_FLAGS.split() * mips, "-nostdinc"]
    words += ["-isystem", f"{root}/include", "-isystem", own_headers]
    (root / "gcc").write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
    (root / "gcc").chmod(0o755)


def _build_soft_float(arch: Arch, root: Path, work: Path) -> None:
    """GCC takes these functions from glibc, whose source is a fifth of its size."""
    Archive(DEFAULT_SUITE, SOURCE).download_source("glibc", work)
    parts = ["soft-fp", "stdlib/longlong.h", "sysdeps/mips/mips32/sfp-machine.h"]
    run(
        *("tar", "-xf", next(work.glob("*.orig.tar.xz")), "-C", work),
        *("--transform=s|.*/||", "--wildcards", *(f"*/{part}" for part in parts)),
    )
    (work / "fpu_control.h").write_text(SOFT_FLOAT_PRELUDE)
    sources = {path for name in SOFT_FLOAT_SOURCES for path in work.glob(name)}
    command = [f"{root}/gcc", *SMALL_CODE, "-O2", "-fPIC", "-fvisibility=hidden"]
    command += [f"-I{work}", "-include", "fpu_control.h"]
    wanted = [s for s in sources if not any(f in s.name for f in ("tf", "xf", "hf"))]
    build_archive(arch, root / "lib/libsoftfloat.a", command, wanted)


def _build_musl(arch: Arch, root: Path, work: Path) -> None:
    source = unpack_source("musl", work / "musl")
    gcc = f"{arch.cross_compile}gcc"
    libgcc = run(gcc, "-print-libgcc-file-name").strip()
    run(
        *("./configure", f"--target={arch.triplet}", f"--prefix={root}"),
        *(f"--syslibdir={root}/lib", "--disable-wrapper", "--enable-optimize=size"),
        f"CROSS_COMPILE={arch.cross_compile}",
        # With -fPIC, one set of objects serves both libraries.
        f"CFLAGS={MIPS_FLAGS} -fPIC -fno-plt -g1",
        f"LDFLAGS=-Wl,{MIPS_LINK_FLAGS},--build-id=none",
        f"LIBCC={root}/lib/libsoftfloat.a {libgcc}",
        cwd=source,
    )
    run("make", "-C", source, "install-headers")
    _build_soft_float(arch, root, work / "glibc")
    run("make", "-C", source, JOBS, "install")


def _unpack_musl(arch: Arch, root: Path, work: Path) -> None:
    Archive(arch.suite, arch.debian).unpack(["musl-dev"], work)
    for kind in ("include", "lib"):
        (folder,) = work.glob(f"usr/{kind}/*-musl*")
        shutil.copytree(folder, root / kind, symlinks=True, dirs_exist_ok=True)


def musl_sysroot(arch: Arch) -> Path:
    """A folder with musl, the kernel's headers, and `gcc`, which builds with them."""

    def fill(root: Path) -> None:
        note(f"preparing musl for {arch.name}")
        work = root / "work"
        headers = f"linux-libc-dev-{arch.debian}-cross"
        Archive(DEFAULT_SUITE, HOST.debian).unpack([headers], work)
        (work / "usr" / arch.triplet / "include").rename(root / "include")
        (root / "lib").mkdir()
        _write_compiler(arch, root)
        (_build_musl if arch.name in MIPS_LOADERS else _unpack_musl)(arch, root, work)
        shutil.rmtree(work)

    return cached(f"sysroot-{arch.name}-1", fill)
