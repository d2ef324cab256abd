# SPDX-License-Identifier: GPL-2.0-or-later
"""Servers in DEBUGINFOD_URLS that are silent, slow or gone."""

import contextlib
import http.server
import os
import socket
import subprocess
import threading

import pytest
from harness import symbols
from harness.pprof import Location, Mapping, Pprof


@contextlib.contextmanager
def serve(answer):
    """Gives the URL of a server on which `answer` handles each request."""
    stop = threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            with contextlib.suppress(OSError):
                answer(self, stop)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            stop.set()
            server.shutdown()


@pytest.fixture
def app(tmp_path):
    return symbols.build(tmp_path)


@pytest.fixture
def symbolize(ehprof, tmp_path, app):
    """Names a profile of `app` and of four binaries that no server has."""
    address = symbols.addresses_in(app, "main")[0]
    profile = Pprof()
    for number, build in enumerate(["aa11", "bb22", symbols.build_id(app), "c3", "d4"]):
        mapping = Mapping(f"/gone/lib{number}.so", build.ljust(40, "0"))
        profile.add([Location((), mapping, address)], 1)
    raw = profile.save(tmp_path / "raw.pb.gz")

    def run(urls, **variables):
        env = {**os.environ, "DEBUGINFOD_URLS": urls, "no_proxy": "*", **variables}
        env["DEBUGINFOD_CACHE_PATH"] = str(tmp_path / "cache")
        return ehprof("symbolize", "--format", "folded", "-o", "-", raw, env=env)

    return run


def send(request, app):
    if symbols.build_id(app) not in request.path:
        request.send_error(404)
        return
    request.send_response(200)
    request.end_headers()
    request.wfile.write(app.read_bytes())


def test_silent_server_is_waited_for_once(symbolize, tmp_path):
    asked = set()

    def stay_silent(request, stop):
        asked.add(request.path)
        stop.wait()

    with serve(stay_silent) as url:
        done = symbolize(url)
    assert len(asked) == 1
    assert "waiting for debuginfod to send the debug file of lib0.so" in done.stderr
    assert done.stderr.count("did not answer within 5 s") == 1
    assert len(done.stdout.splitlines()) == 5
    # The next run must not take the silence for "no server has it".
    assert not list(tmp_path.glob("cache/*/debuginfo"))


def test_trickle_counts_as_silence(symbolize):
    def trickle(request, stop):
        request.send_response(200)
        request.send_header("Content-Length", "1000000")
        request.end_headers()
        while not stop.wait(0.1):
            request.wfile.write(bytes(1024))

    with serve(trickle) as url:
        done = symbolize(url, DEBUGINFOD_TIMEOUT="2")
    assert "did not answer within 2 s" in done.stderr


@pytest.mark.full
def test_recording_does_not_wait_for_an_endless_download(app, tmp_path):
    def never_finish(request, stop):
        request.send_response(200)
        request.end_headers()
        while not stop.wait(0.5):
            request.wfile.write(bytes(200 << 10))

    symbols.run("objcopy", "--strip-debug", app)
    question = symbols.in_hex(symbols.addresses_in(app, "main")[:1])
    with serve(never_finish) as url:
        env = {"DEBUGINFOD_URLS": url, "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache")}
        command = [symbols.driver(), "-p", str(os.getpid()), app]
        done = subprocess.run(
            command,
            input=question,
            env=env,
            capture_output=True,
            text=True,
            timeout=300,
        )
    assert "took over 20 s in all" in done.stderr
    assert '"main"' in done.stdout


def test_cache_serves_after_the_server_is_given_up(symbolize, app, tmp_path):
    with serve(lambda request, _: send(request, app)) as url:
        assert "main" in symbolize(url).stdout
    for miss in tmp_path.glob("cache/*/debuginfo"):
        if not miss.stat().st_size:
            miss.unlink()
    with serve(lambda _, stop: stop.wait()) as url:
        done = symbolize(url, DEBUGINFOD_TIMEOUT="1")
    assert "did not answer" in done.stderr
    assert "main" in done.stdout


def test_refused_connection_is_reported_once(symbolize):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        done = symbolize(f"http://127.0.0.1:{unused.getsockname()[1]}")
    assert done.stderr.count("from DEBUGINFOD_URLS: Connection refused") == 1
