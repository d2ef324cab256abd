# SPDX-License-Identifier: GPL-2.0-or-later
"""Real servers on loopback, from the programs that the environment names."""

from __future__ import annotations

import base64
import contextlib
import json
import os
import pwd
import shutil
import signal
import socket
import subprocess
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import pytest
from vmlib.host import ROOT

from .pprof import Pprof, message
from .programs import free_port, wait_until
from .service import fetch, profiles_in

LOOPBACK = "127.0.0.1"
CPU_TYPE = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"


@contextlib.contextmanager
def _running(
    variable: str, folder: Path, flags: Sequence[str], health: str
) -> Iterator[None]:
    program = os.environ.get(variable)
    if not program:
        pytest.skip(f"set {variable} to the server's program")
    log = folder / f"{Path(program).name}.log"

    def ready() -> bool:
        assert process.poll() is None, log.read_text()[-3000:]
        with contextlib.suppress(OSError):
            return bool(fetch(health))
        return False

    with log.open("w") as out:
        process = subprocess.Popen(
            [program, *flags], cwd=folder, stdout=out, stderr=out, env={}
        )
    try:
        wait_until(ready, 300)
        yield
    finally:
        process.kill()
        process.wait()


@contextlib.contextmanager
def pyroscope(
    folder: Path, *more: str, storage: str = "v2", port: int = 0
) -> Iterator[int]:
    """Gives its port."""
    port, raft = port or free_port(), f"{LOOPBACK}:{free_port()}"
    grpc = free_port()
    addresses = """server.http-listen-address server.grpc-listen-address
        memberlist.bind-addr memberlist.advertise-addr query-frontend.instance-addr
        ingester.lifecycler.addr segment-writer.lifecycler.addr
        distributor.ring.instance-addr compactor.ring.instance-addr
        query-scheduler.ring.instance-addr overrides-exporter.ring.instance-addr
        store-gateway.sharding-ring.instance-addr"""
    flags = [
        "-usage-stats.enabled=false",
        "-self-profiling.disable-push",
        f"-architecture.storage={storage}",
        *(f"-{name}={LOOPBACK}" for name in addresses.split()),
        f"-server.http-listen-port={port}",
        f"-server.grpc-listen-port={grpc}",
        f"-memberlist.bind-port={free_port()}",
        f"-metastore.address={LOOPBACK}:{grpc}",
        f"-query-backend.address={LOOPBACK}:{grpc}",
        *(
            f"-metastore.raft.{name}={raft}"
            for name in ("bind-address", "advertise-address", "server-id")
        ),
        *(
            f"-{name}.min-ready-duration=0s"
            for name in ("ingester", "segment-writer", "metastore")
        ),
    ]
    if storage == "v1":
        flags += ["-write-path=ingester", "-enable-query-backend=false"]
    ready = f"http://{LOOPBACK}:{port}/ready"
    with _running("EHPROF_TEST_PYROSCOPE", folder, [*flags, *more], ready):
        yield port


def _leaves(profile: Pprof) -> Counter[str | bytes]:
    totals: Counter[str | bytes] = Counter()
    for sample in profile.samples:
        totals[sample.names[-1] if sample.names else ""] += sample.values[0]
    return totals


def pyroscope_leaves(
    port: int, selector: str, kind: str = CPU_TYPE
) -> Counter[str | bytes]:
    """Each leaf function's own total, by the query API."""
    now_ms = int(time.time() * 1000)
    fields = kind.encode(), selector.encode(), now_ms - 3600_000, now_ms + 600_000
    url = f"http://{LOOPBACK}:{port}/querier.v1.QuerierService/SelectMergeProfile"
    request = message(*enumerate(fields, 1))
    answer = fetch(url, request, **{"Content-Type": "application/proto"}).read()
    return _leaves(Pprof.decode(answer)) if answer else Counter()


def expect_leaves(
    port: int, selector: str, kind: str, leaves: Counter[str | bytes]
) -> None:
    """Pyroscope comes to have exactly these totals."""
    with contextlib.suppress(AssertionError):
        wait_until(lambda: +pyroscope_leaves(port, selector, kind) == leaves, 30)
    stored = +pyroscope_leaves(port, selector, kind)
    assert leaves and stored == leaves, f"{kind}: {stored} are not {leaves}"


def make_certificate(folder: Path, name: str) -> None:
    """Writes NAME.pem and NAME.key, self-signed and valid for loopback."""
    command = f"""openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes
        -subj /CN={name} -addext subjectAltName=IP:{LOOPBACK}
        -keyout {name}.key -out {name}.pem"""
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)


@contextlib.contextmanager
def nginx(folder: Path, port: int, upstream: int, verify: str) -> Iterator[None]:
    """A TLS proxy with server.pem of `folder`. `verify` is ssl_verify_client."""
    program = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program:
        pytest.skip("needs nginx")
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    user = pwd.getpwuid(os.geteuid()).pw_name
    (folder / "nginx.conf").write_text(f"""
        daemon off; user {user}; pid nginx.pid; events {{}}
        http {{
            access_log off; {"".join(f"{kind}_temp_path temp;" for kind in kinds)}
            server {{
                listen {LOOPBACK}:{port} ssl;
                ssl_certificate server.pem; ssl_certificate_key server.key;
                ssl_client_certificate server.pem; ssl_verify_client {verify};
                location / {{ proxy_pass http://{LOOPBACK}:{upstream}; }}
            }}
        }}""")

    def listening() -> bool:
        assert process.poll() is None
        with socket.socket() as client:
            return not client.connect_ex((LOOPBACK, port))

    command = [program, "-p", folder, "-c", "nginx.conf", "-e", "nginx.log"]
    with subprocess.Popen(command) as process:
        try:
            wait_until(listening)
            yield
        finally:
            # It finishes the requests under way, so that no answer is lost.
            process.send_signal(signal.SIGQUIT)


def check_totals(port: int, folder: Path) -> dict[str, int]:
    """Pyroscope has each service's CPU time as the files do. Returns those."""
    totals: Counter[str] = Counter()
    for profile in profiles_in(folder):
        for sample in profile.samples:
            totals[str(sample.labels["service_name"])] += sample.values[1]

    def stored() -> dict[str, int]:
        return {
            name: pyroscope_leaves(port, f'{{service_name="{name}"}}').total()
            for name in totals
        }

    with contextlib.suppress(AssertionError):
        wait_until(lambda: stored() == totals, 30)
    assert stored() == dict(totals), f"{stored()} are not {totals}"
    return totals


@contextlib.contextmanager
def collector(folder: Path, forward_to: str) -> Iterator[int]:
    """An OpenTelemetry Collector, set up as in the manual. Gives its port."""
    port, metrics = free_port(), free_port()
    manual = (ROOT / "docs/destinations.md").read_text()
    config = manual.split("```yaml")[1].split("```")[0]
    config = config.replace("0.0.0.0:4318", f"{LOOPBACK}:{port}")
    config = config.replace("http://pyroscope:4040", forward_to)
    assert LOOPBACK in config and forward_to in config
    prometheus = {"prometheus": {"host": LOOPBACK, "port": metrics}}
    telemetry = {"metrics": {"readers": [{"pull": {"exporter": prometheus}}]}}
    config += f"  telemetry: {json.dumps(telemetry)}\n"
    (folder / "collector.yaml").write_text(config)
    flags = ["--config=collector.yaml", "--feature-gates=service.profilesSupport"]
    health = f"http://{LOOPBACK}:{metrics}/metrics"
    with _running("EHPROF_TEST_OTELCOL", folder, flags, health):
        yield port


@contextlib.contextmanager
def alloy(folder: Path, config: str) -> Iterator[None]:
    """A Grafana Alloy that runs `config`."""
    address = f"{LOOPBACK}:{free_port()}"
    (folder / "config.alloy").write_text(config)
    flags = ["run", "--disable-reporting", f"--server.http.listen-addr={address}"]
    health = f"http://{address}/-/ready"
    with _running("EHPROF_TEST_ALLOY", folder, [*flags, "config.alloy"], health):
        yield


@contextlib.contextmanager
def parca(folder: Path, target_port: int, token: str) -> Iterator[int]:
    """A Parca that scrapes `target_port`. Gives its own port."""
    port = free_port()
    others = ("memory", "block", "goroutine", "mutex")
    job = {
        "job_name": "ehprof",
        "scrape_interval": "10s",
        "authorization": {"credentials": token},
        "static_configs": [{"targets": [f"{LOOPBACK}:{target_port}"]}],
        "profiling_config": {"pprof_config": {k: {"enabled": False} for k in others}},
    }
    bucket = {"type": "FILESYSTEM", "config": {"directory": "data"}}
    config = {"object_storage": {"bucket": bucket}, "scrape_configs": [job]}
    (folder / "parca.yaml").write_text(json.dumps(config))
    # By default it would ask a public server for debug files.
    names = ("http-address", "debuginfod-upstream-servers")
    flags = [f"--{name}={LOOPBACK}:{port}" for name in names]
    health = f"http://{LOOPBACK}:{port}/metrics"
    with _running("EHPROF_TEST_PARCA", folder, flags, health):
        yield port


def _parca_api(port: int, path: str, **query: str) -> Any:
    return json.load(fetch(f"http://{LOOPBACK}:{port}/api/{path}?{urlencode(query)}"))


def parca_leaves(port: int, selector: str) -> Counter[str | bytes]:
    """Each leaf function's own CPU time, by the query API."""
    if not _parca_api(port, "profiles/types").get("types"):
        return Counter()
    start, end = (
        time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + offset))
        for offset in (-3600, 600)
    )
    query = {"merge.query": f"{CPU_TYPE}:delta{selector}"}
    query |= {"merge.start": start, "merge.end": end}
    answer = _parca_api(
        port,
        "profiles/query",
        mode="MODE_MERGE",
        reportType="REPORT_TYPE_PPROF",
        **query,
    )
    return _leaves(Pprof.decode(base64.b64decode(answer["pprof"])))
