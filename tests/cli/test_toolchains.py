# SPDX-License-Identifier: GPL-2.0-or-later
"""Building with other toolchains than the one that the tests use."""

import os
import shutil
import subprocess

import pytest
from harness import ROOT, record
from vmlib.arch import ARCHES, HOST
from vmlib.debian import DEFAULT_SUITE
from vmlib.host import JOBS
from vmlib.kernel import find_kernel
from vmlib.musl import build_small_reader


def make(*args):
    command = ["make", "-s", JOBS, *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.fixture
def kbuild(tmp_path):
    """Runs plain kbuild on a copy of the module's sources."""
    for folder in ("kmod", "include"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    shutil.copy(ROOT / "VERSION", tmp_path)
    headers = find_kernel(HOST, DEFAULT_SUITE).headers
    return lambda *args: make("-C", headers, f"M={tmp_path}/kmod", *args, "modules")


def test_broken_compiler_is_not_taken_for_missing_features(kbuild, tmp_path):
    result = kbuild("CC=gcc", "KCFLAGS=--no-such-option")
    assert result.returncode != 0
    assert "cannot compile against this kernel's headers" in result.stderr
    assert not (tmp_path / "kmod/compat/generated/features.h").exists()


@pytest.mark.full
def test_plain_kbuild_makes_the_module(kbuild, tmp_path):
    result = kbuild("CC=gcc", "CONFIG_DEBUG_INFO_BTF_MODULES=")
    assert result.returncode == 0, result.stderr
    assert b"license=GPL" in (tmp_path / "kmod/ehprof.ko").read_bytes()


def assert_records(fresh_vm, workload, reader):
    vm = fresh_vm(files={"/vm/bin/ehprof": reader})
    profile = record(vm, "--", workload("portable"), "leaf")
    in_leaf = profile.through("leaf")
    assert in_leaf.total >= 20, profile
    assert in_leaf.share("main", "outer", "middle", "leaf") > 0.99, profile


@pytest.mark.full
def test_reader_built_with_musl_records(fresh_vm, workload, target):
    assert_records(fresh_vm, workload, build_small_reader(ARCHES[target.arch]))


@pytest.mark.full
@pytest.mark.arch("x86_64")
def test_reader_built_with_an_old_compiler_records(fresh_vm, workload):
    compiler = os.environ.get("EHPROF_TEST_OLD_CC")
    if not compiler:
        pytest.skip("set EHPROF_TEST_OLD_CC to a compiler that finds the libraries")
    options = ["BUILD=build/old-cc", f"CC={compiler}", "MINIMAL=1", "STATIC=1"]
    result = make("-C", ROOT, "user", *options)
    assert result.returncode == 0, result.stderr
    assert_records(fresh_vm, workload, ROOT / "build/old-cc/ehprof")
