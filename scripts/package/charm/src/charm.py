#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0-or-later
"""A Juju machine charm that installs, configures and checks ehprof."""

from __future__ import annotations

import json
import logging
import os
import re
import subprocess
import tempfile
from pathlib import Path

import ops

CONFIG_FOLDER = Path("/etc/ehprof")
DESTINATIONS = ("pyroscope", "otlp")
# Each resource, and the package that stands in for an empty one.
PACKAGES = {"reader": "ehprof", "module": "ehprof-dkms"}
APT_GET = ("apt-get", "--yes", "-oDPkg::Lock::Timeout=600")
# Printable ASCII but for spaces and quotes. Between quotes in ehprof.conf, such
# a value can start neither a comment nor another setting.
PLAIN_WORD = re.compile(r"[!#-&(-~]{1,4096}")
HOST_NAME = re.compile(r"[A-Za-z0-9._-]+|[0-9A-Fa-f:]+")

logger = logging.getLogger(__name__)


class Blocked(Exception):
    """The operator has to act. The text becomes the status, so holds no secret."""


def run(*words: str) -> subprocess.CompletedProcess[str]:
    env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    return subprocess.run(
        words,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )


def require(*words: str) -> str:
    done = run(*words)
    if done.returncode:
        logger.error("%s failed:\n%s%s", " ".join(words), done.stdout, done.stderr)
        raise Blocked(f"{words[0]} failed: see juju debug-log")
    return done.stdout


def plain_word(what: str, value: object) -> str:
    if not PLAIN_WORD.fullmatch(str(value)):
        raise Blocked(f"{what} must be ASCII, with no space, quote or line break")
    return str(value)


def write_private(path: Path, text: str) -> bool:
    """Replace a file in one step, and return whether it changed."""
    if path.exists() and path.read_bytes() == text.encode():
        return False
    partial = path.with_name(f"{path.name}.partial")
    partial.unlink(missing_ok=True)
    partial.touch(0o600)
    partial.write_text(text)
    partial.replace(path)
    return True


def url_of(relation: ops.Relation) -> str | None:
    """The address of the first unit that has given one, by the http interface."""
    for unit in sorted(relation.units, key=lambda unit: unit.name):
        data = relation.data[unit]
        host, port = data.get("hostname"), data.get("port")
        if not host or not port:
            continue
        if not HOST_NAME.fullmatch(host) or not re.fullmatch(r"[0-9]{1,5}", port):
            raise Blocked(f"the {relation.name} relation gave a bad hostname or port")
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    return None


def check_machine() -> ops.StatusBase:
    """The first failure of `ehprof check`, else its first warning."""
    try:
        checks = json.loads(run("ehprof", "check", "--json").stdout)["checks"]
    except (OSError, ValueError, KeyError):
        return ops.BlockedStatus("ehprof check gave no report")
    for level, status in (("failed", ops.BlockedStatus), ("warning", ops.ActiveStatus)):
        for check in checks:
            if check["status"] == level:
                fix = f": {check['fix']}" if check.get("fix") else ""
                return status(f"{check['id']}: {check['detail']}{fix}")
    return ops.ActiveStatus("this machine can be profiled")


class EhprofCharm(ops.CharmBase):
    """Each event brings the machine into line with all that Juju says of it."""

    stored = ops.StoredState()  # type: ignore[no-untyped-call]  # untyped in ops

    def __init__(self, framework: ops.Framework) -> None:
        super().__init__(framework)
        self.stored.set_default(installed=False, stale=False, problem="")
        events = [self.on.config_changed, self.on.secret_changed, self.on.update_status]
        for name in DESTINATIONS:
            on = self.on[name]
            events += [on.relation_changed, on.relation_departed, on.relation_broken]
        for event in events:
            framework.observe(event, self.reconcile)
        # A new resource comes as an upgrade of the charm.
        framework.observe(self.on.install, self.reinstall)
        framework.observe(self.on.upgrade_charm, self.reinstall)
        framework.observe(self.on.remove, self.remove)
        framework.observe(self.on.collect_unit_status, self.collect_status)

    def reinstall(self, event: ops.EventBase) -> None:
        self.stored.installed = False
        self.reconcile(event)

    def reconcile(self, _: ops.EventBase) -> None:
        try:
            if not self.stored.installed:
                self.install()
                self.stored.installed = True
            self.configure()
            self.stored.problem = ""
        except Blocked as problem:
            self.stored.problem = str(problem)

    def resource(self, name: str) -> str | None:
        try:
            path = self.model.resources.fetch(name)
        except (ops.ModelError, NameError):
            return None
        return str(path) if path.stat().st_size else None

    def install(self) -> None:
        self.unit.status = ops.MaintenanceStatus("installing ehprof")
        files = {name: self.resource(name) for name in PACKAGES}
        module = files["module"]
        # A stale source fails the update, though the others' lists arrive.
        run(*APT_GET, "update")
        wanted = [files[name] or package for name, package in PACKAGES.items()]
        if not module or "dkms" in require("dpkg-deb", "--field", module, "Package"):
            wanted.append(f"linux-headers-{os.uname().release}")
        keep_settings = "-oDPkg::Options::=--force-confold"
        options = [keep_settings, "--allow-downgrades", "--no-install-recommends"]
        require(*APT_GET, *options, "install", "ca-certificates", *wanted)

    def tokens(self) -> dict[str, str]:
        if not (uri := self.config.get("tokens")):
            return {}
        try:
            return self.model.get_secret(id=str(uri)).get_content(refresh=True)
        except ops.ModelError:
            raise Blocked("cannot read the tokens: run juju grant-secret") from None

    def destination(
        self, name: str, files: dict[Path, str]
    ) -> list[tuple[str, object]]:
        """The settings for one server. Adds the files that they name to `files`."""
        settings: list[tuple[str, object]] = []
        if url := self.config.get(name):
            settings.append((name, url))
            if token := self.tokens().get(f"{name}-token"):
                path = CONFIG_FOLDER / f"juju-{name}-token"
                files[path] = plain_word(f"{name}-token", token.strip())
                settings.append((f"{name}-token-file", path))
        elif url := next(filter(None, map(url_of, self.model.relations[name])), None):
            settings.append((name, url))
        if settings and (tenant := self.config.get("tenant")):
            settings.append((f"{name}-tenant", tenant))
        return settings

    def configure(self) -> None:
        files: dict[Path, str] = {}
        settings = [s for name in DESTINATIONS for s in self.destination(name, files)]
        if not settings:
            require("systemctl", "disable", "--now", "ehprof")
            raise Blocked("set pyroscope or otlp, or add one of those relations")
        settings.append(("frequency", self.config["frequency"]))
        settings += [("label", x) for x in str(self.config.get("labels", "")).split()]
        lines = [f'{key} = "{plain_word(key, value)}"\n' for key, value in settings]
        text = "".join(["# Juju writes this file: use juju config.\n", *lines])

        self.check_settings(text, files)
        for path, content in {**files, CONFIG_FOLDER / "ehprof.conf": text}.items():
            if write_private(path, content):
                self.stored.stale = True
        for path in {*CONFIG_FOLDER.glob("juju-*-token")} - {*files}:
            path.unlink()
        require("systemctl", "enable", "ehprof")
        require("systemctl", "restart" if self.stored.stale else "start", "ehprof")
        self.stored.stale = False

    def check_settings(self, text: str, files: dict[Path, str]) -> None:
        """Tries them as copies, so that a mistake leaves the service as it is."""
        with tempfile.TemporaryDirectory(dir=CONFIG_FOLDER) as folder:
            for path, content in files.items():
                Path(folder, path.name).write_text(content)
                text = text.replace(f'"{path}"', f'"{folder}/{path.name}"')
            trial = Path(folder, "ehprof.conf")
            trial.write_text(text)
            done = run("ehprof", "serve", "--check-config", "--config", str(trial))
        if done.returncode:
            reason = done.stderr.partition("\n")[0]
            raise Blocked(re.sub(r".*ehprof\.conf:\d+: ", "", reason) or "bad settings")

    def remove(self, _: ops.RemoveEvent) -> None:
        run("systemctl", "disable", "--now", "ehprof")
        for path in CONFIG_FOLDER.glob("juju-*-token"):
            path.unlink()
        # apt-get refuses the whole list for one name that it does not know.
        patterns = [*PACKAGES.values(), "ehprof-module-*"]
        known = run("dpkg-query", "--show", "--showformat=${Package}\n", *patterns)
        run(*APT_GET, "purge", *known.stdout.split())
        self.stored.installed = False

    def collect_status(self, event: ops.CollectStatusEvent) -> None:
        """Of two that block, Juju shows the first, so causes go before effects."""
        machine = check_machine() if self.stored.installed else None
        if isinstance(machine, ops.BlockedStatus):
            event.add_status(machine)
        if self.stored.problem:
            event.add_status(ops.BlockedStatus(str(self.stored.problem)))
        elif machine and run("systemctl", "is-active", "ehprof").returncode:
            event.add_status(ops.BlockedStatus("stopped: see journalctl -u ehprof"))
        event.add_status(machine or ops.MaintenanceStatus("ehprof is not installed"))


if __name__ == "__main__":
    ops.main(EhprofCharm)
