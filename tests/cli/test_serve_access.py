# SPDX-License-Identifier: GPL-2.0-or-later
"""Who gets a profile from the listener or an output, and who cannot block it."""

import contextlib
import os
import signal
import socket
import stat

import pytest
from harness import wait_until
from harness.pprof import Pprof
from harness.service import busy, fetch, profile_of

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="acts as other users")
PROFILE = "/debug/pprof/profile?seconds=0.05&format=folded"
NOBODY, OTHER = 65534, 4242


def ask(service, path, uid, address="127.0.0.1", host="localhost", half_close=False):
    """The status and the body that user `uid` gets."""
    os.seteuid(uid)
    try:
        client = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    finally:
        os.seteuid(0)
    with client, client.makefile("rb") as answer:
        client.connect((address, service.port))
        client.sendall(f"GET {path} HTTP/1.0\r\nHost: {host}\r\n\r\n".encode())
        if half_close:
            client.shutdown(socket.SHUT_WR)
        head, _, body = answer.read().decode().partition("\r\n\r\n")
    return int(head.split()[1]), body


@needs_root
@pytest.mark.parametrize(
    ("listen", "address"),
    [
        ("127.0.0.1", "127.0.0.1"),
        ("127.0.0.1", "::ffff:127.0.0.1"),
        ("[::ffff:127.0.0.1]", "127.0.0.1"),
        ("[::1]", "::1"),
    ],
)
def test_with_no_token_another_user_gets_no_profile(serve, listen, address):
    if ":" in listen + address:
        try:
            socket.create_server(("::1", 0), family=socket.AF_INET6).close()
        except OSError:
            pytest.skip("needs IPv6 on loopback")
    service = busy(serve(host=listen))
    for path in (PROFILE, "/", "/debug/pprof/"):
        status, text = ask(service, path, OTHER, address)
        assert status == 403 and f"listen-user = {OTHER}" in text
        assert ask(service, path, 0, address)[0] == 200
    for path in ("/healthz", "/metrics"):
        assert ask(service, path, OTHER, address)[0] == 200


@needs_root
def test_user_of_sudo_and_named_users_get_profiles(serve, tmp_path):
    (tmp_path / "conf").write_text('listen-user = "nobody",\t"1001"\n')
    service = busy(serve("--config", "conf", env={"SUDO_UID": "1000"}))
    for uid in (1000, 1001, NOBODY):
        status, text = ask(service, PROFILE, uid)
        assert status == 200 and "main;hot" in text
    assert ask(service, PROFILE, OTHER, half_close=True)[0] == 403
    # A web page in that user's browser, under a name that points at loopback.
    assert ask(service, PROFILE, 1000, host="rebound.example")[0] == 403

    (tmp_path / "conf").write_text(f"listen-user = {OTHER}\n")
    service.process.send_signal(signal.SIGHUP)
    service.logged("reloaded")
    assert [ask(service, "/", uid)[0] for uid in (OTHER, NOBODY)] == [200, 403]


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        b"GET /metrics HTTP/1.1\r\nHo",
        b"POST /metrics HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n1",
        b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n",
    ],
    ids=["idle", "slow-head", "slow-body", "kept-alive"],
)
def test_stuck_clients_keep_nobody_out_and_end_no_pull(serve, sent):
    service = busy(serve())

    with contextlib.ExitStack() as clients:

        def connect(request):
            client = socket.create_connection(("127.0.0.1", service.port), 120)
            clients.enter_context(client).sendall(request)
            return client

        pull = connect(b"GET /debug/pprof/profile?seconds=600 HTTP/1.0\r\n\r\n")
        service.metrics()
        for _ in range(400):
            connect(sent)
        assert fetch(f"{service.url}/healthz").read() == b"ok\n"
        assert service.metrics()["ehprof_intervals_total"]
        wait_until(lambda: len(os.listdir(f"/proc/{service.process.pid}/fd")) < 150)
        # This ends the pull early, with what it has.
        pull.shutdown(socket.SHUT_WR)
        body = clients.enter_context(pull.makefile("rb")).read().split(b"\r\n\r\n", 1)
        assert Pprof.decode(body[1]).samples


@needs_root
@pytest.mark.parametrize(
    "command",
    [
        "record -a -d 1 -o F",
        "record -a -d 1 -o out --stats F",
        "report -o F in",
        "symbolize -o F in",
    ],
)
@pytest.mark.parametrize("kind", [stat.S_IFIFO, stat.S_IFCHR], ids=["fifo", "device"])
def test_another_users_special_file_is_refused(ehprof, tmp_path, command, kind):
    profile_of("secret").save(tmp_path / "in")
    tmp_path.chmod(0o1777)
    # The device is a second /dev/zero.
    os.mknod(tmp_path / "F", kind | 0o666, os.makedev(1, 5) * (kind == stat.S_IFCHR))
    os.chown(tmp_path / "F", OTHER, OTHER)
    with contextlib.ExitStack() as stack:
        if kind == stat.S_IFIFO:
            reader = os.open(tmp_path / "F", os.O_RDONLY | os.O_NONBLOCK)
            stack.callback(os.close, reader)
        done = ehprof(*command.split(), cwd=tmp_path, check=False)
        assert done.returncode == 1 and f"belongs to user {OTHER}" in done.stderr
        assert kind != stat.S_IFIFO or os.read(reader, 99) == b""


@needs_root
@pytest.mark.parametrize("owner", [0, 1000])
def test_own_fifo_is_written(ehprof, tmp_path, owner):
    profile_of("f").save(tmp_path / "in")
    os.mkfifo(tmp_path / "F")
    os.chown(tmp_path / "F", owner, owner)
    with open(os.open(tmp_path / "F", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        words = ["report", "-f", "folded", "-o", "F", "in"]
        ehprof(*words, cwd=tmp_path, env={"SUDO_UID": "1000"})
        assert reader.read() == b"app;main;f 1\n"
