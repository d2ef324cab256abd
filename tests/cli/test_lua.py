# SPDX-License-Identifier: GPL-2.0-or-later
"""Lua on the host, stopped by ptrace and read as the module would."""

import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import symbols
from harness.runtimes import (
    LUA_CHAIN,
    LUA_MODES,
    NO_SCRIPT,
    SOURCES,
    chain_share,
    installed,
    sample,
    script_frames,
)

pytestmark = pytest.mark.skipif(
    platform.machine() != "x86_64", reason="the sampler reads x86-64 registers"
)
# These two differ most.
every_lua = pytest.mark.parametrize(
    "lua",
    [
        "lua5.1",
        pytest.param("lua5.2", marks=pytest.mark.full),
        pytest.param("lua5.3", marks=pytest.mark.full),
        "lua5.4",
    ],
)


@every_lua
@pytest.mark.parametrize("mode", LUA_MODES)
def test_functions_stand_among_the_native_frames(lua, mode, tmp_path):
    _, profile = sample(installed(lua), SOURCES / "chain.lua", mode, cwd=tmp_path)
    assert chain_share(profile, "lua_pcall", *LUA_MODES[mode]) >= 0.9, profile
    assert profile.share(NO_SCRIPT) <= 0.05, profile


@every_lua
def test_names_and_lines_are_those_of_luas_own_traceback(lua, tmp_path):
    script = shutil.copy(SOURCES / "shapes.lua", tmp_path)
    profile, _ = sample(installed(lua), "shapes.lua", cwd=tmp_path, count=400)
    expected = set((tmp_path / "expected").read_text().splitlines())
    seen = set()
    for each in profile.samples:
        *callers, leaf = script_frames(each, "[lua]") or [None]
        if leaf and leaf.name == "spin":
            assert leaf.file == Path(script).name
            seen.add(";".join(f"{f.name}:{f.start_line}:{f.line}" for f in callers))
    assert not seen - expected, "\n".join(sorted(expected))
    assert len(seen) >= len(expected) - 2, expected - seen


@every_lua
def test_function_at_a_reused_address_is_never_misnamed(lua, tmp_path):
    _, profile = sample(installed(lua), SOURCES / "chain.lua", "reuse", cwd=tmp_path)
    serials = set()
    for stack in profile:
        for serial in re.findall(r"(?:made|chunk)_(\d+)", str(stack)):
            assert stack.has("odd" if int(serial) % 2 else "even"), stack
            serials.add(serial)
    assert len(serials) >= 2, profile


@every_lua
@pytest.mark.parametrize("linked", ["shared", "stripped", "static"])
def test_host_that_runs_a_coroutine_on_a_thread(lua, linked, tmp_path):
    headers, host = Path("/usr/include", lua), tmp_path / "host"
    if not headers.exists():
        pytest.skip(f"{headers} is not installed")
    flags = {
        "shared": [f"-l{lua}"],
        "stripped": ["-s", f"-l:lib{lua}.a"],
        "static": ["-s", "-static", "-Wl,--gc-sections", f"-l:lib{lua}.a"],
    }[linked]
    build = ["gcc", "-O2", f"-I{headers}", "-o", host, SOURCES / "embed_lua.c"]
    subprocess.run([*build, *flags, "-lm"], check=True, capture_output=True)
    if linked == "stripped":
        symbols.drop_section_headers(host)
    _, profile = sample(host, SOURCES / "chain.lua", "plain", cwd=tmp_path, count=50)
    assert chain_share(profile, *LUA_CHAIN) >= 0.9, profile
    assert profile.share(NO_SCRIPT) <= 0.05, profile


def test_unknown_version_has_native_frames_and_a_note(tmp_path):
    lua = Path(shutil.copy(installed("lua5.4"), tmp_path))
    lua.write_bytes(lua.read_bytes().replace(b"Lua 5.4", b"Lua 5.5"))
    _, profile = sample(lua, SOURCES / "chain.lua", "plain", cwd=tmp_path, count=30)
    assert profile.share(NO_SCRIPT) == 1, profile
    assert "Lua shows its C frames only" in profile.summary
