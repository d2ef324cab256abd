# SPDX-License-Identifier: GPL-2.0-or-later
"""What ehprof report writes, and how it merges, filters and compares."""

import gzip
import random
from collections import Counter

import pytest
from harness.pprof import Line, Location, Mapping, Pprof

APP = Mapping("/usr/bin/app", "ab12", 0x550000, 0x560000, 0x1000)
KERNEL = Mapping("[kernel.kallsyms]_stext", limit=2**27)
PARSE = Location((Line("peek", 7, 5, "a.h"), Line("parse", 30, 20, "a.c", "_Z5parse")))
SYSCALL = Location((Line("copy"), Line("sys_read")), KERNEL, 0x3F0010)


@pytest.fixture
def web():
    main = {"pid": 10, "tid": 10, "process": "web", "comm": "web"}
    worker = {**main, "tid": 11, "comm": "worker-1"}
    other = {"pid": 20, "tid": 20, "process": "db", "comm": "db", "zone": "east"}
    return (
        Pprof(time_ns=1_700_000_000 * 10**9, duration_ns=2 * 10**9, comments=["note"])
        .add(["main", PARSE], 50, **main)
        .add(["main", "walk", "walk", "walk"], 25, **worker)
        .add(["main", Location((), APP, 0x550234), SYSCALL], 15, **worker)
        .add(["[truncated: no unwind info]", "vacuum"], 10, **other)
    )


@pytest.fixture
def saved(web, tmp_path):
    return web.save(tmp_path / "web.pb.gz")


def table(text):
    """The rows of a text report, by function."""
    rows = [line.split(maxsplit=4) for line in text.split("\n\n")[1].splitlines()[1:]]
    return {row[4]: row[:4] for row in rows}


def counts(text):
    return {s: int(n) for s, n in (line.rsplit(" ", 1) for line in text.splitlines())}


@pytest.mark.parametrize(
    "labels",
    [
        {"service_name": "shop", "executable": "app"},
        {"service_name": "shop", "executable": "python3", "process": "app"},
        {"service_name": "app"},
    ],
)
def test_files_of_the_service_have_a_process(ehprof, tmp_path, labels):
    profile = Pprof().add(["main"], 3, **labels).add(["main"], 1, service_name="kernel")
    path = profile.save(tmp_path / "in")
    folded = ehprof("report", "-f", "folded", path).stdout
    assert counts(folded) == {"app;main": 3, "kernel;main": 1}
    assert '"app"' in ehprof("report", "-f", "html", path).stdout
    folded = ehprof("report", "-f", "folded", "--process", "ap*", path).stdout
    assert counts(folded) == {"app;main": 3}


def test_folded_text_follows_the_contract(ehprof, saved):
    assert ehprof("report", "--format", "folded", saved).stdout.splitlines() == [
        "db;[truncated: no unwind info];vacuum 10",
        "web;main;parse;peek_[i] 50",
        "worker-1;main;app+0x1234;sys_read_[k];copy_[i]_[k] 15",
        "worker-1;main;walk;walk;walk 25",
    ]


def test_table_counts_a_recursive_function_once(ehprof, saved):
    text = ehprof("report", saved).stdout
    rows = table(text)
    assert text.startswith("1.00s cpu, 100 samples in 2.00s, from 2023-11-14 22:13:20")
    assert list(rows)[:4] == ["peek", "walk", "copy [k]", "vacuum"]
    assert rows["walk"] == ["250.00ms", "25.00%", "250.00ms", "25.00%"]
    assert rows["main"] == ["0", "0.00%", "900.00ms", "90.00%"]


def test_table_is_sorted_cut_and_counted_as_asked(ehprof, saved):
    flags = ["--sort", "total", "-n", 1, "--value", "samples"]
    text = ehprof("report", *flags, saved).stdout
    assert table(text) == {"main": ["0", "0.00%", "90", "90.00%"]}
    assert "1 of 9 functions" in text


def test_pprof_comes_back_whole(ehprof, web, saved):
    out = ehprof("report", "--format", "pprof", saved, text=False).stdout
    assert Pprof.decode(out) == web


def test_folded_text_survives_pprof(ehprof, tmp_path):
    text = "a b;Map.get_[j] 1\na b;f;g_[i];h_[i];sys_[k];in_[i]_[k] 3\n"
    ehprof("report", "-o", tmp_path / "x.pb.gz", "-", input=text)
    assert ehprof("report", "-f", "folded", tmp_path / "x.pb.gz").stdout == text


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("x.HTML", b"<!DOC"),
        ("x.pprof", b"\x1f\x8b"),
        ("x.folded", b"db;"),
        ("x", b"1."),
    ],
)
def test_extension_picks_the_format(ehprof, saved, tmp_path, name, start):
    ehprof("report", "-o", tmp_path / name, saved)
    assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize("seed", range(3))
def test_merged_totals_match_a_plain_count(ehprof, tmp_path, seed):
    rng = random.Random(seed)
    stacks, own, total, paths = Counter(), Counter(), Counter(), []
    for i in range(3):
        profile, text = Pprof(), ""
        for _ in range(200):
            stack, n = rng.choices("abcdef", k=rng.randint(1, 5)), rng.randint(1, 99)
            profile.add(stack, n)
            text += f"{';'.join(stack)} {n}\n"
            stacks[";".join(stack)] += n
            own[stack[-1]] += n
            total.update(dict.fromkeys(stack, n))
        paths.append(profile.save(tmp_path / str(i)))
        if i == seed:
            paths[-1].write_text(text)
    assert counts(ehprof("report", "-f", "folded", *paths).stdout) == stacks
    rows = table(ehprof("report", *paths).stdout)
    assert {f: (int(r[0]), int(r[2])) for f, r in rows.items()} == {
        f: (own[f], total[f]) for f in total
    }


def test_merge_adds_durations_and_keeps_the_first_time(ehprof, web, saved, tmp_path):
    web.time_ns += 5
    later = web.save(tmp_path / "later")
    both = Pprof.decode(
        ehprof("report", "-f", "pprof", later, saved, text=False).stdout
    )
    assert (both.time_ns, both.duration_ns) == (web.time_ns - 5, 4 * 10**9)
    assert both.samples[0].values == [100, 10**9]
    assert both.comments == ["note"]


def test_different_events_are_not_merged(ehprof, saved, tmp_path):
    faults = Pprof([("samples", "count"), ("page-faults", "count")]).add(["f"], 1)
    done = ehprof("report", saved, faults.save(tmp_path / "faults"), check=False)
    assert done.returncode == 1
    assert "page-faults/count against samples/count, cpu/nanoseconds" in done.stderr


def test_folded_count_of_a_wait_is_its_time(ehprof, tmp_path):
    waits = Pprof([("samples", "count"), ("offcpu", "nanoseconds")]).add(["f"], 2)
    path = waits.save(tmp_path / "waits")
    assert ehprof("report", "-f", "folded", path).stdout == "f 20000000\n"


@pytest.mark.parametrize(
    ("flags", "total"),
    [
        ("-p 10", 90),
        ("-p 10 -p 020", 100),
        ("--tid 11", 40),
        ("--process web", 90),
        ("--thread web", 50),
        ("--thread worker-*", 40),
        ("--label zone=east", 10),
        ("--label pid=10 --label tid=11 --label tid=20", 40),
        ("--focus ^pe+k$", 50),
        ("--focus app\\+0x", 15),
        ("--ignore walk --ignore truncated", 65),
        ("--process web --focus main --ignore sys_", 75),
    ],
)
def test_filters(ehprof, saved, flags, total):
    out = ehprof("report", "-f", "folded", *flags.split(), saved).stdout
    assert sum(counts(out).values()) == total


def test_root_of_folded_text_is_its_process(ehprof):
    flags = ["-f", "folded", "--process", "db", "-"]
    assert ehprof("report", *flags, input="db;f 1\nweb;db 2\n").stdout == "db;f 1\n"


def test_filtered_pprof_keeps_nothing_of_the_rest(ehprof, saved):
    out = ehprof("report", "-f", "pprof", "-p", 20, saved, text=False).stdout
    assert b"vacuum" in gzip.decompress(out)
    assert not any(word in gzip.decompress(out) for word in (b"web", b"app", b"walk"))


def test_comparison_puts_the_largest_change_first(ehprof, tmp_path):
    base = tmp_path / "base"
    base.write_text("m;same 50\nm;gone 30\nm;grew 20\n")
    after = "m;same 50\nm;grew 145\nm;new 5\n"

    def diff(*flags):
        return ehprof("report", "--diff", base, *flags, "-", input=after).stdout

    assert list(table(diff()).items())[:3] == [
        ("grew", ["145", "+125", "145", "+125"]),
        ("gone", ["0", "-30", "0", "-30"]),
        ("new", ["5", "+5", "5", "+5"]),
    ]
    assert table(diff("--normalize"))["same"][1] == "-50"
    assert (
        diff("-f", "folded") == "m;gone 30 0\nm;grew 20 145\nm;new 0 5\nm;same 50 50\n"
    )


def test_hostile_names_stay_text(ehprof, tmp_path):
    names = ["a;b 5\nc", "\x1b[2J\x9b", b"\xff\0", "fake_[k]"]
    path = Pprof().add(names, 1, comm="x;\r").save(tmp_path / "p")
    for form in ("folded", "text"):
        out = ehprof("report", "-f", form, path, text=False).stdout.decode()
        assert out.replace("\n", "").isprintable()
    (line,) = ehprof("report", "-f", "folded", path).stdout.splitlines()
    assert line.count(";") == len(names)
    assert line.endswith(";\\xff\\x00;fake_(k) 1")


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        ("--format svg", 2, "choose text, html, folded, pprof, firefox, llvm or gcov"),
        ("--focus (", 2, "'(' is not a regular expression"),
        ("--label zone", 2, "KEY=VALUE"),
        ("--sort name", 2, "self or total"),
        ("--normalize", 2, "needs --diff"),
        ("--diff x -f llvm", 2, "--diff works with"),
        ("--value heap", 1, "has samples/count, cpu/nanoseconds"),
        ("-p 99", 1, "no sample matches"),
        ("-f llvm", 1, "--binary"),
        ("missing", 1, "missing: No such file"),
    ],
)
def test_a_mistake_is_named_and_spares_the_output(ehprof, saved, flags, status, words):
    out = saved.with_name("out")
    out.write_text("precious")
    done = ehprof("report", "-o", out, *flags.split(), saved, check=False)
    assert (done.returncode, out.read_text()) == (status, "precious")
    assert words in done.stderr


def test_negative_values_are_listed_but_not_drawn(ehprof, tmp_path):
    path = Pprof().add(["f"], -2).add(["g"], 3).save(tmp_path / "p")
    assert table(ehprof("report", path).stdout)["f"][0] == "-20.00ms"
    assert "negative" in ehprof("report", "-f", "html", path, check=False).stderr
