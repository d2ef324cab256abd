# SPDX-License-Identifier: GPL-2.0-or-later
"""Debian's own stripped programs give whole stacks, nearly all from the kernel."""

import json
from pathlib import Path

import pytest
from harness import record
from harness.kernels import slowdown

SECONDS = 5
QUERY = (
    "with recursive n(i) as (select 1 union all select i + 1 from n) "
    "select count(*) from n where hex(i * 7) || printf('%d', i) like '%12%'"
)
LOOP = (
    "import json\nwhile True: json.loads(json.dumps([str(i) * 3 for i in range(2000)]))"
)
PROGRAMS = {
    "python3": ["/usr/bin/python3", "-c", LOOP],
    "sqlite3": ["/usr/bin/sqlite3", ":memory:", QUERY],
    "xz-utils": ["sh", "-c", "exec /usr/bin/xz -1 -T2 </dev/urandom >/dev/null"],
    "openssl": [
        "/usr/bin/openssl",
        "speed",
        "-seconds",
        1,
        "-bytes",
        4096,
        "sha256",
        "sha512",
        "aes-128-cbc",
        "rsa2048",
        "ecdsap256",
    ],
}


def check(vm, name, *arguments):
    # A first capture leaves nothing in the module. It fills the guest's page cache
    # and the emulator's cache of code, which no real machine has to.
    if vm.arch == "x86_64":
        record(vm, "-d", 2, *arguments[arguments.index("--") :])
    profile = record(vm, "--stats", "/tmp/stats", *arguments)
    stats = json.loads(vm.read("/tmp/stats"))
    complete = stats["complete"] / stats["samples"]
    in_kernel = stats["warm_in_kernel"] / stats["warm_samples"]
    print(f"{name}: {stats['samples']} samples, {complete=:.2%}, {in_kernel=:.2%}")
    assert complete >= 0.995, f"{profile.summary}{profile.cut}"
    # Emulated, the other architectures take much longer than a second to warm up.
    assert in_kernel >= 0.95 or vm.arch != "x86_64", profile.summary
    return profile


@pytest.mark.full
@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=pytest.mark.packages(n)) for n in PROGRAMS]
)
def test_stock_program(vm, name):
    check(vm, name, "-d", 3 * SECONDS, "--", *PROGRAMS[name])


@pytest.mark.arch("x86_64")
def test_sqlite_in_brief(vm):
    query = QUERY.replace("from n)", "from n limit 60000)")
    hz = 997 // slowdown(vm)
    profile = record(vm, "-F", hz, "--", "/usr/bin/sqlite3", ":memory:", query)
    assert profile.complete_share >= 0.99, profile.cut
    assert profile.through("sqlite3_step", "sqlite3VdbeExec").total


@pytest.mark.full
@pytest.mark.arch("x86_64")
def test_postgresql_under_pgbench(vm):
    folder = max(Path("/usr/lib/postgresql").glob("*/bin/pgbench")).parent
    run = f"setpriv --reuid postgres --regid postgres --clear-groups {folder}"
    vm.run(
        f"cd /tmp && chmod 1777 /tmp && {run}/initdb -N --no-locale -D pg"
        f' && {run}/pg_ctl -D pg -l pg.log -w -t 600 -o \'-F -k /tmp -h ""'
        " -c dynamic_shared_memory_type=mmap' start"
        f" && {run}/pgbench -h /tmp -i -q postgres",
        timeout=1500,
    )
    load = f"cd /tmp && {run}/pgbench -h /tmp -c 2 -T {3 * SECONDS} postgres"
    try:
        profile = check(vm, "postgres", "-a", "--", "sh", "-c", load)
    finally:
        vm.run(f"cd /tmp && {run}/pg_ctl -D pg -m immediate stop; rm -rf pg")
    server = profile.of("postgres")
    assert server.complete_share >= 0.995, server.cut
    assert server.share("PostgresMain") > 0.5, server
