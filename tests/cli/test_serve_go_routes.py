# SPDX-License-Identifier: GPL-2.0-or-later
"""The routes that a scraper of Go programs asks for."""

import pytest
from harness import wait_until
from harness.pprof import Pprof
from harness.service import fetch

CONTENTION = [("contentions", "count"), ("delay", "nanoseconds")]
OFF_CPU = [("samples", "count"), ("off_cpu", "nanoseconds")]


def pull(service, route):
    return Pprof.decode(fetch(f"{service.url}/debug/pprof/{route}").read())


@pytest.mark.parametrize(
    ("route", "event", "types"),
    [("mutex", "mutex", CONTENTION), ("block", "off-cpu", OFF_CPU)],
)
def test_totals_grow_and_have_the_types_of_go(serve, tmp_path, route, event, types):
    steady = Pprof(types, period_type=types[1])
    steady.add(["main", "hold"], 3, process="app", pid="7").save(tmp_path / "steady")
    service = serve("-e", event)
    (first,) = pull(service, route).samples
    wait_until(lambda: pull(service, route).samples[0].values[0] > first.values[0] + 6)
    totals = pull(service, route)
    assert (list(totals.types), totals.period_type) == (CONTENTION, CONTENTION[0])
    (sample,) = totals.samples
    assert sample.names == ["main", "hold"] and sample.labels == first.labels
    assert sample.values[1] == sample.values[0] * steady.period
    (part,) = pull(service, f"{route}?seconds=0.05").samples
    assert part.values == [3, 3 * steady.period]


def test_what_is_not_sampled_is_empty_and_says_why(serve):
    service = serve()
    for route, event in {"mutex": "mutex", "block": "off-cpu"}.items():
        profile = pull(service, route)
        assert not profile.samples and list(profile.types) == CONTENTION
        assert f"-e {event}" in profile.comments[0]
    for route in ("heap", "allocs"):
        profile = pull(service, route)
        assert not profile.samples and profile.types[3] == ("inuse_space", "bytes")
        assert "-e heap" in profile.comments[0]
