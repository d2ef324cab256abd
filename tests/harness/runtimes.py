# SPDX-License-Identifier: GPL-2.0-or-later
"""Finds language runtimes, builds their workloads, and samples them on the host."""

from __future__ import annotations

import functools
import os
import shutil
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest
from vmlib.arch import HOST
from vmlib.host import ROOT
from vmlib.userland import build_reader, make

from .folded import Folded, Stack
from .pprof import Line, Pprof, Sample

SOURCES = ROOT / "tests/workloads/runtimes"
PYTHON = "/usr/bin/python3"
PYTHON_CHAIN = ("outer", "__init__", "größe", "inner")
LUA_CHAIN = ("main chunk", "outer", "middle", "inner")
# What each mode of chain.lua adds to it.
LUA_MODES = {
    "plain": LUA_CHAIN,
    "coroutines": (
        *("main chunk", "first", "lua_resume", "second", "lua_resume"),
        *LUA_CHAIN[1:],
    ),
    "callbacks": ("main chunk", "gsub", "lua_call", *LUA_CHAIN[1:]),
}
GO_CHAIN = ("main.main", "main.outer", "main.middle", "main.inner")
# From Go to C, back to Go and to C again.
CGO_CHAIN = ("main.outer", "c_outer", "c_inner", "main.callback", "c_spin")
GAP = "[callers may be missing]"
NO_SCRIPT = "[script frames missing]"
JAVA_FLAGS = ["-XX:-Inline", "-Xbatch", "-XX:TieredStopAtLevel=1"]
LUA = "print('warm') io.flush() local x "
LUA += "while true do for i = 1, 1e6 do x = i % 7 end end"
NODE_FLAGS = ["--perf-basic-prof", "--interpreted-frames-native-stack"]


def paths(variable: str) -> list[str]:
    return [path for path in os.environ.get(variable, "").split(":") if path]


def given(variable: str) -> str:
    return os.environ.get(variable) or pytest.skip(f"{variable} is not set")


def installed(program: str) -> str:
    path = shutil.which(program) or pytest.skip(f"{program} is not installed")
    return os.path.realpath(path)


def with_more(usual: str, variable: str) -> list[object]:
    """Parameters: `usual`, and in a full run the paths in `variable`."""
    more = [pytest.param(path, marks=pytest.mark.full) for path in paths(variable)]
    return [usual, *more]


def go_build(
    package: str, output: Path, *flags: str, root: str = "", **variables: str
) -> Path:
    """Build with the Go at `root`, or else the one on PATH."""
    go = f"{root}/bin/go" if root else installed("go")
    env = {**os.environ, "GOENV": "off", "GOFLAGS": "-mod=mod", "GOROOT": root}
    env |= {"CC": "gcc", "CGO_ENABLED": "1", "GOTOOLCHAIN": "local", **variables}
    # A copy, since newer versions would ask git about the tree.
    folder = shutil.copytree(SOURCES, output.parent / "sources", dirs_exist_ok=True)
    command = [go, "build", *flags, "-o", str(output), f"./{package}"]
    subprocess.run(command, cwd=folder, env=env, check=True)
    return output


def dotnet_command(folder: Path) -> list[object]:
    """Builds Chain.cs in `folder`. The command is to follow `env`."""
    dotnet = given("EHPROF_TEST_DOTNET")
    home = Path(dotnet).parent
    compiler = next(home.glob("sdk/*/Roslyn/bincore/csc.dll"))
    libraries = next(home.glob("shared/Microsoft.NETCore.App/*"))
    names = "System.Private.CoreLib", "System.Runtime", "System.Console"
    program, plain = folder / "chain.dll", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1"
    words = ["env", plain, dotnet, str(compiler), f"-out:{program}", "-optimize"]
    words += [f"-r:{libraries}/{name}.dll" for name in names]
    subprocess.run([*words, "--", SOURCES / "Chain.cs"], check=True)
    framework = f'"name": "Microsoft.NETCore.App", "version": "{libraries.name}"'
    settings = '{"runtimeOptions": {"framework": {' + framework + "}}}"
    program.with_suffix(".runtimeconfig.json").write_text(settings)
    variables = plain, "DOTNET_ReadyToRun=0", "DOTNET_GCHeapHardLimit=4000000"
    return [*variables, dotnet, program]


def python_version(python: str) -> int:
    """The number after "3.", or 0 for Python 2."""
    ask = "import sys; print(sys.version_info[1] * (sys.version_info[0] - 2))"
    return int(subprocess.check_output([python, "-c", ask]))


def embedded_python(python: str, folder: Path, *flags: str) -> list[object]:
    """Links `python` into a program that exports nothing, and loops in `inner`."""
    names = "LIBPL", "LIBRARY", "LIBS", "MODLIBS", "prefix"
    ask = f"import sysconfig; print(*sysconfig.get_config_vars(*{names}), sep='\\n')"
    answers = subprocess.check_output([python, "-c", ask], text=True).splitlines()
    place, name, libraries, more, home = answers
    archive, program = Path(place, name), folder / "program"
    if not archive.exists():
        pytest.skip(f"{archive} is not installed")
    needed = [word for word in f"{libraries} {more}".split() if word.startswith("-l")]
    link = ["gcc", "-no-pie", *flags, "-o", program, SOURCES / "embed_python.c"]
    subprocess.run([*link, archive, *needed, "-lm", "-pthread"], check=True)
    # It can load no extension module, since it exports nothing to them.
    script = "def inner():\n while 1: pass\ndef outer(): inner()\n"
    script += "print('warm', flush=True)\nouter()"
    return ["env", f"PYTHONHOME={home}", program, "-S", "-c", script]


def jit_kinds(folder: Path) -> Path:
    program = folder / "jit_kinds"
    subprocess.run(["gcc", "-O2", "-o", program, SOURCES / "jit_kinds.c"], check=True)
    return program


def assert_names_are_of_their_time(profile: Folded) -> None:
    """For `jit_kinds reuse`."""
    assert not profile.through("call_first", "second").total, profile
    assert not profile.through("call_second", "first").total, profile
    assert profile.through("call_first", "first").total, profile
    assert profile.through("call_second", "second").total, profile


def has_in_order(stack: Stack, names: tuple[str, ...]) -> bool:
    """Whether the frames hold `names` in order. Each may be part of a frame."""
    frames = iter(stack.frames)
    return all(any(name in frame for frame in frames) for name in names)


def assert_whole_or_marked(profile: Folded) -> Folded:
    """Of the stacks in `inner`, each has its callers or says that it may not."""
    inner = profile.where(lambda stack: "inner" in stack.frames[-1])
    silent = inner.where(lambda stack: stack.complete and not stack.has(GAP))
    assert inner.total >= 20, profile
    assert all(has_in_order(s, ("outer", "middle", "inner")) for s in silent), silent
    return inner


def chain_share(profile: Folded, *names: str) -> float:
    assert profile.total >= 20, f"too few samples\n{profile}\n{profile.summary}"
    found = profile.where(lambda stack: has_in_order(stack, names))
    print(f"{' > '.join(names)}: {found.total} of {profile.total}")
    return found.total / profile.total


@functools.cache
def _sampler() -> Path:
    build = build_reader(HOST).parent
    tool = build / "tools/sample_runtime"
    make(build, str(tool.relative_to(ROOT)))
    return tool


@contextmanager
def running(*command: object, cwd: Path) -> Iterator[subprocess.Popen[str]]:
    """Gives the process once it has printed its first line."""
    words = list(map(str, command))
    with subprocess.Popen(words, cwd=cwd, stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout
            assert child.stdout.readline()
            yield child
        finally:
            child.kill()
            Path(f"/tmp/perf-{child.pid}.map").unlink(missing_ok=True)


def sample(
    *command: object,
    cwd: Path,
    count: int = 100,
    prepare: Callable[[int], object] = int,
) -> tuple[Pprof, Folded]:
    """Profile by ptrace, with the module's walker and follower.

    `prepare` is first called with the pid.
    """
    tool, output = _sampler(), cwd / "sampled.pb.gz"
    with running(*command, cwd=cwd) as child:
        prepare(child.pid)
        words = [str(word) for word in (tool, child.pid, count, output)]
        hints = subprocess.check_output(words, text=True)
    profile = Pprof.decode(output.read_bytes())
    stacks = [Stack("", tuple(map(str, s.names)), s.values[0]) for s in profile.samples]
    return profile, Folded(stacks, hints)


def script_frames(each: Sample, mapping: str) -> list[Line]:
    """The frames of one language in a sample, outermost first."""
    places = (at for at in each.locations if at.mapping and at.mapping.file == mapping)
    return [at.lines[0] for at in places]


def assert_lines_are_of_their_time(profile: Pprof, mapping: str) -> None:
    """For the workloads called `reload`."""
    counts: Counter[str] = Counter()
    for each in profile.samples:
        frames = script_frames(each, mapping)
        names = [frame.name.removeprefix("main::") for frame in frames]
        caller = next((name for name in ("even", "odd") if name in names), None)
        # In Lua it loses its name along with the lines of its caller.
        spins = [name == "spin" or name.startswith("<reload.lua") for name in names]
        if caller and any(spins):
            line = frames[spins.index(True) - 1].line
            is_wrong = line and line % 2 != (caller == "odd")
            counts["wrong" if is_wrong else caller if line else "none"] += each.values[
                0
            ]
    print(counts)
    assert counts.total() >= 100, counts
    assert not counts["wrong"], counts
