# SPDX-License-Identifier: GPL-2.0-or-later
"""Interpreters that are attached to as they run, on every kind of CPU."""

import shutil

import pytest
from harness import Folded, record
from harness.runtimes import (
    LUA_CHAIN,
    LUA_MODES,
    NO_SCRIPT,
    PYTHON,
    PYTHON_CHAIN,
    SOURCES,
    chain_share,
)

# Its clock counts instructions, so a busy host cannot starve the reader.
pytestmark = pytest.mark.guest(icount=True)

LUAS = "lua5.1", "lua5.2", "lua5.3", "lua5.4"
DEBIAN_CPUS = "x86_64", "arm64", "armhf", "mipsel", "i386", "riscv64"
full = pytest.mark.full
interpreters = pytest.mark.packages("python3-minimal", *LUAS)


def attach(vm, tmp_path, program, script, *arguments, seconds=1):
    """Samples that come before the reader has met the interpreter have no frames."""
    job = vm.start([program, shutil.copy(SOURCES / script, tmp_path), *arguments])
    job.wait_for("warm")
    profile = record(vm, "-F", 199, "-d", seconds, "-p", job.pid)
    vm.kill_jobs()
    return profile


@pytest.mark.arch("x86_64")
def test_lua_coroutines(vm, tmp_path):
    profile = attach(vm, tmp_path, "lua5.4", "chain.lua", "coroutines")
    assert profile.share(NO_SCRIPT) <= 0.3, profile
    followed = profile.where(lambda stack: not stack.has(NO_SCRIPT))
    assert chain_share(followed, *LUA_MODES["coroutines"]) >= 0.9, profile


@full
@interpreters
@pytest.mark.arch(*DEBIAN_CPUS, each=True)
@pytest.mark.parametrize(
    ("lua", "mode"),
    [*zip(LUAS, ["callbacks", "plain", *["coroutines"] * 2], strict=True)],
)
def test_lua(vm, lua, mode, tmp_path):
    profile = attach(vm, tmp_path, lua, "chain.lua", mode, seconds=3)
    assert chain_share(profile, *LUA_MODES[mode]) >= 0.95, profile


@full
@pytest.mark.arch("mips", each=True)
@pytest.mark.parametrize("mode", LUA_MODES)
def test_lua_of_a_router(vm, mode, tmp_path):
    profile = attach(vm, tmp_path, "lua", "chain.lua", mode, seconds=3)
    assert chain_share(profile, *LUA_MODES[mode]) >= 0.95, profile


@full
@interpreters
@pytest.mark.arch(*DEBIAN_CPUS, each=True)
def test_python_threads(vm, tmp_path):
    arguments = "chain.py", "two_threads", 3000
    profile = attach(vm, tmp_path, PYTHON, *arguments, seconds=6)
    assert chain_share(profile, "_bootstrap", *PYTHON_CHAIN) >= 0.95, profile


@pytest.mark.arch("x86_64")
def test_dump_has_the_frames_of_lua(vm):
    script = "function outer() print('warm') io.stdout:flush() io.read() end"
    script += " coroutine.wrap(function() outer() end)()"
    job = vm.start(f'sleep 3000 | lua5.4 -e "{script}"')
    job.wait_for("warm")
    waiting = "until grep -q '^State:.S' /proc/$(pidof lua5.4)/status; do :; done"
    dump = vm.run(f"{waiting}; ehprof dump --process lua5.4 --format folded")
    (stack,) = Folded.parse(dump.stdout)
    assert stack.has("outer", "read"), stack
    assert stack.frames.index(LUA_CHAIN[0]) < stack.frames.index("lua_resume"), stack
