# SPDX-License-Identifier: GPL-2.0-or-later
"""A real Parca, Alloy and Collector, which scrape the service or relay its pushes."""

import time

import pytest
from harness import wait_until
from harness.programs import free_port
from harness.receiver import Answer, one_hour_window
from harness.servers import alloy, collector, parca, parca_leaves
from harness.service import busy, leaves_in, profile_of, services_of, write_entry
from vmlib.host import ROOT

pytestmark = pytest.mark.full


def test_real_parca_scrapes_the_endpoint(serve, tmp_path):
    (tmp_path / "token").write_text("sesame")
    service = busy(serve("--listen-token-file", "token", "--interval", 60))
    with parca(tmp_path, service.port, "sesame") as port:
        leaves = wait_until(lambda: parca_leaves(port, '{job="ehprof"}'))
    assert leaves.keys() == {"hot", "cold"} and leaves["hot"] == 3 * leaves["cold"]


def test_real_collector_passes_refusals_back(serve, receiver, tmp_path):
    write_entry(tmp_path / "spool/otlp", 1, profile_of("old"), time.time() - 7200)
    receiver.policy = lambda request: Answer(503)
    with collector(tmp_path, receiver.url) as port:
        service = serve("--otlp", f"http://127.0.0.1:{port}")
        service.feed(services_of("web", "db"))
        assert "HTTP 503" in service.logged("cannot deliver")["error"]
        receiver.policy = one_hour_window
        service.drain("otlp")
    assert receiver.leaves() == {"web": 1, "db": 1}
    assert leaves_in(tmp_path / "spool/otlp/late") == {"old": 1}


def alloy_snippets(receiver):
    """Those of the manual: the writer, the relay and the scraper."""
    manual = (ROOT / "docs/destinations.md").read_text()
    manual = manual.replace("http://pyroscope:4040", receiver.url)
    return [part.split("```")[0] for part in manual.split("```alloy")[1:]]


@pytest.mark.parametrize("route", ["push", "ingest"])
def test_real_alloy_relays_pushes(serve, receiver, tmp_path, route):
    writer, relay, _ = alloy_snippets(receiver)
    port = free_port()
    with alloy(tmp_path, writer + relay.replace("9999", str(port))):
        url = f"http://127.0.0.1:{port}"
        service = serve("--pyroscope", url, "--pyroscope-route", route)
        service.feed(services_of("web", "db"))
        service.drain()
    assert receiver.leaves() == {"web": 1, "db": 1}
    assert {s.labels["service_name"] for s in receiver.series} == {"web", "db"}


def test_real_alloy_scrapes_the_endpoint(serve, receiver, tmp_path):
    writer, _, scraper = alloy_snippets(receiver)
    service = busy(serve("--interval", 60))
    with alloy(tmp_path, writer + scraper.replace("6060", str(service.port))):
        leaves = wait_until(receiver.leaves, 90)
    assert leaves.keys() == {"hot", "cold"} and leaves["hot"] == 3 * leaves["cold"]
    assert {s.labels["service_name"] for s in receiver.series} == {"machine"}
    samples = receiver.series[0].profile.samples
    assert {sample.labels["executable"] for sample in samples} == {"web", "<b>db"}
