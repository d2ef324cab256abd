# SPDX-License-Identifier: GPL-2.0-or-later
"""Interpreters that are attached to as they run, on every kind of CPU."""

import shutil

import pytest
from harness import Folded, record
from harness.pprof import Pprof
from harness.runtimes import (
    LUA_CHAIN,
    LUA_MODES,
    NO_SCRIPT,
    PYTHON,
    PYTHON_CHAIN,
    SOURCES,
    assert_lines_are_of_their_time,
    chain_share,
)

# Its clock counts instructions, so a busy host cannot starve the reader.
pytestmark = pytest.mark.guest(icount=True)

LUAS = "lua5.1", "lua5.2", "lua5.3", "lua5.4"
DEBIAN_CPUS = "x86_64", "arm64", "armhf", "mipsel", "i386", "riscv64"
full = pytest.mark.full
interpreters = pytest.mark.packages("python3", *LUAS)


def assert_chain(vm, folder, chain, program, script, *arguments, seconds=0.6):
    job = vm.start([program, shutil.copy(SOURCES / script, folder), *arguments])
    job.wait_for("warm")
    profile = record(vm, "-F", 499, "-d", seconds, "-p", job.pid)
    print(f"{profile.through(NO_SCRIPT).total} of {profile.total} have the marker")
    assert chain_share(profile, *chain) >= 0.95, profile


@pytest.mark.arch("x86_64")
def test_lua_coroutines(vm, tmp_path):
    chain = LUA_MODES["coroutines"]
    assert_chain(vm, tmp_path, chain, "lua5.4", "chain.lua", "coroutines")


@full
@interpreters
@pytest.mark.arch(*DEBIAN_CPUS, each=True)
@pytest.mark.parametrize(
    ("lua", "mode"),
    [*zip(LUAS, ["callbacks", "plain", *["coroutines"] * 2], strict=True)],
)
def test_lua(vm, lua, mode, tmp_path):
    assert_chain(vm, tmp_path, LUA_MODES[mode], lua, "chain.lua", mode)


@full
@pytest.mark.arch("mips", each=True)
@pytest.mark.parametrize("mode", LUA_MODES)
def test_lua_of_a_router(vm, mode, tmp_path):
    assert_chain(vm, tmp_path, LUA_MODES[mode], "lua", "chain.lua", mode)


@full
@interpreters
@pytest.mark.arch(*DEBIAN_CPUS, each=True)
def test_python_threads(vm, tmp_path):
    chain, command = ("_bootstrap", *PYTHON_CHAIN), (PYTHON, "chain.py", "two_threads")
    assert_chain(vm, tmp_path, chain, *command, 3000, seconds=1)


@full
@pytest.mark.packages("ruby3.1", "php8.2-cli", "perl-base")
@pytest.mark.arch("x86_64", "arm64", each=True)
@pytest.mark.parametrize("program", ["ruby", "php", "perl"])
def test_ruby_php_and_perl(vm, program, tmp_path):
    script = {"ruby": "shapes.rb", "php": "shapes.php", "perl": "shapes.pl"}[program]
    if vm.arch != "x86_64":
        program = {"ruby": "ruby3.1", "php": "php8.2"}.get(program, program)
    assert_chain(vm, tmp_path, ("outer", "spin"), program, script)


@full
@pytest.mark.arch("x86_64")
@pytest.mark.parametrize(
    ("program", "suffix"), [("lua5.1", "lua"), ("lua5.4", "lua"), (PYTHON, "py")]
)
def test_reloaded_code_never_has_earlier_lines(vm, program, suffix, tmp_path):
    job = vm.start([program, SOURCES / f"reload.{suffix}", 0.02])
    job.wait_for("warm")
    vm.run(f"ehprof record --no-dwarf -F 199 -d 2 -p {job.pid} -o out.pb.gz")
    profile = Pprof.decode((tmp_path / "out.pb.gz").read_bytes())
    assert_lines_are_of_their_time(profile, "[lua]" if suffix == "lua" else "[python]")


@pytest.mark.arch("x86_64")
def test_dump_has_the_frames_of_lua(vm):
    script = "function outer() print('warm') io.stdout:flush() io.read() end"
    script += " coroutine.wrap(function() outer() end)()"
    job = vm.start(f'exec lua5.4 -e "{script}"')
    job.wait_for("warm")
    waiting = "until grep -q '^State:.S' /proc/$(pidof lua5.4)/status; do :; done"
    dump = vm.run(f"{waiting}; ehprof dump --process lua5.4 --format folded")
    (stack,) = Folded.parse(dump.stdout)
    assert stack.has("outer", "read"), stack
    assert stack.frames.index(LUA_CHAIN[0]) < stack.frames.index("lua_resume"), stack
