# SPDX-License-Identifier: GPL-2.0-or-later
"""The packages on a Debian server with systemd, from install to purge.

The tests share one server and run in order.
"""

import itertools
import json
import re
import shutil
import time

import pytest
from harness import HOST_ADDRESS, ROOT, build_workload, wait_until
from harness.debian_guest import (
    DebianGuest,
    copy_tree,
    make_server,
    precompile,
    turn_on_secure_boot,
)
from harness.debian_image import SECOND_KERNEL_DEBS, kernel_releases
from harness.packages import VERSION, build_packages, make, unpack_tarball
from harness.receiver import Receiver
from vmlib.host import run

pytestmark = pytest.mark.full
NEXT_VERSION = f"{VERSION}.1"
SLOW_S = 3600
CONFIG = "/etc/ehprof/ehprof.conf"
SPOOLED = "/var/lib/ehprof/kept"


class Server:
    def __init__(self, folder, receiver):
        self.folder, self.receiver = folder, receiver
        self.url = f"http://{HOST_ADDRESS}:{receiver.server_port}"
        self.rounds = itertools.count()
        self.root = root = copy_tree(folder / "root")
        (folder / "again").mkdir()
        self.kernels = first, second = kernel_releases(root)

        self.tree = unpack_tarball(folder)
        module, _ = build_packages("deb", tree=self.tree, OUT=f"{root}/opt/old")
        precompile(root, module, first)
        precompile(root, module, second)
        build_packages("rpm", tree=self.tree, OUT=f"{root}/opt/rpm")
        make("install", f"DESTDIR={root}/opt/staged", tree=self.tree)
        shutil.copytree(unpack_tarball(folder / "again"), root / "opt/source")
        (self.tree / "VERSION").write_text(f"{NEXT_VERSION}\n")
        module, self.reader = build_packages(
            "deb", tree=self.tree, OUT=f"{root}/opt/new"
        )
        precompile(root, module, second)

        shutil.copy(build_workload("two_shares"), root / "usr/local/bin")
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "id")
        (root / "root/.ssh").mkdir(exist_ok=True)
        shutil.copy(folder / "id.pub", root / "root/.ssh/authorized_keys")
        make_server(folder, root)
        self.vm = DebianGuest(folder)

    def run(self, command, **options):
        done = self.vm.run(command, timeout=SLOW_S, **options)
        print(f"$ {command}\n{done.stdout}{done.stderr}", flush=True)
        return done.stdout.strip()

    def reboot(self, meanwhile=lambda folder: None):
        self.vm.shut_down()
        meanwhile(self.folder)
        self.vm = DebianGuest(self.folder)

    def check(self):
        report = json.loads(self.run("ehprof check --json", check=False))
        return {found["id"]: found for found in report["checks"]}

    def expect_profiles(self):
        """Of a program with a new name, since the spool may hold older ones."""
        name = f"work{next(self.rounds)}"
        self.run(f"cp /usr/local/bin/two_shares /tmp/{name}")

        def arrived():
            self.vm.run([f"/tmp/{name}", 0.5])
            time.sleep(2)
            return any(
                sample.names[:1] == ["_start"] and "heavy" in sample.names
                for series in self.receiver.series
                if series.labels.get("service_name") == name
                for sample in series.profile.samples
            )

        try:
            wait_until(arrived, 600)
        finally:
            self.run("journalctl --boot --unit ehprof --lines 20 --output cat")

    def expect_nothing_left(self):
        assert not self.run("dkms status; grep ehprof /proc/modules || true")
        assert not self.run("pgrep --list-name ehprof || true")
        ours = "-path /opt -o -path /var/cache/ehprof-packages"
        find = (
            f"find / /run /dev -xdev \\( {ours} \\) -prune -o -name '*ehprof*' -print"
        )
        assert not self.run(find)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    with Receiver() as receiver:
        made = Server(folder, receiver)
        yield made
        made.vm.close()
    shutil.rmtree(folder)


def test_two_debs_and_one_url_bring_profiles(server):
    server.run("apt-get install --yes /opt/old/ehprof_*.deb /opt/old/ehprof-dkms_*.deb")
    assert server.check()["self-test"]["status"] == "ok"
    server.run(f"echo 'pyroscope = {server.url}' | tee -a {CONFIG}")
    server.run("systemctl enable --now ehprof")
    server.expect_profiles()


def test_a_second_kernel_gets_its_own_module(server):
    server.run(f"apt-get install --yes {SECOND_KERNEL_DEBS}/*.deb")
    server.reboot()
    assert server.run("uname -r") == server.kernels[1]
    assert server.run("modinfo -F vermagic ehprof").startswith(server.kernels[1])
    server.expect_profiles()


def test_an_upgrade_replaces_the_loaded_module_and_keeps_the_rest(server):
    settings = server.run(f"echo waiting >{SPOOLED}; cat {CONFIG}")
    server.run("apt-get install --yes /opt/new/ehprof_*.deb /opt/new/ehprof-dkms_*.deb")
    assert server.run(f"cat {CONFIG}") == settings
    assert server.run(f"cat {SPOOLED}") == "waiting"
    assert server.run("cat /sys/module/ehprof/version") == NEXT_VERSION
    running = "/proc/$(systemctl show --value -p MainPID ehprof)/exe"
    assert NEXT_VERSION in server.run(f"{running} --version").split()
    server.expect_profiles()


def test_secure_boot_takes_the_module_once_its_key_is_enrolled(server):
    server.reboot(turn_on_secure_boot)
    assert server.run("mokutil --sb-state") == "SecureBoot enabled"
    assert "Key was rejected" in server.run("modprobe ehprof 2>&1", check=False)
    found = server.check()["signature"]
    assert found["status"] == "failed"
    command = re.match("sudo (.*), then reboot", found["fix"])[1]
    server.run(command, stdin="one-time\none-time\n")
    server.reboot(lambda folder: DebianGuest(folder, "one-time").close())
    assert server.run("mokutil --sb-state") == "SecureBoot enabled"
    server.expect_profiles()


def test_a_purge_leaves_nothing(server):
    server.run("apt-get purge --yes ehprof ehprof-dkms")
    server.expect_nothing_left()


def build_signed_module(server):
    """For the second kernel, with the key that the server now trusts."""
    folder, release = server.folder, server.kernels[1]
    for name in ("mok.key", "mok.pub"):
        (folder / name).write_bytes(server.vm.read(f"/var/lib/dkms/{name}"))
    for deb in (server.root / SECOND_KERNEL_DEBS[1:]).glob("linux-headers-*"):
        run("dpkg-deb", "--extract", deb, folder / "headers")
    name = f"usr/src/linux-headers-{release}"
    headers = (folder / "headers" / name).rename(server.root / name)
    makefile = headers / "Makefile"
    makefile.write_text(makefile.read_text().replace("/usr/src/", f"{headers.parent}/"))
    (deb,) = build_packages(
        *("module-deb", f"KDIR={headers}"),
        tree=server.tree,
        SIGN_KEY=str(folder / "mok.key"),
        SIGN_CERT=str(folder / "mok.pub"),
    )
    return deb


def play(server, packages):
    """Returns how many tasks changed something."""
    known = f"-o UserKnownHostsFile={server.folder}/hosts"
    variables = {
        "ansible_user": "root",
        "ansible_port": server.vm.ssh_port,
        "ansible_ssh_private_key_file": str(server.folder / "id"),
        "ansible_ssh_common_args": f"{known} -o StrictHostKeyChecking=accept-new",
        "ansible_python_interpreter": "/usr/bin/python3",
        "ansible_pipelining": True,
        "ehprof_package_files": [*map(str, packages)],
        "ehprof_settings": {"pyroscope": server.url, "label": ["by=role", "b=2"]},
    }
    playbook = ROOT / "scripts/package/ansible/ehprof.yml"
    text = run(
        *("ansible-playbook", "-i", "127.0.0.1,", "--timeout=300", playbook),
        *("-e", json.dumps(variables)),
        env={"LC_ALL": "C.UTF-8", "ANSIBLE_HOME": str(server.folder / "ansible")},
    )
    print(text)
    return int(re.search(r"changed=(\d+)", text)[1])


def test_ansible_installs_a_prebuilt_module_and_then_changes_nothing(server):
    packages = [build_signed_module(server), server.reader]
    assert play(server, packages) > 0
    server.expect_profiles()
    assert server.receiver.series[-1].labels["by"] == "role"
    assert play(server, packages) == 0
    server.run("apt-get purge --yes ehprof 'ehprof-module-*'")
    server.expect_nothing_left()


def test_make_install_then_dkms_by_hand(server):
    server.run("cp -r /opt/staged/. /")
    server.run(f"dkms install ehprof/{VERSION} && modprobe ehprof")
    assert server.check()["self-test"]["status"] == "ok"
    server.run("rmmod ehprof && make -C /opt/source uninstall")
    server.expect_nothing_left()


def test_the_rpms_scripts_build_load_and_remove_the_module(server):
    """The rpm database of a Debian server knows none of their dependencies."""
    server.run("rpm --install --nodeps /opt/rpm/ehprof-[0-9]*.rpm /opt/rpm/*dkms*.rpm")
    assert server.check()["self-test"]["status"] == "ok"
    server.run("rpm --erase ehprof ehprof-dkms")
    server.expect_nothing_left()
