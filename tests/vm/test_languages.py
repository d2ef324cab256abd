# SPDX-License-Identifier: GPL-2.0-or-later
"""A known chain of calls shows by name in each language, through the module."""

import re
import shutil
import subprocess

import pytest
from harness import Folded, record, symbols
from harness.runtimes import (
    CGO_CHAIN,
    GAP,
    GO_CHAIN,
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
    installed,
    jit_kinds,
    python_version,
    with_more,
)

# Its clock counts instructions, so a busy host cannot starve the reader.
pytestmark = pytest.mark.guest(icount=True)

CHAIN = ("outer", "middle", "inner")
LONG = 3000  # seconds; every job is killed when its test ends
on_x86 = pytest.mark.arch("x86_64")
full = pytest.mark.full


def warmed(vm, *command):
    job = vm.start(list(command))
    job.wait_for("warm")
    return job


def profile_of(vm, pid, seconds=0.5):
    return record(vm, "-F", 499, "-d", seconds, "-p", pid)


def go_program(vm, package, tmp_path, *flags, root=""):
    arch = {"x86_64": "amd64", "arm64": "arm64", "armhf": "arm"}[str(vm.arch)]
    variables = {"GOARCH": arch}
    if arch != "amd64":
        variables |= {"CGO_ENABLED": "0"} if package == "go" else {}
        variables |= {"CC": "aarch64-linux-gnu-gcc"}
    return go_build(package, tmp_path / "program", *flags, root=root, **variables)


@pytest.mark.parametrize("root", with_more("", "EHPROF_TEST_GOROOTS"))
def test_stripped_go(vm, root, tmp_path):
    program = go_program(vm, "go", tmp_path, "-ldflags=-s -w", root=root)
    # Without preemption, the scheduler takes no share of the samples.
    job = warmed(vm, "env", "GODEBUG=asyncpreemptoff=1", program, "spin", LONG * 1000)
    profile = profile_of(vm, job.pid)
    profile = profile.where(lambda stack: not stack.has("runtime.sysmon"))
    assert chain_share(profile, "runtime.goexit", *GO_CHAIN) >= 0.95, profile
    assert profile.share("main.spin", "main.inlined_[i]") >= 0.2


@full
def test_go_without_section_headers(vm, tmp_path):
    program = go_program(vm, "go", tmp_path, "-ldflags=-s -w")
    symbols.drop_section_headers(program)
    job = warmed(vm, "env", "GODEBUG=asyncpreemptoff=1", program, "spin", LONG * 1000)
    profile = profile_of(vm, job.pid, 1)
    profile = profile.where(lambda stack: not stack.has("runtime.sysmon"))
    assert chain_share(profile, "runtime.goexit", *GO_CHAIN) >= 0.98, profile


@full
@pytest.mark.arch("x86_64", "arm64")
def test_cgo_in_both_directions(vm, tmp_path):
    program = go_program(vm, "cgo", tmp_path, "-ldflags=-w")
    job = warmed(vm, program, LONG * 1000)
    # Long enough to outweigh the first samples, which are cut at the edge of C.
    profile = profile_of(vm, job.pid, 1.5)
    profile = profile.where(lambda stack: not stack.has("runtime.sysmon"))
    assert chain_share(profile, "runtime.goexit", *CGO_CHAIN) >= 0.95, profile


@full
@on_x86
def test_go_builds_with_the_profile(vm, tmp_path):
    program, output = go_program(vm, "go", tmp_path), tmp_path / "default.pgo"
    vm.run(["ehprof", "record", "-o", output, "--", program, "spin", 500])
    command = ["go", "tool", "preprofile", "-i", output]
    edges = subprocess.check_output(command, text=True)
    # The call is three lines below the start of its function.
    assert re.search(r"^main.spin\nmain.inlined\n3 \d+$", edges, re.M), edges
    go_build("go", tmp_path / "optimized", f"-pgo={output}")


@pytest.mark.packages("python3")
@pytest.mark.parametrize("python", with_more(PYTHON, "EHPROF_TEST_PYTHONS"))
def test_python(vm, python, tmp_path):
    if python != PYTHON and vm.arch != "x86_64":
        pytest.skip("that Python is built for the host")
    script = shutil.copy(SOURCES / "chain.py", tmp_path)
    profile = profile_of(vm, warmed(vm, python, script, "outer", LONG).pid, 1.5)
    assert chain_share(profile, "Py_RunMain", *PYTHON_CHAIN) >= 0.95, profile


@full
@on_x86
def test_python_forks_that_live_briefly(vm):
    command = PYTHON, SOURCES / "chain.py", "forks", 1
    profile = record(vm, "-F", 199, "--", *command).through("forks")
    assert chain_share(profile, *PYTHON_CHAIN) >= 0.5, profile


@on_x86
def test_python_says_when_its_frames_are_missing(vm):
    """Its first samples have none, though they may all be of its start-up."""
    loop = "import mmap\nfor _ in range(20000): mmap.mmap(-1, 4096)"
    profile = record(vm, "-F", 499, "--", PYTHON, "-I", "-S", "-c", loop)
    running = profile.through("_PyEval_EvalFrameDefault").through(
        "PyRun_SimpleStringFlags"
    )
    silent = running.where(lambda s: not s.has("<module>") and not s.has(NO_SCRIPT))
    assert running.total and silent.total <= 0.01 * running.total, silent
    if "PREEMPT_RT" in vm.kernel.config and not profile.share(NO_SCRIPT):
        pytest.skip("the reader had read the interpreter before its loop was sampled")
    assert profile.through("_PyEval_EvalFrameDefault").share(NO_SCRIPT) > 0, profile
    assert "script frames missing" in profile.summary


@on_x86
def test_python_that_exits_before_its_stacks_are_unwound_has_names(vm, workload):
    disk = workload("failing_disk", "-D_GNU_SOURCE", "-shared", "-fPIC")
    done = vm.run(
        f"""rm -f /tmp/exited; STALL_UNTIL=/tmp/exited FAIL_FROM=1 FAIL_COUNT=999999 \\
        FAIL_PATH=/lib/x86_64-linux-gnu/libc.so.6 LD_PRELOAD={disk} \\
        ehprof record --no-dwarf --format folded -o - -- env -u LD_PRELOAD \\
        sh -c '{PYTHON} {SOURCES}/chain.py outer 1 >/dev/null; touch /tmp/exited'"""
    )
    profile = Folded.parse(done.stdout).through("_PyEval_EvalFrameDefault")
    assert chain_share(profile, "_start", *PYTHON_CHAIN) >= 0.5, profile


@full
@on_x86
@pytest.mark.parametrize("strip", [[], ["-s"]], ids=["symbols", "stripped"])
def test_python_linked_into_a_program_that_exports_nothing(vm, strip, tmp_path):
    job = warmed(vm, *embedded_python(PYTHON, tmp_path, *strip))
    profile = profile_of(vm, job.pid, 3)
    assert chain_share(profile, "<module>", "outer", "inner") >= 0.98, profile


@on_x86
def test_luajit_has_no_false_root_and_says_what_is_missing(vm):
    profile = profile_of(vm, warmed(vm, installed("luajit"), "-joff", "-e", LUA).pid)
    assert all(s.has("__libc_start_main") for s in profile if s.complete), profile
    assert profile.through("[truncated: no mapping]").total, profile
    assert profile.share(NO_SCRIPT) >= 0.98, profile
    assert "Lua shows its C frames only" in profile.summary


@on_x86
def test_python_subinterpreter(vm):
    if "PREEMPT_RT" in vm.kernel.config:
        pytest.skip("without the mmap lock, nothing tells whose stack a call is on")
    job = warmed(vm, PYTHON, "-B", SOURCES / "nested.py", "inside", LONG)
    profile = profile_of(vm, job.pid, 1)
    chain = "launch", "PyRun_StringFlags", *PYTHON_CHAIN
    assert chain_share(profile, "Py_RunMain", *chain) >= 0.9, profile


@full
@on_x86
@pytest.mark.parametrize("python", with_more(PYTHON, "EHPROF_TEST_PYTHONS"))
def test_python_with_perf_trampolines(vm, python):
    if python_version(python) < 12:
        pytest.skip("-X perf came with 3.12")
    job = warmed(vm, python, "-X", "perf", SOURCES / "chain.py", "outer", LONG)
    profile = profile_of(vm, job.pid, 1.5)
    assert profile.complete_share >= 0.995, profile.cut
    assert chain_share(profile, "Py_RunMain", *PYTHON_CHAIN) >= 0.98, profile
    assert not profile.through("inner").where(lambda s: "py::" in str(s)).total


@on_x86
def test_jit_code_at_a_reused_address_has_the_name_of_its_time(vm, tmp_path):
    profile = record(vm, "-F", 199, "--", jit_kinds(tmp_path), "reuse", 1600)
    assert_names_are_of_their_time(profile)
    named = profile.share("first") + profile.share("second")
    assert named >= 0.7, profile


@on_x86
def test_jit_code_with_no_frame_pointer_is_not_called_complete(vm, tmp_path):
    program = jit_kinds(tmp_path)
    profile = profile_of(vm, warmed(vm, program, "frameless", LONG * 1000).pid)
    assert profile.share("main", GAP, "middle", "inner") >= 0.9, profile
    assert "callers may be missing" in profile.summary


@on_x86
def test_perf_map_that_its_user_cannot_read_gives_no_names(vm, tmp_path):
    shutil.copy(jit_kinds(tmp_path), tmp_path / "jit")
    vm.run("cp jit /tmp/jit && chmod 1777 /tmp")
    user = "setpriv", "--reuid=1000", "--regid=1000", "--clear-groups"
    job = warmed(vm, *user, "/tmp/jit", "framed", LONG * 1000)
    assert profile_of(vm, job.pid, 0.2).share("inner") >= 0.9
    path = f"/tmp/perf-{job.pid}.map"
    vm.run(f"install -m 600 {path} /tmp/secret && ln -sf /tmp/secret {path}")
    vm.run(f"chown -h 1000:1000 {path}")
    assert profile_of(vm, job.pid, 0.2).share("inner") == 0


@on_x86
@pytest.mark.parametrize("boot", [100000, 1400000000])
def test_perf_map_from_before_the_clock_was_set_is_used(vm, boot, tmp_path):
    program, now = jit_kinds(tmp_path), vm.run("date +%s").stdout.strip()
    # Linux refuses a date before the boot, and an idle guest's uptime races ahead.
    vm.run(f"date -s @$(($(cut -d. -f1 /proc/uptime) + {boot}))")
    try:
        job = warmed(vm, program, "framed", LONG * 1000)
        path = f"/tmp/perf-{job.pid}.map"
        vm.run(f"until grep -q inner {path}; do sleep 0.01; done")
        # A copy is a file that the process does not hold open.
        vm.run(f"cp {path} /tmp/copy && mv /tmp/copy {path}")
    finally:
        vm.run(["date", "-s", f"@{now}"])
    assert profile_of(vm, job.pid, 0.2).share("inner") >= 0.9


def start_node(vm, *prefix, flags=NODE_FLAGS):
    command = installed("node"), *flags, "--no-turbo-inlining", SOURCES / "chain.js"
    return warmed(vm, *prefix, *command, LONG)


@on_x86
def test_node(vm):
    profile = profile_of(vm, start_node(vm).pid)
    assert chain_share(profile, "node::Start", *CHAIN) >= 0.95, profile
    assert "--perf-basic-prof" not in profile.summary
    assert not profile.through(GAP).total


@full
@on_x86
@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node_in_a_container(vm, flag):
    if vm.kernel.version < (4, 1):
        pytest.skip("the kernel does not show a process's inner pid")
    # Its own pids, and a /tmp that nothing outside it can see.
    inside = 'mount -t tmpfs none /tmp && cd /tmp && exec "$@"'
    prefix = "unshare", "--mount", "--pid", "--kill-child", "sh", "-c", inside, "sh"
    start_node(vm, *prefix, flags=[flag, *NODE_FLAGS[1:]])
    profile = record(vm, "-F", 499, "-d", 0.5, "-a").of("node")
    assert chain_share(profile, *CHAIN) >= 0.95, profile


@full
@on_x86
def test_erlang(vm, tmp_path):
    subprocess.run(
        [installed("erlc"), "-o", tmp_path, SOURCES / "chain.erl"], check=True
    )
    flags = "+JPperf map +S 1 +sbwt none -noshell -run chain main"
    job = warmed(vm, "env", "HOME=/tmp", installed("erl"), *flags.split(), LONG)
    profile = profile_of(vm, job.pid)
    assert chain_share(profile, *CHAIN) >= 0.95, profile


@full
@on_x86
@pytest.mark.parametrize("files", [3, 2], ids=["perfmap", "jitdump"])
def test_dotnet(vm, files, tmp_path):
    variables = f"DOTNET_PerfMapEnabled={files}", "DOTNET_JITMinOpts=1"
    job = warmed(vm, "env", *variables, *dotnet_command(tmp_path), LONG)
    assert chain_share(profile_of(vm, job.pid), *CHAIN) >= 0.95


@full
@on_x86
def test_dotnet_method_with_no_frame_is_marked_and_told(vm, tmp_path):
    variables = "DOTNET_PerfMapEnabled=3", "DOTNET_TieredCompilation=0"
    job = warmed(vm, "env", *variables, *dotnet_command(tmp_path), LONG)
    profile = profile_of(vm, job.pid)
    assert assert_whole_or_marked(profile).share(GAP) >= 0.9, profile
    assert "DOTNET_JITMinOpts" in profile.summary


@full
@on_x86
def test_julia(vm):
    julia = given("EHPROF_TEST_JULIA"), SOURCES / "chain.jl", LONG
    job = warmed(vm, "env", "ENABLE_JITPROFILING=1", "HOME=/tmp", *julia)
    profile = profile_of(vm, job.pid)
    assert chain_share(profile, *CHAIN) >= 0.95, profile


@full
@on_x86
@pytest.mark.parametrize("files", ["perfmap", "jitdump"])
def test_wasmtime(vm, files):
    package = f"PYTHONPATH={given('EHPROF_TEST_WASMTIME')}"
    command = "env", "-C", "/tmp", package, PYTHON, SOURCES / "chain_wasm.py"
    profile = profile_of(vm, warmed(vm, *command, LONG, files).pid)
    assert chain_share(profile, *CHAIN) >= 0.95, profile
