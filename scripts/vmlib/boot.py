# SPDX-License-Identifier: GPL-2.0-or-later
"""Turns a guest's options into an initramfs and a QEMU command line."""

from __future__ import annotations

import os
import shlex
import stat
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from . import malta, router, userland
from .host import BUILD, CACHE, ROOT
from .kernel import Kernel, read_module
from .musl import build_small_reader

HOST_ADDRESS = "10.0.2.2"
MODULE_PATH = "/vm/ehprof.ko"
OWN_FOLDERS = {"dev", "proc", "sys", "run", "tmp", "host", "vm", "mnt", "lost+found"}

# A busy host stalls its guests, which they must not take for a fault of theirs.
KERNEL_ARGS = (
    "panic=-1 oops=panic loglevel=5 mitigations=off cryptomgr.notests no_timer_check"
    " tsc=reliable watchdog_thresh=60 rcupdate.rcu_cpu_stall_timeout=120"
)


@dataclass(frozen=True)
class Options:
    """What a guest is made of. `scripts/vm --help` describes each field."""

    arch: str = "x86_64"
    kernel: str = ""
    cpus: int = 2
    cpu: str = ""
    memory_mib: int = 1024
    icount: bool = False
    kvm: bool = False
    packages: Sequence[str] = ()
    build: bool = True
    small: bool = False
    load_module: bool = True
    modprobe: Sequence[str] = ()
    files: Mapping[str, Path] = field(default_factory=dict)
    shares: Sequence[Path] = ()
    network: bool = False
    forward: Mapping[int, int] = field(default_factory=dict)
    kernel_args: Sequence[str] = ()
    qemu_args: Sequence[str] = ()

    @property
    def networked(self) -> bool:
        return self.network or bool(self.forward)


def _cpio(files: Mapping[str, bytes]) -> bytes:
    """An archive in the kernel's "newc" format, with every file executable."""
    folders = {str(parent) for name in files for parent in Path(name).parents[:-1]}
    entries = [(name, stat.S_IFDIR, b"") for name in sorted(folders | {"files"})]
    entries += [(name, stat.S_IFREG, data) for name, data in files.items()]
    archive = bytearray()
    for inode, (name, kind, data) in enumerate([*entries, ("TRAILER!!!", 0, b"")], 1):
        path = os.fsencode(name) + b"\0"
        fields = (inode, kind | 0o755, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(path), 0)
        for part in (b"070701" + b"%08x" * 13 % fields + path, data):
            archive += part
            archive += bytes(-len(archive) % 4)
    return bytes(archive)


def _root_commands(options: Options, kernel: Kernel) -> list[list[str]]:
    """Give the guest the host's top folders, or those of a Debian tree."""
    root = userland.guest_root(kernel.arch, options.packages, options.small).resolve()
    commands = [["mount_9p", "host", "/host", "ro,cache=loose"]]
    for path in sorted(root.iterdir()):
        if path.name in OWN_FOLDERS or not path.is_dir():
            continue
        if path.is_symlink():
            commands.append(["ln", "-s", os.readlink(path), path.name])
        elif root == Path("/") or path.name in ("bin", "sbin", "lib", "lib64", "usr"):
            commands.append(["show", str(path), f"/{path.name}"])
        elif path.name == "etc":
            commands.append(["cp", "-a", f"/new/host{path}", "."])
    for path in (ROOT, CACHE.resolve()):
        commands.append(["show", str(path), str(path)])
    for index, path in enumerate(options.shares):
        commands.append(["mount_9p", f"share{index}", str(path.resolve()), "rw"])
    return commands


def initramfs(options: Options, kernel: Kernel) -> bytes:
    arch = kernel.arch
    BUILD.mkdir(parents=True, exist_ok=True)
    paths = {
        "init": Path(__file__).with_name("init.sh"),
        "vm/busybox/busybox": userland.busybox(arch),
        "vm/agent": userland.agent(arch),
    }
    if options.build:
        # Without Debian's libraries, the small reader is the only one.
        small = options.small or not arch.suite
        build_reader = build_small_reader if small else userland.build_reader
        paths["vm/bin/ehprof"] = build_reader(arch)
        paths["vm/bin/libehprof-heap.so"] = userland.build_heap_library(arch)
        paths[MODULE_PATH[1:]] = userland.build_module(kernel)
    if not arch.suite:
        paths[router.LOADER] = router.guest_root() / router.LOADER
    paths |= {f"files/{name.lstrip('/')}": path for name, path in options.files.items()}
    files = {name: path.read_bytes() for name, path in paths.items()}

    drivers = ["virtio_pci" if arch.bus == "pci" else "virtio_mmio", "virtio_console"]
    drivers += ["9pnet_virtio", "9p", *["virtio_net"] * options.networked]
    commands = [["date", "-s", f"@{int(time.time())}"], ["hostname", "guest"]]
    for path in kernel.module_files(*drivers, *options.modprobe):
        name = f"modules/{path.name.removesuffix('.xz')}"
        files[name] = read_module(path)
        commands.append(["insmod", f"/{name}"])
    commands += _root_commands(options, kernel)
    commands.append(["ifconfig", "lo", "up"])
    if options.networked:
        commands.append(["ifconfig", "eth0", "10.0.2.15", "netmask", "255.255.255.0"])
    files["setup"] = "\n".join(map(shlex.join, commands)).encode()
    return _cpio(files)


def _escape(path: Path) -> str:
    return str(path).replace(",", ",,")


def qemu_command(options: Options, kernel: Kernel, folder: Path, fd: int) -> list[str]:
    """`folder` holds the initramfs and gets the console; `fd` leads to the agent."""
    arch = kernel.arch
    kernel_args = [f"console={arch.console}", KERNEL_ARGS, *options.kernel_args]
    qemu, image = arch.qemu, kernel.image
    if arch.machine == "malta":
        qemu = malta.emulator(arch, options.icount or "-icount" in options.qemu_args)
        image = malta.fast_booting(qemu, image)
        # 9p passes on the host's errno values, some of which differ on MIPS, so
        # exec would take a file that has no capabilities for an unreadable one.
        kernel_args.append("no_file_caps")
    command = [
        *(qemu, "-nodefaults", "-no-reboot", "-display", "none"),
        *("-machine", arch.machine, "-accel", "kvm" if options.kvm else "tcg"),
        *("-cpu", options.cpu or ("host" if options.kvm else arch.cpu)),
        *("-smp", str(1 if options.icount else min(options.cpus, arch.max_cpus))),
        *("-m", str(min(options.memory_mib, arch.max_memory_mib))),
        *("-kernel", str(image), "-initrd", str(folder / "initramfs")),
        *("-append", " ".join(kernel_args), "-serial", f"file:{folder}/console"),
        *("-chardev", f"socket,id=agent,fd={fd}"),
        *("-device", f"virtio-serial-{arch.bus},max_ports=2"),
        *("-device", "virtserialport,chardev=agent"),
    ]
    if arch.device_tree:
        command += ["-dtb", str(kernel.headers / arch.device_tree)]
    exports = {"host": "path=/,readonly=on"}
    for index, path in enumerate(options.shares):
        exports[f"share{index}"] = f"path={_escape(path.resolve())}"
    for tag, export in exports.items():
        model = "security_model=none,multidevs=remap"
        command += ["-fsdev", f"local,id={tag},{model},{export}"]
        command += ["-device", f"virtio-9p-{arch.bus},fsdev={tag},mount_tag={tag}"]
    if options.networked:
        ports = [f",hostfwd=tcp:127.0.0.1:{h}-:{g}" for h, g in options.forward.items()]
        command += ["-netdev", "user,id=net,ipv6=off" + "".join(ports)]
        no_rom = ",romfile=" if arch.bus == "pci" else ""
        command += ["-device", f"virtio-net-{arch.bus},netdev=net{no_rom}"]
    if options.icount:
        # QEMU's MIPS timer rearms itself before it wakes the CPU. If idle time were
        # skipped, the clock would leap to the counter's next wrap.
        sleep = "on" if arch.machine == "malta" else "off"
        command += ["-icount", f"shift=0,sleep={sleep}"]
    return [*command, *options.qemu_args]
