# SPDX-License-Identifier: GPL-2.0-or-later
"""The limits of a real Pyroscope, met with made-up profiles."""

import time

import pytest
from harness import wait_until
from harness.pprof import Pprof
from harness.servers import pyroscope, pyroscope_leaves
from harness.service import profile_of, write_parcel

pytestmark = [
    pytest.mark.full,
    pytest.mark.parametrize("route", ["push", "ingest", "otlp"]),
]
PERIOD = Pprof.period


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    limits = [
        "-distributor.ingestion-rate-limit-mb=0.05",
        "-distributor.ingestion-burst-size-mb=0.1",
        "-validation.max-profile-stacktrace-samples=700",
    ]
    with pyroscope(tmp_path_factory.mktemp("pyroscope"), *limits) as port:
        yield port


@pytest.fixture
def send(request, serve, port, route):
    """Delivers profiles, and returns the service and a way to query them."""
    name = "otlp" if route == "otlp" else "pyroscope"
    flags = [] if route == "otlp" else ["--pyroscope-route", route]
    flags += [f"--{name}", f"http://127.0.0.1:{port}"]

    def deliver(*profiles):
        service = serve(*flags, "--label", f"test={request.node.name}")
        service.feed(*profiles)
        service.drain(name)
        return service

    return deliver


def expect(port, selector, leaves, *kind):
    wait_until(lambda: pyroscope_leaves(port, selector, *kind).keys() >= leaves.keys())
    assert pyroscope_leaves(port, selector, *kind) == leaves


def test_every_sample_counts_once_through_its_limits(send, port, route, request):
    profile, leaves = Pprof(), {}
    for service, size in [("large", 1500), *((f"small{n}", 150) for n in range(20))]:
        for leaf in (f"{service}_{n}_{'x' * 40}" for n in range(size)):
            profile.add(["main", leaf], 1, process=service)
            leaves[leaf] = PERIOD
    assert "HTTP 429" in send(profile).text()
    expect(port, f'{{test="{request.node.name}"}}', leaves)


def test_deep_stack_keeps_its_leaf(send, port, route, request):
    send(Pprof().add([f"level{n}" for n in range(1050)], 1))
    expect(port, f'{{test="{request.node.name}"}}', {"level1049": PERIOD})


def test_profile_older_than_its_window_arrives(send, port, route, tmp_path):
    profile = Pprof().add(["old"], 1, service_name=f"late-{route}")
    name = "otlp" if route == "otlp" else "pyroscope"
    write_parcel(tmp_path / "spool" / name, 1, profile, time.time() - 7200)
    send(profile_of("new")).logged("sent a late profile")
    expect(port, f'{{service_name="late-{route}",delayed="true"}}', {"old": PERIOD})
