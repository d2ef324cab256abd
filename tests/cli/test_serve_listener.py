# SPDX-License-Identifier: GPL-2.0-or-later
"""Pulling profiles, the index page, metrics and health."""

import base64
import re
import select
import socket
from urllib.error import HTTPError

import pytest
from harness import wait_until
from harness.pprof import Pprof
from harness.service import busy, fetch

OTHER_PULLS = ("history", "threads", "goroutine", "wall?seconds=0.05")
PROFILE = "/debug/pprof/profile?seconds=0.05"


def refusal(url, *args, **headers):
    with pytest.raises(HTTPError) as caught:
        fetch(url, *args, **headers)
    with caught.value as answer:
        return answer.code, answer.read().decode()


def test_go_tool_pprof_pulls_a_profile(serve, go_pprof):
    url = busy(serve()).url
    assert go_pprof(f"{url}/debug/pprof/profile?seconds=1") == {"hot": 75, "cold": 25}
    assert fetch(f"{url}/debug/pprof/symbol", b"0x1+0x2").read() == b""


def test_profile_is_what_scrapers_expect(serve):
    answer = fetch(busy(serve("--label", "a=b")).url + PROFILE)
    assert answer.headers["Content-Type"] == "application/octet-stream"
    assert "Content-Encoding" not in answer.headers
    data = answer.read()
    assert data.startswith(b"\x1f\x8b")
    labels = Pprof.decode(data).samples[0].labels
    assert set(labels) == {"service_name", "executable", "hostname", "a"}


@pytest.mark.parametrize(
    ("query", "leaves"), [("pid=11", ["cold"]), ("comm=web", ["hot"]), ("pid=12", [])]
)
def test_profile_of_one_process(serve, query, leaves):
    profile = Pprof.decode(fetch(f"{busy(serve()).url}{PROFILE}&{query}").read())
    assert [sample.names[-1] for sample in profile.samples] == leaves


def test_index_lists_the_busiest_first_with_working_links(serve):
    url = busy(serve()).url
    page = wait_until(lambda: "web" in (text := fetch(url).read().decode()) and text)
    assert re.findall(r">([\d.]+)%<td class=n>(\d+)", page) == [
        ("75.0", "10"),
        ("25.0", "11"),
    ]
    assert "<b>" not in page
    graph, download = (
        fetch(url + link.replace("&amp;", "&"))
        for link in re.findall(r'href="([^"]*pid=10[^"]*)"', page)
    )
    assert graph.headers.get_content_type() == "text/html" and b"hot" in graph.read()
    (sample,) = Pprof.decode(download.read()).samples
    assert (sample.names, sample.values[0]) == (["main", "hot"], 30)
    name = rf"{socket.gethostname()}-web-10-\d{{8}}T\d{{6}}Z-cpu-clock\.pb\.gz"
    assert re.fullmatch(name, download.headers.get_filename())


def test_bad_requests_say_what_is_wrong(serve):
    url = serve().url
    for query, words in [
        ("seconds=x", "seconds takes"),
        ("seconds=601", "600 at most"),
        ("pid=-1", "pid takes"),
        ("event=off-cpu", "off-cpu"),
        ("format=%0a", "format"),
    ]:
        status, text = refusal(f"{url}/debug/pprof/profile?{query}")
        assert status == 400 and words in text and text.count("\n") == 1
    for query, words in [
        ("threads?seconds=1", "takes no seconds"),
        ("wall?event=cpu-clock", "takes no event"),
        ("history?event=wall", "start it with -e wall"),
    ]:
        status, text = refusal(f"{url}/debug/pprof/{query}")
        assert status == 400 and words in text
    assert refusal(f"{url}/debug/pprof/trace")[0] == 404
    assert refusal(f"{url}/metrics", b"x")[0] == 405
    assert refusal(f"{url}/metrics", Host="rebound.example")[0] == 403


def test_token_guards_all_but_health(serve, tmp_path):
    (tmp_path / "token").write_text("sesame\n")
    url = serve("--listen-token-file", "token").url
    assert fetch(f"{url}/healthz").read() == b"ok\n"
    basic = "Basic " + base64.b64encode(b"anyone:sesame").decode()
    for path in ("/", "/metrics", PROFILE, *(f"/debug/pprof/{r}" for r in OTHER_PULLS)):
        assert refusal(url + path)[0] == 401
        for wrong in ("Bearer sesam", "Bearer sesamesesame", "Bearer ", "Basic Og=="):
            assert refusal(url + path, Authorization=wrong)[0] == 401
        for right in ("Bearer sesame", basic):
            assert fetch(url + path, Authorization=right).status == 200


def test_long_pulls_are_capped_and_delay_no_exit(serve):
    service = serve()

    def start_pull():
        client = socket.create_connection(("127.0.0.1", service.port))
        client.sendall(b"GET /debug/pprof/profile?seconds=600 HTTP/1.0\r\n\r\n")
        return client

    def status():
        try:
            return fetch(service.url + PROFILE).status
        except HTTPError as answer:
            return answer.code

    clients = [start_pull() for _ in range(12)]
    # Else the short pull below could take a slot first, and leave it free for good.
    wait_until(lambda: len(select.select(clients, [], [], 0)[0]) == 4)
    assert status() == 503
    for client in clients:
        client.close()
    wait_until(lambda: status() == 200)
    with start_pull():
        assert service.metrics()["ehprof_private_memory_bytes"] > 0
        assert service.stop() == 0
