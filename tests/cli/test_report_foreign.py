# SPDX-License-Identifier: GPL-2.0-or-later
"""ehprof report on the formats of perf and gperftools, and on pprof's drop_frames."""

import math
import struct

import pytest
from harness import foreign_profiles as foreign
from harness.pprof import Line, Location, Pprof
from harness.symbols import addresses_in, build


@pytest.fixture
def report(ehprof):
    def run(data, *flags, check=True):
        data = data.encode() if isinstance(data, str) else data
        done = ehprof("report", *flags, "-", input=data, text=False, check=check)
        done.stderr = done.stderr.decode()
        return done

    return run


@pytest.fixture
def fold(report):
    def run(data, *flags):
        return report(data, "-f", "folded", *flags).stdout.decode().splitlines()

    return run


@pytest.mark.parametrize(
    "change",
    [
        str,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: "\n\n" + text.replace("\n\n", "\n \n\n").rstrip(),
        lambda text: text.replace("\n\n", "\n"),
        str.expandtabs,
    ],
)
def test_perf_script_keeps_kinds_inlining_and_periods(fold, change):
    assert fold(change(foreign.PERF_SCRIPT), "--value", "cpu") == [
        "java;Lapp:::run;Lapp:::step_[i] 2000000",
        "pool 2;[web];parse(char const*, int);peek_[i] 3000000",
        "web;main;read;sys_read_[k] 1000000",
    ]


def test_perf_script_has_processes_events_and_times(report, fold):
    done = report(foreign.PERF_SCRIPT, "--by", "process")
    assert done.stdout.decode().splitlines()[3].split()[1:] == ["66.67%", "10", "web"]
    assert "--event picks page-faults (1 sample)" in done.stderr
    assert fold(foreign.PERF_SCRIPT, "-e", "page-faults") == ["web;main 77"]
    (line,) = fold(foreign.PERF_SCRIPT, "--since", "+0.4", "--until", "+2")
    assert line.startswith("pool 2;")


@pytest.mark.parametrize("form", foreign.PERF_SCRIPT_FORMS)
def test_perf_script_may_lack_any_field(fold, form):
    assert fold(foreign.PERF_SCRIPT_FORMS[form]) == ["cc1;f 1"]


def test_names_that_perf_left_mangled_are_demangled(fold):
    stack = "app;app::main;ns::parse;gc::Box<T>::new 1"
    assert fold(foreign.PERF_SCRIPT_MANGLED) == [stack]


@pytest.mark.parametrize("layout", ["<I", ">I", "<Q", ">Q"])
def test_gperftools_cpu_profile_of_any_machine(fold, layout):
    assert fold(foreign.legacy_cpu(layout), "--value", "cpu") == [
        "app+0x1200;app+0x1100 30000000",
        "app+0x1300 20000000",
    ]


def unsampled(size, block):
    return int(size / (1 - math.exp(-block / 524288)))


@pytest.mark.parametrize(
    ("kind", "lines"),
    [
        (
            "heap",
            [
                f"app+0x1200;app+0x1100 {unsampled(1024, 1024)}",
                f"app+0x1300 {unsampled(2048, 1024)}",
            ],
        ),
        ("contention", ["app+0x1200;app+0x1100 2000000"]),
        ("threads", ["app+0x1200;app+0x1100 2"]),
        ("goroutines", ["[unknown]+0x200;[unknown]+0x100 4", "[unknown]+0x300 1"]),
        ("java", [f"app.Main;app.Grow {unsampled(4096, 2048)}"]),
    ],
)
def test_older_text_profiles(fold, kind, lines):
    text = foreign.LEGACY_TEXTS[kind]
    assert fold(text) == lines
    assert fold(text.replace("\n", "\r\n\r\n").encode("utf-8-sig")) == lines


def test_debug_dir_names_a_gperftools_profile(report, tmp_path):
    program = build(tmp_path, "-no-pie", name="app")
    memory_map = "00400000-00500000 r-xp 00000000 08:01 12 /gone/app\n"
    data = foreign.legacy_cpu("<Q", memory_map, addresses_in(program, "outer")[0])
    done = report(data, "-f", "folded", "--debug-dir", tmp_path)
    assert b";outer" in done.stdout
    assert "taken by its name alone" in done.stderr


def test_two_counts_are_a_comparison(report, fold):
    text = "m;gone 30 0\nm;grew 20 145\n"
    assert report(text).stdout.startswith(b"145 samples, against 50 in the base")
    assert fold(text) == text.splitlines()
    assert fold("a;thread 1 5\na;f 6\n") == ["a;f 6", "a;thread 1 5"]


@pytest.mark.parametrize(
    ("drop", "keep", "stacks"),
    [
        ("tc_.*|malloc", "", ["main;f 7", "main;f;mallocx 8"]),
        ("tc_.*|malloc", "tc_new", ["main;f 5", "main;f;mallocx 8", "main;f;tc_new 2"]),
        (r"(?:main|\w)", "", None),
    ],
)
def test_drop_frames_and_keep_frames_are_obeyed(fold, drop, keep, stacks):
    profile = Pprof().add(["main", "f", "malloc(unsigned long)", "brk"], 1)
    profile.add(["main", "f", "tc_new"], 2).add(["main", "f", "mallocx"], 8)
    profile.add(["main", Location((Line("tc_peek"), Line("f")))], 4)
    # Frames that match at the root stay.
    assert fold(foreign.dropping(profile, drop, keep)) == (
        stacks or fold(profile.encode())
    )


def test_pattern_that_cannot_be_read_leaves_the_stacks(report):
    data = foreign.dropping(Pprof().add(["main", "f"], 1), "(f")
    done = report(data, "-f", "folded")
    assert done.stdout == b"main;f 1\n" and "drop_frames is ignored" in done.stderr


def test_name_may_be_the_mark_of_another_format(fold):
    assert fold(Pprof().add(["FUNCTION:NAME"], 1).encode()) == ["FUNCTION:NAME 1"]


def test_bad_lines_are_skipped_only_on_request(report):
    for text in ("a 1\nnonsense\nb 2\n", "a 7 1.0: x:\n\t1 f (/a)\n\tnonsense\n"):
        assert "--skip-bad-lines" in report(text, check=False).stderr
        assert "bad lines skipped: 1" in report(text, "--skip-bad-lines").stderr


SAMPLE = "a 7 1.0: {}:\n\t1 f (/a)\n"
HEADER = struct.pack("<5Q", 0, 3, 0, 1, 0)
REFUSED = {
    "perf script -i FILE | ehprof report -": lambda: b"PERFILE2\x68\0\0\0",
    "jeprof --collapsed": lambda: "heap_v2/524288\n  t*: 1: 2 [0: 0]\n",
    "stackcollapse-bpftrace.pl": lambda: "Attaching 1 probe...\n\n@[\n  f+1\n]: 2\n",
    "jfrconv": lambda: b"FLR\0\0\2",
    "zstd -dc": lambda: b"\x28\xb5\x2f\xfd\0",
    "line 3 is no sample or frame": lambda: SAMPLE.format("x") + "\t2 g (/a",
    "limit of 256 events": lambda: "".join(map(SAMPLE.format, range(300))),
    "limit of 1048576 frames": lambda: SAMPLE.format("x") + "\t1 f\n" * 2**20,
    "periods add up": lambda: f"a 7 {2**62} x:\n\t1 f (/a)\n",
    "at byte 40: the file is truncated": lambda: HEADER + struct.pack("<2Q", 1, 2**60),
    "values add up": lambda: HEADER + struct.pack("<3Q", 2**61, 1, 1),
    "line 2 is not numbers": lambda: "goroutine profile: total 1\n1 @ main\n",
}


@pytest.mark.parametrize("words", REFUSED)
def test_what_cannot_be_read_is_named(report, words):
    done = report(REFUSED[words](), check=False)
    assert (done.returncode, done.stdout) == (1, b"")
    assert words in done.stderr
