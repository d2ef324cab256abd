# SPDX-License-Identifier: GPL-2.0-or-later
"""Real runtimes on the host, stopped by ptrace and read as the module would."""

import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import symbols
from harness.runtimes import (
    CGO_CHAIN,
    GAP,
    GO_CHAIN,
    JAVA_FLAGS,
    LUA,
    NO_SCRIPT,
    NODE_FLAGS,
    PYTHON,
    PYTHON_CHAIN,
    SOURCES,
    assert_names_are_of_their_time,
    assert_whole_or_marked,
    chain_share,
    dotnet_command,
    embedded_python,
    given,
    go_build,
    has_in_order,
    installed,
    jit_kinds,
    python_version,
    sample,
    script_frames,
    with_more,
)

pytestmark = pytest.mark.skipif(
    platform.machine() != "x86_64", reason="the sampler reads x86-64 registers"
)
# Before 3.8 there is no Py_RunMain().
MAIN = "__libc_start_main"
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
    assert chain_share(looping, MAIN, *PYTHON_CHAIN) >= 0.9
    # Each of these three is called from C, and so has its own call of the loop.
    loop = "_PyEval_EvalFrameDefault"
    nested = looping.through("inner")
    assert chain_share(nested, loop, "größe", loop, "inner") >= 0.9
    assert not nested.through("größe", "inner").total
    # From 3.13 a constructor has a frame of CPython's own under it.
    assert not looping.through("__init__", "Middle.__init__").total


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


def test_unknown_python_has_native_frames_and_a_hint(tmp_path):
    python = Path(shutil.copy(PYTHON, tmp_path))
    number = subprocess.check_output(
        [PYTHON, "-c", "import sys; print(sys.hexversion)"]
    )
    version = int(number).to_bytes(8, "little")
    python_3_99 = version[:2] + bytes([99]) + version[3:]
    python.write_bytes(python.read_bytes().replace(version, python_3_99))
    command = "env", "PYTHONHOME=/usr", python, SOURCES / "chain.py", "outer", 600
    _, profile = sample(*command, cwd=tmp_path, count=30)
    assert not profile.through("inner").total
    assert profile.share(NO_SCRIPT, "_PyEval_EvalFrameDefault") >= 0.9
    assert "CPython 2.7 or 3.6 to 3.14" in profile.summary


@pytest.mark.full
def test_python_2(tmp_path):
    lines = ["import sys, threading", "def inner():", " for _ in xrange(99999): pass"]
    lines += ["def outer():", " while True:", *[""] * 200, "  inner()"]
    lines += ["threading.Thread(target=outer).start()", "print", "sys.stdout.flush()"]
    script = tmp_path / "old.py"
    script.write_text("\n".join(lines))
    profile, folded = sample(given("EHPROF_TEST_PYTHON2"), script, cwd=tmp_path)
    assert chain_share(folded, "run", "PyEval_EvalFrameEx", "outer", "inner") >= 0.9
    stacks = [script_frames(each, "[python]") for each in profile.samples]
    callers = {(s[-2].file, s[-2].line) for s in stacks if s and s[-1].name == "inner"}
    assert callers == {(str(script), 206)}


def need_subinterpreters(python):
    if python_version(python) < 8:
        pytest.skip("a module for subinterpreters came with 3.8")


def complete_count(profile):
    """As the reader counts them."""
    return int(profile.summary.split()[0])


@every_python
def test_python_subinterpreter_has_its_frames_in_their_place(python, tmp_path):
    need_subinterpreters(python)
    command = python, "-B", SOURCES / "nested.py", "inside", 600
    _, profile = sample(*command, cwd=tmp_path)
    chain = MAIN, "inside", "launch", "PyEval_EvalCode", "<module>", *PYTHON_CHAIN
    assert chain_share(profile, *chain) >= 0.9, profile
    assert complete_count(profile) >= 0.98 * profile.total, profile


@every_python
def test_python_subinterpreter_belongs_to_the_thread_that_runs_it(python, tmp_path):
    need_subinterpreters(python)
    command = python, "-B", SOURCES / "nested.py", "elsewhere", 600
    _, profile = sample(*command, cwd=tmp_path, count=200)
    assert not profile.through(MAIN).through("outer").total, profile
    if python_version(python) >= 10:
        assert chain_share(profile.through(MAIN), "elsewhere", "digest") >= 0.9
        assert chain_share(profile.through("launch"), "launch", *PYTHON_CHAIN) >= 0.9
    else:  # Nothing tells which thread has borrowed the state.
        assert profile.share(NO_SCRIPT) >= 0.9, profile


@pytest.mark.full
@every_python
def test_python_perf_trampolines_neither_cut_nor_double_frames(python, tmp_path):
    if python_version(python) < 12:
        pytest.skip("-X perf came with 3.12")
    command = python, "-X", "perf", SOURCES / "chain.py", "outer", 600
    _, profile = sample(*command, cwd=tmp_path, count=200)
    assert complete_count(profile) >= 0.98 * profile.total, profile
    assert chain_share(profile, MAIN, *PYTHON_CHAIN) >= 0.9
    assert not profile.where(lambda stack: "py::" in str(stack)).total


@every_python
@pytest.mark.parametrize("left", ["symbols", "sections", "segments"])
def test_python_linked_into_a_program_that_exports_nothing(python, left, tmp_path):
    command = embedded_python(python, tmp_path, *["-s"] * (left != "symbols"))
    if left == "segments":
        symbols.drop_section_headers(tmp_path / "program")
    _, profile = sample(*command, cwd=tmp_path)
    if left == "symbols" or (left == "sections" and python_version(python) >= 10):
        assert chain_share(profile, "<module>", "outer", "inner") >= 0.98, profile
        assert complete_count(profile) >= 0.98 * profile.total, profile
    else:  # Nothing marks the global state.
        assert profile.share(NO_SCRIPT) == 1, profile
        assert "-rdynamic" in profile.summary


def without_section_headers(program, folder):
    copy = Path(shutil.copy(program, folder))
    symbols.drop_section_headers(copy)
    return copy


def test_python_without_section_headers(tmp_path):
    python = "env", "PYTHONHOME=/usr", without_section_headers(PYTHON, tmp_path)
    _, profile = sample(*python, SOURCES / "chain.py", "outer", 600, cwd=tmp_path)
    assert chain_share(profile, MAIN, *PYTHON_CHAIN) >= 0.9, profile


def test_python_greenlet_keeps_its_frames_above_its_parents(tmp_path):
    pytest.importorskip("greenlet")
    script = "def child():\n print(flush=True)\n while 1: pass\n"
    script += "import greenlet\ngreenlet.greenlet(child).switch()"
    _, profile = sample(sys.executable, "-c", script, cwd=tmp_path)
    assert chain_share(profile, NO_SCRIPT, "EvalFrame", "EvalFrame", "child") >= 0.95


UNSUPPORTED = {
    "luajit": ("Lua", "-joff", "-e", LUA),
    "pypy3": ("PyPy", "--jit", "off", "-c", "print(flush=True)\nwhile 1: pass"),
    "guile": ("Guile", "-c", "(newline) (force-output) (let loop () (loop))"),
    "Rscript": ("R", "-e", "cat('\\n'); flush(stdout()); x <- 0; repeat x <- x + 1"),
}


@pytest.mark.parametrize("program", UNSUPPORTED)
def test_unsupported_interpreter_says_that_frames_are_missing(program, tmp_path):
    language, *arguments = UNSUPPORTED[program]
    # Guile would otherwise compile the loop, and collect garbage on more threads.
    env = "env", "GUILE_JIT_THRESHOLD=-1", "GC_MARKERS=1"
    _, profile = sample(*env, installed(program), *arguments, cwd=tmp_path)
    # A helper thread, such as Guile's finalizer, runs no script.
    helpers = profile.through("start_thread").where(lambda s: not s.has(NO_SCRIPT))
    assert complete_count(profile) <= helpers.total, profile
    rooted = profile.where(lambda s: s.complete and not s.has("start_thread"))
    assert {s.frames.count(NO_SCRIPT) for s in rooted} == {1}, profile
    assert not [stack for stack in profile if stack.frames[-1] == NO_SCRIPT]
    assert f"{language} shows its C frames only" in profile.summary


@pytest.mark.parametrize("lacks", ["section headers", "exports"])
def test_stripped_interpreter_says_that_frames_are_missing(lacks, tmp_path):
    if lacks == "exports":
        program = Path(shutil.copy(installed("luajit"), tmp_path / "luajit-2.1"))
        program.write_bytes(program.read_bytes().replace(b"\0lua_", b"\0xyz_"))
    else:
        program = without_section_headers(installed("luajit"), tmp_path)
        program = program.rename(tmp_path / "host")
    _, profile = sample(program, "-joff", "-e", LUA, cwd=tmp_path)
    assert complete_count(profile) == 0, profile
    assert "Lua shows its C frames only" in profile.summary


def test_return_address_of_zero_is_no_root(tmp_path):
    """LuaJIT's helper for % is under the unwind rule of the loop that calls it."""
    _, profile = sample(installed("luajit"), "-joff", "-e", LUA, cwd=tmp_path)
    assert all(len(stack.frames) > 3 for stack in profile if stack.complete), profile
    assert profile.through("[truncated: no mapping]").total, profile


def test_jit_code_at_a_reused_address_has_the_name_of_its_time(tmp_path):
    _, profile = sample(jit_kinds(tmp_path), "reuse", 600000, cwd=tmp_path, count=600)
    assert_names_are_of_their_time(profile)


def test_jit_frame_with_a_stale_return_address_stays_complete(tmp_path):
    _, profile = sample(jit_kinds(tmp_path), "framed", 600000, cwd=tmp_path)
    assert profile.share("main", "outer", "middle", "inner") >= 0.95, profile
    assert complete_count(profile) >= 0.95 * profile.total


def test_jit_frame_with_no_frame_pointer_is_marked(tmp_path):
    _, profile = sample(jit_kinds(tmp_path), "frameless", 600000, cwd=tmp_path)
    assert profile.share("main", GAP, "middle", "inner") >= 0.95, profile
    assert complete_count(profile) <= 0.05 * profile.total


@pytest.mark.full
@pytest.mark.parametrize("sign", "+-")
def test_java_without_frame_pointers_is_marked_and_told(sign, tmp_path):
    javac, jcmd = installed("javac"), installed("jcmd")
    subprocess.run([javac, "-d", tmp_path, SOURCES / "Chain.java"], check=True)
    flags = *JAVA_FLAGS, f"-XX:{sign}PreserveFramePointer", "-cp", tmp_path

    def write_map(pid):
        subprocess.run([jcmd, str(pid), "Compiler.perfmap"], check=True)

    command = installed("java"), *flags, "Chain", 600
    _, profile = sample(*command, cwd=tmp_path, prepare=write_map)
    inner = assert_whole_or_marked(profile)
    assert inner.share(GAP) >= 0.9 if sign == "-" else inner.share(GAP) == 0, profile
    assert ("+PreserveFramePointer" in profile.summary) == (sign == "-")


@pytest.mark.full
@pytest.mark.parametrize("framed", [0, 1])
def test_dotnet_method_with_no_frame_is_marked_and_told(framed, tmp_path):
    variables = "DOTNET_PerfMapEnabled=3", "DOTNET_TieredCompilation=0"
    command = (
        "env",
        *variables,
        f"DOTNET_JITMinOpts={framed}",
        *dotnet_command(tmp_path),
    )
    _, profile = sample(*command, 600, cwd=tmp_path)
    inner = assert_whole_or_marked(profile)
    if framed:
        assert complete_count(profile) >= 0.95 * profile.total, profile
    else:
        assert inner.share(GAP) >= 0.9, profile
    assert ("DOTNET_JITMinOpts" in profile.summary) != framed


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
        # Before 1.21 that function's caller cannot be found.
        for stack in profile.through(GAP):
            assert root and stack.has(GAP, "runtime.systemstack"), stack
        roots = {stack.frames[0] for stack in profile if stack.complete}
        # A new thread starts in clone.
        starts = ("goexit", "mstart", "mcall", "morestack", "clone")
        assert roots <= {f"runtime.{name}" for name in starts}, profile


@every_go
def test_go_systemstack_has_its_caller_or_a_marker(root, tmp_path):
    program = go_build("go", tmp_path / "program", root=root)
    _, profile = sample(program, "systemstack", 600000, cwd=tmp_path, count=200)
    callers = {
        stack.frames[stack.frames.index("runtime.systemstack") - 1]
        for stack in profile.through("runtime.systemstack")
        if stack.complete
    }
    assert callers
    assert all(name == GAP or name.startswith("runtime.") for name in callers)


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
    both = zip(symbols.frames(program, addresses, "-n"), theirs, strict=True)
    # DWARF has no lines for some of the linker's wrappers.
    pairs = [(ours, dwarf) for ours, dwarf in both if dwarf[0].line]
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
