# SPDX-License-Identifier: GPL-2.0-or-later
"""One call chain is found however its file is linked, and whatever befalls it."""

import bisect
import shutil
import subprocess

import pytest
from harness import Folded, Stack, record
from harness.kernels import rate, slowdown
from harness.truth import CHAIN, LEAST_SAMPLES, STARTUP, assert_true_stacks, under_phase

# Guest time then counts instructions: a sample can fall on any of them, and a busy
# host changes nothing.
pytestmark = pytest.mark.guest(icount=True)

FLAGS = ["-D_GNU_SOURCE", "-funwind-tables"]
NO_TABLES = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-g"]
TWIN_CHAIN = CHAIN.replace("outer inner", "OUTER INNER")
LEAF = r"[^;]*(?:get_pc_thunk|\$plt|\+0x)[^;]*"
MUSL = "-specs=/usr/lib/x86_64-linux-musl/musl-gcc.specs"
PAGES_2M = "-Wl,-z,max-page-size=0x200000,-z,separate-code"

LINKS = {
    "bfd": ["-fuse-ld=bfd"],
    "gold": ["-fuse-ld=gold"],
    "lld": ["-fuse-ld=lld"],
    "mold": ["-fuse-ld=mold"],
    "plt_without_cfi": ["-Wl,--no-ld-generated-unwind-info"],
    "no_pie": ["-no-pie"],
    "static": ["-static"],
    "static_pie": ["-static-pie"],
    "musl": [MUSL, "-static"],
    "no_header": ["-Wl,--no-eh-frame-hdr"],
    "debug_frame": NO_TABLES,
    "debug_frame_z": [*NO_TABLES, "-gz=zlib"],
    "debug_frame_gnu": [*NO_TABLES, "-gz=zlib-gnu"],
    "aligned_64k": ["-Wl,-z,max-page-size=0x10000,-z,noseparate-code"],
    "x86_32": ["-m32", "-static"],
    "huge_pages": ["-DMOVE_TEXT", "-no-pie", PAGES_2M],
}
QUICK_LINKS = ["lld", "musl", "debug_frame_z", "x86_32", "huge_pages"]
WITHOUT_SECTIONS = {"no_sections": [], "static_bare": ["-static"]}


def ms(vm):
    """How long a phase lasts."""
    return 20 * slowdown(vm)


def assert_chain(profile, chain=CHAIN, root=STARTUP + "main;"):
    # A PLT's stubs and i386's thunks are leaves that not every file names.
    paths = [chain, *(f"{' '.join(chain.split()[:n])} {LEAF}" for n in (1, 2, 3))]
    pattern = under_phase(*paths, root=root + "run_chain;")
    assert_true_stacks(profile, [pattern], ";".join(chain.split()[1:3]) + ";.")


def record_script(vm, script):
    return record(vm, "-F", rate(vm), "--", "sh", "-ec", script)


@pytest.fixture(scope="module")
def recordings():
    return {}


@pytest.mark.arch("x86_64")
@pytest.mark.parametrize(
    "link",
    [
        link if link in QUICK_LINKS else pytest.param(link, marks=pytest.mark.full)
        for link in LINKS
    ],
)
def test_chain_is_true_however_it_is_linked(vm, workload, target, recordings, link):
    quick = link in QUICK_LINKS
    links = {name: f for name, f in LINKS.items() if (name in QUICK_LINKS) == quick}
    if not vm.kernel.config.get("IA32_EMULATION"):
        links.pop("x86_32", None)
    if link not in links:
        pytest.skip("the kernel runs no 32-bit programs")
    if (target, quick) not in recordings:
        programs = {n: workload("call_chain", *FLAGS, *f) for n, f in links.items()}
        script = "; ".join(f"{path} {name} {ms(vm)}" for name, path in programs.items())
        recordings[target, quick] = record_script(vm, script)
    assert_chain(recordings[target, quick].of(link))


def name_by_offset(profile, program, name, base):
    """Names the frames in a stripped copy from the symbols of the original."""
    listing = subprocess.check_output(["nm", "-nS", "--defined-only", program])
    rows = [line.split() for line in listing.decode().splitlines()]
    symbols = [(int(r[0], 16), int(r[1], 16), r[3]) for r in rows if len(r) == 4]

    def rename(frame):
        if not frame.startswith(f"{name}+0x"):
            return frame
        address = int(frame.split("+")[1], 16) % base
        at = bisect.bisect(symbols, address, key=lambda symbol: symbol[0] % base)
        start, size, symbol = symbols[at - 1]
        return symbol if address < start % base + size else frame

    stacks = (Stack(s.comm, tuple(map(rename, s.frames)), s.count) for s in profile)
    return Folded(stacks, profile.summary)


@pytest.mark.arch("x86_64")
@pytest.mark.full
@pytest.mark.parametrize("name", WITHOUT_SECTIONS)
def test_chain_is_true_with_no_section_headers(vm, workload, tmp_path, name):
    program = workload("call_chain", *FLAGS, *WITHOUT_SECTIONS[name])
    image = bytearray(program.read_bytes())
    image[0x28:0x30] = bytes(8)  # e_shoff
    image[0x3C:0x40] = bytes(4)  # e_shnum and e_shstrndx
    (tmp_path / name).write_bytes(image)
    (tmp_path / name).chmod(0o755)
    profile = record_script(vm, f"./{name} bare {ms(vm)}").of("bare")
    assert_chain(name_by_offset(profile, program, name, base=0x400000))


@pytest.mark.full
@pytest.mark.arch("x86_64")
@pytest.mark.guest(icount=False, memory_mib=1024)
def test_stacks_through_llvm_are_whole(vm, tmp_path):
    source = "".join(
        f"int f{i}(int n) {{ int s = 0; while (n--) s += n % {i + 2}; return s; }}\n"
        for i in range(150)
    )
    (tmp_path / "big.c").write_text(source)
    command = [shutil.which("clang", path="/usr/bin"), "-O2", "-c", "big.c"]
    profile = record(vm, "-F", 499, "--", *command, timeout=900)
    profile = profile.where(lambda stack: stack.user)
    assert_true_stacks(profile, [r"(?:_start|_dl_start_user|ld-|clang).*"], "llvm::")


@pytest.fixture
def chains(workload):
    return workload("call_chain", *FLAGS), workload("call_chain", *FLAGS, "-DTWIN")


def test_new_binary_that_runs_for_milliseconds_and_is_deleted(vm, chains):
    app = "/tmp/brief$i"
    each = f"cp {chains[0]} {app}; {app} brief {3 * slowdown(vm)}; rm {app}"
    profile = record_script(vm, f"for i in $(seq 4); do {each}; done")
    assert_chain(profile.of("brief"))


def test_binary_in_a_memfd(vm, workload, chains):
    if vm.kernel.version < (3, 17):
        pytest.skip("the kernel has no memfd_create")
    lives = workload("lives", *FLAGS, "-ldl")
    assert_chain(record_script(vm, f"{lives} memfd {ms(vm)} {chains[0]}").of("memfd"))


@pytest.mark.full
def test_binary_in_a_container_on_overlayfs(vm, workload):
    if not all(map(vm.kernel.config.get, ["OVERLAY_FS", "PID_NS"])):
        pytest.skip("the kernel has no overlayfs or no pid namespaces")
    vm.modprobe("overlay")
    program = workload("call_chain", *FLAGS, "-static")
    inside = f"""mount -t tmpfs none /tmp/box; cd /tmp/box
        mkdir lower upper work root; cp {program} lower/app
        mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work none root
        exec chroot root /app contained {ms(vm)}"""
    script = f"mkdir -p /tmp/box; unshare -m -p -f sh -ec '{inside}'"
    assert_chain(record_script(vm, script).of("contained"))


@pytest.mark.full
def test_binary_replaced_while_it_runs(vm, chains):
    script = f"""cp {chains[0]} /tmp/app; cp {chains[1]} /tmp/new
        /tmp/app old {5 * ms(vm)} &
        until grep -q -e old -e between /proc/$!/comm; do sleep 0.01; done
        mv /tmp/new /tmp/app; /tmp/app new {2 * ms(vm)}; wait; rm /tmp/app"""
    profile = record_script(vm, script)
    assert_chain(profile.of("old"))
    assert_chain(profile.of("new"), TWIN_CHAIN)


def test_binary_rewritten_in_place_between_runs(vm, chains):
    assert chains[0].stat().st_size == chains[1].stat().st_size
    script = f"""cp {chains[0]} /tmp/app; /tmp/app warm {8 * ms(vm)}
        sleep {5 * slowdown(vm)}; /tmp/app before {4 * ms(vm)}
        cat {chains[1]} >/tmp/app; /tmp/app after {2 * ms(vm)}; rm /tmp/app"""
    profile = record_script(vm, script)
    # An address that is first sampled just before the rewrite can get no name, so the
    # first run is long enough to hit each instruction of the chain.
    before = profile.of("before")
    named = before.where(lambda s: not any(f.startswith("app+") for f in s.user))
    assert named.total >= 0.99 * before.total, before
    assert_chain(named)
    assert_chain(profile.of("after"), TWIN_CHAIN)


def test_library_mapped_where_another_was(vm, workload):
    lives = workload("lives", *FLAGS, "-ldl")
    first = workload("call_chain", *FLAGS, "-shared", "-fPIC")
    twin = workload("call_chain", *FLAGS, "-shared", "-fPIC", "-DTWIN")
    profile = record_script(vm, f"{lives} reload {2 * ms(vm)} {first} {twin}")
    root = STARTUP + "main;run_library;"
    for name, chain, other in (
        ("loaded", CHAIN, TWIN_CHAIN),
        ("reloaded", TWIN_CHAIN, CHAIN),
    ):
        own = profile.of(name)
        assert not own.through(other.split()[1]).total, own
        if "PREEMPT_RT" in vm.kernel.config:
            # The mappings are listed after each sample there, and no list can vouch
            # for a library that stays only milliseconds. The stacks must say so.
            cut = own.through("[truncated: mappings busy]")
            whole = own.through("main", "run_library", "run_chain")
            assert cut.total + whole.total >= 0.99 * own.total >= LEAST_SAMPLES, own
        else:
            assert_chain(own, chain, root)


def test_thread_that_outlives_the_main_one(vm, workload):
    lives = workload("lives", *FLAGS, "-ldl")
    profile = record_script(vm, f"{lives} orphan {ms(vm)}").of("orphan")
    pattern = under_phase("spin", root=r"[^;\[]+;[^;]+;orphan;")
    assert_true_stacks(profile, [pattern], "spin")
