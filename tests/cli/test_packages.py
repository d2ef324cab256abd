# SPDX-License-Identifier: GPL-2.0-or-later
"""What the debs and rpms hold, and whether old systems can use it.

None is installed here.
"""

import os
import re
import shutil
import ssl
from pathlib import Path

import pytest
from harness import (
    HOST_ADDRESS,
    Folded,
    Guest,
    Options,
    build_workload,
    symbols,
    wait_until,
)
from harness.packages import VERSION, build_packages
from harness.pprof import Location, Mapping, Pprof
from harness.receiver import Receiver
from test_debuginfod import send, serve
from vmlib.arch import ARCHES
from vmlib.debian import DEFAULT_SUITE
from vmlib.host import run
from vmlib.kernel import find_kernel
from vmlib.userland import build_module

pytestmark = pytest.mark.full

# What Ubuntu 16.04 and Debian 9 have.
OLD_DEB_DEPENDS = {"kmod", "dkms (>= 2.1.0.0)"}
# What RHEL 7 with EPEL has, and the features of its rpm 4.11.
OLD_RPM_REQUIRES = {
    *("/bin/sh", "kmod", "dkms", "gcc", "make", "elfutils-libelf-devel"),
    *("config(ehprof)", "rtld(GNU_HASH)"),
    *("rpmlib(CompressedFileNames)", "rpmlib(FileDigests)"),
    *("rpmlib(PayloadFilesHavePrefix)", "rpmlib(PayloadIsXz)"),
}


def expect_dpkg_1_18_takes(deb):
    members = run("ar", "t", deb).split()
    assert members == ["debian-binary", "control.tar.xz", "data.tar.xz"]
    depends = run("dpkg-deb", "--field", deb, "Depends").strip()
    assert {*depends.split(", ")} <= OLD_DEB_DEPENDS
    assert not run("dpkg-deb", "--field", deb, "Pre-Depends").strip()


def expect_rpm_4_11_takes(rpm):
    def query(text):
        return run("rpm", "-qp", "--qf", text, rpm)

    assert (
        query("%{PAYLOADFORMAT} %{PAYLOADCOMPRESSOR} %{FILEDIGESTALGO}") == "cpio xz 8"
    )
    assert re.fullmatch("[0-9a-f]{32} [0-9a-f]{40}", query("%{SIGMD5} %{SHA1HEADER}"))
    assert {*query("[%{REQUIRENAME}\n]").splitlines()} <= OLD_RPM_REQUIRES
    for weak in ("RECOMMEND", "SUGGEST", "SUPPLEMENT", "ENHANCE"):
        assert not query(f"[%{{{weak}NAME}}]")


@pytest.fixture(scope="module")
def debs(tmp_path_factory):
    return build_packages("deb", OUT=str(tmp_path_factory.mktemp("debs")))


def test_the_debs_are_lintian_clean(debs):
    module, reader = debs
    assert not run("lintian", "--fail-on=error,warning", module, reader)
    assert run("dpkg-deb", "--info", reader, "conffiles") == "/etc/ehprof/ehprof.conf\n"


def test_the_debs_suit_old_systems(debs):
    for deb in debs:
        expect_dpkg_1_18_takes(deb)
    assert "doc/ehprof/libraries" in run("dpkg-deb", "--contents", debs[1])


def test_the_packaged_reader_profiles_a_heap(debs, tmp_path):
    run("dpkg-deb", "--extract", debs[1], tmp_path)
    assert (tmp_path / "usr/lib/ehprof/libehprof-heap.so").stat().st_size < 32 << 10
    record = [tmp_path / "usr/bin/ehprof", "record", "-e", "heap", "--format", "folded"]
    text = run(*record, "-o", "-", "--", build_workload("heaps"), "start-up")
    assert f";main;start_up {4 << 20}\n" in text


def test_the_packaged_reader_has_its_own_debuginfod_client(debs, tmp_path):
    run("dpkg-deb", "--extract", debs[1], tmp_path)
    app = symbols.build(tmp_path)
    mapping = Mapping("/gone/app", symbols.build_id(app))
    profile = Pprof()
    profile.add([Location((), mapping, symbols.addresses_in(app, "main")[0])], 1)
    raw = profile.save(tmp_path / "raw.pb.gz")

    def symbolize(*urls):
        env = {"DEBUGINFOD_URLS": " ".join(urls), "no_proxy": "*"}
        env["DEBUGINFOD_CACHE_PATH"] = str(tmp_path / "cache")
        command = ["symbolize", "--format", "folded", "-o", "-", raw]
        return run(tmp_path / "usr/bin/ehprof", *command, env=env)

    def answer(status, header, value):
        """Each of these answers is for a library that is left out, or nearly."""

        def handle(request, _):
            request.send_response(status)
            request.send_header(header, value.format(request.server.server_port))
            request.end_headers()
            request.wfile.write(b"junk")

        return serve(handle)

    with (
        answer(302, "Location", "ldap://127.0.0.1:{}/") as ldap,
        answer(200, "Content-Encoding", "br") as brotli,
        answer(401, "WWW-Authenticate", "Negotiate") as kerberos,
        serve(lambda _, stop: stop.wait()) as silent,
        serve(lambda request, _: send(request, app)) as good,
    ):
        assert "main" not in symbolize(ldap, brotli, kerberos)
        assert "main" in symbolize(silent, good)
        assert "main" in symbolize(silent)


@pytest.fixture
def old_root(debs, tmp_path):
    """The deb's files among those of glibc 2.17."""
    if not (glibc := os.environ.get("EHPROF_OLD_ROOT")):
        pytest.skip("needs $EHPROF_OLD_ROOT, a root with glibc 2.17")
    root = tmp_path / "root"
    run("dpkg-deb", "--extract", debs[1], root)
    shutil.copytree(Path(glibc, "lib64"), root / "lib64", symlinks=True)
    shutil.copy(Path(glibc, "usr/bin/getent"), root / "usr/bin")
    assert (root / "lib64/libc-2.17.so").exists()
    shutil.copy(build_workload("two_shares", "-static", "-g"), root / "work")
    run(
        *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=a"),
        *("-addext", "subjectAltName=DNS:profiles", "-keyout", "key", "-out", "cert"),
        cwd=root,
    )
    # The root has a module for "compat" and "nis", which must not be loaded.
    (root / "etc/nsswitch.conf").write_text(
        "passwd: compat sss\nhosts: nis myhostname files\n"
    )
    (root / "etc/passwd").write_text("scraper:x:1000:1000::/:/bin/sh\n")
    (root / "etc/hosts").write_text(
        f"{HOST_ADDRESS} profiles impostor\n127.0.0.1 localhost\n"
    )
    return root


@pytest.mark.arch("x86_64")
def test_the_packaged_reader_works_beside_glibc_2_17(old_root, target):
    module = build_module(find_kernel(ARCHES[target.arch], target.kernel))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(old_root / "cert", old_root / "key")
    options = Options(*target, build=False, network=True, shares=[old_root])
    ehprof = "chroot /old /usr/bin/ehprof"
    with Receiver(tls=tls) as receiver, Guest(options) as vm:
        vm.run(
            f"insmod {module} && cp -a {old_root} /old && cd /old && "
            "for name in dev proc sys; do mkdir $name; mount -o bind /$name $name; done"
        )
        vm.run(f"{ehprof} check")
        text = vm.run(f"{ehprof} record -F 199 --format folded -o - -- /work 1").stdout
        assert Folded.parse(text).through("heavy").complete_share > 0.98, text

        def start(host, *flags):
            url = f"https://{host}:{receiver.server_port}"
            words = ["serve --spool memory --interval 0.5 --pyroscope", url, *flags]
            return vm.start(f"exec {ehprof} {' '.join(words)}")

        def expect_refusal(host, reason):
            job = start(host)
            job.wait_for("msg=started")
            vm.run("chroot /old /work 0.3")
            job.wait_for(reason)
            vm.run(
                f"kill -9 {job.pid}; while [ -e /proc/{job.pid} ]; do sleep 0.1; done"
            )
            assert not receiver.requests

        # Debian's place for the bundle has a stranger, and then RHEL's the server.
        vm.run(
            "cd /old/etc; mkdir -p ssl/certs pki/tls/certs; "
            "openssl req -x509 -newkey ed25519 -nodes -subj /CN=b -keyout /dev/null "
            "-out ssl/certs/ca-certificates.crt"
        )
        expect_refusal("profiles", "SSL certificate problem")
        vm.run("cd /old/etc; rm -r ssl; cp ../cert pki/tls/certs/ca-bundle.crt")
        expect_refusal("impostor", "no alternative certificate subject name")

        job = start("profiles", "--listen localhost:6060 --listen-user scraper")
        job.wait_for("msg=started")
        vm.run("chroot /old /work 2")
        wait_until(lambda: receiver.leaves()["heavy"])
        vm.run("/vm/busybox/wget -O - http://127.0.0.1:6060/metrics")
        assert ".so" not in vm.run(f"cat /proc/{job.pid}/maps").stdout

        # A user who is not in /etc/passwd is left to the host's getent.
        check = f"{ehprof} serve --check-config --listen 6061 --listen-user remote"
        assert "no user 'remote'" in vm.run(check, check=False).stderr
        vm.run(
            "cd /old; cp /vm/busybox/busybox sh; "
            "printf '#!/sh\\necho $3:x:7:7::/:' >usr/bin/getent"
        )
        vm.run(check)
        assert not vm.kernel_faults()


@pytest.mark.arch("x86_64")
def test_the_rpms_hold_the_reader_and_sources_that_build(target, tmp_path):
    reader, module = build_packages("rpm", OUT=str(tmp_path))
    listing = run("rpm", "-qp", "--qf", "[%{FILENAMES} %{FILEFLAGS:fflags}\n]", reader)
    assert {*listing.splitlines()} >= {
        "/etc/ehprof/ehprof.conf cn",
        "/usr/bin/ehprof ",
        "/usr/lib/ehprof/libehprof-heap.so ",
        "/usr/lib/modules-load.d/ehprof.conf ",
        "/usr/lib/systemd/system/ehprof.service ",
    }
    assert "/usr/share/man/man1/ehprof-serve.1" in listing
    assert "dkms" in run("rpm", "-qp", "--requires", module).split()
    for rpm in (reader, module):
        expect_rpm_4_11_takes(rpm)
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
    expect_rpm_4_11_takes(rpm)
    run("sh", "-c", f"rpm2cpio {rpm} | cpio -id", cwd=tmp_path)
    module = tmp_path / f"lib/modules/{release}/extra/ehprof.ko"
    assert run("modinfo", "-F", "vermagic", module).startswith(f"{release} ")


@pytest.mark.arch("x86_64")
def test_a_prebuilt_deb_suits_old_systems(target, tmp_path):
    kernel = find_kernel(ARCHES[target.arch], target.kernel)
    settings = [f"KDIR={kernel.headers}", "KCFLAGS=-g0", *kernel.make_args]
    (deb,) = build_packages("module-deb", *settings, OUT=str(tmp_path))
    expect_dpkg_1_18_takes(deb)
