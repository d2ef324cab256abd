# SPDX-License-Identifier: GPL-2.0-or-later
"""A server on loopback that takes profiles by Pyroscope's routes and OTLP."""

from __future__ import annotations

import contextlib
import gzip
import ssl
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from time import monotonic, time
from typing import Any
from urllib.parse import parse_qs, urlsplit

from opentelemetry.proto.collector.profiles.v1development.profiles_service_pb2 import (
    ExportProfilesServiceRequest,
)

from .pprof import Pprof, parse


@dataclass
class Series:
    labels: dict[str, str]
    profile: Pprof
    raw: bytes = b""  # its pprof, where the route has one
    times: list[list[int]] = field(default_factory=list)  # OTLP's, for each sample


@dataclass
class Request:
    target: str
    headers: Message
    body: bytes
    series: list[Series]
    arrived: float = field(default_factory=monotonic)

    @property
    def service(self) -> str | None:
        labels = self.series[0].labels
        return labels.get("service_name", labels.get("service.name"))


@dataclass
class Answer:
    status: int = 200  # 0 closes the connection without a word
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    kept: list[Series] | None = None  # by default all after 200, else none
    hang: bool = False
    chunked: bool = False


def one_hour_window(request: Request) -> Answer | None:
    """Pyroscope's default, as a Collector passes it on: with no reason given."""
    offsets = [series.profile.time_ns / 1e9 - time() for series in request.series]
    return None if all(-3600 < offset < 600 for offset in offsets) else Answer(400)


def _read_push(body: bytes) -> list[Series]:
    found = []
    for series in map(parse, parse(body)[1]):
        labels = {p[1][0].decode(): p[2][0].decode() for p in map(parse, series[1])}
        for raw in (parse(sample)[1][0] for sample in series[2]):
            found.append(Series(labels, Pprof.decode(raw), raw))
    return found


def _read_ingest(query: str, body: bytes) -> list[Series]:
    name, _, rest = parse_qs(query)["name"][0].partition("{")
    labels = dict(pair.split("=") for pair in rest[:-1].split(",") if pair)
    return [Series({"service_name": name, **labels}, Pprof.decode(body), body)]


def _read_otlp_profile(source: Any, tables: Any) -> Pprof:
    text = tables.string_table

    def names(kind: Any) -> tuple[str, str]:
        return text[kind.type_strindex], text[kind.unit_strindex]

    profile = Pprof([names(source.sample_type)], [], names(source.period_type))
    profile.period, profile.time_ns = source.period, source.time_unix_nano
    for sample in source.samples:
        stack = [
            text[tables.function_table[line.function_index].name_strindex]
            for index in tables.stack_table[sample.stack_index].location_indices
            for line in tables.location_table[index].lines
        ]
        attributes = (tables.attribute_table[i] for i in sample.attribute_indices)
        labels = {text[a.key_strindex]: a.value.string_value for a in attributes}
        profile.add(stack[::-1], *sample.values, **labels)
    return profile


def _read_otlp(body: bytes) -> list[Series]:
    request = ExportProfilesServiceRequest.FromString(body)
    return [
        Series(
            {a.key: a.value.string_value for a in resource.resource.attributes},
            _read_otlp_profile(profile, request.dictionary),
            times=[list(sample.timestamps_unix_nano) for sample in profile.samples],
        )
        for resource in request.resource_profiles
        for scope in resource.scope_profiles
        for profile in scope.profiles
    ]


def _read(target: str, headers: Message, body: bytes) -> list[Series]:
    url = urlsplit(target)
    if url.path.endswith("/ingest"):
        return _read_ingest(url.query, body) if "name=" in url.query else []
    if url.path.endswith("/push.v1.PusherService/Push"):
        assert headers["Content-Type"] == "application/proto"
        return _read_push(body)
    assert url.path.endswith("/v1development/profiles")
    assert headers["Content-Type"] == "application/x-protobuf"
    return _read_otlp(body)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Receiver

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        series = _read(self.path, self.headers, body)
        request = Request(self.path, self.headers, body, series)
        # Connect's clients want an answer in the encoding of their request.
        accepted = Answer(headers={"Content-Type": self.headers["Content-Type"] or ""})
        answer = self.server.policy(request) or accepted
        default = series if answer.status == 200 and not answer.hang else []
        self.server.series.extend(default if answer.kept is None else answer.kept)
        self.server.requests.append(request)
        if answer.hang:
            self.server.closing.wait()
        if answer.hang or not answer.status:
            self.close_connection = True
        else:
            self.reply(answer)

    def reply(self, answer: Answer) -> None:
        body = answer.body
        framing = {"Content-Length": str(len(body))}
        if answer.chunked:
            framing = {"Transfer-Encoding": "chunked"}
            pieces = [*filter(None, (body[:3], body[3:])), b""]
            body = b"".join(b"%x\r\n%s\r\n" % (len(p), p) for p in pieces)
        self.send_response_only(answer.status)
        headers = {"Date": self.date_time_string(), **framing, **answer.headers}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def handle(self) -> None:
        with contextlib.suppress(OSError):
            super().handle()


class Receiver(ThreadingHTTPServer):
    """`policy` chooses the answer to each request, where None means 200."""

    request_queue_size = 32

    def __init__(self, port: int = 0, tls: ssl.SSLContext | None = None) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.policy: Callable[[Request], Answer | None] = lambda request: None
        self.requests: list[Request] = []
        self.series: list[Series] = []  # those that it kept
        self.closing = threading.Event()
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def server_close(self) -> None:
        self.closing.set()
        self.shutdown()
        super().server_close()

    def answer_first(self, *answers: Answer) -> None:
        queue = list(answers)
        self.policy = lambda request: queue.pop(0) if queue else None

    def leaves(self) -> Counter[str | bytes]:
        """The count of the kept samples for each leaf function."""
        counts: Counter[str | bytes] = Counter()
        for series in list(self.series):
            for sample in series.profile.samples:
                counts[sample.names[-1] if sample.names else ""] += sample.values[0]
        return counts
