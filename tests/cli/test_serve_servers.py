# SPDX-License-Identifier: GPL-2.0-or-later
"""The limits of a real Pyroscope, met with made-up profiles."""

import hashlib
import signal
import time

import pytest
from harness import free_port, wait_until
from harness.pprof import Pprof
from harness.servers import (
    check_totals,
    make_certificate,
    nginx,
    pyroscope,
    pyroscope_leaves,
)
from harness.service import leaves_in, profile_of, write_entry

pytestmark = [
    pytest.mark.full,
    pytest.mark.parametrize("route", ["push", "ingest", "otlp"]),
]
PERIOD = Pprof.period


@pytest.fixture(scope="module", params=["v1", "v2"])
def port(request, tmp_path_factory):
    limits = [
        "-distributor.ingestion-rate-limit-mb=0.05",
        "-distributor.ingestion-burst-size-mb=0.1",
        "-validation.max-profile-stacktrace-samples=700",
    ]
    folder = tmp_path_factory.mktemp("pyroscope")
    with pyroscope(folder, *limits, storage=request.param) as port:
        yield port


@pytest.fixture
def send(request, serve, port, route):
    """Delivers profiles, and returns the service and a way to query them."""
    name = "otlp" if route == "otlp" else "pyroscope"
    flags = [] if route == "otlp" else ["--pyroscope-route", route]
    flags += [f"--{name}", f"http://127.0.0.1:{port}"]

    def deliver(*profiles, more=()):
        service = serve(*flags, *more, "--label", f"test={request.node.name}")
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


def test_merged_and_thinned_uploads_keep_their_total(send, port, route, request):
    profile = Pprof().add(["main", "heavy"], 300, process="web")
    for n in range(600):
        profile.add(["main", hashlib.sha256(b"%d" % n).hexdigest()], 1, process="web")
    flags = ["--upload-interval", 1, "--upload-budget", 8000 * 86400]
    service = send(profile, profile, more=flags)
    selector = f'{{test="{request.node.name}"}}'
    wait_until(lambda: pyroscope_leaves(port, selector).total() >= 1800 * PERIOD)
    leaves = pyroscope_leaves(port, selector)
    assert leaves.total() == 1800 * PERIOD and leaves["heavy"] == 600 * PERIOD
    assert len(leaves) < 400 and "level=error" not in service.text()


def test_upload_of_hours_is_taken(send, port, route, tmp_path):
    name = f"long-{route}"
    spool = tmp_path / "spool" / ("otlp" if route == "otlp" else "pyroscope")
    profile = Pprof(duration_ns=3 * 3600 * 10**9).add(["f"], 1, service_name=name)
    write_entry(spool, 1, profile, time.time() - 3 * 3600)
    send()
    expect(port, f'{{service_name="{name}"}}', {"f": PERIOD})


@pytest.mark.parametrize("action", ["keep", "restamp"])
def test_profile_older_than_its_window(send, port, route, tmp_path, action):
    name = f"late-{route}-{action}"
    spool = tmp_path / "spool" / ("otlp" if route == "otlp" else "pyroscope")
    profile = Pprof().add(["old"], 1, service_name=name)
    write_entry(spool, 1, profile, time.time() - 7200)
    send(profile_of("new"), more=["--late-profiles", action]).logged("a late profile")
    stored = {"old": PERIOD} if action == "restamp" else {}
    expect(port, f'{{service_name="{name}",delayed="true"}}', stored)
    assert leaves_in(spool / "late") == ({} if stored else {"old": 1})


@pytest.mark.parametrize("storage", ["v1", "v2"])
def test_totals_match_the_folder_through_outages(serve, tmp_path, route, storage):
    def feed(tag):
        profile = Pprof()
        for name, size in [("large", 400), ("medium", 150), ("small", 3)]:
            for n in range(size):
                profile.add(["main", f"{name}_{tag}_{n:030}"], 1 + n % 3, process=name)
        service.feed(profile, profile)

    make_certificate(tmp_path, "server")
    front, back = free_port(), free_port()
    to = "otlp" if route == "otlp" else "pyroscope"
    flags = [f"--{to}", f"https://127.0.0.1:{front}", f"--{to}-ca-file", "server.pem"]
    flags += [] if route == "otlp" else ["--pyroscope-route", route]
    flags += ["--output-dir", "out", "--max-push-size", "8K", "--interval", 0.5]
    service = serve(*flags)
    with nginx(tmp_path, front, back, verify="off"):
        feed("before-the-server")
        wait_until(lambda: "HTTP 502" in service.text())
    with pyroscope(tmp_path, storage=storage, port=back):
        with nginx(tmp_path, front, back, verify="off"):
            feed("working")
        feed("no-proxy")
        with nginx(tmp_path, front, back, verify="on"):
            feed("refused")
            service.process.send_signal(signal.SIGHUP)
            wait_until(lambda: "No required SSL certificate" in service.text())
        with nginx(tmp_path, front, back, verify="off"):
            service.process.send_signal(signal.SIGHUP)
            feed("after")
            service.drain(to)
        service.drain("output-dir")
        totals = check_totals(back, tmp_path / "out")
    assert totals == {
        "large": 7990 * PERIOD,
        "medium": 3000 * PERIOD,
        "small": 60 * PERIOD,
    }
