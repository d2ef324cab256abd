# SPDX-License-Identifier: GPL-2.0-or-later
"""`serve -e heap`, which needs no module, and what becomes of its profiles."""

import contextlib
import os
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from harness import build_workload, free_port, servers, wait_until
from harness.heap import MIB, TYPES, by_leaf, library, paused, resume
from harness.pprof import Pprof
from harness.service import fetch, profiles_in

STEPS = ["start-up", "pause", "forms", "pause"]
# The service sees no other process of the host, and has a /run of its own.
UNSHARE = ["unshare", "--map-root-user", "--pid", "--mount-proc", "--kill-child"]


def child_of(process):
    children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
    return int(wait_until(children.read_text))


@contextlib.contextmanager
def served(ehprof, folder, *flags):
    """Gives the listener's address, once the workload has run all its steps."""
    if subprocess.run([*UNSHARE, "true"], check=False).returncode:
        pytest.skip("needs user, mount and pid namespaces")
    port, log = free_port(), folder / "log"
    script = 'mount -t tmpfs none /run && LD_PRELOAD=$0 EHPROF_HEAP_RATE=8K exec "$@"'
    program = [*UNSHARE, "sh", "-c", script, library(), build_workload("heaps"), *STEPS]
    command = [ehprof.path, "serve", "-e", "heap", "--interval", 0.5, "--listen", port]
    command += ["--spool", "memory", "--snapshot-on", "none", "--output-dir", "out"]

    def profiles():
        assert service.poll() is None, log.read_text()
        return profiles_in(folder / "out")

    with paused(*program, env=os.environ, cwd=folder) as process, log.open("w") as out:
        enter = ["nsenter", "-t", child_of(process), "-U", "-p", "-m", "-w"]
        words = [*enter, "--preserve-credentials", *command, *flags]
        with subprocess.Popen(list(map(str, words)), stderr=out) as service:
            try:
                wait_until(lambda: any(p.samples for p in profiles()))
                assert resume(process) == b"paused\n"
                wait_until(lambda: sum(map(has_forms, profiles())) > 1)
                yield f"http://127.0.0.1:{port}"
            finally:
                if service.poll() is None:
                    os.kill(child_of(service), signal.SIGTERM)
    assert not service.returncode and "level=error" not in log.read_text()


def has_forms(profile):
    return "by_mremap" in by_leaf(profile)


def test_routes_and_files_count_each_block_once(ehprof, tmp_path):
    def check(profile):
        in_use, allocated = by_leaf(profile), by_leaf(profile, "alloc_space")
        assert (in_use["start_up"], in_use["by_malloc"]) == (4 * MIB, MIB)
        assert (allocated["start_up"], allocated["freed"]) == (0, 2 * MIB)
        assert not in_use["freed"] and profile.period_type == ("space", "bytes")

    with served(ehprof, tmp_path) as url:
        for route in ("heap", "allocs", "heap"):
            check(Pprof.decode(fetch(f"{url}/debug/pprof/{route}").read()))
        for route, has_site in {"heap": False, "allocs": True}.items():
            text = fetch(f"{url}/debug/pprof/{route}?format=folded").read().decode()
            assert (f";freed {2 * MIB}\n" in text) == has_site, text
        part = Pprof.decode(fetch(f"{url}/debug/pprof/heap?seconds=0.1").read())
        assert has_forms(part) and not by_leaf(part, "alloc_space")
        assert b"freed" in fetch(f"{url}/debug/pprof/history?format=folded").read()
        assert b"Metrics" in fetch(f"{url}/").read()
    ehprof("report", "-o", "all.pb.gz", "out", cwd=tmp_path)
    check(Pprof.decode((tmp_path / "all.pb.gz").read_bytes()))


def test_a_long_upload_interval_has_the_last_state(ehprof, tmp_path, receiver):
    flags = ["--pyroscope", receiver.url, "--upload-interval", 600]
    with served(ehprof, tmp_path, *flags):
        pass
    (push,) = receiver.series
    assert (push.labels["__name__"], push.labels["__delta__"]) == ("memory", "false")
    assert by_leaf(push.profile)["start_up"] == 4 * MIB
    assert by_leaf(push.profile, "alloc_space")["freed"] == 2 * MIB


def test_otlp_leaves_pyroscope_to_take_the_name_of_the_samples(
    ehprof, tmp_path, receiver
):
    with served(ehprof, tmp_path, "--otlp", receiver.url, "--upload-interval", 600):
        pass
    profiles = [series.profile for series in receiver.series]
    assert [profile.types[0][0] for profile in profiles] == TYPES
    for profile in profiles:
        assert (profile.period_type, profile.period) == (("space", "bytes"), 0)
        assert {sample.labels["__name__"] for sample in profile.samples} == {"memory"}


@pytest.fixture(scope="module", params=["v1", "v2"])
def pyroscope(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pyroscope")
    with servers.pyroscope(folder, storage=request.param) as port:
        yield port


@pytest.mark.full
@pytest.mark.parametrize("route", ["push", "ingest", "otlp"])
def test_pyroscope_has_the_totals_of_the_folder(ehprof, tmp_path, pyroscope, route):
    url = f"http://127.0.0.1:{pyroscope}"
    flags = ["--pyroscope", url, "--pyroscope-route", route]
    if route == "otlp":
        flags = ["--otlp", url]
    with served(ehprof, tmp_path, *flags, "--label", f"route={route}"):
        pass
    for kind in TYPES:
        pushed = sum(
            (by_leaf(p, kind) for p in profiles_in(tmp_path / "out")), Counter()
        )
        unit = "bytes" if kind.endswith("space") else "count"
        query = pyroscope, f'{{route="{route}"}}', f"memory:{kind}:{unit}:space:bytes"
        servers.expect_leaves(*query, pushed)
        print(route, kind, pushed.total())
