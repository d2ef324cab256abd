# SPDX-License-Identifier: GPL-2.0-or-later
"""A running JVM with no flags for profilers, through the module."""

import pytest
from harness import record
from harness.dumps import dump
from harness.java import JAVA_CHAIN, TIERS, guest_java
from harness.runtimes import chain_share

# Its clock counts instructions, so a busy host cannot starve the reader.
pytestmark = [
    pytest.mark.guest(icount=True),
    pytest.mark.packages("openjdk-17-jre-headless"),
]
full = pytest.mark.full
on_x86 = pytest.mark.arch("x86_64")
on_both = pytest.mark.arch("x86_64", "arm64", each=True)
WAIT_CHAIN = "Waits.main", "Waits.outer", "Waits.middle", "Waits.inner", "Thread.sleep"


def warmed(vm, *words, prefix=()):
    job = vm.start([*prefix, *guest_java(vm, *words)])
    job.wait_for("warm", timeout=1200)
    return job


@full
@on_x86
def test_thread_at_rest_has_its_methods_in_dumps_and_waits(vm):
    pid = warmed(vm, *TIERS["interpreted"], "Waits").pid
    profile = record(vm, "-e", "off-cpu", "-d", 1.5, "-p", pid)
    sleeps = profile.of("java").where(lambda stack: "Sleep" in str(stack))
    assert chain_share(sleeps, "JavaMain", *WAIT_CHAIN) >= 0.95, profile
    sleeps = record(vm, "-e", "wall", "-d", 0.5, "-p", pid).of("java")
    # The launcher's first thread only waits for the second.
    assert chain_share(sleeps, "JavaMain", *WAIT_CHAIN) >= 0.45, sleeps
    threads = dump(vm, "-p", pid)
    assert "java.lang.Object.wait" in str(threads.thread("Finalizer").user), threads
    assert any(each.complete and each.has(*WAIT_CHAIN[:4]) for each in threads.threads)


@on_x86
def test_compiled_frames_come_in_stack_copies(vm):
    job = warmed(vm, *TIERS["c1"], "-XX:-Inline", "Levels", 4)
    profile = record(vm, "-F", 499, "-d", 0.25, "-p", job.pid).of("java")
    chain = "JavaMain", "Levels.main", *["Levels.level"] * 3
    assert chain_share(profile, *chain) >= 0.95, profile


@full
@on_both
@pytest.mark.parametrize("tier", TIERS)
def test_chain(vm, tier):
    job = warmed(vm, *TIERS[tier], "-XX:+UseCountedLoopSafepoints", "Chain", 3000)
    profile = record(vm, "-F", 499, "-d", 0.7, "-p", job.pid).of("java")
    assert chain_share(profile, "JavaMain", *JAVA_CHAIN) >= 0.95, profile


@full
@on_both
@pytest.mark.parametrize("tier", ["interpreted", "c1"])
def test_library_code_is_whole(vm, tier):
    job = warmed(vm, *TIERS[tier], "Documents", 1)
    profile = record(vm, "-F", 999, "-d", 1, "-p", job.pid, timeout=1200).of("java")
    assert chain_share(profile, "JavaMain", "Documents.main") >= 0.97, profile.cut


@full
@on_x86
def test_jvm_in_a_container(vm):
    # Its own pids, and a JDK at a path where nothing outside it has one.
    home = guest_java(vm)[0].parents[1]
    inside = f"mount -t tmpfs none /tmp && mkdir /tmp/jdk && mount -B {home} /tmp/jdk"
    inside += ' && shift && exec /tmp/jdk/bin/java "$@"'
    prefix = (
        "unshare",
        "--mount-proc",
        "--pid",
        "--kill-child",
        "sh",
        "-c",
        inside,
        "sh",
    )
    warmed(vm, *TIERS["c1"], "Chain", 3000, prefix=prefix)
    profile = record(vm, "-F", 499, "-d", 0.7, "-a").of("java")
    assert chain_share(profile, "JavaMain", *JAVA_CHAIN) >= 0.95, profile
