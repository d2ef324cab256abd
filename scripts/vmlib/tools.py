# SPDX-License-Identifier: GPL-2.0-or-later
"""Installs the compiler and the emulator of a guest when they are first needed."""

from __future__ import annotations

import shutil
import subprocess

from .arch import Arch
from .host import ROOT, VmError

# One program of each package that every guest, its kernel and its reader may need.
COMMON_TOOLS = "make protoc-c xz bzip2 dpkg-source bc bison flex"


def install_tools(arch: Arch) -> None:
    tools = [arch.qemu, f"{arch.cross_compile}gcc", *COMMON_TOOLS.split()]
    if missing := [tool for tool in tools if not shutil.which(tool)]:
        command = [f"{ROOT}/scripts/install-deps", "vm", arch.name]
        if subprocess.run(command, stdin=subprocess.DEVNULL, check=False).returncode:
            raise VmError(f"the {arch.name} guest needs {', '.join(missing)}")
