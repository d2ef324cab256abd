# SPDX-License-Identifier: GPL-2.0-or-later
"""Profiles that a guest records without names, and the host names."""

import re
import shutil

import pytest
from harness import Folded, symbols
from harness.build_trees import put, strip_module
from harness.programs import WORKLOADS
from vmlib import router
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
    entry = "__start" if vm.arch.startswith("mips") else "_start"
    assert profile.through(entry).share("main", "outer") > 0.5, profile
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


@pytest.fixture
def busy_module(vm, tmp_path):
    """Loaded as OpenWrt installs it. Gives the folder that it was built in."""
    built = shutil.copytree(WORKLOADS / "busy_module", tmp_path / "busy_module")
    make = ["make", "-C", vm.kernel.headers, f"M={built}", *vm.kernel.make_args]
    symbols.run(*make, "modules")
    installed = put(built / "busy_module.ko", tmp_path / "installed/busy_module.ko")
    strip_module(installed, ARCHES[vm.arch].cross_compile)
    vm.run(f"insmod {installed}")
    yield built
    vm.run("rmmod busy_module")


def record_as_openwrt(vm, tmp_path, module, script):
    """With `module` under /lib/modules, and no notes in the kernel's image."""
    (tmp_path / "board.sh").write_text(f"""
        top=$(mktemp -d)
        modules=$top/new/modules/$(uname -r)
        mkdir -p $top/old $modules
        cp {module} $modules
        # /lib is read-only, so a folder of links takes its place.
        mount -o bind /lib/ $top/old
        ln -s $top/old/* $top/new 2>/dev/null || true
        mount -o bind $top/new /lib/
        mount -o bind /dev/null /sys/kernel/notes
        trap 'umount -l /sys/kernel/notes /lib/ $top/old' EXIT
        ehprof record -F 199 --no-symbols -o raw.pb.gz -- sh -c '{script}'
    """)
    vm.run(["sh", "-e", tmp_path / "board.sh"])
    return tmp_path / "raw.pb.gz"


SPIN_IN_MODULE = "echo 1 >/sys/module/busy_module/parameters/spin"


def assert_both_sections_are_named(profile):
    assert profile.share("in_text_[k]") and profile.share("apart_[k]"), profile
    assert not profile.where(lambda stack: "[kernel.module]" in str(stack)).total


@pytest.mark.full
def test_module_without_a_build_id_is_named_only_from_the_file_that_is_loaded(
    vm, ehprof, tmp_path, busy_module
):
    installed = tmp_path / "installed/busy_module.ko"
    raw = record_as_openwrt(vm, tmp_path, installed, SPIN_IN_MODULE)
    profile = named(ehprof, raw, "--debug-dir", tmp_path)
    assert_both_sections_are_named(profile)

    # The module is upgraded on the board and in the tree, but is not loaded again.
    source = busy_module / "busy_module.c"
    moved = "static noinline void in_text(void)\n{\n" + "sink /= sink + 3;\n" * 40
    source.write_text(source.read_text().replace(moved[: moved.index("sink")], moved))
    symbols.run(
        "make", "-C", vm.kernel.headers, f"M={busy_module}", *vm.kernel.make_args
    )
    raw = record_as_openwrt(
        vm, tmp_path, busy_module / "busy_module.ko", SPIN_IN_MODULE
    )
    profile = named(ehprof, raw, "--debug-dir", busy_module)
    # Its code in the other section may be the same, and then its name holds.
    assert profile.share("in_text_[k]") == 0, profile


@pytest.mark.smoke
@pytest.mark.arch("mips")
def test_router_is_named_from_its_build_tree(vm, ehprof, tmp_path, busy_module):
    """The kernel has no kallsyms, and nothing has a build id or section headers."""
    script = f"""{SPIN_IN_MODULE}
        dd if=/dev/zero of=/dev/null bs=64k count=4000
        awk "BEGIN {{ for (i = 0; i < 30000; i++) n += i }}" """
    raw = record_as_openwrt(vm, tmp_path, "installed/busy_module.ko", script)
    folders = [router.output_folder(), vm.kernel.headers, busy_module]
    flags = [f"--debug-dir={folder}" for folder in folders]
    done = ehprof("symbolize", *flags, "--format=folded", "-o", f"{tmp_path}/", raw)
    profile = Folded.parse((tmp_path / "raw.folded").read_text())
    assert profile.where(lambda stack: "+0x" in str(stack)).total <= profile.total / 50
    # The reader is sampled until it runs the command, and is in none of the folders.
    missing = re.findall(r"(\S+): found no file", done.stderr)
    assert {*missing} <= {"/vm/bin/ehprof"}, done.stderr
    assert profile.of("awk").share("awk_main", "evaluate"), profile
    assert profile.of("dd").share("memset_[k]") > 0.1, profile
    assert_both_sections_are_named(profile)
