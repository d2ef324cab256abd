# SPDX-License-Identifier: GPL-2.0-or-later
"""Dumps of stock servers have the frames of gdb's `thread apply all bt`."""

import re
import signal

import pytest
from harness import wait_until
from harness.dumps import wait_until_at_rest
from harness.pprof import Pprof

pytestmark = [pytest.mark.full, pytest.mark.arch("x86_64")]

NGINX_CONFIG = """
daemon off; user root; worker_processes 2; pid /tmp/nginx.pid; error_log stderr notice;
events {}
http {
  access_log off;
  client_body_temp_path /tmp; proxy_temp_path /tmp; fastcgi_temp_path /tmp;
  uwsgi_temp_path /tmp; scgi_temp_path /tmp;
  server { listen unix:/tmp/nginx.sock; }
}
"""
PYTHON = """
import os, queue, select, threading, time
waits = [queue.Queue().get, lambda: time.sleep(1e6), lambda: select.select([], [], [])]
waits += [lambda: sorted([1, 2], key=lambda _: os.read(os.pipe()[0], 1))]
for wait in waits:
    threading.Thread(target=wait).start()
print("ready", flush=True)
"""
# Without DWARF, gdb adds no inlined frames and no tail calls, which have no address.
GDB = ["gdb", "-nx", "-batch", "-iex", "set auto-load off"]
GDB += ["-iex", "set debug-file-directory", "-iex", "set debuginfod enabled off"]
GDB += ["-ex", "set backtrace past-main"]
GDB += ["-ex", "thread apply all bt -frame-info location-and-address"]


def gdb_stacks(vm, pid):
    """For each tid, the file and offset of each frame, leaf first."""
    maps = [line.split() for line in vm.read(f"/proc/{pid}/maps").decode().splitlines()]

    def place(address):
        for span, _, offset, *rest in maps:
            low, high = (int(end, 16) for end in span.split("-"))
            if low <= address < high:
                return rest[-1], address - low + int(offset, 16)
        return "", address

    text = vm.run([*GDB, "-p", pid]).stdout
    parts = re.split(r"\nThread \d+ \(.*?(?:LWP|process) (\d+).*", text)[1:]
    return {
        int(tid): [place(int(pc, 16)) for pc in re.findall(r"\n#\d+ +(0x\w+)", frames)]
        for tid, frames in zip(parts[::2], parts[1::2], strict=True)
    }


def dumped_stacks(vm, *targets):
    """A caller's address is the byte before the one that gdb gives."""
    vm.run(["ehprof", "dump", "--no-symbols", "-o", "/tmp/dump.pb.gz", *targets])
    stacks = {}
    for sample in Pprof.decode(vm.read("/tmp/dump.pb.gz")).samples:
        assert not [name for name in sample.names if name.startswith("[truncated")]
        frames = [
            (at.mapping.file, at.address - at.mapping.start + at.mapping.file_offset)
            for at in reversed(sample.locations)
            if at.mapping and at.mapping.file.startswith("/")
        ]
        stacks.setdefault(sample.labels["pid"], {})[sample.labels["tid"]] = [
            (file, offset + bool(depth)) for depth, (file, offset) in enumerate(frames)
        ]
    return stacks


def compare(vm, least_threads, *targets):
    ours = dumped_stacks(vm, *targets)
    stacks = [stack for threads in ours.values() for stack in threads.values()]
    print(f"{len(stacks)} threads, {sum(map(len, stacks))} frames")
    assert len(stacks) >= least_threads
    assert ours == {pid: gdb_stacks(vm, pid) for pid in ours}


def test_nginx(vm):
    vm.write("/tmp/nginx.conf", NGINX_CONFIG)
    master = vm.start(["/usr/sbin/nginx", "-e", "stderr", "-c", "/tmp/nginx.conf"])
    wait_until(lambda: len(re.findall(r"start worker process \d", master.stderr)) == 2)
    workers = re.findall(r"start worker process (\d+)", master.stderr)
    wait_until_at_rest(vm, master.pid, *workers)
    compare(vm, 3, "-p", master.pid, "--children")


def test_redis(vm):
    """Debian's server is a link to this file. It never rests, so it is stopped."""
    vm.run("ln -sf /usr/bin/redis-check-rdb /tmp/redis-server")
    server = vm.start("exec /tmp/redis-server --port 0 --unixsocket /tmp/redis.sock")
    server.wait_for("eady to accept connections")
    server.signal(signal.SIGSTOP)
    wait_until_at_rest(vm, server.pid)
    compare(vm, 4, server.pid)


def test_threaded_python(vm):
    python = vm.start(["/usr/bin/python3", "-S", "-c", PYTHON])
    python.wait_for("ready")
    wait_until_at_rest(vm, python.pid)
    compare(vm, 5, python.pid)
