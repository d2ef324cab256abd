# SPDX-License-Identifier: GPL-2.0-or-later
"""The small reader gives whole stacks for the stripped programs of a board."""

import pytest
from harness import record
from harness.oracles import output_of

# Guest time counts instructions, so a busy host changes no result.
pytestmark = pytest.mark.guest(small=True, icount=True)

DEBIAN_BOARDS = ("armhf", "armel", "mipsel", "riscv64", "i386")
on_debian_boards = pytest.mark.arch(*DEBIAN_BOARDS, each=True)
on_every_board = pytest.mark.arch(*DEBIAN_BOARDS, "mips", each=True)
# One set for all tests, so that each board boots once.
with_programs = pytest.mark.packages("lua5.1", "sqlite3", "lighttpd")

WHOLE = 0.98
AWK = 'BEGIN { while (i++ < 9000) { a[i % 99] = sprintf("%g", i / 7); sub(/1/, 2) } }'
APPLETS = {
    "awk": [AWK],
    "sh": ["-c", "f() { y=${x#1}; }; while [ $((x += 1)) -lt 12000 ]; do f; done"],
    "gzip": ["-kf", "/tmp/numbers"],
    "sort": ["-r", "-o/dev/null", "/tmp/numbers"],
}
LUA = """
local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end
for round = 1, 12 do
  local words = {}
  for i = 1, 500 do
    words[i] = ("%d %g"):format(i, math.sin(i) ^ 2):gsub("%d", "%0x")
  end
  table.sort(words, function(a, b) return a > b end)
  pcall(error, fib(18))
end
"""
SQL = """
create table t(a, b); create index by_b on t(b);
with recursive n(i) as (select 1 union all select i + 1 from n limit 8000)
insert into t select i, printf('%x', i * 7919) from n;
select count(*), avg(a) from t where b like '%12%' group by a % 3 order by 2;
"""
LIGHTTPD_CONFIG = """
server.document-root = "/tmp"
server.bind = "127.0.0.1"
server.upload-dirs = ("/tmp")
server.max-keep-alive-requests = 10000
"""
REQUESTS = 4000
REQUEST = "GET /lighttpd.conf HTTP/1.1\r\nHost: board\r\n{}\r\n"
SERVE = """
lighttpd -D -f /tmp/lighttpd.conf &
until netstat -ltn | grep -q ':80 '; do sleep 0.01; done
nc 127.0.0.1 80 </tmp/requests >/tmp/replies
kill $!; wait
"""


def whole_profile(vm, comm, *command, hz=2999):
    profile = record(vm, "-F", hz, "--", *command).of(comm)
    print(f"{vm.arch} {comm}: {profile.complete_share:.2%} of {profile.total} whole")
    assert profile.total >= 100
    assert profile.complete_share >= WHOLE, f"{profile.summary}{profile.cut}"
    return profile


def assert_one_root(profile):
    """A stack that ended early but was called whole would begin somewhere else."""
    whole = profile.where(lambda stack: stack.complete and stack.user)
    # Until the program starts, stacks begin in the dynamic linker.
    started = whole.where(lambda stack: not stack.user[0].startswith(("ld.", "ld-")))
    root = started.stacks[0].user[0]
    strays = started.where(lambda stack: stack.user[0] != root)
    assert strays.total <= 0.05 * profile.total, strays


# Without icount, which would cost CI the download of a newer QEMU.
@pytest.mark.guest(icount=False)
@pytest.mark.arch("mipsel", each=True)
def test_a_mips_board_in_brief(vm):
    # A fast host would be through AWK in too few samples.
    longer = AWK.replace("9000", "36000")
    assert_one_root(whole_profile(vm, "awk", "/vm/busybox/awk", longer, hz=199))


@pytest.mark.full
@on_every_board
@with_programs
def test_busybox_has_no_tables_and_no_symbols(vm, tmp_path):
    (tmp_path / "busybox").write_bytes(vm.read("/vm/busybox/busybox"))
    sections = "\n".join(output_of("readelf", "-SW", tmp_path / "busybox"))
    assert not [s for s in ("_frame", ".ARM.exidx", ".symtab") if s in sections]


@pytest.mark.full
@on_every_board
@with_programs
@pytest.mark.parametrize("applet", APPLETS)
def test_busybox(vm, applet):
    vm.run("[ -e /tmp/numbers ] || seq 7 13 400000 >/tmp/numbers")
    command = [f"/vm/busybox/{applet}", *APPLETS[applet]]
    assert_one_root(whole_profile(vm, applet, *command))


@pytest.mark.full
@on_every_board
@with_programs
def test_lua(vm):
    lua = "lua" if vm.arch == "mips" else "lua5.1"
    profile = whole_profile(vm, lua, lua, "-e", LUA)
    assert_one_root(profile)
    assert profile.share("lua_pcall") >= 0.9, profile


@pytest.mark.full
@on_debian_boards
@with_programs
def test_sqlite(vm):
    profile = whole_profile(vm, "sqlite3", "sqlite3", ":memory:", SQL)
    assert_one_root(profile)
    assert profile.share("sqlite3_step", "sqlite3VdbeExec") >= 0.8, profile


@pytest.mark.full
@on_debian_boards
@with_programs
def test_lighttpd(vm):
    vm.write("/tmp/lighttpd.conf", LIGHTTPD_CONFIG)
    last = REQUEST.format("Connection: close\r\n")
    vm.write("/tmp/requests", REQUEST.format("") * (REQUESTS - 1) + last)
    assert_one_root(whole_profile(vm, "lighttpd", "sh", "-c", SERVE))
    assert vm.read("/tmp/replies").count(b"200 OK") == REQUESTS
