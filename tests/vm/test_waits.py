# SPDX-License-Identifier: GPL-2.0-or-later
"""Off-CPU profiles count each wait for the part that overlaps, on any kernel."""

import re
from datetime import datetime

import pytest
from harness.pprof import Pprof

# Such a guest's timers keep time whatever the host's load.
pytestmark = pytest.mark.guest(icount=True)
RECORD = ["ehprof", "record", "--no-dwarf", "-e", "off-cpu", "-o", "/tmp/off.pb.gz"]


def waits_in(profile, function):
    """How many waits there were, and their seconds."""
    samples = [sample for sample in profile.samples if function in sample.names]
    count, ns = (sum(sample.values[i] for sample in samples) for i in (0, 1))
    return count, ns / 1e9


def true_stalls(output, *kinds):
    """When each began and how long it took, as the workload says."""
    rows = map(str.split, output.splitlines())
    return [(float(at), float(length)) for at, length, kind in rows if kind in kinds]


def test_every_thread_has_the_whole_time(vm, workload):
    job = vm.start([workload("stalls", "-static"), "sleepers"])
    job.wait_for("ready")
    done = vm.run([*RECORD, "-p", job.pid, "-d", 3])
    profile = Pprof.decode(vm.read("/tmp/off.pb.gz"))
    assert profile.duration_ns / 1e9 == pytest.approx(3, rel=0.03)
    for function in ("never_wakes", "wakes_seldom", "wakes_often"):
        seconds = waits_in(profile, function)[1]
        assert seconds == pytest.approx(3, rel=0.03), (function, done.stderr)
    assert waits_in(profile, "never_wakes")[0] == 1


def test_min_wait_keeps_only_the_stalls(vm, workload):
    done = vm.run([*RECORD, "--min-wait", "100ms", "--", workload("stalls", "-static")])
    profile = Pprof.decode(vm.read("/tmp/off.pb.gz"))
    lengths = [length for _, length in true_stalls(done.stdout, "waited")]
    count, seconds = waits_in(profile, "ask_backend")
    assert count == len(lengths) == 2, done.stderr
    # Where threads are looked at in rounds, each end is known to a round.
    error = 0.01 if "TRACEPOINTS" in vm.kernel.config else 0.08
    assert seconds == pytest.approx(sum(lengths), rel=error)
    assert waits_in(profile, "main")[0] == 2


@pytest.mark.full
def test_each_interval_of_the_service_has_its_part(vm, workload):
    job = vm.start([workload("stalls", "-static"), "sleepers"])
    job.wait_for("ready")
    serve = "ehprof serve -e off-cpu --interval 2 --output-dir /tmp/parts"
    vm.run(f"""rm -rf /tmp/parts; {serve} & service=$!
        until [ $(ls /tmp/parts | wc -l) -ge 3 ]; do sleep 1; done
        kill $service; wait $service""")
    for path in vm.run("ls /tmp/parts/*").stdout.split()[:3]:
        profile = Pprof.decode(vm.read(path))
        for function in ("never_wakes", "wakes_seldom"):
            seconds = waits_in(profile, function)[1]
            assert seconds == pytest.approx(profile.duration_ns / 1e9, rel=0.05), path


@pytest.mark.full
@pytest.mark.guest(small=True, icount=True)
@pytest.mark.arch("x86_64", "mips", "armhf", each=True)
@pytest.mark.parametrize(
    ("flags", "kinds"),
    [("-e off-cpu --min-wait 50ms", ["waited"]), ("-e wall", ["waited", "ran"])],
    ids=["off-cpu", "wall"],
)
def test_one_command_lists_each_stall_of_a_stripped_program(vm, workload, flags, kinds):
    no_tables = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
    program = workload("stalls", "-static", "-s", *no_tables)
    record = f"ehprof record {flags} --format text -o /tmp/stalls.txt"
    done = vm.run(f"cp {program} /tmp/app; {record} -- /tmp/app")
    text = vm.read("/tmp/stalls.txt").decode()
    listed = re.findall(r"([\d.]+) ?ms +(\d+-\d+-\d+ [\d:.]+)", text)
    found = sorted(
        (datetime.fromisoformat(f"{start}+00:00").timestamp(), float(ms) / 1000)
        for ms, start in listed
        if float(ms) >= 50
    )
    true = true_stalls(done.stdout, *kinds)
    assert found == [pytest.approx(stall, abs=0.02, rel=0) for stall in true], text
