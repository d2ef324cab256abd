# SPDX-License-Identifier: GPL-2.0-or-later
"""Downloads and unpacks Debian packages without touching the host's apt state."""

from __future__ import annotations

import os
import re
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

from .host import CACHE, VmError, locked, note, run

SUITES = ("bullseye", "bookworm", "trixie", "sid")
DEFAULT_SUITE = "bookworm"
MIRROR = os.environ.get("EHPROF_MIRROR", "http://deb.debian.org/debian")
HOST_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
SOURCE = "source"
LISTS_MAX_AGE_S = 24 * 3600


class Archive:
    """One suite of one architecture, or its SOURCE packages."""

    def __init__(self, suite: str, arch: str) -> None:
        self.suite = suite
        self.arch = arch
        self.state = CACHE / "apt" / f"{suite}-{arch}"
        self.fresh = False

    def _options(self) -> list[str]:
        options = {
            "Dir::State": self.state,
            "Dir::State::status": self.state / "status",
            "Dir::Cache": self.state / "cache",
            "Dir::Cache::pkgcache": "pkgcache.bin",
            "Dir::Etc::SourceList": self.state / "sources.list",
            "Dir::Etc::SourceParts": "-",
            "Dir::Etc::PreferencesParts": "-",
            "APT::Architecture": self.arch,
            "APT::Architectures": self.arch,
            "APT::Sandbox::User": "root",
            "Acquire::Languages": "none",
            "Acquire::GzipIndexes": "false",
            "Acquire::Retries": "3",
            "Debug::NoLocking": "true",
        }
        return [f"-o{key}={value}" for key, value in options.items()]

    def _update(self) -> None:
        stamp = self.state / "updated"
        if stamp.exists() and time.time() - stamp.stat().st_mtime < LISTS_MAX_AGE_S:
            return
        if not HOST_KEYRING.exists():
            raise VmError("no Debian keyring: run 'scripts/install-deps test'")
        note(f"reading the package list of Debian {self.suite} for {self.arch}")
        for folder in ("lists/partial", "cache/archives/partial"):
            (self.state / folder).mkdir(parents=True, exist_ok=True)
        (self.state / "status").touch()
        kind = "deb-src [" if self.arch == SOURCE else f"deb [arch={self.arch} "
        (self.state / "sources.list").write_text(
            f"{kind}signed-by={HOST_KEYRING}] {MIRROR} {self.suite} main\n"
        )
        run("apt-get", *self._options(), "--error-on=any", "update")
        stamp.touch()

    def _apt(self, tool: str, *args: str, cwd: Path | None = None) -> str:
        with locked(self.state):
            self._update()
            return run(tool, *self._options(), *args, cwd=cwd)

    def depends(self, package: str) -> list[str]:
        """The names that `package` depends on directly."""
        text = self._apt("apt-cache", "depends", "--important", package)
        return re.findall(r"Depends: <?([^\s:>]+)", text)

    def closure(self, packages: Iterable[str]) -> list[str]:
        """`packages` and all that they need."""
        text = self._apt(
            "apt-get", "--simulate", "--no-install-recommends", "install", *packages
        )
        return re.findall(r"^Inst (\S+)", text, re.MULTILINE)

    def unpack(self, packages: Iterable[str], target: Path) -> None:
        """Extract the files of `packages`; no maintainer script runs."""
        with tempfile.TemporaryDirectory(dir=CACHE) as downloads:
            self._apt("apt-get", "download", *packages, cwd=Path(downloads))
            for deb in sorted(Path(downloads).glob("*.deb")):
                run("dpkg-deb", "--extract", deb, target)

    def download_source(self, package: str, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._apt("apt-get", "source", "--download-only", package, cwd=folder)


def unpack_source(package: str, target: Path) -> Path:
    """Extract a source package, with Debian's patches, as the new folder `target`."""
    with tempfile.TemporaryDirectory(dir=CACHE) as downloads:
        Archive(DEFAULT_SUITE, SOURCE).download_source(package, Path(downloads))
        target.parent.mkdir(parents=True, exist_ok=True)
        (description,) = Path(downloads).glob("*.dsc")
        run("dpkg-source", "--no-copy", "--extract", description, target)
    return target


def relative_links(root: Path) -> None:
    """Make the absolute links of unpacked packages stay inside `root`."""
    for folder, folders, files in os.walk(root):
        for path in (Path(folder, name) for name in folders + files):
            if path.is_symlink() and (target := os.readlink(path)).startswith("/"):
                path.unlink()
                path.symlink_to(os.path.relpath(f"{root}{target}", folder))
