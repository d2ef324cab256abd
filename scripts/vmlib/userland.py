# SPDX-License-Identifier: GPL-2.0-or-later
"""The programs of a guest: BusyBox, Debian's packages, and ehprof built for it."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from .arch import Arch
from .debian import DEFAULT_SUITE, Archive, relative_links
from .host import BUILD, JOBS, ROOT, cached, digest, locked, note, run
from .kernel import Kernel

AGENT_SOURCE = Path(__file__).with_name("agent.c")
# Compilers found here remember their objects.
CCACHE_LINKS = "/usr/lib/ccache"


def busybox(arch: Arch) -> Path:
    def fill(root: Path) -> None:
        Archive(DEFAULT_SUITE, arch.debian).unpack(["busybox-static"], root)

    return cached(f"busybox-{arch.name}", fill) / "bin/busybox"


def agent(arch: Arch) -> Path:
    def fill(folder: Path) -> None:
        gcc = f"{arch.cross_compile}gcc"
        run(gcc, "-O2", "-static", "-o", folder / "agent", AGENT_SOURCE)

    name = f"agent-{arch.name}-{digest(AGENT_SOURCE.read_bytes())}"
    return cached(name, fill) / "agent"


def _reader_libraries() -> list[str]:
    names = (ROOT / "scripts/deps/build.txt").read_text().splitlines()
    return [name for name in names if name.endswith("-dev")]


def debian_root(arch: Arch, packages: Iterable[str] = ()) -> Path:
    """A tree with a shell, the reader's libraries and headers, and `packages`."""
    wanted = sorted({"libc6-dev", "libstdc++6", *_reader_libraries(), *packages})

    def fill(root: Path) -> None:
        note(f"downloading Debian's {arch.debian} packages")
        archive = Archive(DEFAULT_SUITE, arch.debian)
        archive.unpack({"dash", *archive.closure(wanted)}, root)
        relative_links(root)

    return cached(f"root-{arch.name}-{digest(wanted)}", fill)


def make(build: Path, *args: str, env: dict[str, str] | None = None) -> None:
    """Run the project's Makefile with its output in `build`."""
    path = f"{CCACHE_LINKS}:{os.environ['PATH']}"
    with locked(BUILD / build.name):
        run(
            "make",
            JOBS,
            f"BUILD={build.relative_to(ROOT)}",
            *args,
            cwd=ROOT,
            env={"PATH": path, "MAKEFLAGS": "", **(env or {})},
        )


def _cross_build_reader(arch: Arch) -> Path:
    root = debian_root(arch)
    libraries = [f"{root}/{folder}/{arch.triplet}" for folder in ("lib", "usr/lib")]
    linker = " ".join(f"-L{path} -Wl,-rpath-link,{path}" for path in libraries)
    build = BUILD / f"reader-{arch.name}"
    env = {"CPPFLAGS": f"--sysroot={root}", "LDFLAGS": f"--sysroot={root} {linker}"}
    make(build, "user", f"CROSS_COMPILE={arch.cross_compile}", env=env)
    return build / "ehprof"


@cache
def build_reader(arch: Arch) -> Path:
    if not arch.native:
        return _cross_build_reader(arch)
    make(ROOT / "build", "user")
    return ROOT / "build/ehprof"


@cache
def build_module(kernel: Kernel) -> Path:
    build = BUILD / f"module-{kernel.arch.name}-{kernel.name}"
    # Debian's kernels ask for debug information, a third of the build's time.
    flags = "KCFLAGS=-g0"
    make(build, "module", f"KDIR={kernel.headers}", flags, *kernel.make_args)
    return build / "kmod/ehprof.ko"


def compile_program(arch: Arch, sources: list[Path], flags: list[str]) -> Path:
    """Build a program for the guest; its path is the same there as here."""
    cxx = any(source.suffix in (".cc", ".cpp") for source in sources)
    compiler = arch.cross_compile + ("g++" if cxx else "gcc")
    headers = sorted({h for source in sources for h in source.parent.glob("*.h")})
    key = digest(compiler, flags, [path.read_bytes() for path in sources + headers])
    program = BUILD / "programs" / key / sources[0].stem
    with locked(program.parent):
        if not program.exists():
            program.parent.mkdir(exist_ok=True)
            partial = program.with_suffix(".partial")
            run(compiler, "-o", partial, *sources, *flags)
            shutil.move(partial, program)
    return program
