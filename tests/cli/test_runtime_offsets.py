# SPDX-License-Identifier: GPL-2.0-or-later
"""The runtimes' tables of offsets, against what their own headers say."""

import re
import shutil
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
WIDE_HOST = {"gcc": 0}
pytestmark = pytest.mark.full


def assert_table_agrees(runtime, column, headers, models=MODELS, flags=()):
    text = (ROOT / f"user/runtimes/{runtime}/{runtime}_offsets.def").read_text()
    rows = re.findall(r"^ROW\((\w+),([^)]*)\)", text, re.M)
    for compiler, model in models.items():
        installed(compiler)
        command = [compiler, "-w", "-O1", "-S", "-o", "-"]
        command += [f"-I{folder}" for folder in (*headers, SOURCES / "offsets")]
        command += flags
        source = SOURCES / f"offsets/{runtime}_offsets.c"
        assembly = subprocess.check_output([*command, source], text=True)
        theirs = dict(re.findall(r"^@@ (\w+) [$#]?(\d+)", assembly, re.M))
        assert len(theirs) >= 10
        for name, row in rows:
            # Some rows are for one CPU.
            if (cpu := re.search("x86_64|aarch64", name)) and cpu[0] not in compiler:
                continue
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
    if python == PYTHON:
        folder = shutil.copytree(folder, tmp_path / "include")
        shutil.copy(hosts, folder)
    assert_table_agrees("python", int(column), [folder, f"{folder}/internal"])


def column_of(runtime, version):
    """In a table whose first row has the versions."""
    text = (ROOT / f"user/runtimes/{runtime}/{runtime}_offsets.def").read_text()
    first = re.findall(r"^ROW\(\w+,([^)]*)\)", text, re.M)[0]
    return [int(number) for number in first.split(",")].index(version)


def header_folders(variable, pattern):
    """Those on this machine, and those that `variable` names."""
    found = [*Path("/usr").glob(pattern), *map(Path, paths(variable))]
    return pytest.mark.parametrize("path", found, ids=str)


@header_folders("EHPROF_TEST_PERL_HEADERS", "lib/*/perl/5.??/CORE")
def test_perl(path):
    text = (path / "patchlevel.h").read_text()
    minor = int(re.findall(r"define PERL_VERSION\s+(\d+)", text)[0])
    models = {"x86_64-linux-gnu-gcc": 0, "aarch64-linux-gnu-gcc": 0}
    assert_table_agrees("perl", column_of("perl", minor), [path], models)


@header_folders("EHPROF_TEST_PHP_HEADERS", "include/php/20*")
def test_php(path):
    text = (path / "Zend/zend_modules.h").read_text()
    year = int(re.findall(r"define ZEND_MODULE_API_NO (\d{4})", text)[0])
    headers = [path, *(path / name for name in ("main", "Zend", "TSRM"))]
    assert_table_agrees("php", column_of("php", year), headers, WIDE_HOST)


@header_folders("EHPROF_TEST_RUBY_HEADERS", "include/*/ruby-*/rb_mjit_min_header-*")
def test_ruby(path):
    major, minor = map(int, re.findall(r"\d+", path.name)[:2])
    version = 100 * major + minor
    flags = f"-DVERSION={version}", "-include", path
    assert_table_agrees("ruby", column_of("ruby", version), [], WIDE_HOST, flags)
