# SPDX-License-Identifier: GPL-2.0-or-later
"""What the debs and rpms hold. None is installed here."""

import pytest
from harness.packages import VERSION, build_packages
from vmlib.arch import ARCHES
from vmlib.debian import DEFAULT_SUITE
from vmlib.host import run
from vmlib.kernel import find_kernel

pytestmark = pytest.mark.full


def test_the_debs_are_lintian_clean(tmp_path):
    module, reader = build_packages("deb", OUT=str(tmp_path))
    assert not run("lintian", "--fail-on=error,warning", module, reader)
    assert "libcapstone" in run("dpkg-deb", "--field", reader, "Depends")
    assert run("dpkg-deb", "--info", reader, "conffiles") == "/etc/ehprof/ehprof.conf\n"


@pytest.mark.arch("x86_64")
def test_the_rpms_hold_the_reader_and_sources_that_build(target, tmp_path):
    reader, module = build_packages("rpm", OUT=str(tmp_path))
    listing = run("rpm", "-qp", "--qf", "[%{FILENAMES} %{FILEFLAGS:fflags}\n]", reader)
    assert {*listing.splitlines()} >= {
        "/etc/ehprof/ehprof.conf cn",
        "/usr/bin/ehprof ",
        "/usr/lib/modules-load.d/ehprof.conf ",
        "/usr/lib/systemd/system/ehprof.service ",
    }
    assert "/usr/share/man/man1/ehprof-serve.1" in listing
    assert "dkms" in run("rpm", "-qp", "--requires", module).split()
    for rpm in (reader, module):
        run("sh", "-c", f"rpm2cpio {rpm} | cpio -id", cwd=tmp_path)
        for scriptlet in ("POSTIN", "PREUN", "POSTUN", "POSTTRANS"):
            run("sh", "-nc", run("rpm", "-qp", "--qf", f"%{{{scriptlet}}}", rpm))
    assert VERSION in run(tmp_path / "usr/bin/ehprof", "--version")

    sources = tmp_path / f"usr/src/ehprof-{VERSION}"
    assert 'NO_WEAK_MODULES="yes"' in (sources / "dkms.conf").read_text()
    kernel = find_kernel(ARCHES[target.arch], target.kernel)
    run("make", "-C", kernel.headers, f"M={sources}", *kernel.make_args)
    assert (
        run("modinfo", "-F", "version", sources / "kmod/ehprof.ko").strip() == VERSION
    )


def test_a_prebuilt_rpm_is_for_its_kernel_and_architecture(tmp_path):
    kernel = find_kernel(ARCHES["arm64"], DEFAULT_SUITE)
    settings = [f"KDIR={kernel.headers}", *kernel.make_args]
    (rpm,) = build_packages("module-rpm", *settings, OUT=str(tmp_path))
    release = kernel.modules.parent.name
    assert rpm.name == f"ehprof-module-{release}-{VERSION}-1.aarch64.rpm"
    run("sh", "-c", f"rpm2cpio {rpm} | cpio -id", cwd=tmp_path)
    module = tmp_path / f"lib/modules/{release}/extra/ehprof.ko"
    assert run("modinfo", "-F", "vermagic", module).startswith(f"{release} ")
