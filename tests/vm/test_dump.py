# SPDX-License-Identifier: GPL-2.0-or-later
"""ehprof dump, on threads that are stuck in known ways."""

import signal

import pytest
from harness import Folded, wait_until
from harness.dumps import Dump, Waiter, dump, start, start_stuck, wait_until_at_rest
from harness.faults import AS_NOBODY, TOOLS, install_tools, require, shell
from harness.pprof import Pprof
from harness.programs import WORKLOADS
from vmlib.arch import ARCHES
from vmlib.host import run

CYCLE = {
    Waiter("forwards", "forwards", "backwards"),
    Waiter("backwards", "backwards", "forwards"),
}
PYTHON = """
import os, threading
def take(lock): lock.acquire()
def serve(lock): take(lock)
def listen(): os.read(os.pipe()[0], 1)
lock = threading.Lock()
lock.acquire()
threading.Thread(target=serve, args=[lock]).start()
print(flush=True)
listen()
"""


@pytest.fixture
def hangs(workload):
    return workload("hangs")


def start_each(vm, program, kinds):
    pids = {kind: start(vm, program, kind).pid for kind in kinds}
    wait_until_at_rest(vm, *pids.values())
    return pids


@pytest.mark.smoke
def test_each_state_has_its_stack_and_a_deadlock_both_sides(vm, hangs):
    pids = start_each(vm, hangs, ["default", "states"])
    seen = dump(vm, *pids.values())
    assert seen.cycles == {pids["default"]: CYCLE}, seen
    assert seen.thread("bystander").wait.endswith('"forwards"'), seen
    assert all(thread.complete for thread in seen.threads), seen
    for comm, state in [
        ("sleeper", "sleeping"),
        ("vforker", "uninterruptible"),
        ("spinner", "running"),
    ]:
        thread = seen.thread(comm)
        assert thread.has(comm), seen
        # With one CPU, the reader itself is what runs.
        assert thread.state.replace("runnable", "running") == state, seen
    # One is deeper than a first copy, and the other is on two stacks.
    assert seen.thread("deep").has("deep", *["descend"] * 201, "pause"), seen
    assert {"signalled", "handler"} <= set(seen.thread("signalled").user), seen
    if "KALLSYMS" in vm.kernel.config:
        assert any("pause" in f or "poll" in f for f in seen.thread("sleeper").kernel)


def test_only_true_cycles_are_deadlocks(vm, hangs):
    cyclic = ["recursive", "errorcheck", "robust", "shared"]
    pids = start_each(
        vm, hangs, [*cyclic, "twice", "chain", "inherit", "timed", "mimic"]
    )
    seen = dump(vm, "--children", *pids.values())
    itself = {Waiter("twice", "twice", "which it holds itself")}
    expected = {pids[kind]: CYCLE for kind in cyclic} | {pids["twice"]: itself}
    assert seen.cycles == expected, seen
    for kind in ("chain", "inherit"):
        assert seen.thread("bystander", pids[kind]).wait.endswith('"hoarder"'), seen
    assert not seen.thread("mimic").wait, seen


def test_equal_stacks_are_grouped_and_no_thread_is_woken(vm, hangs, tmp_path):
    pid = start_stuck(vm, hangs, "default", 20)
    switches = f"grep ctxt_switches /proc/{pid}/task/*/status"
    before = vm.run(switches).stdout
    assert sorted(map(len, dump(vm, pid).groups)) == [1, 1, 1, 1, 20]

    done = vm.run(["ehprof", "dump", "--no-dwarf", "--format", "folded", pid])
    folded = Folded.parse(done.stdout)
    assert (folded.total, folded.through("sleeper", "pause").total) == (24, 20)
    assert "Deadlock in process" in done.stderr

    vm.run(["ehprof", "dump", "--no-dwarf", "-o", "threads.pb.gz", pid])
    profile = Pprof.decode((tmp_path / "threads.pb.gz").read_bytes())
    assert profile.types[-1] == ("threads", "count")
    assert len({sample.labels["tid"] for sample in profile.samples}) == 24
    assert {sample.labels["state"] for sample in profile.samples} == {"sleeping"}
    assert any(line.startswith("Deadlock") for line in profile.comments)
    assert vm.run(switches).stdout == before


@pytest.mark.full
def test_the_machine_with_its_stopped_and_half_dead_processes(vm, hangs):
    stopped, orphans = (start(vm, hangs, kind) for kind in ("busy", "orphans"))
    wait_until_at_rest(vm, stopped.pid, orphans.pid)
    stopped.signal(signal.SIGSTOP)
    status = f"cat /proc/{stopped.pid}/task/*/status"
    wait_until(lambda: vm.run(status).stdout.count("State:\tT") == 2)
    seen = dump(vm, "-a")
    spinner = seen.thread("spinner")
    assert spinner.state == "stopped" and spinner.has("spinner"), seen
    assert seen.thread("hangs", orphans.pid).state == "zombie", seen
    assert seen.thread("sleeper").has("sleeper", "pause"), seen
    assert "kthreadd" in seen.thread("kthreadd").kernel, seen
    assert not [t for t in seen.threads if t.comm.startswith("ehprof-")], seen


def test_a_process_that_has_gone_is_said_to_have(vm):
    """The second is a zombie, since sleep reaps no child."""
    parent = start(vm, "sh", "-c", "(exec sleep 0.5) & echo $!; exec sleep 1000")
    zombie = int(parent.stdout)
    wait_until(lambda: "State:\tZ" in vm.read(f"/proc/{zombie}/status").decode())
    for target, words in [
        (4000000, "no process has the pid 4000000"),
        (zombie, f"process {zombie} has exited, and its parent {parent.pid} has"),
        ("slep", "no process is named 'slep': did you mean 'sleep'?"),
    ]:
        done = vm.run(["ehprof", "dump", target], check=False)
        assert (done.returncode, done.stdout) == (1, "") and words in done.stderr


@pytest.mark.arch("x86_64")
def test_script_frames_of_threads_that_sleep(vm):
    seen = dump(vm, start_stuck(vm, "/usr/bin/python3", "-S", "-c", PYTHON))
    ours = ("<module>", "listen", "serve", "take")
    stacks = [[name for name in t.user if name in ours] for t in seen.threads]
    assert stacks == [["<module>", "listen"], ["serve", "take"]], seen
    assert all(thread.complete for thread in seen.threads), seen


@pytest.mark.full
@pytest.mark.arch("x86_64")
def test_another_user_a_container_and_32_bit_code(vm, hangs, workload):
    """A mutex has its holder's tid as that thread's own pid namespace knows it."""
    require(vm, "IA32_EMULATION", "PID_NS")
    vm.run(["cp", hangs, "/tmp/hangs"])
    commands = [
        [*AS_NOBODY.split(), "/tmp/hangs"],
        ["unshare", "--pid", "--fork", hangs],
        [workload("hangs", "-m32")],
    ]
    for command in commands:
        start(vm, *command, "default")
    pids = set(map(int, vm.run("pidof hangs").stdout.split()))
    wait_until_at_rest(vm, *pids)
    seen = dump(vm, "hangs")
    assert len(pids) == 3 and seen.cycles == dict.fromkeys(pids, CYCLE), seen
    assert all(thread.complete for thread in seen.threads), seen


@pytest.mark.full
def test_a_process_that_keeps_changing_gives_no_wrong_stack(vm, hangs):
    """One has threads, mappings and lock holders that change; the other execs."""
    pids = [start(vm, hangs, kind).pid for kind in ("churn", "execs")]
    own = {"hangs": "main", "churn": "churn"}
    whole = 0
    for _ in range(10):
        seen = dump(vm, *pids)
        assert not seen.cycles and seen.pids == set(pids), seen
        for thread in seen.threads:
            if thread.pid == pids[0] and thread.comm in own and thread.complete:
                assert thread.has(own[thread.comm]), seen
                whole += 1
            elif thread.pid == pids[1] and thread.complete and thread.user:
                assert thread.user[0].startswith(("_start", "__start", "ld")), seen
    assert whole >= 30


@pytest.mark.full
def test_memory_that_cannot_be_read_costs_only_its_own_stacks(vm, hangs):
    require(vm, "FUSE_FS")
    vm.modprobe("fuse")
    install_tools(vm)
    serve = f"mkdir -p stuck; exec hung_fs read {TOOLS}/call_chain stuck"
    server = vm.start(shell(serve))
    vm.run(shell("await test -e stuck/file"))
    stuck = start_stuck(vm, "env", "STACK=/tmp/stuck/file", hangs, "orphans")
    healthy = start_stuck(vm, hangs, "default")
    server.signal(signal.SIGSTOP)
    seen = dump(vm, stuck, healthy)
    server.signal(signal.SIGKILL)
    sleeper = seen.thread("sleeper")
    assert sleeper.user == ("[truncated: stack unreadable]",) and sleeper.kernel, seen
    assert seen.cycles == {healthy: CYCLE}, seen
    vm.run(shell("umount -l stuck"))


@pytest.mark.full
@pytest.mark.arch("x86_64")
def test_musl_records_the_holder_of_some_mutexes(vm, tmp_path):
    run("musl-gcc", "-O2", "-static", "-o", tmp_path / "hangs", WORKLOADS / "hangs.c")
    pids = start_each(vm, tmp_path / "hangs", ["default", "errorcheck"])
    seen = dump(vm, *pids.values())
    assert seen.cycles == {pids["errorcheck"]: CYCLE}, seen
    assert {w.function for w in seen.suspects} == {"forwards", "backwards", "bystander"}


@pytest.mark.full
@pytest.mark.guest(small=True, icount=True)
@pytest.mark.arch("x86_64", "armhf", "mips", each=True)
def test_small_reader_finds_the_deadlock_in_stripped_code(
    vm, workload, ehprof, tmp_path
):
    """The board has no tables and no names. The build machine adds the names later."""
    bare = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-Wl,--build-id"]
    program = workload("hangs", *bare)
    strip = f"{ARCHES[vm.arch].cross_compile}strip"
    run(strip, "-o", tmp_path / "hangs", program)
    pid = start_stuck(vm, tmp_path / "hangs", "default")
    seen = Dump(vm.run(["ehprof", "dump", "hangs"]).stdout)
    sides = seen.cycles[pid]
    assert {(w.comm, w.holder) for w in sides} == {(w.comm, w.holder) for w in CYCLE}
    assert len({w.function for w in sides if w.function.startswith("hangs+0x")}) == 2
    assert all(thread.complete and thread.kernel for thread in seen.threads), seen

    vm.run(["ehprof", "dump", "hangs", "-o", "bare.pb.gz"])
    named = tmp_path / "named.pb.gz"
    flags = ["--debug-dir", program.parent, "-o", named]
    ehprof("symbolize", *flags, tmp_path / "bare.pb.gz")
    samples = Pprof.decode(named.read_bytes()).samples
    waiting = [s for s in samples if s.labels["comm"] in ("forwards", "backwards")]
    assert [s.labels["comm"] in s.names for s in waiting] == [True, True], samples
