# SPDX-License-Identifier: GPL-2.0-or-later
"""ehprof report with what other profilers write, and Go's pprof with what it writes."""

import shutil
import subprocess
import sys

import pytest

pytestmark = pytest.mark.full

GO_PROGRAM = """package main
import ("os"; "runtime"; "runtime/pprof"; "sort"; "strconv")
var kept [][]string
func main() {
	cpu, _ := os.Create("cpu")
	pprof.StartCPUProfile(cpu)
	for round := 0; round < 20; round++ {
		var words []string
		for i := 0; i < 200000; i++ {
			words = append(words, strconv.Itoa(i * 7919 % 200003))
		}
		sort.Strings(words)
		kept = append(kept[:0], words)
	}
	pprof.StopCPUProfile()
	runtime.GC()
	heap, _ := os.Create("heap")
	pprof.WriteHeapProfile(heap)
}
"""


def run(*command, cwd=None):
    if not shutil.which(command[0]):
        pytest.skip(f"needs {command[0]} on PATH")
    done = subprocess.run(command, cwd=cwd, check=True, capture_output=True, text=True)
    return done.stdout


def our_table(ehprof, *args):
    rows = [
        r.split(maxsplit=4) for r in ehprof("report", *args).stdout.splitlines()[3:]
    ]
    return {row[4]: (row[0], row[2]) for row in rows}


def go_table(path, value):
    flags = ["-symbolize=none", "-top", "-nodefraction=0", f"-sample_index={value}"]
    text = run("go", "tool", "pprof", *flags, path)
    rows = [r.split(maxsplit=5) for r in text[text.index("cum%") :].splitlines()[1:]]
    return {
        row[5].removesuffix(" (inline)").removesuffix(" (partial-inline)"): (
            row[0],
            row[3],
        )
        for row in rows
    }


@pytest.fixture(scope="module")
def go_profiles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    (folder / "main.go").write_text(GO_PROGRAM)
    run("go", "run", "main.go", cwd=folder)
    return folder


@pytest.mark.parametrize(
    ("name", "value"), [("cpu", "samples"), ("heap", "alloc_objects")]
)
def test_go_profile_gives_the_table_that_go_gives(ehprof, go_profiles, name, value):
    path, copy = go_profiles / name, go_profiles / "copy.pb.gz"
    expected = go_table(path, value)
    assert "main.main" in expected
    assert our_table(ehprof, "--value", value, path) == expected
    ehprof("report", "-o", copy, "--focus", ".", path)
    assert go_table(copy, value) == expected


def test_py_spy_text_keeps_every_sample(ehprof, tmp_path):
    script = "def spin():\n  for i in range(2 * 10**7): pass\nspin()"
    flags = ["--format", "raw", "--threads", "-o", tmp_path / "raw"]
    run("py-spy", "record", *flags, "--", sys.executable, "-c", script)
    lines = (tmp_path / "raw").read_text().splitlines()
    assert any(";spin (" in line for line in lines)
    again = ehprof("report", "-f", "folded", tmp_path / "raw").stdout.splitlines()
    assert sorted(again) == sorted(lines)


def test_rbspy_profile_is_read(ehprof, tmp_path):
    run("ruby", "--version")
    script = "def spin; i = 0; i += 1 while i < 10**8; end; spin"
    flags = ["--format", "pprof", "--file", "out", "--raw-file", "raw", "--silent"]
    run("rbspy", "record", *flags, "--", "ruby", "-e", script, cwd=tmp_path)
    hottest = next(iter(our_table(ehprof, tmp_path / "out")))
    assert hottest.endswith("spin")
