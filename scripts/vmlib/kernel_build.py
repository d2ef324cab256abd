# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds a kernel from Debian's source, once, with only the options it is given."""

from __future__ import annotations

import shutil
from pathlib import Path

from .arch import HOST, Arch
from .debian import DEFAULT_SUITE, Archive
from .host import JOBS, VmError, cached, digest, note, run

BOARD_CONFIGS = Path(__file__).with_name("kernels")
# Most of the source, which no guest compiles. Its Kconfig files are still read.
UNUSED_CODE = """sound drivers/gpu/drm drivers/net/ethernet drivers/net/wireless
    drivers/media drivers/scsi drivers/staging drivers/infiniband drivers/usb
    drivers/iio drivers/misc/habanalabs tools/testing"""
LARGE_ARCHES = ("arm", "arm64", "mips", "powerpc", "x86")


def _options(configs: list[Path]) -> list[str]:
    words = [word for config in configs for word in config.read_text().split()]
    return [word for word in words if word.startswith("CONFIG_")]


def _unpack_source(arch: Arch, tree: Path) -> None:
    archive = Archive(DEFAULT_SUITE, HOST.debian)
    package = tree / "package"
    archive.unpack(archive.depends("linux-source"), package)
    unused = [f"{folder}/*.[ch]" for folder in UNUSED_CODE.split()]
    unused += [f"arch/{name}/*.[chS]" for name in LARGE_ARCHES if name != arch.kbuild]
    unused += ["Documentation/*/*"]
    run(
        *("tar", "-xf", next(package.glob("usr/src/linux-source-*.tar.xz"))),
        *("-C", tree, "--strip-components=1", "--anchored"),
        *(f"--exclude=linux-source-?.?/{pattern}" for pattern in unused),
    )
    shutil.rmtree(package)


def built_kernel(name: str, arch: Arch, configs: list[Path]) -> Path:
    """A tree that has allnoconfig plus `configs`, and can build modules."""
    options = _options(configs)

    def build(tree: Path) -> None:
        note(f"building the {name} kernel, once, which takes several minutes")
        _unpack_source(arch, tree)
        make = ["make", "-C", str(tree), JOBS, f"ARCH={arch.kbuild}"]
        make.append(f"CROSS_COMPILE={arch.cross_compile}")
        (tree / "wanted.config").write_text("\n".join([*options, ""]))
        run(*make, "KCONFIG_ALLCONFIG=wanted.config", "allnoconfig")
        chosen = set((tree / ".config").read_text().splitlines())
        if missing := [option for option in options if option not in chosen]:
            raise VmError(f"the kernel's configuration refused {', '.join(missing)}")
        files = [Path(path).name for path in (arch.image, arch.device_tree) if path]
        # Nothing is compiled twice, so a compiler cache would only add its cost.
        run(*make, *files, "modules", env={"CCACHE_DISABLE": "1"})

    return cached(f"{name}-kernel-{digest(options)}", build)


def board_kernel(arch: Arch) -> Path:
    config = BOARD_CONFIGS / f"{arch.name}.config"
    if not config.exists():
        raise VmError(f"{arch.name} has no board kernel: use one of Debian's")
    return built_kernel(arch.name, arch, [BOARD_CONFIGS / "common.config", config])
