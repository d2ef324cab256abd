# SPDX-License-Identifier: GPL-2.0-or-later
"""A running JVM with no flags for profilers, through the perf backend on the host."""

import math
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from harness import Folded
from harness.java import (
    JAVA_CHAIN,
    TIERS,
    UNKNOWN_METHOD,
    classes,
    every_java,
    java_command,
)
from harness.native import native_user
from harness.pprof import Pprof
from harness.runtimes import chain_share, given, installed

full = pytest.mark.full
QUIET = "-XX:CompileCommand=quiet"


@pytest.fixture
def native():
    with native_user() as user:
        user.require_perf()
        yield user


def start(native, *command):
    """Gives the process and its first line."""
    job = native.start(*command)
    line = job.stdout.readline()
    assert line, job.communicate()
    return job, line


def record_enough(native, pid, least, wanted=lambda profile: profile, seconds=0.5):
    """A busy host gives the JVM less of a CPU, so this takes as long as it needs."""
    stacks = []
    for _ in range(60):
        profile = native.record("-F", 999, "-d", seconds, "-p", pid)
        stacks += profile.where(lambda s: not s.frames[0].startswith("[lost"))
        if wanted(Folded(stacks)).total >= least:
            break
    return Folded(stacks, profile.summary)


def in_main(profile):
    """The launcher's threads keep its name."""
    return profile.of("java")


@every_java
def test_chain_is_whole_among_native_frames(native, java):
    # Without these polls, the code says nothing of the methods that are inlined in it.
    polls = "-XX:+UseCountedLoopSafepoints"
    job, _ = start(native, *java_command(java, polls, "Chain", 3000))
    profile = in_main(record_enough(native, job.pid, 200, in_main))
    assert chain_share(profile, "JavaMain", *JAVA_CHAIN) >= 0.95, profile
    assert profile.complete_share >= 0.95, profile
    assert "PreserveFramePointer" not in profile.summary


def plain_name(name):
    """A lambda's class has a number in one place and none in the other."""
    return re.sub(r"/(0x)?[0-9a-f]+(?=\.)", "", name)


def backtrace(line):
    frames = [word.split(",") for word in reversed(line.split()[1:])]
    return [
        (plain_name(name), file, max(int(number), 0))
        if file.endswith(".java")
        else (plain_name(name), "", 0)
        for name, file, number in frames
    ]


@every_java
@pytest.mark.parametrize(
    "tier", ["c2", *(pytest.param(t, marks=full) for t in ("c1", "interpreted"))]
)
def test_names_files_and_lines_are_those_of_a_backtrace(native, java, tier):
    flags = [*TIERS[tier], "-XX:+ShowHiddenFrames", QUIET]
    flags += ["-XX:CompileCommand=dontinline,Shapes::spin"]
    # Reflection then goes through the JVM's C++ code.
    flags += ["-Dsun.reflect.inflationThreshold=2147483647"]
    flags += ["-Djdk.reflect.useNativeAccessorOnly=true"]
    job, line = start(native, *java_command(java, *flags, "Shapes"))
    *callers, (leaf, _, _) = backtrace(line)
    found, inlined = Counter(), 0
    for _ in range(60):
        command = native.record_command("-F", 999, "-d", 0.3, "-p", job.pid)
        command[command.index("out.folded")] = "out.pb.gz"
        assert not native.run(*command).returncode
        for each in Pprof.decode((native.folder / "out.pb.gz").read_bytes()).samples:
            places = [at for at in each.locations if at.mapping]
            places = [at for at in places if at.mapping.file == "[java]"]
            lines = [line for at in places for line in reversed(at.lines)]
            if lines and lines[-1].name == leaf:
                frames = [(at.name, Path(at.file).name, at.line) for at in lines[:-1]]
                found[tuple(frames)] += each.values[0]
                inlined += len(lines) > len(places)
                assert 33 <= lines[-1].line <= 36 or not lines[-1].line
                assert lines[-1].start_line == 33
        if found.total() >= 100:
            break
    # A stack may be cut, but what it has is right.
    for frames in found:
        assert list(frames) == callers[len(callers) - len(frames) :]
    assert found[tuple(callers)] >= 0.95 * found.total() >= 95, (found, callers)
    assert bool(inlined) == (tier != "interpreted")


def numbers_in(stack, pattern):
    return {match[1] for frame in stack.frames if (match := re.match(pattern, frame))}


CHURNS = {
    "c1": [*TIERS["c1"], "-XX:-Inline"],
    "tiered": ["-XX:ReservedCodeCacheSize=3m", "-XX:+UseG1GC"],
    "interpreted": TIERS["interpreted"],
    "no counters": [*TIERS["c1"], "-XX:-Inline", "-XX:-UsePerfData"],
}


@every_java
@pytest.mark.parametrize("lives_ms", [8, pytest.param(300, marks=full)])
@pytest.mark.parametrize(
    "kind", ["c1", *(pytest.param(kind, marks=full) for kind in list(CHURNS)[1:])]
)
def test_class_in_the_place_of_another_is_never_misnamed(native, java, kind, lives_ms):
    words = *CHURNS[kind], "Churn", classes(), lives_ms
    job, _ = start(native, *java_command(java, *words))
    profile = in_main(record_enough(native, job.pid, 300, in_main, seconds=1.5))
    named = profile.where(lambda stack: numbers_in(stack, r"Work(\d)"))
    wrong = named.where(lambda s: len(numbers_in(s, r"(?:Work|Churn.call)(\d)")) > 1)
    unknown = profile.through(UNKNOWN_METHOD)
    print(f"{named.total} named, {unknown.total} unknown, {wrong.total} wrong")
    assert not wrong.total, wrong
    assert named.total + unknown.total >= 50, profile
    assert lives_ms < 300 or named.total, profile


@every_java
@full
def test_library_code_is_whole(native, java):
    job, _ = start(native, installed(java), "-cp", classes(), "Documents", 0)
    profile = in_main(record_enough(native, job.pid, 2000, in_main, seconds=3))
    assert chain_share(profile, "JavaMain", "Documents.main") >= 0.98, profile.cut


@full
def test_unknown_build_has_native_frames_and_a_note(native, tmp_path):
    home, copy = Path(installed("java")).parents[1], tmp_path / "jdk"
    subprocess.run(["cp", "-rs", home, copy], check=True)
    for name in "bin/java", "lib/libjli.so", "lib/server/libjvm.so":
        (copy / name).unlink()
        shutil.copy(home / name, copy / name)
    library = copy / "lib/server/libjvm.so"
    library.write_bytes(library.read_bytes().replace(b"_segmap\0", b"_sagmap\0"))
    job, _ = start(native, *java_command(str(copy / "bin/java"), "Chain", 3000))
    profile = in_main(record_enough(native, job.pid, 50, in_main))
    assert not profile.where(lambda stack: "Chain." in str(stack)).total, profile
    assert chain_share(profile, "[jit]+") >= 0.9, profile
    assert "this JVM's methods cannot be read" in profile.summary


def innermost_methods(profile):
    counts = Counter()
    for stack in profile:
        frames = (stack.comm, *stack.user)
        names = [re.sub(r"_\[.\]$", "", frame).replace("/", ".") for frame in frames]
        methods = [n for n in names if re.match(r"(java|jdk|sun|Documents)\b.*\.", n)]
        if methods:
            counts[re.sub(r"(?<=\$\$Lambda).*(?=\.)", "", methods[-1])] += stack.count
    return counts


@full
@every_java
def test_top_methods_agree_with_async_profiler(native, java):
    agent = given("EHPROF_TEST_ASYNC_PROFILER")
    if not Path(installed(java)).parents[1].joinpath("lib/modules").exists():
        pytest.skip("the jcmd of JDK 8 cannot start an agent")
    flags = f"-agentpath:{agent}", "-XX:+DebugNonSafepoints"
    # It pushes a word, and async-profiler counts that stretch towards the caller.
    flags += ("-XX:DisableIntrinsic=_compareToL",)
    job, _ = start(native, *java_command(java, *flags, "Documents", 3000))

    def ask(options):
        home = Path(installed(java)).parent
        words = home / "jcmd", job.pid, "JVMTI.agent_load", agent, f'"{options}"'
        assert not native.run(*words).returncode

    # This mode has the JVM itself say which inlined methods a pc is in.
    ask("start,event=cpu,interval=1700us,cstack=fp")
    ours = innermost_methods(native.record("-F", 499, "-d", 6, "-p", job.pid))
    ask(f"stop,collapsed,file={native.folder}/theirs.txt")
    theirs = innermost_methods(Folded.parse((native.folder / "theirs.txt").read_text()))
    sizes = theirs.total(), ours.total()
    print(f"samples: async-profiler {sizes[0]}, ehprof {sizes[1]}")
    assert min(sizes) >= 500
    for method in dict(theirs.most_common(10) + ours.most_common(10)):
        first, second = theirs[method] / sizes[0], ours[method] / sizes[1]
        pooled = (theirs[method] + ours[method]) / sum(sizes)
        error = math.sqrt(pooled * (1 - pooled) * (1 / sizes[0] + 1 / sizes[1]))
        print(f"{method}: {first:.1%} {second:.1%} {(second - first) / error:+.1f}")
        assert abs(first - second) <= 5 * error, method
