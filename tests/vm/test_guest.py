# SPDX-License-Identifier: GPL-2.0-or-later
"""The guest itself: what every other guest test takes for granted."""

import random
import signal
import socket

import pytest
from harness import HOST_ADDRESS, free_port, wait_until


@pytest.mark.smoke
def test_input_output_and_status_are_the_commands_own(vm):
    data = random.Random(1).randbytes(200_000)
    result = vm.run("cat; echo note >&2; exit 7", stdin=data, check=False)
    assert (result.returncode, result.stderr) == (7, "note\n")
    assert result.stdout_bytes == data


def test_guest_writes_only_to_the_shared_folder(vm, tmp_path):
    vm.run("echo shared >file")
    assert (tmp_path / "file").read_text() == "shared\n"
    refused = vm.run(["touch", f"/host{tmp_path}/other"], check=False)
    assert "Read-only" in refused.stderr


def test_job_on_a_terminal_takes_a_signal(vm):
    job = vm.start("stty size; exec sleep 1000", tty=(30, 100))
    job.wait_for("30 100")
    job.signal(signal.SIGTERM)
    assert job.wait().returncode == 128 + signal.SIGTERM


def test_kernel_warning_is_noticed(vm):
    vm.run("echo '<4>WARNING: staged by a test' >/dev/kmsg")
    assert "staged by a test" in wait_until(vm.kernel_faults)


@pytest.mark.full
def test_connections_pass_both_ways(fresh_vm):
    port = free_port()
    vm = fresh_vm(forward={port: 80})
    with socket.create_server(("127.0.0.1", 0)) as server:
        vm.start(f"echo out | busybox nc {HOST_ADDRESS} {server.getsockname()[1]}")
        with server.accept()[0] as peer:
            assert peer.recv(10) == b"out\n"

    vm.start("busybox nc -l -p 80 -e echo in")
    wait_until(lambda: ":80 " in vm.run("busybox netstat -ltn").stdout)
    with socket.create_connection(("127.0.0.1", port)) as peer:
        assert peer.recv(10) == b"in\n"
