# SPDX-License-Identifier: GPL-2.0-or-later
"""What each route carries, and how the service reaches a server."""

import base64
import socket
import ssl
import subprocess
import threading
import time

import pytest
from harness.pprof import Location, Mapping, Pprof
from harness.receiver import Answer, ExportProfilesServiceRequest, Receiver
from harness.servers import make_certificate
from harness.service import driver, profile_of, services_of

every_route = pytest.mark.parametrize("route", ["push", "ingest", "otlp"])


def deliver(serve, receiver, route, profile, *flags, **options):
    name = "otlp" if route == "otlp" else "pyroscope"
    how = [] if route == "otlp" else ["--pyroscope-route", route]
    service = serve(f"--{name}", receiver.url, *how, *flags, **options)
    service.feed(profile)
    service.drain(name)
    return service


@every_route
@pytest.mark.parametrize("tool", ["serve_replay", "serve_plain"])
def test_route_carries_stacks_values_and_labels(serve, receiver, route, tool):
    unnamed = Location((), Mapping("/bin/tool", "ab12", 0x1000, 0x9000), 0x1234)
    unit = "0::/system.slice/shop.service"
    profile = Pprof().add(["main", "hot"], 30, exe="/bin/web", cgroups=unit)
    profile.add(["main", unnamed], 10, exe="/bin/tool", cgroups=unit)
    flags = ["--label", "region=eu", "--label", "odd=a,b}é"]
    deliver(serve, receiver, route, profile, *flags, tool=tool)

    (series,) = receiver.series
    hot, cold = series.profile.samples
    assert (hot.names, cold.names) == (["main", "hot"], ["main", "tool+0x234"])
    keys = ["service_name", "hostname", "executable"]
    if route == "otlp":
        keys = ["service.name", "host.name", "process.executable.name"]
        assert series.profile.types == [("samples", "count")]
    assert hot.values == ([30] if route == "otlp" else [30, 30 * 10**7])
    assert (series.profile.period_type, series.profile.period) == (Pprof.types[1], 1e7)
    assert abs(series.profile.time_ns / 1e9 - time.time()) < 300
    assert series.labels[keys[0]] == "shop"
    assert series.labels | hot.labels == {
        **dict(zip(keys, ["shop", socket.gethostname(), "web"], strict=True)),
        **({"__name__": "process_cpu"} if route == "push" else {}),
        "systemd_unit": "shop.service",
        "cgroup": "/system.slice/shop.service",
        "region": "eu",
        "odd": "a,b}é",
    }


def test_otlp_tables_start_empty_and_hold_no_duplicates(serve, receiver):
    at = Location((), Mapping("/bin/tool", "ab12"), 0x10)
    profile = Pprof().add([at], 1, process="a").add([at], 2, process="b")
    deliver(serve, receiver, "otlp", profile)
    (body,) = (request.body for request in receiver.requests if request.service == "a")
    tables = ExportProfilesServiceRequest.FromString(body).dictionary
    for name in ("mapping", "location", "function", "stack"):
        empty, only = getattr(tables, f"{name}_table")
        assert not empty.ListFields() and only.ListFields()
    assert tables.link_table[0].trace_id == bytes(16)
    assert tables.string_table[0] == ""
    pairs = [
        (tables.string_table[a.key_strindex], a.value.string_value)
        for a in tables.attribute_table[1:]
    ]
    assert len(pairs) == len(set(pairs))
    assert {
        ("process.executable.build_id.gnu", "ab12"),
        ("profile.frame.type", "native"),
        ("service.name", "a"),
    } <= set(pairs)


@every_route
def test_profile_over_the_limit_is_split_with_distinct_milliseconds(
    serve, receiver, route
):
    leaves = [f"function_{n}" for n in range(600)]
    deliver(serve, receiver, route, profile_of(*leaves), "--max-push-size", "8K")
    assert receiver.leaves() == dict.fromkeys(leaves, 1)
    assert max(len(request.body) for request in receiver.requests) <= 8192
    times = {series.profile.time_ns // 10**6 for series in receiver.series}
    assert len(times) == len(receiver.series) > 1


def test_request_that_is_too_large_is_split(serve, receiver):
    receiver.policy = lambda request: Answer(413) if len(request.body) > 5000 else None
    leaves = [f"function_{n}" for n in range(600)]
    deliver(serve, receiver, "push", profile_of(*leaves))
    assert receiver.leaves() == dict.fromkeys(leaves, 1)


def test_otlp_keeps_the_total_of_values_that_are_no_whole_periods(serve, receiver):
    profile = Pprof()
    for n in range(10):
        profile.add([f"f{n}"], 1).samples[-1].values[1] = 14 * 10**6
    deliver(serve, receiver, "otlp", profile)
    assert receiver.leaves().total() == 14


@pytest.mark.parametrize("tool", ["serve_replay", "serve_plain"])
def test_pushes_do_not_wait_for_each_other(serve, receiver, tool):
    all_here = threading.Barrier(8, timeout=60)

    def hold_until_all_are_here(request):
        all_here.wait()

    receiver.policy = hold_until_all_are_here
    deliver(serve, receiver, "push", services_of(*"abcdefgh"), tool=tool)
    assert len(receiver.series) == 8 and not all_here.broken


@every_route
def test_deep_stack_keeps_its_leaf(serve, receiver, route):
    stack = [f"level{n}" for n in range(1050)]
    deliver(serve, receiver, route, Pprof().add(stack, 1).add(stack[:1000], 1))
    deep, fitting = receiver.series[0].profile.samples
    assert deep.names == ["[truncated: too deep for the server]", *stack[-999:]]
    assert fitting.names == stack[:1000]


def test_go_pprof_reads_what_is_pushed(serve, receiver, tmp_path, go_pprof):
    deliver(serve, receiver, "push", Pprof().add(["main", "hot"], 3).add(["main"], 1))
    (tmp_path / "pushed").write_bytes(receiver.series[0].raw)
    assert go_pprof(tmp_path / "pushed") == {"hot": 75, "main": 25}


@pytest.mark.parametrize("tool", ["serve_replay", "serve_plain"])
@pytest.mark.parametrize("kind", ["token", "password", "url"])
def test_credentials_are_sent_and_never_logged(serve, receiver, tmp_path, tool, kind):
    (tmp_path / "secret").write_text("s3:cret@\n")
    url = receiver.url + "/base/?key=hush"
    flags = ["--pyroscope-tenant", "team", "--pyroscope-header", "X-Key: quiet"]
    expected = "Basic " + base64.b64encode(b"me:s3:cret@").decode()
    if kind == "token":
        flags += ["--pyroscope-token-file", "secret"]
        expected = "Bearer s3:cret@"
    elif kind == "password":
        flags += ["--pyroscope-user", "me", "--pyroscope-password-file", "secret"]
    else:
        url = url.replace("//", "//me:s3:cret%40@")
    receiver.answer_first(Answer(401, f"bad {expected} s3:cret@ quiet".encode()))
    service = serve("--pyroscope", url, *flags, tool=tool)
    service.feed(profile_of("f"))
    service.drain()

    request = receiver.requests[-1]
    assert request.target == "/base/push.v1.PusherService/Push?key=hush"
    assert request.headers.get_all("Authorization") == [expected]
    assert request.headers["X-Scope-OrgID"] == "team"
    assert request.headers["X-Key"] == "quiet"
    assert "HTTP 401: bad" in service.text()
    for secret in ("s3:cret", expected.split()[1], "hush", "quiet"):
        assert secret not in service.text()


def test_private_authority_and_client_certificate(serve, tmp_path):
    make_certificate(tmp_path, "server")
    make_certificate(tmp_path, "client")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "server.pem", tmp_path / "server.key")
    tls.load_verify_locations(tmp_path / "client.pem")
    tls.verify_mode = ssl.CERT_REQUIRED
    trust = ["--otlp-ca-file", "server.pem"]
    identity = ["--otlp-cert-file", "client.pem", "--otlp-key-file", "client.key"]
    with Receiver(tls=tls) as receiver:
        for half in (trust, identity):
            service = serve("--otlp", receiver.url, *half)
            service.feed(profile_of("f"))
            service.logged("cannot deliver")
            service.kill()
        assert not receiver.requests
        serve("--otlp", receiver.url, *trust, *identity).drain("otlp")
        assert receiver.leaves() == {"f": 2}


@pytest.mark.parametrize("by", ["flag", "environment"])
def test_proxy(serve, receiver, by):
    with Receiver() as behind:
        flags = ["--pyroscope-proxy", receiver.url] if by == "flag" else []
        env = {} if flags else {"http_proxy": receiver.url}
        service = serve("--pyroscope", behind.url, *flags, env=env)
        service.feed(profile_of("f"))
        service.drain()
        assert receiver.requests[0].target.startswith(behind.url)
        assert not behind.requests


def test_build_without_libcurl_names_the_flag(receiver):
    url = receiver.url.replace("http", "https")
    command = [driver("serve_plain"), "--check-config", "--pyroscope", url]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 2 and "WITH_CURL=1" in done.stderr
