# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds the programs of the big-endian MIPS guest as OpenWrt builds a router's.

musl is MIPS32, and BusyBox and Lua are MIPS16. None has unwind tables, a build ID
or section headers. Unstripped copies lie where OpenWrt's build leaves them.
"""

from __future__ import annotations

import re
import shutil
import struct
from pathlib import Path

from .arch import ARCHES, HOST
from .debian import DEFAULT_SUITE, Archive, unpack_source
from .host import JOBS, VmError, cached, digest, note, run
from .sysroot import MIPS_LOADERS, SMALL_CODE, build_objects, musl_sysroot

ARCH = ARCHES["mips"]
BUSYBOX_OPTIONS = Path(__file__).with_name("busybox.txt")
LOADER = f"lib/{MIPS_LOADERS[ARCH.name]}"
# Inside the output folder.
BUILD_DIR = "build_dir/target-mips_24kc_musl"
IMAGE = f"{BUILD_DIR}/root-malta"
UNSTRIPPED = "staging_dir/target-mips_24kc_musl/root-malta"
# -g1 gives tests a .debug_frame to compare with, and changes no instruction.
PACKAGE_FLAGS = [
    *(*SMALL_CODE, "-mips16", "-minterlink-mips16", "-fno-plt", "-fno-caller-saves"),
    *("-fstack-protector", "-g1", "-Wl,-z,now,-z,relro"),
    # GCC forgets that MIPS16 code sets up $gp in $2 and $3. OpenWrt patches that.
    "-fno-ipa-ra",
]
# Programs from Debian's cross compiler, such as workloads, load these.
GLIBC = ["libc6", "libgcc-s1", "libstdc++6", "libatomic1"]


def sstrip(elf: bytes) -> bytes:
    """Keep only what is loaded, less its trailing zeros, as `sstrip -z` does."""
    (table,) = struct.unpack_from(">I", elf, 28)
    entry_size, count = struct.unpack_from(">HH", elf, 42)
    entries = range(table, table + count * entry_size, entry_size)
    segments = {at: struct.unpack_from(">4xI8xI", elf, at) for at in entries}
    end = max(offset + size for offset, size in segments.values())
    kept = bytearray(elf[:end].rstrip(b"\0"))
    for at, (offset, size) in segments.items():
        struct.pack_into(">I", kept, at + 16, max(0, min(size, len(kept) - offset)))
    kept[32:36] = bytes(4)
    kept[46:52] = bytes(6)
    return bytes(kept)


def _busybox_options() -> list[str]:
    return re.sub("#.*", "", BUSYBOX_OPTIONS.read_text()).split()


def _build_busybox(gcc: str, source: Path) -> dict[str, Path]:
    make = ["make", "-C", str(source), JOBS, f"CROSS_COMPILE={ARCH.cross_compile}"]
    make += [f"CC={gcc}", f"EXTRA_CFLAGS={' '.join(PACKAGE_FLAGS)}", "SKIP_STRIP=y"]
    run(*make, "allnoconfig")
    config = source / ".config"
    text = config.read_text()
    for name in _busybox_options():
        text = text.replace(f"# CONFIG_{name} is not set", f"CONFIG_{name}=y")
    config.write_text(text)
    run("sh", "-c", 'yes "" | "$@"', "sh", *make, "oldconfig")
    text = config.read_text()
    if missing := [n for n in _busybox_options() if f"CONFIG_{n}=y" not in text]:
        raise VmError(f"BusyBox's configuration refused {', '.join(missing)}")
    run(*make, "busybox")
    return {"bin/busybox": source / "busybox_unstripped"}


def _build_lua(gcc: str, source: Path) -> dict[str, Path]:
    folder = source / "src"
    command = [gcc, *PACKAGE_FLAGS, "-DLUA_USE_POSIX", "-DLUA_USE_DLOPEN"]
    command.append(f'-DDEB_HOST_MULTIARCH="{ARCH.triplet}"')
    (folder / "lua5.1-deb-multiarch.h").touch()
    parts = [path for path in folder.glob("l*.c") if path.stem not in ("lua", "luac")]
    library, program = folder / "liblua.so.5.1.5", folder / "lua"
    objects = build_objects([*command, "-fPIC"], parts)
    run(*command, "-shared", f"-Wl,-soname,{library.name}", "-o", library, *objects)
    run(*command, "-fno-pie", "-no-pie", "-o", program, folder / "lua.c", library)
    return {"usr/bin/lua": program, f"usr/lib/{library.name}": library}


def output_folder() -> Path:
    """What OpenWrt's build would leave, with IMAGE and UNSTRIPPED in it."""
    sysroot = musl_sysroot(ARCH)

    def fill(output: Path) -> None:
        note("building BusyBox and Lua for mips")
        gcc, build = f"{sysroot}/gcc", output / BUILD_DIR
        files = {"lib/libc.so": sysroot / "lib/libc.so"}
        files |= _build_lua(gcc, unpack_source("lua5.1", build / "lua"))
        files |= _build_busybox(gcc, unpack_source("busybox", build / "busybox"))
        for root, strip in ((output / UNSTRIPPED, bytes), (output / IMAGE, sstrip)):
            for name, path in files.items():
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                (root / name).write_bytes(strip(path.read_bytes()))
                (root / name).chmod(0o755)
            (root / LOADER).symlink_to("libc.so")
            (root / "bin/sh").symlink_to("busybox")

    return cached(f"router-{digest(sysroot, PACKAGE_FLAGS, _busybox_options())}", fill)


def guest_root() -> Path:
    """The image, with Debian's glibc beside musl."""
    image = output_folder() / IMAGE

    def fill(root: Path) -> None:
        packages = [f"{name}-{ARCH.debian}-cross" for name in GLIBC]
        work = root / "work"
        Archive(DEFAULT_SUITE, HOST.debian).unpack(packages, work)
        (work / "usr" / ARCH.triplet / "lib").rename(root / "lib")
        shutil.rmtree(work)
        shutil.copytree(image, root, symlinks=True, dirs_exist_ok=True)

    return cached(f"root-{ARCH.name}-{digest(image, GLIBC)}", fill)
