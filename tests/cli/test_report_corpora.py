# SPDX-License-Identifier: GPL-2.0-or-later
"""ehprof report on other profilers' test files, against those projects' own results.

EHPROF_CORPORA names a folder with checkouts called FlameGraph, inferno, speedscope
and pprof.
"""

import os
import re
import shutil
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from harness.pprof import Pprof

CORPORA = Path(os.environ.get("EHPROF_CORPORA", "/nonexistent"))
INFERNO = CORPORA / "inferno/tests/data"
SPEEDSCOPE = CORPORA / "speedscope"

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(not CORPORA.is_dir(), reason="needs EHPROF_CORPORA"),
]


def name_of(value):
    return "/".join(value.parts[-2:]) if isinstance(value, Path) else ""


def folded(text):
    stacks = Counter()
    for line in filter(str.strip, text.splitlines()):
        stack, count = line.strip().rsplit(maxsplit=1)
        stacks[stack] += float(count)
    return stacks


def read(ehprof, path, *flags):
    return ehprof("report", "-f", "pprof", *flags, path, text=False).stdout


def perf_results():
    for path in sorted(CORPORA.glob("FlameGraph/test/*.txt")):
        yield path, path.parent / f"results/{path.stem}-collapsed-kernel.txt"
    ours = INFERNO / "collapse-perf"
    for result in sorted(ours.glob("results/*.txt")):
        stem, _, option = result.stem.partition("-collapsed")
        if (ours / f"{stem}.txt").exists() and result.stat().st_size:
            yield ours / f"{stem}.txt", result
        elif option == "-kernel":
            yield CORPORA / f"FlameGraph/test/{stem}.txt", result
        elif stem == "example-perf-stacks":
            yield CORPORA / f"FlameGraph/{stem}.txt.gz", result


def tidied(stacks):
    """The collapsers drop arguments, quotes and Java's L, and mark fewer frames."""
    found = Counter()
    for stack, count in stacks.items():
        names = re.sub(r"_\[[ijk]\]", "", stack).split(";")
        noise = r"^L(?=.*/)|(?<=.)\(.*|[\"' _\[\]]"
        found[tuple(re.sub(noise, "", name) for name in names)] += count
    return found


def by_thread_and_depth(stacks):
    found = Counter()
    for stack, count in stacks.items():
        found[stack[0], len(stack)] += count
    return found


@pytest.mark.parametrize(("path", "result"), list(perf_results()), ids=name_of)
def test_perf_script_gives_the_collapsers_stacks(ehprof, path, result):
    data, by_perl = path.read_bytes(), INFERNO not in result.parents
    # FlameGraph's script loses a last sample that no blank line follows.
    if by_perl:
        data = data[: data.rindex(b"\n\n") + 2]
    # Both weigh by the period, where there is one.
    value = Pprof.decode(read(ehprof, path)).types[-1][0]
    flags = ["-f", "folded", "--value", value, "-"]
    text = ehprof("report", *flags, input=data, text=False).stdout.decode()
    ours, theirs = tidied(folded(text)), tidied(folded(result.read_text()))
    # It also leaves names mangled, and gives no name to a frame that has none.
    if by_perl and re.search("faults|rust|vertx", path.name):
        ours, theirs = by_thread_and_depth(ours), by_thread_and_depth(theirs)
    assert ours == theirs


def snapshots(importer):
    """For each test of one of speedscope's importers, its profiles' stacks."""
    found = defaultdict(list)
    for path in SPEEDSCOPE.glob(f"src/import/__snapshots__/{importer}.test.ts.snap"):
        shape = r'exports\[`([^`:]*) \d+`\] = `.*?\n  "stacks": \[\n(.*?)\n  \],'
        for title, stacks in re.findall(shape, path.read_text(), re.S):
            lines = re.findall(r'"(.*) (\S+)",', stacks)
            found[title].append(lines)
    return found


@pytest.mark.parametrize(
    "path", sorted(SPEEDSCOPE.glob("sample/profiles/linux-perf/*")), ids=name_of
)
def test_perf_script_gives_speedscope_s_threads(ehprof, path):
    """speedscope weighs by the gaps between samples, and does not demangle."""
    samples = Pprof.decode(read(ehprof, path)).samples
    headers = re.findall(r"^[^#\s].* \d+\.\d+: ", path.read_text(), re.M)
    assert sum(sample.values[0] for sample in samples) == len(headers)
    threads = defaultdict(set)
    for sample in samples:
        lines = [line for at in sample.locations for line in reversed(at.lines)]
        names = ["?" if n.name[0] == "[" else n.system_name or n.name for n in lines]
        threads[sample.labels["comm"], sample.labels["tid"]].add(";".join(names))
    title = "importFromLinuxPerf " + path.name.replace("-pid.", "-pids.")
    if "rust" not in title:
        assert sorted(map(sorted, threads.values())) == sorted(
            sorted({re.sub(r"\?\?\? \([^;]*\)", "?", stack) for stack, _ in thread})
            for thread in snapshots("linux-tools-perf")[title]
        )


@pytest.mark.parametrize(
    "path", sorted(SPEEDSCOPE.glob("sample/profiles/stackcollapse/sim*")), ids=name_of
)
def test_folded_text_gives_speedscope_s_stacks(ehprof, path):
    flags = ["--skip-bad-lines"] * ("invalids" in path.name)
    title = "importFromBGFlameGraph" + " with invalid lines" * len(flags)
    (expected,) = snapshots("bg-flamegraph")[title]
    ours = ehprof("report", "-f", "folded", *flags, path).stdout
    assert folded(ours) == folded("\n".join(map(" ".join, expected)))


@pytest.mark.parametrize(
    ("texts", "picture"),
    [
        ("austin/flames.txt", "austin/flame.svg"),
        ("colors/async-*.txt", "colors/async-profiler-java.svg"),
        ("differential/*.txt", "differential/diff.svg"),
        ("flamechart/flames.txt", "flamechart/flame.svg"),
        ("grey-frames/*.txt", "grey-frames/grey-frames.svg"),
        ("multiple-inputs/*.txt", "inverted/inverted.svg"),
        ("narrow-blocks/*.txt", "narrow-blocks/narrow-blocks.svg"),
        ("unsorted-input/*.txt", "inverted/inverted.svg"),
    ],
)
def test_folded_text_gives_the_total_of_inferno_s_picture(ehprof, texts, picture):
    drawn = (INFERNO / "flamegraph" / picture).read_text()
    total = re.search(r"<title>all \(([\d,]+) samples", drawn)[1].replace(",", "")
    text = ehprof("report", *INFERNO.glob(f"flamegraph/{texts}")).stdout
    assert text.startswith(f"{total} samples")


def test_comparison_gives_inferno_s_two_counts(ehprof):
    folder = INFERNO / "diff-folded"
    result = folder / "results/default.txt"
    for flags in (["--diff", folder / "before.txt", folder / "after.txt"], [result]):
        ours = ehprof("report", "-f", "folded", *flags).stdout
        assert sorted(ours.splitlines()) == sorted(result.read_text().splitlines())


def test_every_well_formed_folded_file_keeps_its_total(ehprof):
    paths = [
        *CORPORA.glob("FlameGraph/test/results/*.txt"),
        *INFERNO.glob("collapse-*/results/*.txt"),
        *INFERNO.glob("flamegraph/fractional-samples/*.txt"),
        *SPEEDSCOPE.glob("sample/profiles/stackcollapse/[!s]*.txt"),
    ]
    assert paths
    for path in (path for path in paths if path.stat().st_size):
        ours = folded(ehprof("report", "-f", "folded", path).stdout)
        total = folded(path.read_text(errors="replace")).total()
        assert ours.total() == pytest.approx(total, abs=0.01), path


def by_stack(profile):
    """Named code goes by its names, and the rest by its addresses."""
    found = defaultdict(lambda: [0] * len(profile.types))
    for sample in profile.samples:
        stack = tuple(
            tuple(line.name for line in at.lines) or at.address
            for at in sample.locations
        )
        for i, value in enumerate(sample.values):
            found[stack][i] += value
    return {stack: values for stack, values in found.items() if any(values)}


@pytest.mark.parametrize(
    "path",
    [
        *(p.with_suffix("") for p in CORPORA.glob("pprof/profile/testdata/*.string")),
        *CORPORA.glob("pprof/internal/driver/testdata/cppbench.*"),
        *CORPORA.glob("pprof/internal/*/testdata/[gs]*.cpu"),
    ],
    ids=name_of,
)
def test_older_formats_give_the_stacks_that_go_gives(ehprof, tmp_path, path):
    if not shutil.which("go"):
        pytest.skip("needs Go, for its pprof")
    command = ["go", "tool", "pprof", "-symbolize=none", "-proto", "-output", "go"]
    subprocess.run([*command, path], cwd=tmp_path, check=True, capture_output=True)
    theirs = Pprof.decode((tmp_path / "go").read_bytes())
    ours = Pprof.decode(read(ehprof, path))
    assert [unit for _, unit in ours.types] == [unit for _, unit in theirs.types]
    # Go takes two callers that all its stacks have for a signal handler's frames.
    for sample in ours.samples if path.name == "go.crc32.cpu" else []:
        del sample.locations[-3:-1]
    assert by_stack(ours) == by_stack(theirs)
