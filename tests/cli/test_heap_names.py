# SPDX-License-Identifier: GPL-2.0-or-later
"""Each function that an allocator exports to take, move or free a block is seen."""

import json
import re

import pytest
from harness.heap import MIB, by_leaf, library, over, preloaded, record_heap
from harness.programs import WORKLOADS
from vmlib.host import run

ALLOCATORS = {
    "glibc": "libc.so.6",
    "musl": "libc.so",
    "jemalloc": "libjemalloc.so.2",
    "tcmalloc": "libtcmalloc_minimal.so.4",
}
ALIGNED, NOTHROW = "(St11align_val_t|_aligned)", "(RKSt9nothrow_t|_nothrow)"
# By a name without its prefix, how to call it so that 1 MiB is left in use.
TAKES = {
    "malloc(_skip_new_handler)?|p?valloc|mallocx": "call(MIB, 0)",
    "calloc": "call(1024L, 1024L)",
    "memalign|aligned_alloc": "call(64L, MIB)",
    "posix_memalign": "call(&out, 64L, MIB)",
    "realloc|rallocx|xallocx": "call(malloc(2 * MIB), MIB, 0L, 0)",
    "reallocarray": "call(malloc(2 * MIB), 1024L, 1024L)",
    "mremap": "call(mapped(2 * MIB), 2 * MIB, MIB, 0)",
    f"(_Zn[wa]m|new(array)?){ALIGNED}?{NOTHROW}?": "call(MIB, 16L, &out)",
}
# And so that 1 MiB comes and goes.
FREES = {
    "c?free|dallocx": "call(malloc(MIB), 0)",
    "free_sized|sdallocx": "call(malloc(MIB), MIB, 0)",
    "free_aligned_sized": "call(aligned_alloc(16, MIB), 16L, MIB)",
    "munmap": "call(mapped(MIB), MIB)",
    f"(_Zd[la]Pv|delete(array)?){ALIGNED}?{NOTHROW}?": "call(malloc(MIB), 16L, &out)",
    f"(_Zd[la]Pvm|delete(array)?_sized){ALIGNED}?": "call(malloc(MIB), MIB, 16L)",
}
# These give no block and end none, or do so by calling the others.
OTHERS = """mallctl.* mallinfo mallopt [sn]allocx malloc_(usable_)?size malloc_stats.*
    malloc_(info|trim) version (set|query)_new_mode Malloc(Hook|Extension)_.*
    TCMallocGetenvSafe RunningOnValgrind _Z[A-Z0-9].* mmap(64)? sbrk remap_file_pages
    .*fallocate(64)? _?IO_.* _?obstack_.* free(locale|addrinfo|ifaddrs|res)
    (glob|reg|word|sched_cpu|pkey_|xdr_)(free(64)?|alloc) if_freenameindex
    allocate_rtsig inet6_option_alloc"""


def path_of(allocator):
    if allocator == "musl":
        return "/lib/ld-musl-x86_64.so.1"
    over(ALLOCATORS[allocator])
    pattern = rf"{re.escape(ALLOCATORS[allocator])} \(.*x86-64.* => (.*)"
    return re.search(pattern, run("/sbin/ldconfig", "-p"))[1]


def exports(path):
    """Each public function, with its version after @@, or after @ if it is old."""
    rows = [
        line.split() for line in run("nm", "-D", "--defined-only", path).splitlines()
    ]
    return [name for _, kind, name in rows if kind in "TWi" and "PRIVATE" not in name]


def calls_of(allocator):
    """Fails if the allocator has a function that this file does not know."""
    calls, unknown = {}, []
    for symbol in exports(path_of(allocator)):
        name = re.sub("^(tc_|__libc_|__)|@.*", "", symbol)
        if allocator in ("glibc", "musl") and not re.search(
            "alloc|free|memalign|unmap|remap", name
        ):
            continue
        known = [c for p, c in (TAKES | FREES).items() if re.fullmatch(p, name)]
        if known:
            calls[re.sub("@@.*", "", symbol)] = known[0]
        elif not re.fullmatch("|".join(OTHERS.split()), name):
            unknown.append(symbol)
    assert not unknown
    return calls


def build(folder, allocator, calls, *flags):
    lines = []
    for symbol, call in calls.items():
        name, _, version = symbol.partition("@")
        if version:
            lines.append(f'__asm__(".symver old_{name}, {symbol}");')
        lines.append(f'CALL({name}, "{"old_" * bool(version)}{name}", block = {call})')
    (folder / "calls.h").write_text("\n".join(lines) + "\n")
    compiler = "musl-gcc" if allocator == "musl" else "gcc"
    links = [] if allocator == "musl" else ["-Wl,--no-as-needed", path_of(allocator)]
    source = WORKLOADS / "allocator_calls.c"
    flags += ("-O1", "-w", "-std=gnu11", f'-DCALLS="{folder}/calls.h"')
    run(compiler, "-o", folder / "calls", source, *flags, *links, "-ldl")
    return folder / "calls"


@pytest.mark.parametrize("route", ["lazy", "now", "handle"])
@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_each_exported_function_is_seen(ehprof, tmp_path, allocator, route):
    calls = calls_of(allocator)
    flag = f"-Wl,-z,{route}"
    if route == "handle":
        calls = {symbol: call for symbol, call in calls.items() if "@" not in symbol}
        flag = f'-DBY_HANDLE="{ALLOCATORS[allocator]}"'
    assert {"free", "realloc", "posix_memalign"} <= set(calls)
    program = build(tmp_path, allocator, calls, flag)
    flags = ["--heap-rate", "8K", "--stats", "stats.json"]
    profile = record_heap(ehprof, tmp_path, *flags, "--", program)
    in_use, allocated = by_leaf(profile), by_leaf(profile, "alloc_space")
    for symbol, call in calls.items():
        site = f"by_{symbol.partition('@')[0]}"
        assert in_use[site] == (MIB if call in TAKES.values() else 0), site
        assert allocated[site] == (3 if "2 * MIB" in call else 1) * MIB, site
    assert not json.loads((tmp_path / "stats.json").read_text())["heap_missed_frees"]
    assert "/proc/self/mem" not in profile.summary


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_a_program_finds_no_function_that_it_would_not_find_alone(tmp_path, allocator):
    """C++'s operators are left out: the library must export those."""
    symbols = [*exports(library()), "free_sized", "free_aligned_sized"]
    symbols += [symbol for other in ALLOCATORS for symbol in calls_of(other)]
    names = sorted(
        {s.partition("@")[0] for s in symbols if not re.search("^_Z|ehprof", s)}
    )
    program = build(tmp_path, allocator, {}, "-DWITH_WEAK_SYMBOLS")
    alone = run(program, *names).split()
    assert ("mallocx" in alone) == (allocator == "jemalloc")
    assert run(program, *names, env=preloaded()).split() == alone


def test_an_arena_that_is_dropped_whole_leaves_no_leak(ehprof, tmp_path):
    steps = """({
        int (*control)() = dlsym(RTLD_DEFAULT, "mallctl");
        unsigned int arena; size_t size = sizeof(arena); char name[40];
        if (control("arenas.create", &arena, &size, NULL, 0L)) abort();
        call(MIB, (arena + 1) << 20 | 1 << 8);
        sprintf(name, "arena.%u.reset", arena);
        if (control(name, NULL, NULL, NULL, 0L)) abort();
        malloc(2 * MIB); })"""
    program = build(tmp_path, "jemalloc", {"mallocx": steps})
    profile = record_heap(ehprof, tmp_path, "--heap-rate", "8K", "--", program)
    assert by_leaf(profile)["by_mallocx"] == 2 * MIB
