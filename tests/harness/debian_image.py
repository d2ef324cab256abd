# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds the disk of a Debian server with systemd, a compiler and no ehprof."""

import re
from pathlib import Path

from vmlib.debian import DEFAULT_SUITE, MIRROR
from vmlib.host import cached, digest, note, run

# The cloud kernels are a quarter of the size, which counts under emulation.
KERNEL = re.compile(r"^linux-image-(\d\S+-cloud-amd64) ", re.MULTILINE)
PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
SECOND_KERNEL_DEBS = "/root/second-kernel"
PACKAGES = [
    "systemd",
    "systemd-sysv",
    "udev",
    "dbus",
    "tiny-initramfs",
    "iproute2",
    "procps",
    "dkms",
    "openssl",
    "mokutil",
    "openssh-server",
    "python3",
    "python3-apt",
    "ca-certificates",
    "libelf1",
    "libdw1",
    "libprotobuf-c1",
    "libjansson4",
    "libcurl4",
    "libmicrohttpd12",
    "libncursesw6",
    "libdebuginfod1",
    "ccache",
    "rpm",
]


def in_image(root: Path, *command: str) -> str:
    """Run a command of the image, with a /proc that ends when it does."""
    return run(
        *("unshare", "--mount", "--pid", "--fork", f"--mount-proc={root}/proc"),
        *("chroot", root, *command),
        env={"DEBIAN_FRONTEND": "noninteractive", "LC_ALL": "C", "PATH": PATH},
    )


def _kernels(root: Path) -> list[str]:
    """The two newest releases, the older first."""
    text = in_image(root, "apt-cache", "search", "--names-only", "^linux-image-")
    found = KERNEL.findall(text)
    return sorted(found, key=lambda name: [*map(int, re.findall(r"\d+", name))])[-2:]


def _fill(folder: Path) -> None:
    note("bootstrapping a Debian guest with systemd")
    root = folder / "root"
    (root / "etc/dpkg/dpkg.cfg.d").mkdir(parents=True)
    (root / "etc/dpkg/dpkg.cfg.d/no-sync").write_text("force-unsafe-io\n")
    bootstrap = ["debootstrap", "--variant=minbase", DEFAULT_SUITE, root, MIRROR]
    run("unshare", "--mount", *bootstrap)
    no_daemons = root / "usr/sbin/policy-rc.d"
    no_daemons.write_text("#!/bin/sh\nexit 101\n")
    no_daemons.chmod(0o755)

    in_image(root, "apt-get", "update")
    first, second = _kernels(root)
    in_image(
        root,
        *("apt-get", "install", "--yes", "--no-install-recommends", *PACKAGES),
        *(f"linux-image-{first}", f"linux-headers-{first}"),
        f"linux-headers-{second.replace('cloud-amd64', 'common')}",
    )
    download = f"apt-get download linux-image-{second} linux-headers-{second}"
    in_image(
        root,
        *("sh", "-ec"),
        f"mkdir {SECOND_KERNEL_DEBS}; cd {SECOND_KERNEL_DEBS}; {download}; "
        "apt-get clean; rm -r /var/lib/apt/lists/* /etc/apt/sources.list",
    )
    no_daemons.unlink()


def debian_tree() -> Path:
    """The server's files. It has one kernel, and the packages of a newer one."""
    return cached(f"systemd-{digest(PACKAGES)}", _fill) / "root"


def kernel_releases(root: Path) -> tuple[str, str]:
    (first,) = (root / "lib/modules").iterdir()
    (second,) = (root / SECOND_KERNEL_DEBS[1:]).glob("linux-image-*.deb")
    return first.name, second.name.split("_")[0].removeprefix("linux-image-")
