# SPDX-License-Identifier: GPL-2.0-or-later
"""Finds a guest's kernel: one of Debian's, or a tree that the user built."""

from __future__ import annotations

import lzma
import os
import re
import shlex
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from .arch import BOARD_KERNEL, HOST, Arch
from .debian import SUITES, Archive, relative_links
from .host import VmError, cached, digest, note
from .kernel_build import board_kernel

# Their kbuild needs a newer compiler and C library than the host may have.
SUITES_WITH_OWN_TOOLS = ("trixie", "sid")
# Debian's other kernels, which are asked for as SUITE-VARIANT.
VARIANTS = {"": "{}", "rt": "rt-{}", "16k": "{}-16k"}


@dataclass(frozen=True)
class Kernel:
    arch: Arch
    name: str
    image: Path
    headers: Path
    modules: Path
    make_args: tuple[str, ...]

    @cached_property
    def config(self) -> dict[str, str]:
        """The options that are set, without their CONFIG_ prefix."""
        return read_config(self.headers)

    @cached_property
    def version(self) -> tuple[int, int]:
        text = (self.headers / "include/generated/utsrelease.h").read_text()
        major, minor = re.findall(r'"(\d+)\.(\d+)', text)[0]
        return int(major), int(minor)

    @cached_property
    def _module_files(self) -> dict[str, Path]:
        return {
            path.name.split(".")[0].replace("-", "_"): path
            for path in self.modules.glob("**/*.ko*")
            if path.suffix in (".ko", ".xz")
        }

    def module_files(self, *names: str) -> list[Path]:
        """The files to load for `names`, in order; a built-in module has none."""
        files: list[Path] = []
        for name in names:
            path = self._module_files.get(name.replace("-", "_"))
            if path:
                depends = re.findall(rb"\0depends=([^\0]*)", read_module(path))
                files += self.module_files(*b",".join(depends).decode().split(","))
                files.append(path)
        return list(dict.fromkeys(files))


@cache
def read_module(path: Path) -> bytes:
    data = path.read_bytes()
    return lzma.decompress(data) if path.suffix == ".xz" else data


def read_config(headers: Path) -> dict[str, str]:
    text = (headers / ".config").read_text()
    return dict(re.findall(r"^CONFIG_(\w+)=(.*)$", text, re.MULTILINE))


def _headers_in(root: Path) -> Path:
    return next(root.glob("usr/src/linux-headers-*/.config")).parent


def _gcc_major(headers: Path) -> int:
    return int(read_config(headers)["GCC_VERSION"]) // 10000


def _kernel_packages(archive: Archive, package: str) -> set[str]:
    """What a meta-package stands for today; point releases leave the archive."""
    parts = r"linux-(image|binary|modules|headers|kbuild|base)-\d.*(?<!-unsigned)"
    found: set[str] = set()
    for name in archive.depends(package):
        if re.fullmatch(parts, name):
            found |= {name} | _kernel_packages(archive, name)
    return found


def run_with_own_libc(root: Path, folders: list[Path]) -> None:
    """Replace each program under `folders` with a script that uses root's loader."""
    libraries = root / "usr/lib" / HOST.triplet
    loader = next(libraries.glob("ld-linux*.so.*"))
    for path in [path for folder in folders for path in folder.glob("**/*")]:
        if path.is_symlink() or not path.is_file() or not os.access(path, os.X_OK):
            continue
        with path.open("rb") as file:
            if b"/ld-linux" not in file.read(4096) or ".so" in path.name:
                continue
        real = path.rename(f"{path}.real")
        words = [loader, "--library-path", libraries, "--argv0", path, real]
        path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n')
        path.chmod(0o755)


def _unpack(arch: Arch, suite: str, flavour: str, root: Path) -> None:
    note(f"downloading Debian {suite}'s {flavour} kernel")
    archive, tools = Archive(suite, arch.debian), Archive(suite, HOST.debian)
    packages = _kernel_packages(archive, f"linux-image-{flavour}")
    packages |= _kernel_packages(archive, f"linux-headers-{flavour}")
    kbuild = {name for name in packages if "-kbuild-" in name}
    archive.unpack(packages - kbuild, root)

    headers = _headers_in(root)
    if suite in SUITES_WITH_OWN_TOOLS:
        gcc = f"gcc-{_gcc_major(headers)}-{arch.triplet.replace('_', '-')}"
        libraries = [name for name in tools.closure(kbuild) if name.startswith("lib")]
        tools.unpack({*kbuild, *libraries, *tools.closure([gcc])}, root)
        programs = ["usr/bin", "usr/libexec/gcc*", "usr/lib/linux-kbuild-*"]
        run_with_own_libc(root, [path for p in programs for path in root.glob(p)])
    else:
        tools.unpack(kbuild, root)
    relative_links(root)
    makefile = headers / "Makefile"
    makefile.write_text(makefile.read_text().replace("/usr/src/", f"{root}/usr/src/"))


def _decompressed(image: Path) -> Path:
    """The ELF kernel inside a bzImage, which spares each boot seconds of emulation."""
    data = image.read_bytes()
    start = (data[0x1F1] + 1) * 512 + int.from_bytes(data[0x248:0x24C], "little")
    if not data.startswith(b"\xfd7zXZ", start):
        return image

    def fill(folder: Path) -> None:
        elf = lzma.LZMADecompressor().decompress(data[start:])
        (folder / "vmlinux").write_bytes(elf)

    return cached(f"vmlinux-{digest(image, len(data))}", fill) / "vmlinux"


def _from_debian(arch: Arch, name: str) -> Kernel:
    suite, _, variant = name.partition("-")
    if not arch.flavour:
        raise VmError(f"Debian has no kernel for this {arch.name} guest: omit --kernel")
    flavour = VARIANTS[variant].format(arch.flavour)
    root = cached(
        f"kernel-{name}-{arch.name}", lambda root: _unpack(arch, suite, flavour, root)
    )
    headers = _headers_in(root)
    prefix, gcc = arch.cross_compile, "gcc"
    if suite in SUITES_WITH_OWN_TOOLS:
        prefix = f"{root}/usr/bin/{arch.triplet}-"
        gcc = f"gcc-{_gcc_major(headers)} -B{prefix}"
    modules = [*root.glob("lib/modules/*"), *root.glob("usr/lib/modules/*")][0]
    image = [*root.glob("boot/vmlinu[xz]-*"), modules / "vmlinuz"][0]
    return Kernel(
        arch=arch,
        name=name,
        image=_decompressed(image) if "PVH" in read_config(headers) else image,
        headers=headers,
        modules=modules / "kernel",
        make_args=(
            f"ARCH={arch.kbuild}",
            f"CROSS_COMPILE={prefix}",
            f"CC={prefix}{gcc}",
            "CONFIG_DEBUG_INFO_BTF_MODULES=",
        ),
    )


def _from_tree(arch: Arch, tree: Path) -> Kernel:
    image = tree / arch.image
    if not image.exists():
        raise VmError(f"no {image}: build the kernel, or give its --arch")
    args = [f"ARCH={arch.kbuild}", f"CROSS_COMPILE={arch.cross_compile}"]
    if (tree / "make-args").exists():
        args = shlex.split((tree / "make-args").read_text())
    return Kernel(arch, f"{tree.name}-{digest(tree)}", image, tree, tree, tuple(args))


@cache
def find_kernel(arch: Arch, name: str = "") -> Kernel:
    """`name` is a suite, a suite with a variant, "board", or a built tree's folder."""
    name = name or arch.default_kernel
    if name == BOARD_KERNEL:
        return _from_tree(arch, board_kernel(arch))
    suite, _, variant = name.partition("-")
    if suite in SUITES and variant in VARIANTS:
        return _from_debian(arch, name)
    if Path(name).is_dir():
        return _from_tree(arch, Path(name).resolve())
    raise VmError(f"no kernel '{name}': give {', '.join(SUITES)} or a built tree")
