# SPDX-License-Identifier: GPL-2.0-or-later
"""Real runtimes on the host, stopped by ptrace and read as the module would."""

import platform
import re

import pytest
from harness import symbols
from harness.runtimes import (
    CGO_CHAIN,
    GO_CHAIN,
    NODE_FLAGS,
    PYTHON,
    PYTHON_CHAIN,
    SOURCES,
    chain_share,
    given,
    go_build,
    has_in_order,
    installed,
    sample,
    with_more,
)

pytestmark = pytest.mark.skipif(
    platform.machine() != "x86_64", reason="the sampler reads x86-64 registers"
)
every_python = pytest.mark.parametrize(
    "python", with_more(PYTHON, "EHPROF_TEST_PYTHONS")
)
every_go = pytest.mark.parametrize("root", with_more("", "EHPROF_TEST_GOROOTS"))


@every_python
def test_python_threads_keep_their_own_frames_among_c_frames(python, tmp_path):
    command = python, SOURCES / "chain.py", "threads", 600
    _, profile = sample(*command, cwd=tmp_path, count=200)
    hashing, looping = profile.through("digest"), profile.through("outer")
    assert hashing.total >= 20
    assert not hashing.through("outer").total
    assert chain_share(looping, "Py_RunMain", *PYTHON_CHAIN) >= 0.9
    # Each of these three is called from C, and so has its own call of the loop.
    loop = "_PyEval_EvalFrameDefault"
    nested = looping.through("inner")
    assert chain_share(nested, loop, "größe", loop, "inner") >= 0.9
    assert not nested.through("größe", "inner").total


@every_python
def test_python_lines_are_those_of_the_calls(python, tmp_path):
    # Long steps both ways, in lines and in instructions.
    calls = [30, 31, 33, 200, 201, 700]
    lines = ["print(flush=True)", "def spin():", " for _ in range(99999): pass"]
    lines += [f"def from_{line}(): spin()" for line in calls]
    lines += ["def main(x=0):", " while True:"]
    for line in calls:
        lines += [""] * (line - 1 - len(lines))
        lines += [f"  x = {'x * ' * line}0; from_{line}()"]
    script = tmp_path / "lines ü.py"
    script.write_text("\n".join([*lines, "main()\n"]))

    profile, _ = sample(python, script, cwd=tmp_path)
    seen = set()
    for each in profile.samples:
        frames = {at.lines[0].name: at.lines[0] for at in each.locations}
        for line in (line for line in calls if f"from_{line}" in frames):
            main = frames["main"]
            assert (main.file, main.start_line, main.line) == (str(script), 10, line)
            seen.add(line)
    assert len(seen) >= 4


@every_python
def test_python_function_at_a_reused_address_is_never_misnamed(python, tmp_path):
    _, profile = sample(python, SOURCES / "chain.py", "reuse", 600, cwd=tmp_path)
    names = set()
    for stack in profile:
        for serial in re.findall(r";made_(\d+)", str(stack)):
            assert stack.has("odd" if int(serial) % 2 else "even"), stack
            names.add(serial)
    assert len(names) >= 2


@pytest.mark.full
def test_unknown_python_has_native_frames_and_a_hint(tmp_path):
    python = given("EHPROF_TEST_OLD_PYTHON")
    _, profile = sample(python, SOURCES / "chain.py", "outer", 600, cwd=tmp_path)
    assert profile.share("_PyEval_EvalFrameDefault") >= 0.95
    assert not profile.through("inner").total
    assert "CPython 3.8 to 3.13" in profile.summary


@every_go
def test_go_stacks_cross_the_runtimes_stack_switches(root, tmp_path):
    program = go_build("go", tmp_path / "program", "-ldflags=-s -w", root=root)
    marks = {
        "clock": "clock_gettime",
        "systemstack": "runtime.systemstack",
        "signal": "runtime.sigtramp",
    }
    for mode, mark in marks.items():
        _, profile = sample(program, mode, 600000, cwd=tmp_path, count=300)
        assert any(has_in_order(stack, (*GO_CHAIN[:3], mark)) for stack in profile)
        # Old versions change stacks without a frame, and lose a few samples.
        assert profile.complete_share >= (0.85 if root else 0.98), profile.cut
        roots = {stack.frames[0] for stack in profile if stack.complete}
        # A new thread starts in clone.
        starts = ("goexit", "mstart", "mcall", "morestack", "clone")
        assert roots <= {f"runtime.{name}" for name in starts}, profile


@pytest.mark.full
@every_go
@pytest.mark.parametrize("mode", ["exe", "pie"])
def test_cgo_stacks_survive_a_goroutine_that_moves(root, mode, tmp_path):
    program = go_build("cgo", tmp_path / "program", f"-buildmode={mode}", root=root)
    _, profile = sample(program, 600000, cwd=tmp_path)
    assert chain_share(profile.through("c_spin"), "runtime.goexit", *CGO_CHAIN) == 1


@every_go
@pytest.mark.parametrize(
    "arch",
    ["amd64", *(pytest.param(a, marks=pytest.mark.full) for a in ("arm64", "arm"))],
)
def test_go_lines_and_inlines_agree_with_dwarf(root, arch, tmp_path):
    flags = "-ldflags=-compressdwarf=false"
    program = go_build("go", tmp_path / "program", flags, root=root, GOARCH=arch)
    addresses = symbols.sample_addresses(program, 400)
    theirs = symbols.llvm_frames(program, addresses)
    pairs = list(zip(symbols.frames(program, addresses, "-n"), theirs, strict=True))
    different = [
        (ours, dwarf)
        for ours, dwarf in pairs
        if [frame.line for frame in ours] != [frame.line for frame in dwarf]
        or [frame.name for frame in ours[:-1]] != [frame.name for frame in dwarf[:-1]]
    ]
    assert sum(len(ours) > 1 for ours, _ in pairs) >= 30
    assert not different, different[:3]


def test_node_without_its_flag_is_told_which(tmp_path):
    _, profile = sample(installed("node"), SOURCES / "chain.js", 600, cwd=tmp_path)
    assert " ".join(NODE_FLAGS) in profile.summary
