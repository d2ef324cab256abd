# SPDX-License-Identifier: GPL-2.0-or-later
"""What each guest architecture is called by Debian, GCC, kbuild and QEMU."""

from __future__ import annotations

import platform
from dataclasses import dataclass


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
}
HOST = next((arch for arch in ARCHES.values() if arch.native), ARCHES["x86_64"])
