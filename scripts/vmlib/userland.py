# SPDX-License-Identifier: GPL-2.0-or-later
"""The programs of a guest: BusyBox, Debian's packages, and ehprof built for it."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from . import router
from .arch import Arch
from .debian import Archive, relative_links
from .host import BUILD, JOBS, ROOT, VmError, cached, digest, locked, note, run
from .kernel import Kernel

AGENT_SOURCE = Path(__file__).with_name("agent.c")
# Compilers found here remember their objects.
CCACHE_LINKS = "/usr/lib/ccache"
UNWIND_SECTIONS = [".eh_frame*", ".ARM.ex*", ".debug_frame", ".sframe", ".pdr"]


def busybox(arch: Arch) -> Path:
    """Stripped and without unwind tables. Debian's is static, the router's is not."""
    if not arch.suite:
        return router.guest_root() / "bin/busybox"

    def fill(root: Path) -> None:
        Archive(arch.suite, arch.debian).unpack(["busybox-static"], root)
        (stock,) = root.glob("**/bin/busybox")
        removals = [f"--remove-section={name}" for name in UNWIND_SECTIONS]
        run(f"{arch.cross_compile}objcopy", *removals, stock, root / "busybox")

    return cached(f"busybox-{arch.name}-{digest(UNWIND_SECTIONS)}", fill) / "busybox"


def agent(arch: Arch) -> Path:
    def fill(folder: Path) -> None:
        gcc = f"{arch.cross_compile}gcc"
        run(gcc, "-O2", "-s", "-static", "-o", folder / "agent", AGENT_SOURCE)

    name = f"agent-{arch.name}-{digest(AGENT_SOURCE.read_bytes())}"
    return cached(name, fill) / "agent"


def _reader_libraries() -> list[str]:
    names = (ROOT / "scripts/deps/build.txt").read_text().splitlines()
    return [name for name in names if name.endswith("-dev")]


def debian_root(arch: Arch, packages: Iterable[str] = (), small: bool = False) -> Path:
    """A shell and `packages`; unless `small`, also what the full reader builds with."""
    wanted = sorted({"libstdc++6", *([] if small else _reader_libraries()), *packages})

    def fill(root: Path) -> None:
        note(f"downloading Debian's {arch.debian} packages")
        archive = Archive(arch.suite, arch.debian)
        archive.unpack({"dash", *archive.closure(wanted)}, root)
        relative_links(root)
        # Since Debian 13, packages put everything in /usr.
        for name in ("bin", "sbin", "lib"):
            if not (root / name).exists():
                (root / name).symlink_to(f"usr/{name}")

    return cached(f"root-{arch.name}-{digest(wanted)}", fill)


def guest_root(arch: Arch, packages: Sequence[str], small: bool) -> Path:
    """The tree whose programs a guest sees."""
    if arch.native and not packages:
        return Path("/")
    if arch.suite:
        return debian_root(arch, packages, small)
    if packages:
        raise VmError(
            f"Debian has no packages for {arch.name}: its guest has BusyBox and Lua,"
            " and --file copies a program in"
        )
    return router.guest_root()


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
def build_heap_library(arch: Arch) -> Path:
    """It serves programs of glibc and of musl alike."""
    build = BUILD / f"heap-{arch.name}"
    library = build / "libehprof-heap.so"
    flags = [f"CROSS_COMPILE={arch.cross_compile}", "CFLAGS=-O2", "LDFLAGS=-s"]
    make(build, str(library.relative_to(ROOT)), *flags)
    return library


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
    # Some programs speak to the module, and must follow its ABI.
    headers += sorted(ROOT.glob("include/ehprof/*.h"))
    key = digest(compiler, flags, [path.read_bytes() for path in sources + headers])
    program = BUILD / "programs" / key / sources[0].stem
    with locked(program.parent):
        if not program.exists():
            program.parent.mkdir(exist_ok=True)
            partial = program.with_suffix(".partial")
            run(compiler, "-o", partial, *sources, *flags)
            shutil.move(partial, program)
    return program
