# SPDX-License-Identifier: GPL-2.0-or-later
"""Options, markers and fixtures of every test. docs/testing.md describes them."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import NamedTuple

import pytest
from harness import Guest, Options, Reader, build_workload
from vmlib.arch import ARCHES

pytest_plugins = ["harness.browser", "harness.service_fixtures"]

IDLE_GUESTS = 12


class Target(NamedTuple):
    arch: str
    kernel: str

    def __str__(self):
        return f"{self.arch}-{Path(self.kernel).name}"


def parse_target(text):
    arch, _, kernel = text.partition(":")
    if arch not in ARCHES:
        raise ValueError(text)
    return Target(arch, kernel or ARCHES[arch].default_kernel)


def pytest_addoption(parser):
    add = parser.getgroup("ehprof").addoption
    add("--arch", default="x86_64", choices=list(ARCHES), help="the main guest's")
    add("--kernel", default="", help="the main guest's suite or built tree")
    add("--full", action="store_true", help="run the tests marked full too")
    for flag, text in (("--smoke-on", "smoke tests"), ("--also-on", "guest tests")):
        add(
            flag,
            action="append",
            default=[],
            metavar="ARCH:KERNEL",
            help=f"run the {text} in this guest too",
        )


def targets_of(config, node):
    """The main guest runs every test, and the others their part."""
    marker = node.get_closest_marker("arch")
    if marker and marker.kwargs.get("each"):
        return list(map(parse_target, marker.args))
    texts = [f"{config.option.arch}:{config.option.kernel}"]
    smoke = node.get_closest_marker("smoke")
    if smoke:
        texts += config.option.smoke_on
    if smoke or not node.get_closest_marker("full"):
        texts += config.option.also_on
    return list(dict.fromkeys(map(parse_target, texts)))


def pytest_generate_tests(metafunc):
    if "target" not in metafunc.fixturenames:
        return
    main, *others = targets_of(metafunc.config, metafunc.definition)
    for marker in metafunc.definition.iter_markers("arch"):
        others = [target for target in others if target.arch in marker.args]
        if main.arch not in marker.args:
            skip = pytest.mark.skip(reason=f"needs --arch {' or '.join(marker.args)}")
            main = others.pop(0) if others else pytest.param(main, marks=skip)
            break
    metafunc.parametrize("target", [main, *others], ids=str)


def is_slow(item):
    return item.get_closest_marker("full") and not item.get_closest_marker("quick")


def pytest_collection_modifyitems(config, items):
    if not config.option.full:
        slow = [item for item in items if is_slow(item)]
        config.hook.pytest_deselected(items=slow)
        items[:] = [item for item in items if item not in slow]

    def target_name(item):
        params = item.callspec.params if hasattr(item, "callspec") else {}
        return str(params.get("target", "")).replace("x86_64", "amd64")

    # One kernel after another, so that each boots once.
    items.sort(key=target_name)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """A kernel warning fails the test during which it appeared."""
    try:
        return (yield)
    finally:
        for guest in getattr(item, "guests", []):
            if faults := guest.kernel_faults():
                guest.close()
                pytest.fail(f"the kernel reported a fault:\n{faults}", pytrace=False)


@pytest.fixture(scope="session")
def ehprof():
    """The reader on the host."""
    return Reader()


@pytest.fixture(scope="session")
def running_guests():
    guests = []
    yield guests
    for guest in guests:
        guest.close()


@pytest.fixture
def guest_options(request, target, tmp_path_factory):
    request.node.guests = []
    fields = {"shares": [tmp_path_factory.getbasetemp()]}
    for marker in reversed(list(request.node.iter_markers("guest"))):
        fields |= marker.kwargs
    arch = ARCHES[target.arch]
    if arch.suite and not arch.native:
        markers = request.node.iter_markers("packages")
        fields["packages"] = sorted(name for marker in markers for name in marker.args)
    return Options(target.arch, target.kernel, **fields)


@pytest.fixture
def vm(request, guest_options, running_guests, tmp_path):
    """A guest that other tests use too, with the module loaded, in tmp_path."""
    running_guests[:] = [guest for guest in running_guests if guest.alive]
    guest = next((g for g in running_guests if g.options == guest_options), None)
    if guest:
        running_guests.remove(guest)
        guest.pause(False)
    else:
        guest = Guest(guest_options)
    running_guests.append(guest)
    if len(running_guests) > IDLE_GUESTS:
        running_guests.pop(0).close()
    request.node.guests.append(guest)
    guest.cwd = tmp_path
    if guest_options.build and guest_options.load_module:
        guest.load_module()
    yield guest
    if guest.alive and guest.kill_jobs():
        guest.pause(True)
    else:
        guest.close()


@pytest.fixture
def fresh_vm(request, guest_options, tmp_path):
    """Boots a guest for this test alone; keywords change its Options."""
    guests = []

    def boot(**changes):
        changes["shares"] = [*guest_options.shares, *changes.get("shares", ())]
        guest = Guest(dataclasses.replace(guest_options, **changes))
        guest.cwd = tmp_path
        guests.append(guest)
        request.node.guests.append(guest)
        return guest

    yield boot
    for guest in guests:
        guest.close()


@pytest.fixture
def workload(target):
    """Compiles a file of tests/workloads for the guest."""
    return lambda source, *flags: build_workload(source, *flags, arch=target.arch)
