# SPDX-License-Identifier: GPL-2.0-or-later
"""Names from symbol tables, DWARF and debug files, as a recording gets them."""

import ctypes
import lzma
import os
import re
import shutil
import struct
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from harness import symbols, wait_until
from harness.symbols import (
    INLINED,
    addresses_in,
    build,
    drop_section_headers,
    frames,
    line_of,
    run,
)

CHAIN = [(name, line_of(name)) for name in ("inner", "middle", "outer")]
CROSS = {"arm64": "aarch64-linux-gnu-", "armhf": "arm-linux-gnueabihf-"}


def separate(program, debug, link=True):
    """Strips the program, and returns the addresses of outer()."""
    addresses = addresses_in(program, "outer")
    debug.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", program, debug)
    run("objcopy", "-S", *([f"--add-gnu-debuglink={debug}"] * link), program)
    return addresses


def has_chain(found):
    return CHAIN in [
        [(at.name.split(".")[0], at.line) for at in place] for place in found
    ]


def names(found):
    return {place[-1].name.split(".")[0] if place else None for place in found}


@pytest.mark.parametrize(
    "command",
    [
        "gcc -gdwarf-4",
        "gcc -gdwarf-5",
        "gcc -gdwarf-4 -gsplit-dwarf",
        "gcc -gdwarf-5 -gsplit-dwarf",
        "gcc -gz=zlib",
        "gcc -gz=zlib-gnu",
        "gcc -flto",
        "gcc -m32 -gz=zlib",
        "clang -gdwarf-5",
        "clang -gdwarf-5 -gsplit-dwarf -ffunction-sections",
        "arm-linux-gnueabihf-gcc -mthumb",
        "aarch64-linux-gnu-gcc -gdwarf-4",
    ],
)
def test_every_kind_of_dwarf_gives_what_llvm_gives(tmp_path, command):
    compiler, *flags = command.split()
    # In two steps, or clang leaves the .dwo file in a temporary folder.
    part = build(tmp_path, "-c", *flags, compiler=compiler, name="part.o")
    program = build(tmp_path, *flags, compiler=compiler, source=part)
    addresses = addresses_in(program, "outer", "main")
    found = frames(program, addresses)
    assert has_chain(found)
    assert {place[0].file for place in found if len(place) == 3} == {str(INLINED)}

    # llvm-symbolizer 14 misreads GCC's split and LTO units, but not the same code.
    if compiler == "gcc" and "-gsplit-dwarf" in flags:
        assert found == frames(build(tmp_path, flags[0], name="whole"), addresses)
    elif "-flto" not in flags:
        assert [s for v, s in symbols.compare(program, addresses) if v != "same"] == []


@pytest.mark.parametrize("form", [[], ["--dwarf-5"]])
def test_dwz_supplement_is_found_and_needed(tmp_path, form):
    program = build(tmp_path)
    addresses = addresses_in(program, "outer")
    expected = frames(program, addresses)
    shutil.copy(program, tmp_path / "twin")
    run("dwz", *form, "-m", "common", "-M", "common", "program", "twin", cwd=tmp_path)
    assert has_chain(expected)
    assert frames(program, addresses) == expected

    (tmp_path / "common").unlink()
    os.mkfifo(tmp_path / "common")
    found = frames(program, addresses)
    assert names(found) == {"outer"}
    assert not any(place[0].line for place in found)


@pytest.mark.parametrize("flags", [[], ["-m32"]])
def test_zstd_sections_give_the_same_frames(tmp_path, flags):
    program = build(tmp_path, *flags)
    addresses = addresses_in(program, "outer")
    expected = frames(program, addresses)
    run("objcopy", "--compress-debug-sections=zstd", program)
    assert "ZSTD" in run("readelf", "-t", program)
    assert has_chain(expected)
    assert frames(program, addresses) == expected


def test_zstd_section_may_be_several_frames(tmp_path):
    program = build(tmp_path)
    addresses = addresses_in(program, "outer")
    part = tmp_path / "part"
    run("objcopy", f"--dump-section=.debug_info={part}", program)
    plain = part.read_bytes()
    packed = struct.pack("<IIQQ", 2, 0, len(plain), 1) + b"".join(
        subprocess.check_output(["zstd", "-c"], input=piece)
        for piece in (plain[:100], plain[100:])
    )
    # The new bytes go at the end of the file, and the header is pointed at them.
    data = bytearray(program.read_bytes())
    index = re.search(r"(\d+)\] .debug_info", run("readelf", "-SW", program))[1]
    header = struct.unpack_from("<Q", data, 0x28)[0] + 64 * int(index)
    for size, is_whole in ((len(packed), True), (len(packed) - 9, False)):
        struct.pack_into("<QQQQ", data, header + 8, 0x800, 0, len(data), size)
        program.write_bytes(data + packed)
        found = frames(program, addresses)
        assert (names(found), has_chain(found)) == ({"outer"}, is_whole)


@pytest.mark.parametrize(
    ("compiler", "version", "packer"),
    [
        ("gcc", 4, "dwp"),
        ("gcc", 4, "llvm-dwp"),
        ("clang", 4, "llvm-dwp"),
        ("clang", 5, "llvm-dwp"),
    ],
)
def test_dwp_file_stands_for_its_dwo_files(tmp_path, compiler, version, packer):
    flags = ["-c", f"-gdwarf-{version}", "-gsplit-dwarf", "-ffunction-sections"]
    parts = []
    for name in ("first", "last"):
        source = tmp_path / f"{name}.c"
        source.write_text(f"int {name}(int x) {{ return x * 7; }}\n")
        parts += [
            build(tmp_path, *flags, compiler=compiler, name=f"{name}.o", source=source)
        ]
    middle = build(tmp_path, *flags, compiler=compiler, name="part.o")
    program = build(tmp_path, parts[0], middle, compiler=compiler, source=parts[1])
    addresses = addresses_in(program, "outer", "main", "first", "last")
    expected = frames(program, addresses)
    files = [tmp_path / f"{name}.dwo" for name in ("first", "part", "last")]
    run(packer, "-o", f"{program}.dwp", *files)
    for file in files:
        file.unlink()
    assert has_chain(expected)
    assert frames(program, addresses) == expected

    run("objcopy", "--only-keep-debug", program, tmp_path / "p.debug")
    run("objcopy", "-S", f"--add-gnu-debuglink={tmp_path}/p.debug", program)
    assert frames(program, addresses) == expected


@pytest.mark.parametrize("version", [4, 5])
def test_discarded_code_lends_no_lines(tmp_path, version):
    unused = "volatile int v;\nvoid unused(void) {\n" + "v++;\n" * 800 + "}\n"
    source = tmp_path / "more.c"
    source.write_text(f'#include "{INLINED}"\n{unused}')
    flags = [f"-gdwarf-{version}", "-ffunction-sections", "-Wl,--gc-sections"]
    program = build(tmp_path, *flags, source=source)
    found = frames(program, addresses_in(program, "outer", "main"))
    assert has_chain(found)
    assert str(source) not in {at.file for place in found for at in place}


def test_stale_or_blocking_dwo_file_leaves_plain_names(tmp_path):
    program = build(tmp_path, "-gsplit-dwarf")
    addresses = addresses_in(program, "outer")
    (dwo,) = tmp_path.glob("*.dwo")
    build(tmp_path, "-gsplit-dwarf", "-Dinner=other", name="other")
    next(tmp_path.glob("other*.dwo")).rename(dwo)
    stale = frames(program, addresses)
    dwo.unlink()
    os.mkfifo(dwo)
    assert frames(program, addresses) == stale
    assert names(stale) == {"outer"}
    assert {(len(place), place[0].line) for place in stale} == {(1, 0)}


@pytest.mark.parametrize("build_id", ["sha1", "none"])
@pytest.mark.parametrize("place", ["p.debug", ".debug/p.debug"])
def test_debuglink_is_followed_only_to_the_same_build(tmp_path, build_id, place):
    program = build(tmp_path, f"-Wl,--build-id={build_id}")
    addresses = separate(program, tmp_path / place)
    assert has_chain(frames(program, addresses))
    assert names(frames(program, addresses, "-n")) == {"outer"}

    other = build(
        tmp_path, f"-Wl,--build-id={build_id}", "-DFACTOR=1000003", name="other"
    )
    separate(other, tmp_path / place)
    assert names(frames(program, addresses)) == {None}


def test_debug_file_replaced_while_idle_gives_no_wrong_name(tmp_path):
    program = build(tmp_path)
    debug = tmp_path / "p.debug"
    question = symbols.in_hex(separate(program, debug)[:1])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([symbols.driver(), "-n", program], **pipes) as reader:
        reader.stdin.write(question)
        reader.stdin.flush()
        assert "outer" in reader.stdout.readline()
        (tmp_path / "new").write_bytes(debug.read_bytes().replace(b"outer", b"wrong"))
        (tmp_path / "new").rename(debug)
        assert reader.communicate(question)[0] == "[]\n"


def test_minidebuginfo_names_what_strip_removed(tmp_path):
    program = build(tmp_path)
    mini = tmp_path / "mini"
    addresses = separate(program, mini, link=False)
    run("objcopy", "--strip-debug", mini)
    mini.write_bytes(lzma.compress(mini.read_bytes()))
    assert names(frames(program, addresses)) == {None}
    run("objcopy", f"--add-section=.gnu_debugdata={mini}", program)
    assert names(frames(program, addresses)) == {"outer"}


@pytest.fixture
def container(tmp_path):
    """A process whose root is a folder: gives the folder and the pid."""
    root = tmp_path / "root"
    root.mkdir()
    script = f"import os; os.chroot({str(root)!r}); input()"
    command = ["unshare", "-r"] * (os.geteuid() != 0) + ["python3", "-c", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        link = f"/proc/{process.pid}/root"
        wait_until(lambda: process.poll() or os.path.samefile(link, root))
        if process.poll():
            pytest.skip("this user may not change its root")
        yield root, process.pid
        process.kill()


def test_container_is_searched_but_never_left(tmp_path, container):
    root, pid = container
    program = build(tmp_path)
    outside = tmp_path / "outside.debug"
    addresses = separate(program, outside, link=False)
    link = symbols.by_build_id(root / "usr/lib/debug", program)
    link.parent.mkdir(parents=True)
    shutil.copy(outside, root / "inside.debug")
    os.mkfifo(root / "fifo")

    def found_through(target):
        link.unlink(missing_ok=True)
        link.symlink_to(target)
        return frames(program, addresses, "-p", pid, "-P", "/bin/program")

    assert has_chain(found_through("/inside.debug"))
    assert has_chain(found_through("../" * 9 + "inside.debug"))
    for target in (outside, os.path.relpath(outside, link.parent), "/fifo", link.name):
        assert names(found_through(target)) == {None}


def test_dwarf_over_the_cap_leaves_plain_names(tmp_path):
    program = build(tmp_path)
    addresses = addresses_in(program, "outer")
    plain = frames(program, addresses, "-n")
    assert not has_chain(plain)
    assert frames(program, addresses, "-m", 1000) == plain
    assert frames(program, addresses, "-m", 10_000) == plain
    assert has_chain(frames(program, addresses, "-m", 1_000_000))


@pytest.mark.parametrize("flags", [[], ["-fno-asynchronous-unwind-tables"]])
def test_function_without_a_symbol_takes_no_neighbours_name(tmp_path, flags):
    program = build(tmp_path, *flags)
    addresses = addresses_in(program, "outer")
    run("objcopy", "--strip-debug", "-w", "--strip-symbol=outer*", program)
    assert names(frames(program, addresses)) == {None}


def test_symbol_without_a_size_ends_at_the_next_function(tmp_path):
    source = tmp_path / "bare.s"
    source.write_text(
        ".globl bare\nbare: .cfi_startproc\nnop\nlabel: nop\n.cfi_endproc\n"
        ".cfi_startproc\nnop\n.cfi_endproc\n"
    )
    run("gcc", "-shared", "-nostdlib", "-o", tmp_path / "bare.so", source)
    start = int(re.search(r"(\w+) T bare", run("nm", tmp_path / "bare.so"))[1], 16)
    found = frames(tmp_path / "bare.so", range(start, start + 3))
    assert [place[0].name if place else None for place in found] == [
        "bare",
        "bare",
        None,
    ]


@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_exported_names_need_no_section_headers(tmp_path, style):
    program = build(tmp_path, "-rdynamic", f"-Wl,--hash-style={style}")
    main, outer = addresses_in(program, "main"), addresses_in(program, "outer")
    run("strip", program)
    drop_section_headers(program)
    assert names(frames(program, main)) == {"main"}
    assert names(frames(program, outer)) == {None}


@pytest.mark.parametrize(
    ("prefix", "flags"),
    [
        ("", ""),
        ("", "-fcf-protection -Wl,-z,ibtplt"),
        ("", "-m32"),
        ("", "-m32 -no-pie"),
        (CROSS["arm64"], ""),
        (CROSS["arm64"], "-no-pie -Wl,-z,force-bti,-z,pac-plt"),
        (CROSS["armhf"], ""),
    ],
)
def test_stubs_are_named_as_objdump_names_them(tmp_path, prefix, flags):
    program = build(tmp_path, *flags.split(), compiler=f"{prefix}gcc")
    listing = run(f"{prefix}objdump", "-d", program)
    stubs = re.findall(r"^(\w+) <(\w+@plt)>:", listing, re.MULTILINE)
    assert "clock@plt" in dict(stubs).values()
    for offset in (0, 5):
        found = frames(program, [int(at, 16) + offset for at, _ in stubs])
        assert [place[0].name for place in found] == [name for _, name in stubs]


def test_vdso_is_named(tmp_path):
    maps = Path("/proc/self/maps").read_text()
    span = re.search(r"^(\w+)-(\w+) .*\[vdso\]", maps, re.MULTILINE)
    start, end = (int(address, 16) for address in span.groups())
    vdso = tmp_path / "vdso"
    vdso.write_bytes(ctypes.string_at(start, end - start))
    found = frames(vdso, addresses_in(vdso, "__vdso_clock_gettime"), "-n")
    assert names(found) == {"clock_gettime"}


def test_libc_functions_have_the_names_that_programs_call():
    libc = Path(run("gcc", "-print-file-name=libc.so.6").strip())
    wanted = ["malloc", "free", "read", "write", "fopen", "pthread_mutex_lock"]
    starts = {symbol.name: symbol.start for symbol in symbols.functions(libc)}
    found = frames(libc, [starts[name] for name in wanted], "-n")
    assert [place[0].name for place in found] == wanted


@pytest.mark.parametrize(
    ("language", "count"),
    [
        ("C", 500),
        *(
            pytest.param(x, 10_000, marks=pytest.mark.full)
            for x in ("C", "C++", "Rust")
        ),
    ],
)
def test_real_programs_agree_with_llvm_symbolizer(tmp_path, language, count):
    program = symbols.real_program(language, tmp_path)
    if not program:
        pytest.skip(f"no {language} program with DWARF is installed")
    results = symbols.compare(program, symbols.sample_addresses(program, count))
    print(language, Counter(verdict for verdict, _ in results))
    assert [said for v, said in results if v.startswith("other")][:3] == []
