# SPDX-License-Identifier: GPL-2.0-or-later
"""The Juju charm under ops.testing. The reader judges its settings; apt is a fake."""

import dataclasses
import json
import subprocess

import pytest
from harness import ROOT
from ops import testing

URL = "https://profiles.example:4040"


class Machine:
    def __init__(self, charm, reader, folder):
        self.context = testing.Context(charm.EhprofCharm)
        self.on, self.reader, self.folder = self.context.on, reader, folder
        self.commands, self.failing, self.checks = [], set(), []
        self.module_package = "ehprof-dkms"

    def run(self, *words):
        self.commands.append(words)
        if words[:2] == ("ehprof", "serve"):
            return self.reader(*words[1:], check=False)
        text = {
            "ehprof": json.dumps({"checks": self.checks}),
            "dpkg-deb": self.module_package,
            "dpkg-query": "ehprof\nehprof-dkms\n",
        }.get(words[0], "")
        return subprocess.CompletedProcess(words, bool(self.failing & {*words}), text)

    def ran(self, word):
        return [words for words in self.commands if word in words]

    def install(self, content=b"", **fields):
        resources = set()
        for name in ("reader", "module"):
            path = self.folder / f"{name}.deb"
            path.write_bytes(content)
            resources.add(testing.Resource(name=name, path=path))
        state = testing.State(resources=resources, **fields)
        return self.context.run(self.on.install(), state)

    def change(self, state, **config):
        self.commands.clear()
        state = dataclasses.replace(state, config={**state.config, **config})
        return self.context.run(self.on.config_changed(), state)

    @property
    def settings(self):
        return (self.folder / "ehprof.conf").read_text().splitlines()[1:]


@pytest.fixture
def machine(ehprof, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(ROOT / "scripts/package/charm/src")
    import charm

    made = Machine(charm, ehprof, tmp_path)
    monkeypatch.setattr(charm, "run", made.run)
    monkeypatch.setattr(charm, "CONFIG_FOLDER", tmp_path)
    return made


def server(endpoint="pyroscope", hostname="10.0.0.7", port="4040"):
    units = {0: {"hostname": hostname, "port": port}}
    return testing.Relation(endpoint, remote_units_data=units)


def test_with_no_destination_it_installs_and_asks_for_one(machine):
    state = machine.install()
    *_, reader, module, headers = machine.ran("install")[0]
    assert (reader, module) == ("ehprof", "ehprof-dkms")
    assert headers.startswith("linux-headers-")
    assert state.unit_status.name == "blocked"
    assert "set pyroscope or otlp" in state.unit_status.message
    assert not machine.ran("enable")


def test_a_prebuilt_module_needs_no_headers(machine, tmp_path):
    machine.module_package = "ehprof-module-5.4.0-42-generic"
    machine.install(b"a deb")
    files = (f"{tmp_path}/reader.deb", f"{tmp_path}/module.deb")
    assert machine.ran("install")[0][-2:] == files


def test_a_failed_install_blocks_and_is_tried_again(machine):
    machine.failing = {"install"}
    state = machine.install(config={"otlp": URL})
    assert state.unit_status.message.startswith("apt-get failed")
    machine.failing = set()
    state = machine.context.run(machine.on.update_status(), state)
    assert state.unit_status.name == "active"


def test_only_a_change_restarts_the_service(machine):
    state = machine.install(config={"pyroscope": URL, "labels": "a=1 b=#2"})
    assert machine.settings == [
        f'pyroscope = "{URL}"',
        'frequency = "19"',
        'label = "a=1"',
        'label = "b=#2"',
    ]
    assert state.unit_status.name == "active"
    state = machine.change(state)
    assert not machine.ran("restart") and not machine.ran("install")
    machine.change(state, frequency=97)
    assert machine.ran("restart")


def test_a_relation_gives_the_destination_until_it_is_broken(machine):
    relation = server("otlp", "fd00::7", "4318")
    state = machine.install(relations={relation})
    assert machine.settings[0] == 'otlp = "http://[fd00::7]:4318"'
    machine.commands.clear()
    state = machine.context.run(machine.on.relation_broken(relation), state)
    assert machine.ran("disable")
    assert state.unit_status.name == "blocked"


def test_a_token_is_private_and_never_goes_to_a_relation(machine, tmp_path):
    secret = testing.Secret({"pyroscope-token": "s3cret"})
    config = {"pyroscope": URL, "tokens": secret.id}
    state = machine.install(config=config, secrets={secret}, relations={server()})
    token = tmp_path / "juju-pyroscope-token"
    assert machine.settings[:2] == [
        f'pyroscope = "{URL}"',
        f'pyroscope-token-file = "{token}"',
    ]
    assert (token.read_text(), token.stat().st_mode & 0o777) == ("s3cret", 0o600)
    machine.change(state, pyroscope="")
    assert machine.settings == [
        'pyroscope = "http://10.0.0.7:4040"',
        'frequency = "19"',
    ]
    assert not token.exists()


@pytest.mark.parametrize(
    "config",
    [
        {"pyroscope": f"{URL}\noutput-dir = /etc"},
        {"pyroscope": f"{URL}\n"},
        {"pyroscope": "ftp://user:s3cret@example"},
        {"tenant": 'a" #'},
        {"tenant": "a\u00a0#b"},
        {"labels": "a=1\nlisten = 80"},
        {"frequency": 0},
    ],
    ids=str,
)
def test_a_bad_value_blocks_and_leaves_the_service_alone(machine, config):
    state = machine.install(config={"pyroscope": URL})
    before = machine.settings
    state = machine.change(state, **config)
    assert state.unit_status.name == "blocked"
    assert "s3cret" not in state.unit_status.message
    assert machine.settings == before
    assert not machine.ran("systemctl")


@pytest.mark.parametrize(
    "data", [{"hostname": "a\nlisten = 80"}, {"hostname": "a@b/c"}, {"port": "1\n"}]
)
def test_a_relation_can_name_only_a_host_and_a_port(machine, tmp_path, data):
    state = machine.install(relations={server(**data)})
    assert "bad hostname or port" in state.unit_status.message
    assert not (tmp_path / "ehprof.conf").exists()


def test_the_status_is_that_of_ehprof_check(machine):
    state = machine.install(config={"otlp": URL})

    def status():
        return machine.context.run(machine.on.update_status(), state).unit_status

    machine.checks = [{"id": "kallsyms", "status": "warning", "detail": "hidden"}]
    assert status() == testing.ActiveStatus("kallsyms: hidden")
    machine.failing = {"is-active"}
    assert "journalctl" in status().message
    machine.failing = {"start"}
    machine.checks += [
        {"id": "module", "status": "failed", "detail": "absent", "fix": "load it"}
    ]
    assert status() == testing.BlockedStatus("module: absent: load it")


def test_removal_purges_the_packages(machine):
    machine.context.run(machine.on.remove(), machine.install(config={"otlp": URL}))
    assert machine.ran("purge")[0][-2:] == ("ehprof", "ehprof-dkms")
