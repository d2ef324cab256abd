# SPDX-License-Identifier: GPL-2.0-or-later
"""Node.js with no flags shows its JavaScript functions, through the module."""

import pytest
from harness import Folded, record
from harness import node as v8
from harness.pprof import Pprof
from harness.runtimes import SOURCES

# Its clock counts instructions, so a busy host cannot starve the reader.
pytestmark = pytest.mark.guest(icount=True)

CHAIN = ("outer", "middle", "inner")
full = pytest.mark.full


def warmed(vm, *args):
    job = vm.start(["node", *args])
    job.wait_for("\n")
    return job, job.stdout


def pprof_of(vm, job, tmp_path, seconds):
    flags = f"record --no-dwarf -F 299 -d {seconds} -o out.pb.gz -p {job.pid}"
    summary = vm.run(["ehprof", *flags.split()]).stderr
    return Pprof.decode((tmp_path / "out.pb.gz").read_bytes()), summary


def assert_traced(vm, tmp_path, *flags, rounds=3000):
    job, trace = warmed(vm, *flags, v8.TIERS_SCRIPT, rounds)
    profile, summary = pprof_of(
        vm, job, tmp_path, 2.5 if str(vm.arch) == "arm64" else 1
    )
    print(summary)
    assert v8.is_as_traced(profile, trace), summary
    assert "note: to see" not in summary


@pytest.mark.arch("x86_64")
def test_frames_are_those_of_a_stack_trace(vm, tmp_path):
    assert_traced(vm, tmp_path)


@full
@pytest.mark.arch("arm64", each=True)
@pytest.mark.packages("nodejs")
@pytest.mark.parametrize("tier", ["default", "interpreter", "baseline"])
def test_frames_on_arm64(vm, tmp_path, tier):
    rounds = 3000 if tier == "default" else 10
    assert_traced(vm, tmp_path, *v8.TIERS[tier][0], rounds=rounds)


@full
@pytest.mark.arch("x86_64")
def test_no_name_is_wrong_under_churn(vm, tmp_path):
    job, _ = warmed(vm, *v8.CHURN_FLAGS, *v8.COMPACTING, v8.CHURN_SCRIPT, 100, 4)
    named, _ = v8.check_generations(pprof_of(vm, job, tmp_path, 1.5)[0])
    assert named


@full
@pytest.mark.arch("x86_64")
def test_threads_that_wait_show_their_functions(vm):
    job, _ = warmed(vm, "--expose-gc", SOURCES / "waits.js", 20)
    dump = vm.run(["ehprof", "dump", job.pid, "--format", "folded"]).stdout
    profiles = [Folded.parse(dump)]
    for event in "wall", "off-cpu":
        profiles.append(record(vm, "-e", event, "-d", 1, "-p", job.pid))
    for profile in profiles:
        waits = profile.where(lambda stack: "AtomicsWait" in str(stack))
        named = waits.through(*CHAIN)
        assert named.total >= 0.95 * waits.total, waits
        assert named.through("inMain").total, waits
        assert named.through("inWorker").total, waits
