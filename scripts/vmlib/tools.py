# SPDX-License-Identifier: GPL-2.0-or-later
"""Installs the compiler and the emulator of a guest when they are first needed."""

from __future__ import annotations

import shutil
import subprocess
from pathlib import Path

from .arch import BOARD_KERNEL, Arch
from .host import ROOT, VmError


def install_tools(arch: Arch, small: bool) -> None:
    tools = [arch.qemu, f"{arch.cross_compile}gcc", "make", "protoc-c", "xz"]
    if small or not arch.suite:
        tools += ["dpkg-source", "bzip2"]
    if arch.default_kernel == BOARD_KERNEL:
        tools += ["bc", "bison", "flex"]
    missing = [tool for tool in tools if not shutil.which(tool)]
    if not arch.native and not Path(f"/usr/{arch.triplet}/lib/libc.a").exists():
        missing.append(f"libc6-dev-{arch.debian}-cross")
    command = [f"{ROOT}/scripts/install-deps", "vm", arch.name]
    if missing and subprocess.call(command, stdin=subprocess.DEVNULL):
        raise VmError(f"the {arch.name} guest needs {', '.join(missing)}")
