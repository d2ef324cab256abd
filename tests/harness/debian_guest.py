# SPDX-License-Identifier: GPL-2.0-or-later
"""A Debian server that boots from its own disk, by UEFI, shim and GRUB."""

import shutil
import socket
from pathlib import Path

from vmlib import userland
from vmlib.arch import ARCHES
from vmlib.boot import KERNEL_ARGS, Options
from vmlib.debian import DEFAULT_SUITE, Archive
from vmlib.guest import Guest
from vmlib.host import JOBS, cached, digest, run

from .debian_image import SECOND_KERNEL_DEBS, debian_tree, in_image
from .programs import free_port, wait_until

FIRMWARE = Path("/usr/share/OVMF")
BOOT_TIMEOUT_S = 1800
# /vmlinuz is the newest kernel, and the NVMe driver needs no initramfs.
GRUB_CONFIG = f"""
search --file --set=root /etc/debian_version
linux /vmlinuz root=/dev/nvme0n1 rw console=ttyS0 {KERNEL_ARGS} \
    net.ifnames=0 systemd.show_status=0 systemd.default_timeout_start_sec=900
boot
"""
CCACHE_SETTINGS = "DEBIAN_KERNEL_USE_CCACHE=1 CCACHE_DIR=/var/cache/ccache"
AGENT_UNIT = f"""
[Unit]
After=basic.target
[Service]
Environment=HOME=/root LC_ALL=C DEBIAN_FRONTEND=noninteractive {CCACHE_SETTINGS}
ExecStartPre=ip link set eth0 up
ExecStartPre=ip address replace 10.0.2.15/24 dev eth0
# Outside the unit, each program that it starts is a service of its own name.
ExecStart=sh -c 'echo 0 >/sys/fs/cgroup/cgroup.procs; exec agent /dev/vport*'
Restart=always
[Install]
WantedBy=multi-user.target
"""
NEEDLESS_UNITS = """getty.target timers.target e2scrub_reap.service ldconfig.service
    systemd-logind.service systemd-journal-catalog-update.service
    systemd-udev-trigger.service"""
DRIVERS = "virtio_pci\nvirtio_console\nvirtio_net\n"


def copy_tree(target: Path) -> Path:
    """A copy of the server's files. They are hard links, so add but do not edit."""
    run("cp", "--archive", "--link", debian_tree(), target)
    return target


def precompile(root: Path, dkms_deb: Path, release: str) -> None:
    """Fill the server's ccache as a DKMS build would, but without emulation.

    DKMS still runs every step in the guest, where the compiler finds its results.
    """
    scratch = copy_tree(root.with_name("scratch"))
    for deb in [dkms_deb, *(root / SECOND_KERNEL_DEBS[1:]).glob("linux-headers-*")]:
        run("dpkg-deb", "--extract", deb, scratch / "unpacked")
    (sources,) = scratch.glob("unpacked/usr/src/ehprof-*")
    build = f"/var/lib/dkms/{sources.name.replace('-', '/', 1)}/build"
    shutil.copytree(sources, f"{scratch}{build}")
    for headers in scratch.glob("unpacked/usr/src/linux-headers-*"):
        headers.rename(scratch / "usr/src" / headers.name)
    make = ["make", JOBS, "-C", f"/usr/src/linux-headers-{release}", f"M={build}"]
    in_image(scratch, "env", *CCACHE_SETTINGS.split(), *make)
    run("cp", "--archive", scratch / "var/cache/ccache", root / "var/cache")
    shutil.rmtree(scratch)


def make_server(state: Path, root: Path) -> None:
    """Turn the tree `root` into a disk, beside firmware without Secure Boot."""
    shutil.copy(userland.agent(ARCHES["x86_64"]), root / "usr/local/sbin")
    (root / "etc/modules-load.d/virtio.conf").write_text(DRIVERS)
    units = root / "etc/systemd/system"
    (units / "agent.service").write_text(AGENT_UNIT)
    (units / "multi-user.target.wants/agent.service").symlink_to("../agent.service")
    for name in NEEDLESS_UNITS.split():
        (units / name).symlink_to("/dev/null")
    run("mke2fs", "-q", "-t", "ext4", "-d", root, state / "disk", "3G")
    shutil.copy(FIRMWARE / "OVMF_VARS_4M.fd", state / "variables")


def _fill_boot_disk(folder: Path) -> None:
    root = folder / "packages"
    signed = ["shim-signed", "shim-helpers-amd64-signed", "grub-efi-amd64-signed"]
    Archive(DEFAULT_SUITE, "amd64").unpack(signed, root)
    for name, source in {
        "BOOT/BOOTX64.EFI": "shim/shimx64.efi.signed",
        "BOOT/mmx64.efi": "shim/mmx64.efi.signed",
        "BOOT/grubx64.efi": "grub/x86_64-efi-signed/grubx64.efi.signed",
    }.items():
        (folder / "esp/EFI" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(root / "usr/lib" / source, folder / "esp/EFI" / name)
    (folder / "esp/EFI/debian").mkdir()
    (folder / "esp/EFI/debian/grub.cfg").write_text(GRUB_CONFIG)


def turn_on_secure_boot(state: Path) -> None:
    """Give the firmware the keys that a new PC comes with."""
    shutil.copy(FIRMWARE / "OVMF_VARS_4M.ms.fd", state / "variables")


class DebianGuest(Guest):
    """One boot of the server whose disk and firmware settings are in `state`.

    With `mok_password`, the boot only confirms a key that waits to be enrolled.
    """

    def __init__(self, state: Path, mok_password: str = "") -> None:
        self.boot_disk = cached(f"uefi-{digest(GRUB_CONFIG)}", _fill_boot_disk) / "esp"
        self.state = state
        self.mok_password = mok_password
        self.ssh_port = free_port()
        super().__init__(Options(build=False))

    def _qemu_command(self, fd: int) -> list[str]:
        flash, fat = "if=pflash,format=raw", f"file=fat:{self.boot_disk},readonly=on"
        forward = f"hostfwd=tcp:127.0.0.1:{self.ssh_port}-:22"
        return [
            *("qemu-system-x86_64", "-nodefaults", "-no-reboot", "-display", "none"),
            *("-machine", "q35,smm=on", "-accel", "tcg", "-m", "1024"),
            *("-cpu", ARCHES["x86_64"].cpu),
            *("-drive", f"{flash},readonly=on,file={FIRMWARE}/OVMF_CODE_4M.ms.fd"),
            *("-drive", f"{flash},file={self.state}/variables"),
            *("-drive", f"if=none,id=esp,format=raw,{fat}"),
            *("-device", "virtio-blk-pci,drive=esp,bootindex=0"),
            *(
                "-drive",
                f"if=none,id=disk,format=raw,cache=unsafe,file={self.state}/disk",
            ),
            *("-device", "nvme,drive=disk,serial=root,bootindex=1"),
            *("-netdev", f"user,id=net,ipv6=off,{forward}"),
            *("-device", "virtio-net-pci,netdev=net,romfile="),
            *("-device", "virtio-rng-pci"),
            *("-chardev", f"socket,id=agent,fd={fd}"),
            *("-device", "virtio-serial-pci,max_ports=2"),
            *("-device", "virtserialport,chardev=agent"),
            "-chardev",
            f"socket,id=console,path={self._folder}/keyboard,server=on,wait=off,"
            f"logfile={self._folder}/console",
            *("-serial", "chardev:console"),
        ]

    def _enroll_key(self) -> None:
        """Walk through shim's menus on the serial console, up to its reboot."""
        down, enter = "\x1b[B", "\r"
        wait_until((self._folder / "keyboard").exists)
        with socket.socket(socket.AF_UNIX) as keyboard:
            keyboard.connect(str(self._folder / "keyboard"))
            keyboard.settimeout(BOOT_TIMEOUT_S)
            for prompt, keys in (
                ("Press any key", " "),
                ("Enroll hash from disk", down + enter),
                ("Continue", down + enter),
                ("Yes", down + enter),
                ("Password", self.mok_password + enter),
                ("Enroll hash from disk", enter),
            ):
                screen = b""
                while prompt.encode() not in screen:
                    text = keyboard.recv(65536)
                    assert text, self.console()
                    screen += text
                keyboard.sendall(keys.encode())
            while keyboard.recv(65536):
                pass

    def _finish_boot(self) -> None:
        if self.mok_password:
            self._enroll_key()
            return
        ready = self._channel.wait(lambda: self._channel.ready, BOOT_TIMEOUT_S)
        assert ready, self.console()
        self._log_checked = len(self.console())

    def shut_down(self) -> None:
        faults = self.kernel_faults()
        self.start("systemctl poweroff")
        self._qemu.wait(BOOT_TIMEOUT_S)
        self.close()
        assert not faults, faults
