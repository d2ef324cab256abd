# SPDX-License-Identifier: GPL-2.0-or-later
"""What naming may not leak or cost during a recording."""

import gzip
import re

import pytest
from harness import Folded, symbols
from harness.pprof import Pprof

KPTR_RESTRICT = "/proc/sys/kernel/kptr_restrict"
OPEN_IN_OVERLAY = """
    cd "$(mktemp -d)" && mkdir low up work all && touch low/file
    mount -t overlay -o lowerdir=low,upperdir=up,workdir=work none all
    i=0; while [ $i -lt 3000 ]; do : < all/file; i=$((i + 1)); done
    umount all
"""


@pytest.mark.parametrize("restriction", [0, 2])
def test_kernel_addresses_are_hidden_yet_named_later(vm, ehprof, tmp_path, restriction):
    if vm.kernel.config.get("OVERLAY_FS") != "m":
        pytest.skip("this kernel has no overlay module")
    vm.modprobe("overlay")
    before, raw = vm.read(KPTR_RESTRICT), tmp_path / "raw.pb.gz"
    vm.run(f"echo {restriction} >{KPTR_RESTRICT}")
    try:
        flags = ["-F", 499, "--no-symbols", "-o", raw]
        vm.run(["ehprof", "record", *flags, "--", "sh", "-ec", OPEN_IN_OVERLAY])
    finally:
        vm.run(f"cat >{KPTR_RESTRICT}", stdin=before)

    in_kernel = {
        at
        for sample in Pprof.decode(raw.read_bytes()).samples
        for at in sample.locations
        if at.mapping and at.mapping.file.startswith("[kernel")
    }
    assert max(max(at.address, at.mapping.limit) for at in in_kernel) <= 2**28
    assert {at.mapping.start for at in in_kernel} == {0}
    assert not re.search(rb"0x[c-f][0-9a-f]{7}", gzip.decompress(raw.read_bytes()))
    assert any(at.mapping.file.startswith("[kernel.kallsyms]") for at in in_kernel)

    files = [vm.kernel.module_files("overlay")[-1], vm.kernel.headers / "vmlinux"]
    files = [file for file in files if file.exists()]
    flags = [f"--debug-dir={file}" for file in files]
    done = ehprof("symbolize", *flags, "--format", "folded", "-o", "-", raw)
    named = Folded.parse(done.stdout)
    assert named.share("ovl_open_[k]") > 0, done.stderr
    if len(files) == 2:
        assert named.through("ovl_open_[k]").share("path_openat_[k]") == 1, named


def test_debuglink_to_a_file_of_roots_gives_a_user_no_names(vm, workload, tmp_path):
    if vm.arch != "x86_64":
        pytest.skip("it needs the host's setpriv")
    whole = workload("inlined", "-g", "-DSPINS=1000")
    app, debug = tmp_path / "app", tmp_path / "app.debug"
    symbols.run("objcopy", "--only-keep-debug", whole, debug)
    symbols.run("objcopy", "-S", f"--add-gnu-debuglink={debug}", whole, app)

    def named(mode):
        script = f"""cd $(mktemp -d); chmod 755 .; cp {app} .; cp {debug} secret
            chmod {mode} secret; ln -s secret app.debug
            ehprof record -q -F 499 --format folded -o - -- \\
                setpriv --reuid=1000 --regid=1000 --clear-groups ./app 300"""
        return "outer" in vm.run(["sh", "-ec", script]).stdout

    assert named("644")
    assert not named("640")


@pytest.mark.full
@pytest.mark.arch("x86_64")
def test_silent_debuginfod_server_costs_lines_but_no_names(vm, workload):
    script = f"""
import os, socket, subprocess
server = socket.create_server(("127.0.0.1", 0))
os.environ["DEBUGINFOD_URLS"] = "http://127.0.0.1:%d" % server.getsockname()[1]
os.environ["DEBUGINFOD_CACHE_PATH"] = "/tmp/debuginfod"
flags = "-F 499 --format folded -o - --".split()
subprocess.run(["ehprof", "record", *flags, "{workload("inlined", "-g0")}", "300"])
"""
    done = vm.run(["python3", "-c", script])
    assert "waiting for debuginfod" in done.stderr
    assert done.stderr.count("did not answer within 5 s") == 1
    assert Folded.parse(done.stdout).share("main") > 0, done.stdout


@pytest.mark.full
@pytest.mark.arch("x86_64")
@pytest.mark.parametrize("limit", ["machine", "cgroup"])
def test_default_recording_fits_in_17_mib(fresh_vm, limit):
    if not symbols.real_program("C", None):
        pytest.skip("libc has no debug file here")
    vm = fresh_vm(memory_mib=256)
    squeeze = {
        "machine": """mkdir /tmp/fill; mount -t tmpfs -o size=100% none /tmp/fill
            left=$(awk '/MemAvailable/ { print $2 - 17 * 1024 }' /proc/meminfo)
            fallocate -l ${left}K /tmp/fill/file""",
        "cgroup": """mkdir /tmp/cg; mount -t cgroup2 none /tmp/cg; mkdir /tmp/cg/small
            echo +memory >/tmp/cg/cgroup.subtree_control
            echo 17M >/tmp/cg/small/memory.max; echo $$ >/tmp/cg/small/cgroup.procs""",
    }[limit]
    work = "i=0; while [ $i -lt 9000 ]; do printf '%s' $i; i=$((i + 1)); done >&-"
    script = f"""{squeeze}
        ehprof record -a --format folded -o - -- bash -c "$0 2>&-; true" """
    done = vm.run(["sh", "-ec", script, work])
    assert Folded.parse(done.stdout).share("__libc_start_main") > 0, done.stdout
    assert "than this machine can spare" in done.stderr
