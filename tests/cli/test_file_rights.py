# SPDX-License-Identifier: GPL-2.0-or-later
"""A binary leads the reader only to files that its users could read."""

import contextlib
import os
import shutil
import struct
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import symbols
from harness.symbols import addresses_in, build, run

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="it takes root")
ALICE, BOB, TEAM = 70001, 70002, 70003
NO_CAPABILITIES = ["--bounding-set=-all", "--inh-caps=-all"]
NO_SETUID = ["setpriv", "--bounding-set=-setuid,-setgid", "--inh-caps=-all"]


@pytest.fixture
def folder():
    """Unlike tmp_path, a folder that everyone can reach."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        yield Path(name)


@contextlib.contextmanager
def process(uid, *flags):
    groups = [] if any("groups" in flag for flag in flags) else ["--clear-groups"]
    ids = [f"--reuid={uid}", f"--regid={uid}", *groups, *flags]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["setpriv", *ids, "sh", "-c", "echo; cat"], **pipes) as child:
        assert child.stdout.readline()
        yield child.pid


class App:
    """A program whose inlined frames are known only to the file `secret`."""

    def __init__(self, folder, kind="debuglink", owner=ALICE):
        self.path = build(
            folder, *["-gsplit-dwarf"] * (kind in ("dwo", "dwp")), "-gdwarf-4"
        )
        self.addresses = symbols.in_hex(addresses_in(self.path, "outer"))
        link = folder / "linked"
        if kind == "dwo":
            (link,) = folder.glob("*.dwo")
        elif kind == "dwp":
            link, (dwo,) = folder / "program.dwp", folder.glob("*.dwo")
            run("dwp", "-o", link, dwo)
            dwo.unlink()
        elif kind == "dwz":
            shutil.copy(self.path, folder / "twin")
            run("dwz", "-m", link, "-M", link, self.path, folder / "twin")
        else:
            run("objcopy", "--only-keep-debug", self.path, link)
            run("objcopy", "-S", f"--add-gnu-debuglink={link}", self.path)
        (folder / "vault").mkdir(0o755)
        self.secret = link.rename(folder / "vault/secret")
        link.symlink_to(self.secret)
        os.chown(self.path, owner, owner)

    def protect(self, mode, uid=0, gid=0):
        os.chown(self.secret, uid, gid)
        self.secret.chmod(mode)

    def is_read(self, *flags, reader=()):
        command = [*reader, symbols.driver(), *flags, self.path]
        return '"middle"' in run(*command, stdin=self.addresses)

    def is_read_for(self, uid, *flags, reader=()):
        with process(uid, *flags) as pid:
            return self.is_read("-p", pid, reader=reader)

    def is_read_after_exit(self, uid):
        with process(uid) as pid:
            pass
        return self.is_read("-p", pid, "-u", uid)


def set_acl(path, uid, bits):
    """Gives one user `bits`, and everyone else what the mode gives."""
    mode, anyone = path.stat().st_mode, 0xFFFFFFFF
    entries = [(1, 6, anyone), (2, bits, uid), (4, mode >> 3 & 7, anyone)]
    entries += [(16, 4, anyone), (32, mode & 7, anyone)]
    value = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *e) for e in entries)
    try:
        os.setxattr(path, "system.posix_acl_access", value)
    except OSError:
        pytest.skip("this file system has no ACLs")


@pytest.mark.parametrize("kind", ["debuglink", "dwo", "dwp", "dwz"])
def test_linked_file_needs_the_users_rights(folder, kind):
    app = App(folder, kind)
    for reader in ((), NO_SETUID):
        app.protect(0o644)
        assert app.is_read_for(ALICE, reader=reader)
        app.protect(0o600, ALICE)
        assert app.is_read_for(ALICE, reader=reader)
        app.protect(0o640)
        assert not app.is_read_for(ALICE, reader=reader)
    assert not app.is_read_after_exit(ALICE)
    assert app.is_read()

    app.protect(0o644)
    assert app.is_read_after_exit(ALICE)
    app.secret.parent.chmod(0o700)
    assert not app.is_read_for(ALICE)
    assert not app.is_read_for(ALICE, reader=NO_SETUID)


def test_groups_grant_and_deny(folder):
    app = App(folder)
    app.protect(0o640, gid=TEAM)
    assert app.is_read_for(ALICE, f"--groups={TEAM}")
    assert not app.is_read_for(ALICE)
    with process(BOB, f"--groups={TEAM}") as reused:
        assert not app.is_read("-p", reused, "-u", ALICE)

    app.protect(0o604, gid=TEAM)
    assert app.is_read_for(ALICE)
    assert not app.is_read_for(ALICE, f"--groups={TEAM}")
    assert not app.is_read_after_exit(ALICE)


def test_acls_grant_and_deny(folder):
    app = App(folder)
    app.protect(0o600)
    set_acl(app.secret, ALICE, 4)
    assert app.is_read_for(ALICE)
    app.protect(0o644)
    set_acl(app.secret, ALICE, 0)
    assert not app.is_read_for(ALICE)
    assert not app.is_read_for(ALICE, reader=NO_SETUID)


def test_root_needs_its_capabilities(folder):
    app = App(folder, owner=0)
    app.protect(0o600, BOB)
    assert app.is_read_for(0)
    assert not app.is_read_for(0, *NO_CAPABILITIES)
    assert not app.is_read_after_exit(0)


def test_binary_that_root_runs_leads_no_further_than_its_owner(folder):
    app = App(folder)
    app.protect(0o600)
    assert not app.is_read_for(0)
    assert not app.is_read_after_exit(0)

    app.protect(0o600, ALICE)
    assert app.is_read_for(0)
    assert app.is_read_after_exit(0)


def test_containers_root_is_nobody_on_the_host(folder):
    app = App(folder, owner=0)
    elsewhere = ["-P", folder / "only-in-the-container"]
    with process(0) as pid:
        pass
    app.protect(0o644)
    assert app.is_read("-p", pid, *elsewhere)
    app.protect(0o600)
    assert not app.is_read("-p", pid, *elsewhere)


def test_link_planted_in_a_shared_folder_is_not_followed(folder):
    app = App(folder, owner=0)
    folder.chmod(0o1777)
    assert app.is_read_for(0)
    os.lchown(folder / "linked", ALICE, ALICE)
    assert not app.is_read_for(0)
