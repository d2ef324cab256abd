# SPDX-License-Identifier: GPL-2.0-or-later
"""ehprof report's tables: which process, binary or caller, and what changed."""

import shlex
import time

import pytest
from harness import ROOT, symbols
from harness.flame_page import machine, python_profile
from harness.pprof import Location, Mapping, Pprof
from harness.sample_times import with_times


def rows(text, part=1):
    """The lines under one heading, with single spaces."""
    lines = text.split("\n\n")[part].splitlines()[1:]
    return [" ".join(line.split()) for line in lines]


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("process", ["60 60.00% 10 web", "25 25.00% 20 web", "15 15.00% 30 db"]),
        ("Thread", ["30 30.00% 10 10 web", "30 30.00% 10 11 worker"]),
        ("hostname", ["100 100.00% alpha"]),
        ("pid", ["60 60.00% 10"]),
    ],
)
def test_amounts_are_added_up_by_a_key(ehprof, tmp_path, key, expected):
    text = ehprof("report", "--by", key, "--value", "samples", machine(tmp_path / "p"))
    assert rows(text.stdout)[: len(expected)] == expected


def test_binary_has_its_own_time_and_that_of_its_callees(ehprof, tmp_path):
    path = python_profile(tmp_path / "p")
    assert rows(
        ehprof("report", "--by", "binary", "--value", "samples", path).stdout
    ) == [
        "65 65.00% 95 95.00% /usr/bin/python3",
        "35 35.00% 35 35.00% [kernel.kallsyms]",
        "0 0.00% 80 80.00% [python]",
        "0 0.00% 30 30.00% z",
    ]


def test_whole_machine_opens_with_its_processes_and_its_loss(ehprof, tmp_path):
    lost = Pprof().add(["[lost: ring full]"], 100).save(tmp_path / "lost")
    head = ehprof("report", machine(tmp_path / "p"), lost).stdout.split("\n\n")[0]
    summary, heading, *busiest = head.splitlines()
    assert summary.endswith("; 1.00s (50.00%) lost")
    assert heading == "Busiest processes:"
    assert [line.split(maxsplit=1)[1] for line in busiest] == [
        "42.50%  web (2 processes)",
        "7.50%  db (pid 30)",
    ]


def test_no_kernel_keeps_the_total(ehprof):
    text = "a;read;sys_read_[k] 3\na;read 1\nkthread_[k] 2\n"
    done = ehprof("report", "--no-kernel", "-f", "folded", "-", input=text)
    assert done.stdout == "[kernel] 2\na;read 4\n"


def test_callers_and_callees_count_recursion_once(ehprof):
    text = "a;f;x 30\nb;f;y 10\nb;f;f;y 15\nb;f 5\nother 40\n"
    out = ehprof("report", "--callers", "f", "-", input=text).stdout
    assert rows(out) == ["5 5.00% 60 60.00% f"]
    assert rows(out, 2) == ["30 50.00% a", "30 50.00% b"]
    assert rows(out, 3) == ["30 50.00% x", "25 41.67% y", "5 8.33% [self]"]


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        ("--by zone", 1, "the profile has the labels"),
        ("--callers zzz", 1, "no function in the profile is called 'zzz'"),
        ("--callers a", 1, "a part of 3 functions' names: give one, such as 'main'"),
        ("--by process --callers main", 2, "exclude each other"),
        ("--by process -f html", 2, "needs --format text"),
    ],
)
def test_mistakes_are_named(ehprof, tmp_path, flags, status, words):
    done = ehprof("report", *flags.split(), machine(tmp_path / "p"), check=False)
    assert done.returncode == status and words in done.stderr


def test_folder_gives_its_cpu_profiles_unless_told_otherwise(ehprof, tmp_path):
    waits = Pprof([("samples", "count"), ("off_cpu", "nanoseconds")], period=7)
    waits.add(["poll"], 1).save(tmp_path / "a.pb.gz")
    for name in "bc":
        Pprof().add(["spin"], 2).save(tmp_path / f"{name}.pb.gz")
    (tmp_path / "notes.txt").write_text("not a profile")
    done = ehprof("report", "-f", "folded", tmp_path)
    assert done.stdout == "spin 4\n" and "--event picks off" in done.stderr
    assert ehprof("report", "-f", "folded", "-e", "off-cpu", tmp_path).stdout == (
        "poll 7\n"
    )


def test_unnamed_code_of_different_builds_is_not_matched(ehprof, tmp_path):
    def run_of(build_id, address, count):
        code = Location((), Mapping("/bin/app", build_id), address)
        return Pprof().add([code], count).save(tmp_path / f"{build_id}-{address}")

    flags = ["report", "-f", "folded", "--diff", run_of("aa", 16, 5)]
    done = ehprof(*flags, run_of("bb", 32, 6))
    assert done.stdout == "[unnamed code in app] 5 6\n"
    assert "cannot match the unnamed code of different builds of app" in done.stderr
    done = ehprof(*flags, run_of("aa", 32, 6))
    assert (done.stdout, done.stderr) == ("app+0x10 5 0\napp+0x20 0 6\n", "")


def test_debug_dir_names_both_builds_of_a_comparison(ehprof, tmp_path):
    runs = [tmp_path / "old.pb.gz", tmp_path / "new.pb.gz"]
    for path, level in zip(runs, ["-O1", "-O2"], strict=True):
        program = symbols.build(tmp_path, level, name=path.name + ".debug")
        address = symbols.addresses_in(program, "outer")[:1]
        symbols.raw_profile(program, address, path, "-P", "/opt/bin/app")
    done = ehprof("report", "-f", "folded", "--debug-dir", tmp_path, "--diff", *runs)
    assert done.stdout.count("outer") == len(done.stdout.splitlines()) > 0
    assert "cannot match" not in done.stderr


def test_runs_of_different_lengths_are_pointed_out(ehprof, tmp_path):
    base = Pprof(duration_ns=30).add(["f"], 3).save(tmp_path / "base")
    after = Pprof(duration_ns=10).add(["f"], 1).save(tmp_path / "after")
    assert "3 times as long" in ehprof("report", "--diff", base, after).stderr
    assert not ehprof("report", "--diff", base, "--normalize", after).stderr


def test_three_commands_of_the_manual_find_what_changed(ehprof, tmp_path):
    for minutes_ago, gzip_count in ((24 * 60 + 30, 5), (5 * 60, 900), (30, 45)):
        profile = Pprof(time_ns=time.time_ns() - minutes_ago * 60 * 10**9)
        profile.add(["main", "deflate"], gzip_count, process="nginx")
        profile.add(["main", "parse"], 15, process="nginx")
        profile.add(["main", "vacuum"], 50, process="postgres")
        times = [[(0, sample.values)] for sample in profile.samples]
        (tmp_path / f"{minutes_ago}.pb.gz").write_bytes(with_times(profile, times))
    page = (ROOT / "docs/report.md").read_text()
    block = page.split("## From a slow machine to a function\n\n")[1].split("\n\n")[1]
    commands = block.replace("/var/lib/ehprof/profiles", str(tmp_path)).splitlines()
    process, function, change = (
        ehprof(*shlex.split(command)[1:]).stdout for command in commands
    )
    assert rows(process) == ["600.00ms 54.55% nginx", "500.00ms 45.45% postgres"]
    assert rows(function)[0] == "450.00ms 75.00% 450.00ms 75.00% deflate"
    assert rows(change)[0] == "450.00ms +400.00ms 450.00ms +400.00ms deflate"
