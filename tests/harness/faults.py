# SPDX-License-Identifier: GPL-2.0-or-later
"""The faults that a capture must survive, as shell text, and how to judge one."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

import pytest

from . import MODULE_PATH, Folded, Guest, build_workload

TOOLS = "/tmp/tools"
PROGRAMS = ["storm", "edge", "look", "take_wait", "call_chain", "hung_fs", "two_shares"]
# Static programs on a tmpfs, so that no fault waits for the host's files.
PRELUDE = f"""export PATH={TOOLS}:/vm/bin:/vm/busybox; cd /tmp
await() {{ n=0; until "$@"; do [ $((n += 1)) -lt 600 ]; sleep 0.2; done; }}
sampling() {{ grep -qs ehprof-drain /proc/$1/task/*/comm; }}
debugfs() {{ grep -q debugfs /proc/mounts || mount -t debugfs - /sys/kernel/debug; }}
named() {{ grep -q "$2" /proc/$1/comm; }}
"""
CPU1 = "/sys/devices/system/cpu/cpu1/online"
OTHER_READER = """ehprof record -a -q --no-dwarf -F 19 -o other.folded & reader=$!
    await sampling $reader"""
AS_NOBODY = "/usr/bin/setpriv --reuid 65534"
HONEST = "call_chain honest 4000"
# It gets 188 at the lowest rate. With far fewer, a share of 95% would say little.
LEAST_HONEST_SAMPLES = 60


@dataclass(frozen=True)
class Fault:
    script: str
    needs: tuple[str, ...] = ()  # options of the kernel


FAULTS = {
    "hotplug": Fault(
        f"for i in 1 2; do echo 0 >{CPU1}; echo 1 >{CPU1}; done", ("HOTPLUG_CPU",)
    ),
    "freezer": Fault(
        """echo 1 >/sys/module/suspend/parameters/pm_test_delay
        echo freezer >/sys/power/pm_test; echo freeze >/sys/power/state""",
        ("PM_DEBUG", "SUSPEND"),
    ),
    "reader_killed": Fault(f"{OTHER_READER}; sleep 1; kill -KILL $reader"),
    "reader_stopped": Fault(
        f"""{OTHER_READER}; kill -STOP $reader; storm mmaps 3000
        kill -CONT $reader; kill $reader; wait $reader"""
    ),
    "reader_starved": Fault(
        f"""{OTHER_READER}; renice -n 19 -p $(ls /proc/$reader/task)
        storm signals 3000 & storm mmaps 3000; wait $!; kill $reader; wait $reader"""
    ),
    "several_captures": Fault("edge events 2000 & edge events 1000; wait $!"),
    "storms": Fault("for k in forks execs mmaps threads; do storm $k 1000; done"),
    "exits": Fault("for i in $(seq 20); do storm threads 20; done"),
    "memory_pressure": Fault("storm hog 60000 || [ $? = 137 ]"),
    "device_misuse": Fault("edge race 2000; edge garbage 500; edge uploads"),
    "thread_dumps": Fault(
        """look race 2000; ehprof dump -a --no-dwarf -o threads.txt
        ehprof record -a -q --no-dwarf -e wall -F 19 -d 2 -o wall.folded"""
    ),
    "waits_and_crashes": Fault("take_wait race 2000"),
    "truncated_binary": Fault(
        f"""for size in 0 64 4096 100000 500000; do
            cp {TOOLS}/call_chain cut; ./cut cut 100; truncate -s $size cut; rm cut
        done"""
    ),
    "umount": Fault(
        f"""mkdir -p disk; mount -t tmpfs none disk; cp {TOOLS}/call_chain disk
        disk/call_chain mounted 300; await umount disk 2>/dev/null"""
    ),
}
LOAD_AND_UNLOAD = f"""for i in 1 2 3 4; do
        rmmod ehprof; insmod {MODULE_PATH}; edge events 200
    done"""


def install_tools(vm: Guest) -> None:
    install(vm, {name: [name] for name in PROGRAMS})


def install(vm: Guest, builds: dict[str, list[str]]) -> None:
    """Each of `builds` is a name in TOOLS, with a workload and its flags."""
    usual = ["-static", "-D_GNU_SOURCE", "-D_FILE_OFFSET_BITS=64", "-fno-builtin"]
    known = vm.__dict__.setdefault("installed_tools", {})
    copies = ""
    for name, (source, *flags) in builds.items():
        program = build_workload(source, *usual, *flags, arch=vm.arch)
        if known.get(name) != program:
            copies += f"; cp -f {program} {TOOLS}/{name}"
            known[name] = program
    if copies:
        vm.run(shell(f"mkdir -p {TOOLS}{copies}"))


def require(vm: Guest, *options: str) -> None:
    if missing := [name for name in options if name not in vm.kernel.config]:
        pytest.skip(f"the kernel lacks {', '.join(missing)}")


def faults_of(vm: Guest) -> dict[str, str]:
    """The scripts that this guest's kernel can run."""
    has = vm.kernel.config.get
    return {name: f.script for name, f in FAULTS.items() if all(map(has, f.needs))}


def shell(script: str) -> list[str]:
    return ["/vm/busybox/sh", "-ec", PRELUDE + script]


def under_load(script: str) -> str:
    return f"storm all 9999999 & load=$!\n{script}\nkill $load"


def fast_hz(vm: Guest) -> int:
    """Emulation and the checkers together slow the kernel some hundred times."""
    return 47 if "KASAN" in vm.kernel.config else 1999


def recording(vm: Guest, script: str, *flags: object) -> list[object]:
    """A command that prints the profile, then its counters. $PPID is the reader."""
    outputs = ["--format", "folded", "-o", "-", "--stats", "-"]
    words = ["/vm/bin/ehprof", "record", "--no-dwarf", *outputs, "-F", fast_hz(vm)]
    return [*words, *flags, "--", *shell(script)]


def results(stdout: str, summary: str = "") -> tuple[Folded, dict[str, Any]]:
    """Checks that every sample taken was delivered or counted as dropped."""
    text, brace, counters = stdout.rpartition("{\n")
    stats = json.loads(brace + counters)
    delivered = stats["samples"] + stats["crashes"]
    assert stats["taken"] == delivered + sum(stats["drops"].values()), stats
    return Folded.parse(text, summary), stats


def record_script(
    vm: Guest, script: str, *flags: object
) -> tuple[Folded, dict[str, Any]]:
    install_tools(vm)
    done = vm.run(recording(vm, script, *flags), timeout=900)
    return results(done.stdout, done.stderr)


def assert_honest(profile: Folded, comm: str = "honest") -> None:
    """The stacks of HONEST are whole and named, but for a moment of start-up."""
    honest = profile.of(comm)
    assert honest.total >= LEAST_HONEST_SAMPLES, f"{comm}: {profile}\n{profile.summary}"
    assert honest.share("main", "run_chain", "phase") >= 0.95, honest


def assert_no_leak(vm: Guest) -> None:
    """With the module out, kmemleak finds nothing. It needs two scans to report."""
    script = f"""await rmmod ehprof; debugfs
        for i in 1 2; do sleep 5; echo scan >/sys/kernel/debug/kmemleak; done
        cat /sys/kernel/debug/kmemleak; insmod {MODULE_PATH}"""
    assert vm.run(shell(script), timeout=900).stdout == ""
