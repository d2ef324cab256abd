# SPDX-License-Identifier: GPL-2.0-or-later
"""A running Node.js shows its JavaScript functions, through the perf backend."""

from pathlib import Path

import pytest
from harness import node as v8
from harness import wait_until
from harness.native import is_sampling, native_user
from harness.pprof import Pprof
from harness.runtimes import installed, with_more

full = pytest.mark.full
every_node = pytest.mark.parametrize("node", with_more("node", "EHPROF_TEST_NODES"))


@pytest.fixture
def native():
    with native_user() as user:
        user.require_perf()
        yield user


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/task/{pid}/stat").read_text().rpartition(")")[2]
    return sum(map(int, fields.split()[11:13])) / 100


def profile_of(native, job, seconds):
    """Records until the main thread has run so long, however busy the host is."""
    words = "record --backend=perf --no-dwarf -F 997 -o out.pb.gz -p"
    reader = native.start(native.reader, *words.split(), job.pid)
    wait_until(lambda: is_sampling(reader))
    end = cpu_seconds(job.pid) + seconds
    wait_until(lambda: cpu_seconds(job.pid) >= end)
    reader.terminate()
    summary = reader.communicate()[1]
    assert not reader.returncode, summary
    return Pprof.decode((native.folder / "out.pb.gz").read_bytes()), summary


def started(native, node, *args):
    job = native.start(installed(node), *args)
    line = job.stdout.readline()
    assert line, job.communicate()
    return job, line


@every_node
@pytest.mark.parametrize("tier", v8.TIERS)
def test_frames_are_those_of_a_stack_trace(native, node, tier):
    flags = v8.tier_flags(installed(node), tier)
    rounds = 3000 if tier in ("default", "maglev") else 10
    job, trace = started(native, node, *flags, v8.TIERS_SCRIPT, rounds)
    profile, summary = profile_of(native, job, 0.3)
    assert v8.traced_share(profile, trace) >= 0.95, summary
    assert "note: to see" not in summary
    inlined = any(len(at.lines) > 1 for s in profile.samples for at in s.locations)
    assert inlined == (tier in ("default", "maglev"))


@every_node
@pytest.mark.parametrize(
    ("lifetime", "collect_every", "flags"),
    [
        (30, 4, v8.COMPACTING),
        pytest.param(2, 1, (), marks=full),
        pytest.param(2, 1, v8.COMPACTING, marks=full),
        pytest.param(60, 1, v8.COMPACTING, marks=full),
        pytest.param(5, 20, ("--always-sparkplug",), marks=full),
    ],
)
def test_no_name_is_wrong_under_churn(native, node, lifetime, collect_every, flags):
    command = *v8.CHURN_FLAGS, *flags, v8.CHURN_SCRIPT, lifetime, collect_every
    job, _ = started(native, node, *command)
    profile, _ = profile_of(native, job, 1.5)
    named, total = v8.check_generations(profile)
    assert total >= 500
    # A generation that is gone before it can be read twice has no name.
    assert named or collect_every == 1
