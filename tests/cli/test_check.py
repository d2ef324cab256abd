# SPDX-License-Identifier: GPL-2.0-or-later
"""ehprof check of programs and processes, which needs no module."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import build_workload, wait_until
from vmlib.host import run

NO_TABLES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
FUNCTION = (
    "int f{0}(int x) {{ return x > {0} ? puts(0) * f{0}(x - 1) + {0} : rand(); }}\n"
)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """Enough code that the C library's start-up files do not count."""
    path = tmp_path_factory.mktemp("check") / "many.c"
    path.write_text(
        "int puts(const char *), rand(void), getchar(void);\n"
        + "".join(FUNCTION.format(i) for i in range(100))
        + "int main(void) { return getchar() > 0 && f0(0); }\n"
    )
    return path


def measure(ehprof, *args):
    return json.loads(ehprof("check", "--json", *args).stdout)["files"]


def test_tables_match_what_readelf_lists(ehprof, source):
    program = build_workload(source, "-O1")
    (file,) = measure(ehprof, program)
    ranges = [
        line.split("pc=")[1].split("..")
        for line in run("readelf", "--debug-dump=frames", program).splitlines()
        if " FDE " in line
    ]
    described = sum(int(end, 16) - int(start, 16) for start, end in ranges)
    assert file["unwind_bytes"]["eh_frame"] == pytest.approx(described, rel=0.02)
    assert file["named_share"] > 0.97
    assert file["advice"] == {}


@pytest.mark.parametrize("arch", ["x86_64", "arm64"])
def test_missing_tables_name_the_flag(ehprof, source, arch):
    (file,) = measure(ehprof, build_workload(source, "-O1", *NO_TABLES, arch=arch))
    assert file["unwind_bytes"]["eh_frame"] < 0.1 * file["code_bytes"]
    assert file["unwind_bytes"]["derived"] > 0.8 * file["code_bytes"]
    assert "-fasynchronous-unwind-tables" in file["advice"]["unwind-tables"]


def test_arm_is_told_its_own_flag(ehprof, source):
    text = ehprof("check", build_workload(source, "-O1", *NO_TABLES, arch="armhf"))
    assert "--keep-section=.debug_frame" in text.stdout


def test_a_stripped_program_is_told_how_to_get_names(ehprof, source):
    (file,) = measure(
        ehprof, build_workload(source, "-O1", "-s", "-Wl,--build-id=none")
    )
    assert file["named_share"] < 0.02
    assert {*file["advice"]} == {"symbols", "build-id"}


def test_a_process_lists_its_files_and_their_names_stay_text(ehprof, source, tmp_path):
    program = shutil.copy(build_workload(source, "-O1"), tmp_path / 'a"\x1b[2J')
    with subprocess.Popen([program], stdin=subprocess.PIPE) as process:
        wait_until(lambda: "libc.so" in Path(f"/proc/{process.pid}/maps").read_text())
        files = measure(ehprof, "-p", process.pid)
        text = ehprof("check", "-p", process.pid).stdout
    assert files[0]["path"] == str(program)
    assert files[0]["named_share"] > 0.97
    assert any("ld-linux" in file["path"] for file in files)
    assert "\x1b" not in text


def test_advice_is_given_once_with_the_debug_packages(ehprof):
    if not shutil.which("dpkg"):
        pytest.skip("needs dpkg's database")
    with subprocess.Popen(["/bin/sed", "p"], stdin=subprocess.PIPE) as process:
        wait_until(lambda: "pcre" in Path(f"/proc/{process.pid}/maps").read_text())
        text = ehprof("check", "-p", process.pid).stdout
    assert text.count("install its debug package") == 1
    (command,) = (line for line in text.splitlines() if "apt install" in line)
    assert {"sed-dbgsym", "libselinux1-dbgsym"} <= set(command.split())


def test_bad_input_gets_one_line(ehprof, tmp_path):
    (tmp_path / "script").write_text("#!/bin/sh\n")
    os.mkfifo(tmp_path / "fifo")
    for args, status, words in [
        (["missing"], 1, "missing"),
        (["script"], 1, "ELF"),
        (["fifo"], 1, "fifo"),
        (["."], 1, "regular file"),
        (["-p", 2**31 - 1], 1, "no process"),
        (["-p", "x"], 2, "whole number"),
        (["-p", 1, "script"], 2, "one BINARY"),
    ]:
        done = ehprof("check", *args, cwd=tmp_path, check=False)
        assert (done.returncode, done.stdout) == (status, ""), args
        assert words in done.stderr and done.stderr.count("\n") == 1
