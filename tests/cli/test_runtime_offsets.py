# SPDX-License-Identifier: GPL-2.0-or-later
"""The runtimes' tables of offsets, against what their own headers say."""

import re
import subprocess
from pathlib import Path

import pytest
from harness import ROOT
from harness.runtimes import PYTHON, SOURCES, installed, paths
from vmlib.debian import unpack_source

# A compiler for each CPU, and the part of a row that is for it.
MODELS = {
    "x86_64-linux-gnu-gcc": 0,
    "aarch64-linux-gnu-gcc": 0,
    "riscv64-linux-gnu-gcc": 0,
    "arm-linux-gnueabihf-gcc": 1,
    "mips-linux-gnu-gcc": 1,
    "i686-linux-gnu-gcc": 2,
}
pytestmark = pytest.mark.full


def assert_table_agrees(runtime, column, headers, models=MODELS):
    text = (ROOT / f"user/runtimes/{runtime}/{runtime}_offsets.def").read_text()
    rows = re.findall(r"^ROW\((\w+),([^)]*)\)", text, re.M)
    for compiler, model in models.items():
        command = [installed(compiler), "-w", "-O1", "-S", "-o", "-"]
        command += [f"-I{folder}" for folder in headers]
        source = SOURCES / f"offsets/{runtime}_offsets.c"
        assembly = subprocess.check_output([*command, source], text=True)
        theirs = dict(re.findall(r"^@@ (\w+) [$#]?(\d+)", assembly, re.M))
        assert len(theirs) >= 10
        for name, row in rows:
            numbers = row.split(",")
            per_model = len(numbers) // (max(models.values()) + 1)
            ours = int(numbers[model * per_model + column])
            assert ours == int(theirs.get(name, 0)), (compiler, name)


@pytest.mark.parametrize("minor", [1, 2, 3, 4])
def test_lua(minor, tmp_path):
    source = unpack_source(f"lua5.{minor}", tmp_path / "lua") / "src"
    (source / f"lua5.{minor}-deb-multiarch.h").touch()
    assert_table_agrees("lua", minor - 1, [source])


@pytest.mark.parametrize(
    "python", [PYTHON, *paths("EHPROF_TEST_PYTHONS"), *paths("EHPROF_TEST_PYTHON2")]
)
def test_python(python, tmp_path):
    ask = "import sys, sysconfig; print(sysconfig.get_path('include'))"
    ask += "; print(sys.version_info[1] - 5 if sys.version_info[0] == 3 else 0)"
    folder, column = subprocess.check_output([python, "-c", ask], text=True).split()
    # Debian's own pyconfig.h only chooses among those of each CPU.
    hosts = Path("/usr/include/x86_64-linux-gnu", Path(folder).name, "pyconfig.h")
    headers = [hosts.parent] * (python == PYTHON) + [folder, f"{folder}/internal"]
    assert_table_agrees("python", int(column), headers)
