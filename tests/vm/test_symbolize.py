# SPDX-License-Identifier: GPL-2.0-or-later
"""Profiles that a guest records without names, and the host names."""

import shutil

import pytest
from harness import Folded, symbols
from vmlib.arch import ARCHES


def record_raw(vm, path, *command):
    vm.run(["ehprof", "record", "-F", 499, "--no-symbols", "-o", path, "--", *command])
    return path


def named(ehprof, raw, *flags):
    done = ehprof("symbolize", *flags, "--format", "folded", "-o", "-", raw)
    return Folded.parse(done.stdout)


@pytest.mark.smoke
def test_stripped_program_is_named_on_the_host(vm, ehprof, workload, tmp_path):
    """It has no build id, and only the guest's architecture could run it."""
    whole = workload("inlined", "-g", "-Wl,--build-id=none")
    strip = ARCHES[vm.arch].cross_compile + "strip"
    symbols.run(strip, "-o", tmp_path / "app", whole)
    raw = record_raw(vm, tmp_path / "raw.pb.gz", tmp_path / "app", 600)
    assert named(ehprof, raw).share("outer") == 0

    (tmp_path / "debug").mkdir()
    shutil.copy(whole, tmp_path / "debug/any name")
    profile = named(ehprof, raw, "--debug-dir", tmp_path / "debug")
    assert profile.share("main", "outer") > 0.5
    assert profile.share("main", "outer", "middle_[i]", "inner_[i]") > 0.1


