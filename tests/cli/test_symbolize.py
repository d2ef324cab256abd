# SPDX-License-Identifier: GPL-2.0-or-later
"""ehprof symbolize, on profiles of addresses and ids alone."""

import functools
import gzip
import http.server
import os
import shutil
import subprocess
import threading

import pytest
from harness import symbols
from harness.pprof import Line, Location, Mapping, Pprof
from harness.symbols import INLINED, addresses_in, build, run

CHAIN = "outer;middle_[i];inner_[i] "


class Build:
    """A program that was stripped, profiled at each byte of outer(), and removed."""

    def __init__(self, folder, *flags, prefix=""):
        self.files = folder / "files"
        self.files.mkdir()
        self.whole = build(folder, *flags, compiler=f"{prefix}gcc", name="whole")
        self.debug, self.stripped = folder / "app.debug", folder / "stripped"
        link = f"--add-gnu-debuglink={self.debug}"
        run(f"{prefix}objcopy", "--only-keep-debug", self.whole, self.debug)
        run(f"{prefix}objcopy", "-S", link, self.whole, self.stripped)
        self.addresses = addresses_in(self.whole, "outer")
        self.raw = folder / "raw.pb.gz"
        self.record()
        self.debug = self.debug.rename(folder / "moved")

    def record(self, *flags):
        words = ["-P", "/opt/bin/app", *flags]
        symbols.raw_profile(self.stripped, self.addresses, self.raw, *words)

    def offer(self, source, name):
        (self.files / name).parent.mkdir(parents=True, exist_ok=True)
        return shutil.copy(source, self.files / name)


@pytest.fixture
def name(ehprof):
    def symbolize(profile, *flags, **variables):
        env = {**os.environ, "DEBUGINFOD_URLS": "", **variables}
        words = ["symbolize", *flags, "--format", "folded", "-o", "-", profile]
        return ehprof(*words, env=env)

    return symbolize


@pytest.mark.parametrize("prefix", ["", "arm-linux-gnueabihf-", "aarch64-linux-gnu-"])
@pytest.mark.parametrize(
    ("build_id", "offered"),
    [("sha1", ["debug"]), ("none", ["whole"]), ("none", ["stripped", "debug"])],
)
def test_files_match_under_any_name(tmp_path, name, prefix, build_id, offered):
    app = Build(tmp_path, f"-Wl,--build-id={build_id}", prefix=prefix)
    for number, kind in enumerate(offered):
        app.offer(getattr(app, kind), f"deep/down/{number}")
    app.offer(INLINED, "notes.txt")
    os.mkfifo(app.files / "pipe")
    (app.files / "loop").symlink_to(".")
    done = name(app.raw, "--debug-dir", app.files)
    assert CHAIN in done.stdout
    assert "+0x" not in done.stdout
    count = len(app.addresses)
    assert done.stderr == f"Named {count} of {count} addresses.\n"


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_another_build_is_refused_by_name(tmp_path, name, build_id):
    app = Build(tmp_path, f"-Wl,--build-id={build_id}")
    other = build(tmp_path, f"-Wl,--build-id={build_id}", "-DFACTOR=1000003")
    namesake, stranger = app.offer(other, "app"), app.offer(other, "stranger")
    done = name(app.raw, "--debug-dir", app.files)
    assert f"refused {namesake}: it does not match" in done.stderr
    assert f"match nothing in the profile:\n  {stranger}\n" in done.stderr
    assert f"{len(app.addresses)}  /opt/bin/app: found no file" in done.stderr
    assert all(line.startswith("app+0x") for line in done.stdout.splitlines())


def test_stripped_copy_alone_is_listed_as_unnamed(tmp_path, name):
    app = Build(tmp_path)
    done = name(app.raw, "--debug-dir", app.offer(app.stripped, "app"))
    assert "/opt/bin/app: no symbol there; it needs its debug file" in done.stderr


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_sysroot_links_lead_within_it(tmp_path, name, build_id):
    app = Build(tmp_path, f"-Wl,--build-id={build_id}")
    app.offer(app.stripped, "usr/bin/app")
    app.offer(app.debug, "usr/lib/debug/usr/bin/app.debug")
    (app.files / "opt").symlink_to("/usr")
    assert CHAIN in name(app.raw, "--sysroot", app.files).stdout


def kernel_profile(path, file, offsets):
    start = 0xFFFFFFFF9A400000
    addresses = [start + offset for offset in offsets]
    flags = ["-P", file, "-k", str(start)]
    return symbols.raw_profile(path, addresses, path.with_name("raw.pb.gz"), *flags)


def test_kernel_is_named_wherever_it_was_loaded(tmp_path, name):
    vmlinux = build(tmp_path, "-Wl,--defsym=_stext=main", name="vmlinux-6.1")
    start = next(at.start for at in symbols.functions(vmlinux) if at.name == "main")
    offsets = [at - start for at in addresses_in(vmlinux, "outer") if at >= start]
    raw = kernel_profile(vmlinux, "[kernel.kallsyms]_stext", offsets)
    done = name(raw, "--debug-dir", tmp_path)
    assert done.stdout.count("outer_[k];middle") > 0
    assert "unnamed" not in done.stderr

    build(tmp_path, "-DFACTOR=1000003", name=vmlinux.name)
    assert f"refused {vmlinux}" in name(raw, "--debug-dir", tmp_path).stderr


@pytest.mark.parametrize("prefix", ["", "arm-linux-gnueabihf-", "aarch64-linux-gnu-"])
@pytest.mark.parametrize(
    ("section", "function"), [("", "outer"), (":.text.startup", "main")]
)
def test_module_sections_are_told_apart(tmp_path, name, prefix, section, function):
    flags = ["-r", "-nostdlib", "-Wl,--build-id"]
    module = build(tmp_path, *flags, compiler=f"{prefix}gcc", name="my-fs.ko")
    size = size_of(module, function)
    raw = kernel_profile(module, f"[kernel.module]my_fs{section}", range(size + 64))
    done = name(raw, "--debug-dir", tmp_path)
    assert done.stderr.startswith(f"Named {size} of {size + 64} addresses")
    assert f"{function}_[k] " in done.stdout
    assert (";inner" in done.stdout) == (function == "outer")


def size_of(path, function):
    return next(at.size for at in symbols.functions(path) if at.name == function)


def placed_profile(path, file, addresses, name=None):
    mapping = Mapping(file, symbols.build_id(path))
    profile = Pprof()
    for address in addresses:
        profile.add([Location((Line(name),) if name else (), mapping, address)], 1)
    return profile.save(path.with_name("raw.pb.gz"))


def test_kernel_is_named_from_schedule(tmp_path, name, ehprof):
    vmlinux = build(tmp_path, "-Wl,--defsym=schedule=main", name="vmlinux")
    starts = {at.name: at.start for at in symbols.functions(vmlinux)}
    first = (128 << 20) + starts["outer"] - starts["main"]
    offsets = range(first, first + size_of(vmlinux, "outer"))
    raw = placed_profile(vmlinux, "[kernel.kallsyms]schedule", offsets)
    done = name(raw, "--debug-dir", vmlinux)
    assert "outer_[k];middle" in done.stdout
    assert "unnamed" not in done.stderr
    report = ehprof("report", "--binary", vmlinux, "--format", "folded", raw)
    assert report.stdout == done.stdout


@pytest.mark.parametrize("prefix", ["", "arm-linux-gnueabihf-"])
def test_module_is_named_from_a_function(tmp_path, name, prefix):
    flags = ["-r", "-nostdlib", "-Wl,--build-id"]
    module = build(tmp_path, *flags, compiler=f"{prefix}gcc", name="fs.ko")
    offsets = range(size_of(module, "outer"))
    done = name(
        placed_profile(module, "[kernel.module]fs@outer", offsets),
        *["--debug-dir", module],
    )
    assert "outer_[k];middle" in done.stdout
    assert "unnamed" not in done.stderr


@pytest.mark.parametrize("command", ["report", "symbolize"])
@pytest.mark.parametrize("form", ["pprof", "folded", "html", "text"])
def test_old_files_lose_their_kernel_addresses(tmp_path, ehprof, command, form):
    text, module, far = 0xFFFFFFFFBA400000, 0xFFFFFFFFC0512000, 0xFFFFFFFFC0777123
    kernel = Mapping("[kernel.kallsyms]_stext", "ab", text, text + (128 << 20))
    driver = Mapping("[kernel.module]fs", "cd", module, module + (32 << 20))
    other = Mapping("[kernel]", limit=2**64 - 1)
    stack = [
        Location((Line("vfs_read"),), kernel, text + 0x1234),
        Location((), driver, module + 0x56),
        Location((), kernel, far),
        Location((), other, far),
        Location((Line(f"[kernel]+{far:#x}"),), other, far),
    ]
    old, out = Pprof().add(stack, 1).save(tmp_path / "old.pb.gz"), tmp_path / "out"
    ehprof(command, "--format", form, "-o", out, old)
    written = out.read_bytes()
    if form == "pprof":
        (sample,) = Pprof.decode(written).samples
        assert [at.address for at in sample.locations] == [
            0x1234,
            0x56,
            2**28 - 1,
            0,
            0,
        ]
        assert {at.mapping.start for at in sample.locations} == {0}
        assert max(at.mapping.limit for at in sample.locations) <= 2**28
        written = gzip.decompress(written)
    assert b"vfs_read" in written
    assert b"777123" not in written and b"%x" % (far - text) not in written


def test_old_folded_text_loses_its_kernel_addresses(tmp_path, ehprof):
    old = tmp_path / "old.folded"
    old.write_text("app;[kernel]+0xc0777123_[k];0xffffffffc0777123_[k] 3\n")
    printed = ehprof("report", "--format", "folded", old).stdout
    assert printed == "app;[kernel]+0x0_[k];[kernel]+0x0_[k] 3\n"


def test_function_without_a_name_is_listed_as_unnamed(tmp_path, name):
    """A recording groups the addresses of such a function under its start."""
    program = build(tmp_path, "-g0")
    addresses = addresses_in(program, "outer")
    raw = placed_profile(program, "/opt/app", addresses, f"app+{addresses[0]:#x}")
    assert f"{len(addresses)}  /opt/app: found no file" in name(raw).stderr
    assert name(raw, "--debug-dir", program).stdout.startswith("outer ")


@pytest.mark.parametrize(
    ("tool", "suffix"), [("xz", "xz"), ("zstd", "zst"), ("gzip", "gz")]
)
@pytest.mark.parametrize("stored_as", ["my-fs.ko", "renamed.ko", "anything"])
def test_compressed_module_gives_lines(tmp_path, name, tool, suffix, stored_as):
    module = build(tmp_path, "-r", "-nostdlib", "-Wl,--build-id", name="built")
    raw = placed_profile(
        module, "[kernel.module]my_fs", range(size_of(module, "outer"))
    )
    packed = subprocess.check_output([tool, "-c", module])
    (tmp_path / "modules").mkdir()
    stored = tmp_path / f"modules/{stored_as}.{suffix}"
    stored.write_bytes(packed)
    done = name(raw, "--debug-dir", stored.parent)
    assert "outer_[k];middle" in done.stdout
    assert "unnamed" not in done.stderr

    if stored_as == "my-fs.ko":
        stored.write_bytes(packed[:-40])
        assert f"cannot unpack {stored}" in name(raw, "--debug-dir", stored).stderr


def test_dwp_file_is_found_under_any_name_and_checked(tmp_path, name):
    app = Build(tmp_path, "-gdwarf-4", "-gsplit-dwarf")
    app.offer(app.whole, "app")
    (dwo,) = tmp_path.glob("*.dwo")
    run("dwp", "-o", tmp_path / "right", dwo)
    build(tmp_path, "-gdwarf-4", "-gsplit-dwarf", "-Dinner=other", name="whole")
    run("dwp", "-o", app.files / "app.dwp", dwo)
    dwo.unlink()
    stale = name(app.raw, "--debug-dir", app.files)
    assert f"refused {app.files}/app.dwp" in stale.stderr
    assert "_[i]" not in stale.stdout
    app.offer(tmp_path / "right", "deep/down")
    assert CHAIN in name(app.raw, "--debug-dir", app.files).stdout


def test_report_says_what_it_could_not_read(tmp_path, ehprof):
    app = Build(tmp_path, "-gsplit-dwarf")
    next(tmp_path.glob("*.dwo")).unlink()
    assert "cannot find" in ehprof("report", "--binary", app.whole, app.raw).stderr


def test_dwo_files_are_found_away_from_their_build(tmp_path, name):
    app = Build(tmp_path, "-gsplit-dwarf")
    app.offer(app.whole, "app")
    (dwo,) = tmp_path.glob("*.dwo")
    moved = dwo.rename(tmp_path / "elsewhere")
    assert f"cannot find {dwo.name}" in name(app.raw, "--debug-dir", app.files).stderr
    app.offer(moved, f"objects/{dwo.name}")
    assert CHAIN in name(app.raw, "--debug-dir", app.files).stdout


def test_placeholders_are_renamed_in_place(tmp_path, ehprof, name):
    app = Build(tmp_path)
    app.record("-a")
    assert f"{len(app.addresses)}  /opt/bin/app" in name(app.raw).stderr
    ehprof("symbolize", "--debug-dir", app.debug, "-o", app.raw, app.raw)
    again = name(app.raw)
    assert CHAIN in again.stdout
    assert f"{len(app.addresses)} keep the names they had." in again.stderr


def test_debuginfod_is_asked_only_when_it_is_set(tmp_path, name):
    app = Build(tmp_path)
    route = f"buildid/{symbols.build_id(app.whole)}/debuginfo"
    app.offer(build(tmp_path, "-DFACTOR=1000003"), route)
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    handler = functools.partial(Handler, directory=app.files)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"

        def fetch(cache, urls):
            cache = {"DEBUGINFOD_CACHE_PATH": str(tmp_path / cache)}
            return name(app.raw, DEBUGINFOD_URLS=urls, no_proxy="*", **cache)

        unset = fetch("first", "")
        assert not asked
        wrong = fetch("second", url)
        app.offer(app.debug, route)
        right = fetch("third", url)
        server.shutdown()
    assert asked == [f"/{route}"] * 2
    assert "outer" not in unset.stdout + wrong.stdout
    assert "does not match" in wrong.stderr
    assert CHAIN in right.stdout


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("raw.pb.gz", 2, "-o FILE"),
        ("-o out", 2, "name one profile"),
        ("-o out --format svg raw.pb.gz", 2, "svg"),
        ("-o out missing", 1, "missing"),
        ("-o out stacks.folded", 1, "holds no addresses"),
        ("-o out --debug-dir nowhere raw.pb.gz", 1, "cannot open nowhere"),
        ("-o out --debug-dir stacks.folded raw.pb.gz", 1, "not an ELF file"),
        ("-o out --sysroot raw.pb.gz raw.pb.gz", 1, "not a folder"),
        ("-o nowhere/out raw.pb.gz", 1, "nowhere"),
    ],
)
def test_mistakes_get_one_line(tmp_path, ehprof, words, status, message):
    symbols.raw_profile(ehprof.path, [0], tmp_path / "raw.pb.gz")
    (tmp_path / "stacks.folded").write_text("main;work 1\n")
    done = ehprof("symbolize", *words.split(), cwd=tmp_path, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (status, 1)
    assert message in done.stderr
    assert not (tmp_path / "out").exists()
