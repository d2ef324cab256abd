# SPDX-License-Identifier: GPL-2.0-or-later
"""What each guest architecture is called by Debian, GCC, kbuild and QEMU."""

from __future__ import annotations

import platform
from dataclasses import dataclass

from .debian import DEFAULT_SUITE

# The name of a kernel that is built from kernels/ARCH.config.
BOARD_KERNEL = "board"


@dataclass(frozen=True)
class Arch:
    name: str
    debian: str
    flavour: str
    triplet: str
    kbuild: str
    image: str
    qemu: str
    machine: str
    cpu: str
    bus: str
    console: str
    # The Debian release that has its programs, or "" if none has.
    suite: str = DEFAULT_SUITE
    default_kernel: str = DEFAULT_SUITE
    # In a built tree, for a machine that QEMU does not describe to the kernel.
    device_tree: str = ""
    max_cpus: int = 255
    max_memory_mib: int = 1 << 20

    @property
    def native(self) -> bool:
        return self.triplet.startswith(platform.machine())

    @property
    def cross_compile(self) -> str:
        return "" if self.native else f"{self.triplet}-"


ARCHES = {
    "x86_64": Arch(
        name="x86_64",
        debian="amd64",
        flavour="amd64",
        triplet="x86_64-linux-gnu",
        kbuild="x86",
        image="arch/x86/boot/bzImage",
        qemu="qemu-system-x86_64",
        machine="q35,sata=off,smbus=off",
        cpu="qemu64,+smep,+smap,+ssse3,+sse4.1,+sse4.2,+popcnt,+rdtscp",
        bus="pci",
        console="ttyS0",
    ),
    "arm64": Arch(
        name="arm64",
        debian="arm64",
        flavour="arm64",
        triplet="aarch64-linux-gnu",
        kbuild="arm64",
        image="arch/arm64/boot/Image",
        qemu="qemu-system-aarch64",
        machine="virt",
        cpu="cortex-a57",
        bus="device",
        console="ttyAMA0",
    ),
    "armhf": Arch(
        name="armhf",
        debian="armhf",
        flavour="armmp",
        triplet="arm-linux-gnueabihf",
        kbuild="arm",
        image="arch/arm/boot/zImage",
        qemu="qemu-system-arm",
        machine="virt,highmem=off",
        cpu="cortex-a15",
        bus="device",
        console="ttyAMA0",
    ),
    "armel": Arch(
        name="armel",
        debian="armel",
        flavour="",
        triplet="arm-linux-gnueabi",
        kbuild="arm",
        image="arch/arm/boot/zImage",
        qemu="qemu-system-arm",
        machine="versatilepb",
        cpu="arm926",
        bus="pci",
        console="ttyAMA0",
        default_kernel=BOARD_KERNEL,
        device_tree="arch/arm/boot/dts/versatile-pb.dtb",
        max_cpus=1,
        max_memory_mib=256,
    ),
    "mips": Arch(
        name="mips",
        debian="mips",
        flavour="",
        triplet="mips-linux-gnu",
        kbuild="mips",
        image="vmlinux",
        qemu="qemu-system-mips",
        machine="malta",
        cpu="24Kf",
        bus="pci",
        console="ttyS0",
        suite="",
        default_kernel=BOARD_KERNEL,
        max_cpus=1,
        max_memory_mib=256,
    ),
    "mipsel": Arch(
        name="mipsel",
        debian="mipsel",
        flavour="4kc-malta",
        triplet="mipsel-linux-gnu",
        kbuild="mips",
        image="vmlinux",
        qemu="qemu-system-mipsel",
        machine="malta",
        cpu="24Kf",
        bus="pci",
        console="ttyS0",
        max_cpus=1,
        max_memory_mib=256,
    ),
    "riscv64": Arch(
        name="riscv64",
        debian="riscv64",
        flavour="riscv64",
        triplet="riscv64-linux-gnu",
        kbuild="riscv",
        image="arch/riscv/boot/Image",
        qemu="qemu-system-riscv64",
        machine="virt",
        cpu="rv64",
        bus="device",
        console="ttyS0",
        suite="trixie",
        default_kernel="trixie",
    ),
    "i386": Arch(
        name="i386",
        debian="i386",
        flavour="686-pae",
        triplet="i686-linux-gnu",
        kbuild="x86",
        image="arch/x86/boot/bzImage",
        qemu="qemu-system-i386",
        machine="q35,sata=off,smbus=off",
        cpu="qemu32,+nx,+smep,+smap,+ssse3,+sse4.1,+sse4.2,+popcnt",
        bus="pci",
        console="ttyS0",
    ),
}
HOST = next((arch for arch in ARCHES.values() if arch.native), ARCHES["x86_64"])
