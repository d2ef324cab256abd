# SPDX-License-Identifier: GPL-2.0-or-later
"""Readers and modules that were built as users build them, at work in a guest."""

import shutil

import pytest
from harness import (
    HOST_ADDRESS,
    ROOT,
    Folded,
    Guest,
    Options,
    build_workload,
    wait_until,
)
from harness.packages import VERSION, make, unpack_tarball
from harness.pprof import Pprof
from vmlib.arch import ARCHES
from vmlib.debian import DEFAULT_SUITE
from vmlib.host import run
from vmlib.kernel import find_kernel
from vmlib.musl import build_small_reader
from vmlib.userland import build_module

pytestmark = pytest.mark.full


def clone(folder):
    if not (ROOT / ".git").exists():
        pytest.skip("this tree is no git checkout")
    run("git", "clone", "--quiet", f"file://{ROOT}", folder / "clone")
    return folder / "clone"


def expect_heavy_under_main(stacks):
    """`stacks` are names and counts. A busy host blurs shares, but not callers."""
    heavy = [(names, count) for names, count in stacks if "heavy" in names]
    assert sum(count for _, count in heavy) >= 20, stacks
    assert all(names[names.index("heavy") - 1] == "main" for names, _ in heavy)


@pytest.mark.arch("x86_64")
@pytest.mark.parametrize("obtain", [unpack_tarball, clone])
def test_an_install_works_once_its_source_is_gone(obtain, target, tmp_path):
    tree, prefix = obtain(tmp_path), tmp_path / "prefix"
    make("install", f"PREFIX={prefix}", tree=tree)
    shutil.rmtree(tree)
    sources = prefix / f"src/ehprof-{VERSION}"
    kernel = find_kernel(ARCHES[target.arch], target.kernel)
    make("-C", kernel.headers, f"M={sources}", *kernel.make_args)

    with Guest(Options(*target, build=False, shares=[prefix])) as vm:
        vm.run(["insmod", sources / "kmod/ehprof.ko"])
        command = ["record", "--no-dwarf", "--format", "folded", "-o", "-", "--"]
        done = vm.run(
            [prefix / "bin/ehprof", *command, build_workload("two_shares"), 5]
        )
        assert not vm.kernel_faults()
    profile = Folded.parse(done.stdout)
    expect_heavy_under_main([(stack.frames, stack.count) for stack in profile])
    assert profile.through("heavy").complete_share > 0.98, profile.cut


@pytest.mark.parametrize("arch", ["x86_64", "armhf"])
def test_the_small_reader_profiles_a_busybox_image(arch, receiver):
    reader = build_small_reader(ARCHES[arch])
    assert reader.stat().st_size <= 1 << 20
    program = build_workload("two_shares", "-static", "-g", arch=arch)
    module = build_module(find_kernel(ARCHES[arch], DEFAULT_SUITE))
    files = {"/image/ehprof": reader, "/image/work": program}
    # Debian's x86-64 kernel alone needs more than 64 MiB.
    memory_mib = 64 if arch == "armhf" else 192
    # Debian's ARM kernel would set 16 MiB aside for video buffers.
    options = Options(
        arch,
        cpus=1,
        memory_mib=memory_mib,
        kernel_args=["cma=0"],
        build=False,
        network=True,
        files=files,
    )
    inside = "chroot /image /ehprof"
    with Guest(options) as vm:
        vm.run(f"insmod {module}")
        vm.run(
            "cd /image; mkdir dev proc sys; cp /vm/busybox/busybox .; "
            "for name in dev proc sys; do mount -o bind /$name $name; done"
        )
        vm.run(f"{inside} check")
        vm.run(f"{inside} record -F 199 -o /cpu.pb.gz -- /work 8")
        samples = Pprof.decode(vm.read("/image/cpu.pb.gz")).samples
        expect_heavy_under_main([(s.names, s.values[0]) for s in samples])

        url = f"http://{HOST_ADDRESS}:{receiver.server_port}"
        flags = f"--spool memory --interval 1 --output-dir /out --pyroscope {url}"
        vm.start(f"{inside} serve {flags}").wait_for("msg=started")
        vm.run("chroot /image /work 8")
        wait_until(
            lambda: any(
                "heavy" in s.names for e in receiver.series for s in e.profile.samples
            )
        )
        wait_until(lambda: ".pb.gz" in vm.run("ls /image/out").stdout)
        refusal = vm.run(
            f"{inside} serve --check-config --pyroscope https://localhost", check=False
        )
        assert "WITH_CURL" in refusal.stderr
        assert not vm.kernel_faults()
