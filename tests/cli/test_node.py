# SPDX-License-Identifier: GPL-2.0-or-later
"""A running Node.js shows its JavaScript functions, through the perf backend."""

import json
import math
import os
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from harness import node as v8
from harness import wait_until
from harness.native import is_sampling, native_user
from harness.pprof import Pprof
from harness.runtimes import NODE_FLAGS, SOURCES, given, installed, with_more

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
    assert v8.is_as_traced(profile, trace), summary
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


@every_node
@pytest.mark.parametrize(
    "tier", ["default", *(pytest.param(t, marks=full) for t in list(v8.TIERS)[1:])]
)
def test_no_frame_is_skipped_as_calls_begin_and_end(native, node, tier):
    flags = v8.tier_flags(installed(node), tier)
    job, _ = started(native, node, *flags, v8.CALLS_SCRIPT)
    profile, summary = profile_of(native, job, 1)
    assert v8.check_steps(profile), summary


@full
@every_node
def test_deleted_binary_keeps_its_builtins(native, node):
    """V8 then copies them to anonymous memory, as it does on an overlay."""
    program = Path(installed(node))
    library = next(program.parent.parent.glob("lib/libnode.so.*"), program)
    copy = native.install(library, library.name)
    # A second name for it, which V8 cannot open again.
    with copy.open("rb") as file:
        copy.unlink()
        name = f"/proc/{os.getpid()}/fd/{file.fileno()}"
        command = [name]
        if library != program:
            paths = f"LD_PRELOAD={name}", f"LD_LIBRARY_PATH={library.parent}"
            command = ["env", *paths, program]
        job = native.start(*command, v8.CALLS_SCRIPT)
        assert job.stdout.readline()
        profile, summary = profile_of(native, job, 1)
    assert v8.check_steps(profile), summary
    names = {str(name) for sample in profile.samples for name in sample.names}
    assert any(name.startswith("Builtins_Call") for name in names)


@full
def test_unknown_build_has_native_frames_and_a_note(native):
    program = Path(installed("node"))
    symbols = subprocess.check_output(["readelf", "-W", "--dyn-syms", program])
    if b"Version6minor_E" not in symbols:
        pytest.skip("V8 is not linked into this node")
    copy = native.install(program, "node")
    content = copy.read_bytes()
    copy.write_bytes(content.replace(b"v8dbg_SmiShiftSize", b"v8dbg_SmiShiftSizX"))
    job, _ = started(native, copy, *NODE_FLAGS, SOURCES / "chain.js", 600)
    try:
        profile, summary = profile_of(native, job, 0.2)
    finally:
        Path(f"/tmp/perf-{job.pid}.map").unlink(missing_ok=True)
    assert "cannot be read from this V8" in summary
    assert not any(map(v8.javascript, profile.samples))
    # Its perf map still serves.
    assert any("outer" in str(sample.names) for sample in profile.samples)


def own_counts(path):
    """The samples of `node --cpu-prof`, by their innermost function that has a file."""
    profile = json.loads(path.read_text())
    nodes = {node["id"]: node for node in profile["nodes"]}
    parents = {kid: node for node in nodes.values() for kid in node.get("children", ())}
    counts = Counter()
    # Its list of samples also has one for each deoptimization.
    for node in nodes.values():
        hits = node["hitCount"]
        while node and not node["callFrame"]["url"]:
            node = parents.get(node["id"])
        if node:
            frame = node["callFrame"]
            place = Path(frame["url"]).name, frame["lineNumber"] + 1
            name = frame["functionName"] or "<{}:{}>".format(*place)
            counts[(name, *place)] += hits
    return counts


@full
@every_node
def test_top_ten_agree_with_its_own_profiler(native, node):
    """Both sample one run, and ehprof's samples are counted as V8's profiler would.

    That gives a collection to no function, and does not look for inlined functions at
    the pc. In a builtin with no frame it skips a caller, so this program uses few.
    """
    flags = ["--cpu-prof", "--cpu-prof-name=own.json", "--cpu-prof-interval=1700"]
    program = SOURCES / "compress.js", given("EHPROF_TEST_PAKO"), 400
    words = "record --backend=perf --no-dwarf -F 997 -o out.pb.gz --"
    done = native.run(native.reader, *words.split(), installed(node), *flags, *program)
    assert not done.returncode, done.stderr
    theirs, ours = own_counts(native.folder / "own.json"), Counter()
    for sample in Pprof.decode((native.folder / "out.pb.gz").read_bytes()).samples:
        places = [at for at in sample.locations if v8.is_javascript(at)]
        if places and "Heap::CollectGarbage" not in str(sample.names):
            line = places[-1].lines[-1 if places[-1] is sample.locations[-1] else 0]
            ours[line.name, Path(line.file).name, line.start_line] += sample.values[0]
    sizes = theirs.total(), ours.total()
    print(f"samples: node {sizes[0]}, ehprof {sizes[1]}")
    errors = []
    for function in dict(theirs.most_common(10) + ours.most_common(10)):
        first, second = theirs[function] / sizes[0], ours[function] / sizes[1]
        pooled = (theirs[function] + ours[function]) / sum(sizes)
        error = math.sqrt(pooled * (1 - pooled) * (1 / sizes[0] + 1 / sizes[1]))
        errors.append(abs(second - first) / error)
        print(f"top {function}: {first:.1%} {second:.1%} {errors[-1]:.1f}")
    assert max(errors) <= 5
