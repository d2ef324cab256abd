# SPDX-License-Identifier: GPL-2.0-or-later
"""What ehprof report reads, and what it says of input that it cannot."""

import gzip
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from harness.pprof import Pprof, message

CLEAN = "app;main;é 3\napp;std::f(int, char) 12\n"
PLAIN = Pprof().add(["app", "main", "é"], 3).add(["app", "std::f(int, char)"], 12)
TYPE = message((1, message((1, 1), (2, 2))), (6, b""), (6, b"samples"), (6, b"count"))


@pytest.fixture
def fold(ehprof):
    def run(data, check=True):
        flags = ["-f", "folded", "-"]
        done = ehprof("report", *flags, input=data, text=False, check=check)
        return done.stdout.decode() if check else done

    return run


FORMS = {
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "no last newline": CLEAN.strip().encode(),
    "comments": f"# made on 1 May 2024\n\n{CLEAN}  \n#\n".encode(),
    "blanks": "  app;main;é \t3 \napp;std::f(int, char)\t12.0\t\n".encode(),
    "repeats": f"app;std::f(int, char) 0\n{CLEAN}unused 0\n".encode(),
    "joined gzip": b"".join(gzip.compress(x.encode()) for x in CLEAN.splitlines(True)),
    "pprof": PLAIN.encode(),
    "pprof gzipped twice": gzip.compress(gzip.compress(PLAIN.encode())),
    "pprof with newer fields": PLAIN.encode() + message((15, 0), (99, b"x")),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_the_same(fold, form):
    assert fold(FORMS[form]) == CLEAN


def test_counts_may_have_fractions(fold):
    assert fold(b"a 0.25\nb 2\na 1.0006\n") == "a 1.251\nb 2.000\n"


def test_sample_without_a_stack_is_counted(fold):
    assert fold(b" 4\nf (a.py:1) 1\n") == "[no stack] 4\nf (a.py:1) 1\n"


def test_pprof_may_have_sparse_ids_and_unpacked_lists(fold):
    big = 2**63 + 5
    sample = message((2, message((1, big), (1, big), (2, 7))))
    location = message((4, message((4, message((1, 900))), (1, big))))
    function = message((5, message((1, 900), (3, 2))))
    assert fold(sample + location + function + TYPE) == "count;count 7\n"


def sample(*fields):
    return TYPE + message((2, message(*fields)))


BAD = {
    "it is empty": b"",
    "it has no stacks": b"# nothing\n\n",
    "line 3 does not end in a space and a count: 'a;c'": b"a;b 1\n\na;c",
    "line 2 does not end in a space and a count: 'a -1'": b"a 1\r\na -1\r\n",
    "line 2 has a NUL": b"a 1\n\0\0\0",
    "line 2: the counts add up": b"a 1\nb 99999999999999999999\n",
    "perf script": b"PERFILE2\0\0",
    "give it with --binary": b"\x7fELF\2\1\1\0",
    "truncated: the gzip data stops at byte 30": gzip.compress(PLAIN.encode())[:30],
    "corrupt gzip data at byte": gzip.compress(b"a 1\n")[:-8] + bytes(8),
    "at byte 24: truncated": TYPE + b"\x12\xff\xff\xff\xff\x0f",
    "at byte 26: location 9 is not defined": sample((1, 9), (2, 1)),
    "2 values for 1 sample types": sample((2, 1), (2, 1)),
    "string 8 is not defined": sample((2, 1), (3, message((1, 8)))),
    "add up to more than 2^62": sample((2, -(2**63))),
    "limit of 256 labels": sample(*[(3, b"")] * 300),
    "function 1 is defined twice": TYPE + message(*[(5, message((1, 1)))] * 2),
    "a mapping has no id": TYPE + message((3, b"")),
    "field 6 has the wrong type": TYPE + message((6, 1)),
    "longer than 64 bits": TYPE + b"\x48" + b"\xff" * 11,
    "limit of 8 sample types": TYPE * 9,
}


@pytest.mark.parametrize("words", BAD)
def test_bad_input_is_refused_with_its_place(fold, words):
    done = fold(BAD[words], check=False)
    assert (done.returncode, done.stdout) == (1, b"")
    assert "standard input: " in done.stderr.decode()
    assert words in done.stderr.decode()


def test_huge_file_is_refused_unread(ehprof, tmp_path):
    with open(tmp_path / "huge", "wb") as file:
        file.truncate(2**40)
    done = ehprof("report", tmp_path / "huge", check=False)
    assert "huge: larger than the limit of 1024 MiB" in done.stderr


@pytest.mark.full
def test_gzip_bomb_stops_at_the_limit(fold):
    done = fold(gzip.compress(bytes(2**24)) * 4096, check=False)
    assert b"expands to more than the limit of 1024 MiB" in done.stderr


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        found = self.path == "/debug/pprof/profile?seconds=1"
        body = gzip.compress(PLAIN.encode()) if found else b"no \x1b[31msuch\nprofile"
        self.send_response(200 if found else 404)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=[0.05]).start()
        yield f"127.0.0.1:{httpd.server_port}"
        httpd.shutdown()


def test_url_is_fetched(ehprof, server):
    url = f"http://{server}/debug/pprof/profile?seconds=1"
    assert ehprof("report", "-f", "folded", url).stdout == CLEAN


def test_http_error_is_quoted_without_the_password(ehprof, server):
    done = ehprof("report", f"http://me:secret@{server}/x?key=secret", check=False)
    assert done.returncode == 1
    assert f"http://{server}/x: HTTP status 404: no \\x1b[31msuch\n" in done.stderr
    assert "secret" not in done.stderr
