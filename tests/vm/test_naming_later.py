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
    whole = workload("inlined", "-g", "-DSPINS=1000", "-Wl,--build-id=none")
    strip = ARCHES[vm.arch].cross_compile + "strip"
    symbols.run(strip, "-o", tmp_path / "app", whole)
    raw = record_raw(vm, tmp_path / "raw.pb.gz", tmp_path / "app", 600)
    assert named(ehprof, raw).share("outer") == 0

    (tmp_path / "debug").mkdir()
    shutil.copy(whole, tmp_path / "debug/any name")
    profile = named(ehprof, raw, "--debug-dir", tmp_path / "debug")
    # A cold guest can spend most of the run in exec and the dynamic linker.
    assert profile.through("_start").share("main", "outer") > 0.5, profile
    in_outer = profile.through("main", "outer")
    assert in_outer.share("main", "outer", "middle_[i]", "inner_[i]") > 0.5, profile


@pytest.mark.full
def test_kernel_is_named_from_vmlinux(vm, ehprof, tmp_path):
    vmlinux = vm.kernel.headers / "vmlinux"
    if not vmlinux.exists() or not symbols.build_id(vmlinux):
        pytest.skip("this kernel is not a built tree with vmlinux")
    command = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=2000"]
    raw = record_raw(vm, tmp_path / "raw.pb.gz", *command)
    assert named(ehprof, raw, "--debug-dir", vmlinux).share("vfs_read_[k]") > 0.3


@pytest.mark.full
def test_module_is_named_from_its_file(vm, ehprof, tmp_path):
    files = (
        vm.kernel.module_files("overlay") if "OVERLAY_FS" in vm.kernel.config else []
    )
    if not files or files[-1].suffix != ".ko":
        pytest.skip("this kernel has no uncompressed overlay.ko")
    vm.modprobe("overlay")
    script = """
        cd "$(mktemp -d)" && mkdir low up work all && touch low/file
        mount -t overlay -o lowerdir=low,upperdir=up,workdir=work none all
        i=0; while [ $i -lt 5000 ]; do : < all/file; i=$((i + 1)); done
        umount all
    """
    raw = record_raw(vm, tmp_path / "raw.pb.gz", "sh", "-ec", script)
    assert named(ehprof, raw, "--debug-dir", files[-1]).share("ovl_open_[k]") > 0
