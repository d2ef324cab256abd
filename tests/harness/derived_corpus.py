# SPDX-License-Identifier: GPL-2.0-or-later
"""Real programs with unwind tables, on which derived rules are measured."""

from __future__ import annotations

import zlib
from pathlib import Path

from vmlib.arch import ARCHES
from vmlib.debian import DEFAULT_SUITE, Archive
from vmlib.host import ROOT, cached, digest, run

PACKAGES = """
bc bzip2 cpio dash diffutils dnsmasq-base dosfstools dropbear-bin e2fsprogs ed file
findutils flex gawk grep gzip iputils-ping jq kmod less libacl1 libblkid1 libbsd0
libbz2-1.0 libc-ares2 libcap2 libcrypt1 libdouble-conversion3 libedit2 libelf1
libevent-core-2.1-7 libexpat1 libffi8 libfmt9 libfuse3-3 libgdbm6 libgif7
libgpg-error0 libidn2-0 libinih1 libjansson4 libjpeg62-turbo libjq1 libjson-c5
libjsoncpp25 libkmod2 liblmdb0 libltdl7 liblua5.4-0 liblz4-1 liblzma5 libmagic1 libmd0
libmnl0 libmount1 libnghttp2-14 libnl-3-200 libogg0 libpcap0.8 libpcre2-8-0
libpng16-16 libpopt0 libproc2-0 libpsl5 libpugixml1v5 libreadline8 libseccomp2
libselinux1 libsnappy1v5 libssh2-1 libtasn1-6 libtinfo6 libtinyxml2-9 libusb-1.0-0
libuv1 libvorbis0a libxxhash0 libyaml-0-2 lighttpd m4 make mawk mosquitto nano
ninja-build patch procps psmisc sed socat tar tree unzip xz-utils zip zlib1g
"""
MIN_BYTES, MAX_BYTES = 30_000, 450_000

# Libraries that are one header each, and the macro that turns on their code.
SOURCES = {
    "stb_image": "STB_IMAGE_IMPLEMENTATION",
    "stb_image_write": "STB_IMAGE_WRITE_IMPLEMENTATION",
    "stb_image_resize": "STB_IMAGE_RESIZE_IMPLEMENTATION",
    "stb_truetype": "STB_TRUETYPE_IMPLEMENTATION",
    "stb_vorbis": "STB_VORBIS_NO_INTEGER_CONVERSION",
    "stb_sprintf": "STB_SPRINTF_IMPLEMENTATION",
    "stb_ds": "STB_DS_IMPLEMENTATION",
    "stb_c_lexer": "STB_C_LEXER_IMPLEMENTATION",
    "stb_dxt": "STB_DXT_IMPLEMENTATION",
    "stb_herringbone_wang_tile": "STB_HERRINGBONE_WANG_TILE_IMPLEMENTATION",
}
ARM_BUILDS = [
    (compiler, mode, level)
    for compiler in ("gcc", "clang")
    for mode in ("-mthumb", "-marm")
    for level in ("-O2", "-Os")
]
MIPS_BUILDS = [
    ("mips", "gcc", "-Os", "-mips16", "-fasynchronous-unwind-tables"),
    ("mipsel", "gcc", "-O2", "-fasynchronous-unwind-tables"),
    ("mips", "clang", "-O2", "-fasynchronous-unwind-tables"),
]
SMALL_BUILDS = [
    ("i386", "gcc", "-Os", "-mpreferred-stack-boundary=2"),
    ("armel", "gcc", "-Os", "-marm"),
    ("armel", "gcc", "-Os", "-mthumb"),
]
# With no start files, nothing sets the global pointer.
BARE_FLAGS = {
    "mips": ["-mno-abicalls", "-fno-pic", "-G0"],
    "mipsel": ["-mno-abicalls", "-fno-pic", "-G0"],
    "riscv64": ["-Wl,--no-relax"],
}


def compiler_command(arch: str, compiler: str) -> list[str]:
    triplet = ARCHES[arch].triplet
    return [f"{triplet}-gcc"] if compiler == "gcc" else ["clang", f"--target={triplet}"]


def is_held_out(name: str) -> bool:
    """The analysis is tuned on the other files, and reported on these."""
    return zlib.crc32(name.encode()) % 2 == 1


def _unpacked(arch: str, packages: list[str]) -> Path:
    archive = Archive(ARCHES[arch].suite, ARCHES[arch].debian)
    name = f"derived-{arch}-{digest(packages)}"
    return cached(name, lambda root: archive.unpack(packages, root))


def debian_binaries(arch: str) -> list[Path]:
    packages = PACKAGES.split()
    if ARCHES[arch].suite != DEFAULT_SUITE:
        # Libraries change their names from one release to the next.
        packages = [name for name in packages if not name.startswith("lib")]
    return sorted(
        path
        for path in _unpacked(arch, packages).rglob("*")
        if path.is_file()
        and not path.is_symlink()
        and MIN_BYTES < path.stat().st_size < MAX_BYTES
        and path.read_bytes().startswith(b"\x7fELF")
    )


def debian_file(arch: str, package: str, path: str) -> Path:
    return _unpacked(arch, [package]) / path


def stb_build(arch: str, source: str, compiler: str, *flags: str) -> Path:
    """A library with .debug_frame and symbols, beside a copy named `stripped`."""
    header = _unpacked("x86_64", ["libstb-dev"]) / f"usr/include/stb/{source}.h"
    common = ["-g1", "-w", "-fPIC", "-shared", "-fvisibility=hidden"]

    def fill(folder: Path) -> None:
        run(
            *compiler_command(arch, compiler),
            *common,
            *flags,
            f"-D{SOURCES[source]}",
            "-includestring.h",
            *("-xc", header, "-o", folder / "library"),
        )
        without_tables(folder / "library", arch, folder / "stripped")

    name = f"derived-stb/{arch}-{source}-{compiler}{''.join(flags)}"
    return cached(name, fill) / "library"


def without_tables(program: Path, arch: str, target: Path) -> Path:
    """A copy with no unwind tables, no symbols and no section headers."""
    tables = [f"-R{name}*" for name in (".eh_frame", ".ARM.ex")]
    run(f"{ARCHES[arch].triplet}-strip", *tables, program, "-o", target)
    image = bytearray(target.read_bytes())
    wide = image[4] == 2
    for at, size in [(0x28, 8), (0x3C, 4)] if wide else [(0x20, 4), (0x30, 4)]:
        image[at : at + size] = bytes(size)
    target.write_bytes(image)
    return target


def bare_shapes(arch: str, compiler: str, *flags: str) -> Path:
    """tests/workloads/frame_shapes.c, with its tables and no C library."""
    source = ROOT / "tests/workloads/frame_shapes.c"
    command = compiler_command(arch, compiler)
    command += [*flags, "-DBARE_START", "-static", "-nostdlib", "-Wl,-e,bare_start"]
    command += BARE_FLAGS.get(arch, [])

    def fill(folder: Path) -> None:
        run(*command, source, "-o", folder / "shapes", "-lgcc")

    name = f"derived-shapes/{digest(command, source.read_bytes())}"
    return cached(name, fill) / "shapes"
