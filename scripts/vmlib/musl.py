# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds the small reader with musl, since a static glibc alone is over 1 MiB."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from functools import cache
from pathlib import Path

from .arch import Arch
from .debian import unpack_source
from .host import BUILD, JOBS, ROOT, cached, digest, locked, note, run
from .sysroot import SMALL_CODE, build_archive, musl_sysroot
from .userland import make

MIPS16 = "-mips16 -minterlink-mips16 -mno-shared -mplt"
# The densest encoding of each CPU, where it is not the compiler's default.
DENSE_CODE = {"armel": "-mthumb", "mips": MIPS16, "mipsel": MIPS16}
# Where the budget has no room for Debian's musl, which is built for speed.
REBUILDS_MUSL = ("armel", "armhf")
# On ARMv5 the reader is optimized as a whole too, which makes each rebuild slow.
WHOLE_PROGRAM = "-flto -flto-partition=one -fno-function-sections -fno-data-sections"
# By library: its source package, folder, public headers, and what its configure
# script would find with musl. Running those scripts takes longer than compiling.
LIBRARIES = {
    "z": ("zlib", ".", "zlib.h zconf.h", "HAVE_UNISTD_H"),
    "protobuf-c": ("protobuf-c", ".", "protobuf-c/protobuf-c.h", ""),
    "jansson": (
        "jansson",
        "src",
        "jansson.h jansson_config.h",
        "HAVE_STDINT_H HAVE_UNISTD_H HAVE_FCNTL_H HAVE_ENDIAN_H HAVE_OPEN HAVE_READ"
        " HAVE_CLOSE USE_URANDOM",
    ),
    "elf": (
        "elfutils",
        "libelf",
        "libelf.h gelf.h",
        "HAVE_CONFIG_H _GNU_SOURCE HAVE_ERR_H HAVE_DECL_MEMPCPY HAVE_DECL_MEMRCHR"
        " HAVE_DECL_POWEROF2 HAVE_DECL_REALLOCARRAY HAVE_MREMAP",
    ),
}


def _code_flags(arch: Arch) -> list[str]:
    return [*SMALL_CODE, "-fno-pie", *DENSE_CODE.get(arch.name, "").split()]


def _configure(name: str, folder: Path) -> None:
    if name == "jansson":
        text = (folder / "jansson_config.h.in").read_text()
        text = re.sub(r"@\w+@", "1", text.replace("@json_inline@", "inline"))
        (folder / "jansson_config.h").write_text(text)
        (folder / "jansson_private_config.h").touch()
    elif name == "elf":
        (folder / "config.h").write_text('#include "eu-config.h"\n')


def _build_libc(arch: Arch, root: Path) -> None:
    """The linker finds this before the sysroot's, whose start files still serve."""
    source = unpack_source("musl", root / "work/musl")
    run(
        *("./configure", f"--target={arch.triplet}", "--disable-shared"),
        *("--disable-wrapper", "--disable-optimize"),
        f"CROSS_COMPILE={arch.cross_compile}",
        f"CFLAGS={shlex.join(_code_flags(arch))}",
        cwd=source,
    )
    run("make", "-C", source, JOBS, "lib/libc.a")
    shutil.copy(source / "lib/libc.a", root)


def _libraries(arch: Arch) -> Path:
    """The libraries that the reader requires, built for size."""
    compiler = [f"{musl_sysroot(arch)}/gcc", *_code_flags(arch)]
    if arch.name == "mips":
        compiler.append("-DWORDS_BIGENDIAN")

    def fill(root: Path) -> None:
        note(f"building the small reader's libraries for {arch.name}")
        for name, (package, part, headers, found) in LIBRARIES.items():
            folder = unpack_source(package, root / "work" / package) / part
            _configure(name, folder)
            for header in headers.split():
                (root / header).parent.mkdir(exist_ok=True)
                shutil.copy(folder / header, root / header)
            flags = [f"-I{folder}", f"-I{folder}/../lib", f"-I{root}"]
            flags += [f"-D{macro}" for macro in found.split()]
            sources = (folder / headers.split()[0]).parent.glob("*.c")
            build_archive(arch, root / f"lib{name}.a", compiler + flags, sources)
        if arch.name in REBUILDS_MUSL:
            _build_libc(arch, root)
        shutil.rmtree(root / "work")

    recipe = [compiler, LIBRARIES, *["libc"] * (arch.name in REBUILDS_MUSL)]
    return cached(f"libraries-{arch.name}-{digest(*recipe)}", fill)


@cache
def build_small_reader(arch: Arch) -> Path:
    """A stripped reader without the optional features, which needs no library."""
    build = BUILD / f"small-reader-{arch.name}"
    libraries = _libraries(arch)
    flags = _code_flags(arch) + WHOLE_PROGRAM.split() * (arch.name == "armel")
    make(
        *(build, "user", "MINIMAL=1", "STATIC=1", f"CC={musl_sysroot(arch)}/gcc"),
        f"CFLAGS={shlex.join(flags)}",
        f"CPPFLAGS=-isystem {libraries}",
        # Debian 12's linker crashes on the debug sections of Debian 13's musl.
        # Static musl never protects a RELRO segment, which would only pad the file.
        f"LDFLAGS=-L{libraries} -Wl,--strip-debug,-z,norelro",
    )
    stripped = ROOT / f"build/ehprof-static-{arch.name}"
    with locked(build):
        run(f"{arch.cross_compile}strip", "-o", build / "stripped", build / "ehprof")
        os.replace(build / "stripped", stripped)
    return stripped
