# SPDX-License-Identifier: GPL-2.0-or-later
"""ehprof symbolize, given many profiles and the folder that built an image."""

import os
import re
import struct
import zlib

import pytest
from harness import symbols
from harness.build_trees import MIPS, put, sstrip, strip_module, touch
from harness.pprof import Location, Mapping, Pprof
from harness.symbols import addresses_in, build, run

NO_ID = "-Wl,--build-id=none"
OPENWRT = ["-Os", "-mips16", "-fPIE", "-pie", "-g0", NO_ID]
ANOTHER_BUILD = "-DFACTOR=1000003"
LANDMARKS = ["panic", "hrtimer_cancel", "vfree", "kfree", "fput", "misc_register"]
LANDMARKS += ["snprintf"]


@pytest.fixture
def name(ehprof):
    def symbolize(tree, *words, **options):
        env = {**os.environ, "DEBUGINFOD_URLS": ""}
        flags = [] if "-o" in words else ["--format", "folded", "-o", "-"]
        command = ["symbolize", "--debug-dir", tree, *flags, *words]
        return ehprof(*command, env=env, **options)

    return symbolize


def compile_to(path, *flags, prefix=MIPS):
    path.parent.mkdir(parents=True, exist_ok=True)
    return build(path.parent, *flags, compiler=f"{prefix}gcc", name=path.name)


def profile_of(installed, whole, path, out):
    """What the board records in outer(), of which it has only the stripped copy."""
    out.parent.mkdir(parents=True, exist_ok=True)
    return symbols.raw_profile(installed, addresses_in(whole, "outer"), out, "-P", path)


def make_large(tree):
    """With this many files, only those of a likely name are opened at first."""
    touch(tree, *(f"filler/{number}" for number in range(1100)))


def all_named(done):
    return re.fullmatch(r"Named (\d+) of \1 addresses.\n", done.stderr) and all(
        line.startswith("outer") for line in done.stdout.splitlines()
    )


def test_openwrt_tree_names_an_sstripped_mips16_program(tmp_path, name):
    top = tmp_path / "openwrt"
    target = top / "build_dir/target-mips_24kc_musl"
    rpath = f"-Wl,-rpath,{top}/staging_dir/target-mips_24kc_musl/usr/lib"
    whole = compile_to(target / "busybox-1.36.1/busybox_unstripped", *OPENWRT, rpath)
    installed = put(whole, target / "root-ath79/bin/busybox")
    run("patchelf", "--set-rpath", "", installed)
    sstrip(installed)
    put(installed, target / "busybox-1.36.1/ipkg-mips_24kc/busybox/bin/busybox")
    old = top / "build_dir/target-mips_24kc_musl/busybox-1.35.0/busybox_unstripped"
    compile_to(old, *OPENWRT, rpath, ANOTHER_BUILD, "-Douter=stale")
    touch(top, "feeds.conf.default", "package/busybox/files/busybox")
    make_large(top)
    raw = profile_of(installed, whole, "/bin/busybox", tmp_path / "raw.pb.gz")
    assert all_named(name(top, raw))

    # Host tools never ran on the board, so their folders are not searched.
    put(whole, top / "staging_dir/host/bin/busybox")
    whole.unlink()
    done = name(top, raw)
    assert all(line.startswith("busybox+0x") for line in done.stdout.splitlines())
    assert f"needs its debug file. The best match is {target}/" in done.stderr


@pytest.mark.parametrize("prefix", [MIPS, "arm-linux-gnueabihf-", ""])
def test_buildroot_tree_names_a_program_that_lost_its_rpath(tmp_path, name, prefix):
    top = tmp_path / "output"
    flags = ["-g0", NO_ID, f"-Wl,-rpath,{top}/host/usr/lib"]
    whole = compile_to(top / "build/app-1.0/src/app.out", *flags, prefix=prefix)
    installed = put(whole, top / "target/usr/bin/daemon")
    run(f"{prefix}strip", "-R", ".comment", "-R", ".note", installed)
    run("patchelf", "--remove-rpath", installed)
    (top / "host/sysroot").mkdir(parents=True)
    (top / "staging").symlink_to("host/sysroot")
    make_large(top)
    raw = profile_of(installed, whole, "/usr/bin/daemon", tmp_path / "raw.pb.gz")
    assert all_named(name(top, raw))


def test_yocto_tree_gives_lines_from_the_split_debug_file(tmp_path, name):
    top = tmp_path / "build"
    work = top / "tmp/work/mips32r2-poky-linux/app/1.0"
    whole = compile_to(tmp_path / "whole", "-mips16", "-Wl,--build-id")
    debug = put(whole, work / "packages-split/app-dbg/usr/bin/.debug/app")
    installed = put(whole, work / "packages-split/app/usr/bin/app")
    run(f"{MIPS}objcopy", "--only-keep-debug", debug)
    run(f"{MIPS}objcopy", "-S", f"--add-gnu-debuglink={debug}", installed)
    compile_to(work / "../0.9/image/usr/bin/app", "-Wl,--build-id", ANOTHER_BUILD)
    touch(top, "conf/local.conf", "tmp/stamps/app")
    make_large(top)
    done = name(top, profile_of(installed, whole, "/usr/bin/app", tmp_path / "raw.pb"))
    assert all_named(done)
    assert "outer;middle_[i];inner_[i] " in done.stdout


@pytest.mark.parametrize("prefix", [MIPS, ""])
def test_build_with_the_same_code_and_other_constants_is_refused(
    tmp_path, name, prefix
):
    def variant(text, path):
        source = tmp_path / "text.c"
        source.write_text(f'const char text[] = "{text}";\n')
        return compile_to(path, NO_ID, source, prefix=prefix)

    whole, other = variant("one", tmp_path / "a"), variant("two", tmp_path / "t/app")
    done = name(other.parent, profile_of(whole, whole, "/app", tmp_path / "raw.pb"))
    assert f"refused {other}: it does not match" in done.stderr
    assert "outer" not in done.stdout


def test_program_that_ends_in_zeros_keeps_its_id_under_sstrip(tmp_path, name):
    source = tmp_path / "bare.c"
    source.write_text("const char zeros[64] = {1};\nvoid outer(void) { for (;;); }\n")
    flags = ["-nostdlib", "-static", "-eouter", "-fno-asynchronous-unwind-tables"]
    whole = build(tmp_path, NO_ID, "-m32", *flags, source=source)
    installed = put(whole, tmp_path / "installed")
    sstrip(installed)
    assert installed.read_bytes().endswith(b"\1")
    assert all_named(name(whole, profile_of(installed, whole, "/a", tmp_path / "raw")))


def digest(prefix, data):
    fnv = 0xCBF29CE484222325
    for byte in data:
        fnv = (fnv ^ byte) * 0x100000001B3 % 2**64
    return f"{prefix}-{fnv:016x}{zlib.crc32(data):08x}"


def save_profile(path, mapping, addresses):
    profile = Pprof()
    for address in addresses:
        profile.add([Location((), mapping, address)], 1)
    return profile.save(path)


def test_profile_with_the_earlier_hash_is_still_named(tmp_path, name):
    whole = build(tmp_path, NO_ID, "-Wl,-z,separate-code")
    row = re.search(
        r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", run("readelf", "-lW", whole)
    )
    offset, start, size = (int(number, 16) for number in row.groups())
    identity = digest("code", whole.read_bytes()[offset : offset + size])
    mapping = Mapping("/app", identity, start, start + size, offset)
    raw = save_profile(tmp_path / "raw", mapping, addresses_in(whole, "outer"))
    assert all_named(name(whole, raw))


def test_kernel_without_a_build_id_is_known_by_its_functions(tmp_path, name):
    banner = "Linux version 6.6.73 (builder@buildhost) #0 Mon Feb  3 23:09:37 2025"

    def kernel(path, grown):
        source = tmp_path / "kernel.c"
        source.write_text(
            f'const char linux_banner[] = "{banner}\\n";\n'
            '__attribute__((section("__ksymtab"))) int exports = 1;\n'
            '__attribute__((section(".init.text"))) void boot(void) {}\n'
            + "".join(
                f'void {x}(void) {{ asm(".space {64 * (x == grown)}"); }}\n'
                for x in [*LANDMARKS, "outer", "schedule"]
            )
        )
        flags = ["-nostdlib", "-static", "-w", "-fno-builtin", "-fno-toplevel-reorder"]
        path.parent.mkdir(parents=True, exist_ok=True)
        compiler = f"{MIPS}gcc"
        return build(path.parent, *flags, compiler=compiler, name=path, source=source)

    top = tmp_path / "linux-ath79_generic"
    vmlinux = kernel(top / "vmlinux.debug", None)
    other = kernel(top / "linux-6.6.73/vmlinux", "kfree")
    at = {symbol.name: symbol.start for symbol in symbols.functions(vmlinux)}
    numbers = [at["schedule"] % 4096, *(at["schedule"] - at[x] for x in LANDMARKS)]
    identity = digest("kernel", banner.encode() + struct.pack("<8I", *numbers))
    offset = (128 << 20) + at["outer"] - at["schedule"]
    mapping = Mapping("[kernel.kallsyms]schedule", identity)
    raw = save_profile(tmp_path / "raw", mapping, [offset])
    assert name(top, raw).stdout == "outer_[k] 1\n"

    # What runs where the boot code lay is other code.
    freed = save_profile(tmp_path / "b", mapping, [offset + at["boot"] - at["outer"]])
    assert "boot" not in name(top, freed).stdout

    vmlinux.unlink()
    done = name(top, raw)
    assert f"refused {other}: it does not match" in done.stderr
    assert "outer" not in done.stdout


def test_module_is_named_from_the_copy_that_kept_its_names(tmp_path, name):
    flags = ["-g0", "-r", "-nostdlib", "-Wl,--build-id"]
    whole = compile_to(tmp_path / "tree/linux-6.6/net/my-fs.ko", *flags)
    installed = put(whole, tmp_path / "tree/ipkg/lib/modules/6.6/my-fs.ko")
    strip_module(installed)
    offsets = [4096 + at for at in addresses_in(whole, "main")]
    words = ["-P", "[kernel.module]my_fs:.text.startup", "-k", "4096"]
    raw = symbols.raw_profile(installed, offsets, tmp_path / "raw", *words)
    assert name(tmp_path / "tree", raw).stdout == f"main_[k] {len(offsets)}\n"


@pytest.fixture
def fleet(tmp_path):
    """A program, and the profiles of two boards, whose files have one name."""
    whole = compile_to(tmp_path / "tree/app", *OPENWRT)
    first = profile_of(whole, whole, "/app", tmp_path / "in/one/cpu.pb.gz")
    put(first, tmp_path / "in/two/cpu.pb.gz")
    touch(tmp_path, "in/notes.txt", "in/two/.half-written.pb.gz")
    return whole


def listing(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def test_folder_of_profiles_is_mirrored(tmp_path, name, fleet):
    done = name(fleet, "--format", "folded", "-o", "in/out", "in", cwd=tmp_path)
    count = len(addresses_in(fleet, "outer"))
    named = f"outer {count}\n".encode()
    expected = {"one/cpu.folded": named, "two/cpu.folded": named}
    assert listing(tmp_path / "in/out") == expected
    assert done.stderr.splitlines() == [
        f"Named {2 * count} of {2 * count} addresses.",
        "Wrote 2 of 2 profiles.",
    ]
    for _ in range(2):
        name(fleet, "-o", "in/again", "in", cwd=tmp_path)
    name(fleet, "-o", "apart", "in/one", "in/two/", cwd=tmp_path)
    for folder in ("in/again", "apart"):
        assert {*listing(tmp_path / folder)} == {"one/cpu.pb.gz", "two/cpu.pb.gz"}


def test_bad_profile_costs_only_itself(tmp_path, name, ehprof, fleet):
    bad = tmp_path / "in/one/a.pb.gz"
    cut = (tmp_path / "in/one/cpu.pb.gz").read_bytes()[:-20]
    bad.write_bytes(cut)
    done = name(fleet, "-o", "in", "in", cwd=tmp_path, check=False)
    assert done.returncode == 1
    assert "in/one/a.pb.gz" in done.stderr and "Wrote 2 of 3" in done.stderr
    assert bad.read_bytes() == cut
    for board in ("one", "two"):
        report = ehprof("report", "--format=folded", tmp_path / f"in/{board}/cpu.pb.gz")
        assert report.stdout.startswith("outer ")


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("-o out in/one/cpu.pb.gz in/two/cpu.pb.gz", 2, "would both be written"),
        ("-o flame.html in", 2, "need a folder"),
        ("-o in/notes.txt in", 2, "need a folder"),
        ("-o - in", 2, "need a folder"),
        ("-o out tree", 1, "found no profile"),
    ],
)
def test_no_profile_is_written_over(tmp_path, name, fleet, words, status, message):
    before = listing(tmp_path)
    done = name(fleet, *words.split(), cwd=tmp_path, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (status, 1)
    assert message in done.stderr
    assert listing(tmp_path) == before


def test_input_is_not_lost_to_the_output_of_another(tmp_path, name, fleet):
    (tmp_path / "in/one/link.pb.gz").symlink_to(tmp_path / "in/two/cpu.pb.gz")
    words = ["-o", "in/two", "in/one/cpu.pb.gz", "in/one/link.pb.gz"]
    assert "written over" in name(fleet, *words, cwd=tmp_path, check=False).stderr
