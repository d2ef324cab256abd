# SPDX-License-Identifier: GPL-2.0-or-later
"""Real programs under the heap library: beside heaptrack, and with readers killed."""

import contextlib
import math
import os
import random
import re
import shutil
import signal
import socket
import subprocess
from collections import Counter

import pytest
from harness import free_port, print_table, wait_until
from harness.heap import by_leaf, preloaded
from harness.heap_programs import ENV, PROGRAMS, heaptrack
from harness.pprof import Pprof
from harness.service import fetch
from vmlib.host import run

pytestmark = pytest.mark.full
RATE = 128 << 10
KILLS = 8
# Each does one piece of work for each line of its input, and answers it.
BASH = r"""
while read -r n; do
    declare -A seen=()
    for word in $(seq "$n" $((n + 400)) | sort -r); do seen[$word]=$(( word * 2 )); done
    sum=0; for value in "${seen[@]}"; do sum=$((sum + value)); done
    echo "$(echo "$sum" | (cat))"
done"""
PYTHON = """
import concurrent.futures, json, os, sqlite3, subprocess, sys
def double(n):
    return json.loads(json.dumps([n * 2] * 200))[-1]
for line in sys.stdin:
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        values = list(pool.map(double, range(int(line), int(line) + 401)))
    if not os.fork():
        os._exit(double(21))
    assert os.waitstatus_to_exitcode(os.wait()[1]) == 42
    query = sqlite3.connect(":memory:").execute("select ?", [sum(values)])
    subprocess.run(["echo", str(query.fetchone()[0])], check=True)
"""


def need(name):
    return shutil.which(name, path=f"{os.defpath}:/usr/sbin") or pytest.skip(
        f"needs {name}"
    )


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_top_ten_functions_agree_with_heaptrack(ehprof, tmp_path, name):
    need("heaptrack")
    command = [*PROGRAMS[name], "30000"]
    exact = heaptrack(command, tmp_path)
    ehprof("record", "-e", "heap", "--no-dwarf", "--", *command, cwd=tmp_path, env=ENV)
    profile = Pprof.decode((tmp_path / "ehprof.pb.gz").read_bytes())
    symbols = run("nm", "--dynamic", "--defined-only", command[0]).split()
    exported = {word for word in symbols if not re.search("alloc", word, re.I)}

    def owner(names):
        """The innermost function that has a symbol, and is no wrapper of malloc()."""
        return next((name for name in names if name in exported), "")

    ours, theirs, variance = Counter(), Counter(), Counter()
    for sample in profile.samples:
        ours[owner(reversed(sample.names))] += sample.values[1]
    for (stack, size), count in exact.items():
        chance = -math.expm1(-size / RATE)
        theirs[owner(stack)] += size * count
        if size:
            # The second term is for rounding a sample to a whole number of blocks.
            share = (1 - chance) / chance + chance * (-1 / chance % 1) * (
                1 / chance % 1
            )
            variance[owner(stack)] += count * size**2 * share
    del theirs[""]
    rows = [
        [f, size, ours[f], (ours[f] - size) / math.sqrt(variance[f] + 1)]
        for f, size in theirs.most_common(10)
    ]
    print_table(name, ["Function", "heaptrack", "ehprof", "Standard errors"], rows)
    assert len(rows) == 10 and all(abs(row[3]) < 4.5 for row in rows), rows


def answers_lines(command):
    def check(process, turn):
        process.stdin.write(f"{turn}\n".encode())
        process.stdin.flush()
        assert int(process.stdout.readline()) == 2 * sum(range(turn, turn + 401))

    return command, check


def await_port(port):
    def listening():
        with socket.socket() as client:
            return not client.connect_ex(("127.0.0.1", port))

    wait_until(listening)


def redis(folder):
    port = free_port()
    client = [need("redis-cli"), "-h", "127.0.0.1", "-p", port]
    fill = "for i = 1, 2000 do redis.call('set', i, string.rep(ARGV[1], i)) end"

    def check(process, turn):
        await_port(port)
        run(*client, "eval", fill, 0, turn)
        assert run(*client, "get", 1500).strip() == str(turn) * 1500
        assert run(*client, "dbsize").strip() == "2000"
        assert "rdb_last_bgsave_status:ok" in run(*client, "info", "persistence")
        run(*client, "bgsave")
        run(*client, "flushall", "async")

    flags = ["--bind", "127.0.0.1", "--port", port, "--logfile", "log", "--save", ""]
    return [need("redis-server"), *flags], check


def nginx(folder):
    port = free_port()
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(f"""
        daemon off; pid nginx.pid; worker_processes 2; events {{}}
        http {{
            access_log off; {"".join(f"{kind}_temp_path temp;" for kind in kinds)}
            server {{ listen 127.0.0.1:{port}; return 200 $request_uri; }}
        }}""")

    def check(process, turn):
        await_port(port)
        for number in range(50):
            path = f"/{turn}/{'x' * 40 * number}"
            assert fetch(f"http://127.0.0.1:{port}{path}").read().decode() == path
        assert "exited on signal" not in (folder / "log").read_text()

    return [need("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "log"], check


SUBJECTS = {
    "bash": lambda _: answers_lines([need("bash"), "-c", BASH]),
    "python": lambda _: answers_lines([need("python3"), "-c", PYTHON]),
    "redis": redis,
    "nginx": nginx,
}


@contextlib.contextmanager
def in_own_group(command, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    words = list(map(str, command))
    with subprocess.Popen(words, start_new_session=True, **pipes, **options) as process:
        try:
            yield process
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def kill_soon(reader, work):
    """Keeps the program at work until a moment of chance, and beyond it."""
    before = signal.signal(signal.SIGALRM, lambda *_: reader.kill())
    try:
        signal.setitimer(signal.ITIMER_REAL, random.uniform(0.01, 0.8))
        while reader.poll() is None:
            work()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert reader.returncode == -signal.SIGKILL
    work()


@pytest.mark.parametrize("name", SUBJECTS)
def test_a_daemon_outlives_its_readers(ehprof, tmp_path, name):
    command, check = SUBJECTS[name](tmp_path)
    record = ["record", "-e", "heap", "--heap-rate", "2K", "--no-dwarf"]
    env = preloaded(EHPROF_HEAP_RATE="4K")
    with in_own_group(command, cwd=tmp_path, env=env) as process:
        check(process, 1)
        children = run("cat", f"/proc/{process.pid}/task/{process.pid}/children")
        pids = [str(process.pid), *(children.split() if name == "nginx" else [])]
        record += ["-p", ",".join(pids)]
        for _ in range(KILLS):
            with subprocess.Popen([ehprof.path, *record], cwd=tmp_path) as reader:
                kill_soon(reader, lambda: check(process, random.randrange(1000)))
        ehprof(*record, "-d", 0.2, cwd=tmp_path)
        assert process.poll() is None
    in_use = by_leaf(Pprof.decode((tmp_path / "ehprof.pb.gz").read_bytes()))
    assert in_use.total() > 32 << 10, in_use


@pytest.mark.parametrize("name", SUBJECTS)
def test_a_command_outlives_its_reader(ehprof, tmp_path, name):
    record = [ehprof.path, "record", "-e", "heap", "--heap-rate", "2K", "--"]
    for _ in range(KILLS // 2):
        command, check = SUBJECTS[name](tmp_path)
        with in_own_group([*record, *command], cwd=tmp_path) as reader:
            check(reader, 1)
            kill_soon(reader, lambda: check(reader, random.randrange(1000)))  # noqa: B023 - called at once
            check(reader, 2)
