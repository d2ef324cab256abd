# SPDX-License-Identifier: GPL-2.0-or-later
"""A process that dies of a fault or an abort leaves its stack."""

import re
import shutil
import signal

import pytest
from harness import wait_until
from harness.crashes import Crash
from harness.service_guest import stop_service
from vmlib.arch import ARCHES
from vmlib.host import run

CALLERS = ("inner", "outer", "main")
# How the workload dies, its signal, and frames that follow each other in its stack.
DEATHS = {
    "fault": ("SIGSEGV", ("fault", *CALLERS)),
    "abort": ("SIGABRT", ("abort", "give_up", *CALLERS)),
    "bus": ("SIGBUS", ("fault", "past_the_end", *CALLERS)),
    "null-call": ("SIGSEGV", ("call_nothing", *CALLERS)),
    "raised-again": ("SIGSEGV", ("fault", *CALLERS)),
    "thread": ("SIGSEGV", ("fault", "inner", "outer")),
    "deep": ("SIGSEGV", ("fault", *["recurse"] * 301, *CALLERS)),
    "overflow": ("SIGSEGV", ("recurse",) * 200),
    "thread-overflow": ("SIGSEGV", ("recurse",) * 200),
}
FLAGS = ("-fno-reorder-blocks-and-partition", "-Wl,--build-id")
FOLDER = "/tmp/crashes"


def serve(vm, *flags):
    vm.run(f"rm -rf {FOLDER} /tmp/out; ulimit -c 0")
    command = ["ehprof", "serve", "--output-dir", "/tmp/out", "--crash-dir", FOLDER]
    job = vm.start([*command, *flags])
    job.wait_for("msg=started")
    return job


def reports(vm):
    return Crash.parse_all(vm.run(f"cat {FOLDER}/*", check=False).stdout)


def await_reports(job, count):
    wait_until(lambda: job.stderr.count("msg=crash ") >= count, timeout=600)


def check(how, crash):
    name, frames = DEATHS[how]
    assert crash.fields["Signal"].startswith(name) and crash.has(*frames), crash.text
    overflows = how.endswith("overflow")
    assert crash.is_whole != overflows, crash.text
    assert ("stack overflow" in crash.text) == overflows, crash.text
    if how in ("fault", "thread", "deep"):
        assert crash.fields["Address"] == "0x1230"
    assert "hunter2" not in crash.text


def die_in_every_way(vm, program):
    """Returns the service's reports. It samples so seldom that it has no rules."""
    job = serve(vm, "-F", 1, "--duty-cycle", 1, "--cpus", 0)
    vm.run([program, "handled"])
    for count, how in enumerate(DEATHS, 1):
        done = vm.run(f"ulimit -c 0; ulimit -s 1024; {program} {how}", check=False)
        number = abs(done.returncode) % 128
        assert vm.run(f"kill -l {number}").stdout.strip() in DEATHS[how][0]
        await_reports(job, count)
    stop_service(job)
    return dict(zip(DEATHS, reports(vm), strict=True))


@pytest.mark.full
def test_service_reports_each_way_to_die(vm, workload):
    program = workload("crashes", *FLAGS)
    pattern = "cat /proc/sys/kernel/core_pattern"
    before = vm.run(pattern, check=False).stdout
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", program))[1]
    for how, crash in die_in_every_way(vm, program).items():
        check(how, crash)
        assert crash.build_ids[str(program)] == build_id
        assert crash.fields["Program"] == str(program)
    assert vm.run(pattern, check=False).stdout == before
    assert set(vm.run(f"stat -c %a {FOLDER}/*").stdout.split()) == {"600"}


@pytest.mark.full
@pytest.mark.guest(small=True, icount=True)
@pytest.mark.arch("mips", "armhf", each=True)
def test_a_board_reports_stripped_code_and_the_host_names_it(
    vm, workload, ehprof, tmp_path
):
    """The router's kernel has no tracepoints."""
    no_tables = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
    built = workload("crashes", *FLAGS, *no_tables, "-static", "-g")
    (tmp_path / "build").mkdir()
    shutil.copy(built, tmp_path / "build")
    strip = f"{ARCHES[vm.arch].cross_compile}strip"
    run(strip, "-o", tmp_path / "stripped", built)
    vm.run("cp stripped /tmp/app")
    for how, crash in die_in_every_way(vm, "/tmp/app").items():
        assert "inner" not in crash.text
        (tmp_path / "raw").write_text(crash.text)
        named = ehprof("symbolize", "--debug-dir", tmp_path / "build", tmp_path / "raw")
        check(how, Crash.parse(named.stdout))
        assert re.search(r" at \S*crashes.c:\d+", named.stdout)

    job = serve(vm)
    vm.run("/tmp/app awaited; /tmp/app forked")
    await_reports(job, 1)
    stop_service(job)
    assert [crash.fields["Signal"][:7] for crash in reports(vm)] == ["SIGSEGV"]
    vm.run("/vm/busybox/rmmod ehprof")


def test_record_prints_the_crash_of_its_command(vm, workload):
    record = ["ehprof", "record", "--no-dwarf", "-o", "/dev/null", "--"]
    program = workload("crashes", *FLAGS)
    script = f"{program} handled; exec {program} abort"
    done = vm.run([*record, "sh", "-c", script], check=False)
    assert done.returncode == 128 + signal.SIGABRT
    (crash,) = Crash.parse_all(done.stderr)
    check("abort", crash)


@pytest.mark.full
def test_an_excluded_program_leaves_no_report(vm, workload):
    program = workload("crashes", *FLAGS)
    job = serve(vm, "--exclude", "executable:*/private")
    vm.run(f"cp {program} /tmp/private; /tmp/private abort; {program} fault; true")
    await_reports(job, 1)
    log = stop_service(job)
    (crash,) = reports(vm)
    check("fault", crash)
    assert "private" not in log


@pytest.mark.full
@pytest.mark.guest(icount=True)
def test_a_crash_loop_fills_nothing_and_hides_no_other_crash(vm, workload):
    program = workload("crashes", *FLAGS, "-static")
    job = serve(vm)
    vm.run(f"cp {program} /tmp/looping; cp {program} /tmp/other")
    vm.run("/tmp/looping loop 300; /tmp/other abort; sleep 1; /tmp/looping fault; true")
    await_reports(job, 4)
    log = stop_service(job)
    names = [crash.fields["Process"].split()[0] for crash in reports(vm)]
    assert names == ["looping"] * 3 + ["other"]
    assert sum(map(int, re.findall(r"left out.* count=(\d+)", log))) == 301 - 3, log
    assert len(log.splitlines()) < 15, log


@pytest.mark.full
@pytest.mark.guest(icount=True)
def test_a_user_who_crashes_under_many_names_hides_no_crash_of_root(vm, workload):
    program = workload("crashes", *FLAGS, "-static")
    job = serve(vm)
    vm.run(f"""cp {program} /tmp/user; cp {program} /tmp/daemon; n=0
        while [ $((n += 1)) -le 300 ]; do /tmp/user fault name$n; done 2>/dev/null
        sleep 1; /tmp/daemon abort; true""")
    await_reports(job, 4)
    stop_service(job)
    check("abort", reports(vm)[-1])


@pytest.mark.full
@pytest.mark.parametrize("folder", [FOLDER, "off"])
def test_a_crash_saves_a_snapshot(vm, workload, folder):
    vm.run(f"rm -rf {FOLDER} /tmp/past")
    flags = ["--crash-dir", folder, "--snapshot-dir", "/tmp/past"]
    job = vm.start(["ehprof", "serve", *flags])
    job.wait_for("msg=started")
    vm.run(f"cp {workload('crashes', *FLAGS)} /tmp/app; /tmp/app fault; true")
    job.wait_for("saved a snapshot")
    stop_service(job)
    assert re.search(r"app \(pid \d+\) crashed", vm.run("cat /tmp/past/*.txt").stdout)
    assert len(reports(vm)) == (folder != "off")


@pytest.mark.full
def test_the_oldest_reports_make_room(vm, workload):
    job = serve(vm)
    old = [f"ehprof-{number:010}-old.crash.txt" for number in range(1, 5)]
    fill = f"for f in notes {' '.join(old)}; do head -c 262144 /dev/zero >$f; done"
    vm.run(f"cd {FOLDER}; {fill}; {workload('crashes', *FLAGS)} fault; true")
    await_reports(job, 1)
    stop_service(job)
    *kept, new, notes = vm.run(["ls", FOLDER]).stdout.split()
    assert (kept, notes) == (old[1:], "notes") and new.startswith("ehprof-0000000005")
