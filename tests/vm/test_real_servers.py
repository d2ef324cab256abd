# SPDX-License-Identifier: GPL-2.0-or-later
"""A guest's profiles in a real Pyroscope and OpenTelemetry Collector."""

import signal
from collections import Counter

import pytest
from harness import HOST_ADDRESS, servers, wait_until
from harness.service import STEADY_GUEST, profiles_in

pytestmark = [pytest.mark.full, pytest.mark.guest(**STEADY_GUEST)]
SECONDS = 5
# As Pyroscope names the wall-clock profiles of Java and Node.js.
WALL_TYPE = "wall:wall:nanoseconds:wall:nanoseconds"


@pytest.fixture(scope="module")
def pyroscope(tmp_path_factory):
    with servers.pyroscope(tmp_path_factory.mktemp("pyroscope")) as port:
        yield port


def profile_with(vm, command, *flags):
    """Returns what `command` prints."""
    job = vm.start(["ehprof", "serve", "--spool", "memory", "--interval", 3, *flags])
    job.wait_for("msg=started")
    printed = vm.run(command).stdout
    job.signal(signal.SIGTERM)
    done = job.wait()
    assert done.returncode == 0 and "level=error" not in done.stderr, done.stderr
    return printed


def check_split(leaves, seconds):
    share = leaves["heavy"] / (leaves["heavy"] + leaves["light"])
    print(f"heavy {share:.1%}; {leaves.total() / 1e9:.2f} of {seconds:.2f} CPU s")
    assert share == pytest.approx(0.75, abs=0.03)
    assert leaves.total() / 1e9 == pytest.approx(seconds, rel=0.05)


@pytest.mark.parametrize("route", ["push", "ingest", "otlp", "collector"])
def test_pyroscope_shows_the_split_and_the_time(
    vm, workload, pyroscope, route, tmp_path
):
    def check(*flags):
        command = [workload("two_shares"), SECONDS]
        seconds = float(
            profile_with(vm, command, "-F", 97, "--label", f"route={route}", *flags)
        )
        selector = f'{{service_name="two_shares",route="{route}"}}'
        wait_until(lambda: servers.pyroscope_leaves(pyroscope, selector)["light"])
        # A collector may still hold the last profile.
        wait_until(
            lambda: (
                servers.pyroscope_leaves(pyroscope, selector).total() > 0.95e9 * seconds
            ),
            30,
        )
        check_split(servers.pyroscope_leaves(pyroscope, selector), seconds)

    url = f"http://{HOST_ADDRESS}:{pyroscope}"
    if route == "collector":
        with servers.collector(tmp_path, f"http://127.0.0.1:{pyroscope}") as port:
            check("--otlp", f"http://{HOST_ADDRESS}:{port}")
    elif route == "otlp":
        check("--otlp", url)
    else:
        check("--pyroscope", url, "--pyroscope-route", route)


@pytest.mark.parametrize("storage", ["v1", "v2"])
def test_pyroscope_has_the_time_that_the_folder_has(vm, tmp_path, storage):
    command = "for i in $(seq 8); do ls -lR /usr/include | sort | gzip; done >/dev/null"
    with servers.pyroscope(tmp_path, storage=storage) as port:
        flags = ["--pyroscope", f"http://{HOST_ADDRESS}:{port}", "--spool", tmp_path]
        flags += ["--output-dir", tmp_path / "out", "--max-push-size", "8K", "-F", 97]
        profile_with(vm, command, *flags)
        totals = servers.check_totals(port, tmp_path / "out")
    print(totals)
    assert totals["ls"]


def test_pyroscope_lists_the_other_events(vm, pyroscope):
    url = f"http://{HOST_ADDRESS}:{pyroscope}"
    command = "for i in $(seq 10); do sleep 0.1; done"
    flags = [
        "-e",
        "off-cpu,page-faults,wall",
        "-F",
        97,
        "--pyroscope",
        url,
        "--otlp",
        url,
    ]
    profile_with(vm, command, *flags)
    for selector, kind in [
        ('{__otel__!="true",state="sleeping"}', WALL_TYPE),
        ('{__otel__="true",state="sleeping"}', WALL_TYPE),
        ('{__otel__!="true"}', "off_cpu:off_cpu:nanoseconds:off_cpu:nanoseconds"),
        ('{__otel__="true"}', "off_cpu:off_cpu:nanoseconds::"),
        ('{__otel__!="true"}', "page_faults:page_faults:count:page_faults:count"),
        ('{__otel__="true"}', "page_faults:page_faults:count:page_faults:count"),
    ]:
        assert wait_until(
            lambda s=selector, k=kind: servers.pyroscope_leaves(pyroscope, s, k), 30
        )


def test_pyroscope_has_the_heap_and_mutex_totals_of_the_folder(
    vm, workload, pyroscope, tmp_path
):
    url = f"http://{HOST_ADDRESS}:{pyroscope}"
    leaker = f"LD_PRELOAD=/vm/bin/libehprof-heap.so {workload('heaps')} serve 5000"
    flags = ["-e", "heap,mutex", "--pyroscope", url, "--otlp", url]
    flags += ["--output-dir", tmp_path / "out", "--label", "test=totals"]
    profile_with(vm, f"{leaker} & {workload('contention')}; wait", *flags)
    for kind, leaf in [
        ("memory:inuse_space:bytes:space:bytes", "lose"),
        ("memory:alloc_space:bytes:space:bytes", "borrow"),
        ("mutex:contentions:count:contentions:count", "[lock: table_lock]"),
        ("mutex:delay:nanoseconds:contentions:count", "[lock: table_lock]"),
    ]:
        pushed = Counter()
        for profile in profiles_in(tmp_path / "out"):
            for sample in profile.samples:
                values = dict(zip(dict(profile.types), sample.values, strict=True))
                pushed[sample.names[-1]] += values.get(kind.split(":")[1], 0)
        assert pushed[leaf]
        for route in ('__otel__="true"', '__otel__!="true"'):
            selector = f'{{test="totals",{route}}}'
            servers.expect_leaves(pyroscope, selector, kind, +pushed)
            print(kind, route, pushed.total())
