# SPDX-License-Identifier: GPL-2.0-or-later
"""Code and stacks that have broken other profilers show their true callers."""

import pytest
from harness import record
from harness.kernels import rate, require_perf, slowdown, with_known_registers
from harness.truth import CHAIN, STARTUP, assert_true_stacks, prefixes, under_phase

# Guest time then counts instructions: a sample can fall on any of them, and a busy
# host changes nothing.
pytestmark = pytest.mark.guest(icount=True)

FLAGS = ["-D_GNU_SOURCE", "-funwind-tables"]
ONE = "[^;]+"
COPY_SHORT = r"\[truncated: stack copy too short\];"
UNREADABLE = r"\[truncated: stack unreadable\];"


def ms(vm):
    """How long a phase lasts."""
    return 30 * slowdown(vm)


def record_by(backend, vm, *command):
    return record(vm, "--backend", backend, "-F", rate(vm), "--", *command)


def signal_paths(kind):
    """A signal can also arrive before the wait for it begins."""
    handlers = [
        f"{ONE} first_handler spin",
        f"{ONE} first_handler ... {ONE} second_handler spin",
    ]
    waits = [f"{kind} interrupted", f"{kind} arm_timer ...", kind]
    return [f"{wait} {handler}" for wait in waits for handler in handlers]


# Each kind's call tree, and what must be in a good part of its stacks.
KINDS = {
    "last_call": (
        [
            "last_call ends_in_call never_returns spin",
            "last_call ends_in_call never_returns [^;]*longjmp[^;]* ...",
            "last_call [^;]*setjmp[^;]* ...",
        ],
        "never_returns;spin",
    ),
    "cold_part": (["cold_part spin", "cold_part[^;]* seldom spin"], "seldom;spin"),
    "realigned": (["realigned grows spin"], "grows;spin"),
    "vforks": (
        ["vforks spin", "vforks [^;]*(?:vfork|wait|[eE]xit)[^;]* ..."],
        "vforks;spin",
    ),
    "vdso": (["vdso [^;]*clock_gettime[^;]* ..."], "vdso;[^;]*clock_gettime"),
    "signals": (signal_paths("signals"), "interrupted;.*second_handler;spin"),
    "alt_stack": (signal_paths("alt_stack"), "interrupted;.*second_handler;spin"),
    "huge_frames": (["huge_frames untouched spin"], "untouched;spin"),
    "mmap_lock": (["mmap_lock [^;]*(?:mmap|munmap)[^;]* ..."], "mmap_lock;[^;]*map"),
    "generated": ([f"generated {ONE} called_back spin"], "called_back;spin"),
    "cfa_expression": (["cfa_expression spin"], "cfa_expression;spin"),
    "cfa_in_r12": (["cfa_in_r12 clobbers_r12 spin"], "clobbers_r12;spin"),
}
ONLY_ON = {
    "generated": ("x86_64", "arm64"),
    "cfa_expression": ("x86_64",),
    "cfa_in_r12": ("x86_64",),
}
# What is left where every sample is a copy, as with perf or on a real-time kernel.
BEYOND_A_COPY = {
    "huge_frames": "(?:huge_frames;)?untouched;(?:spin;)?",
}
OTHERS = ["fibers", "deep", "absent_page"]


@pytest.fixture(scope="module")
def recordings():
    return {}


@pytest.fixture(params=["module", "perf"])
def backend(request, vm):
    if request.param == "perf":
        require_perf(vm)
    return request.param


@pytest.fixture
def profile_of(vm, backend, workload, target, recordings):
    """All the kinds share one recording, in which each has its own thread name."""

    def find(kind, *flags, alone_ms=None):
        key = (target, backend, flags, alone_ms and kind)
        if key not in recordings:
            program = workload("stack_kinds", *FLAGS, *flags)
            phases = [alone_ms, kind] if alone_ms else [ms(vm), *KINDS, *OTHERS]
            command = [program, *phases]
            if vm.arch == "armhf":  # whose C library's rules take a second to derive
                warm = f'{program} {ms(vm)} signals; sleep 5; exec "$@"'
                command = ["sh", "-c", warm, "sh", *command]
            recordings[key] = record_by(backend, vm, *command)
        # A task that is exiting has no user stack any more.
        return recordings[key].of(kind).where(lambda stack: stack.user)

    return find


def is_all_copies(vm, backend):
    return backend == "perf" or "PREEMPT_RT" in vm.kernel.config


def assert_kind(profile, kind, *cuts):
    paths, reaches = KINDS[kind]
    assert_true_stacks(profile, [under_phase(*paths), *cuts], reaches)


@pytest.mark.parametrize("kind", KINDS)
def test_stacks_are_true(vm, backend, profile_of, kind):
    if vm.arch not in ONLY_ON.get(kind, [vm.arch]):
        pytest.skip(f"the workload has no {kind} for {vm.arch}")
    cuts = []
    if is_all_copies(vm, backend) and kind in BEYOND_A_COPY:
        cuts = [COPY_SHORT + BEYOND_A_COPY[kind]]
    # perf copies one stack, and the interrupted code is on another.
    if backend == "perf" and kind == "alt_stack":
        handlers = prefixes(f"first_handler ... {ONE} second_handler spin")
        cut = f"(?:{COPY_SHORT}|{UNREADABLE})(?:{ONE};){{0,3}}"
        cuts = [cut + handlers, cut + "first_handler;spin;"]
        paths = [under_phase(*KINDS[kind][0]), *cuts]
        assert_true_stacks(profile_of(kind), paths, "second_handler;spin")
        return
    # The fault that grows the stack holds the mmap lock, and no copy spans the frame.
    if kind == "huge_frames":
        cuts += [COPY_SHORT + "huge_frames;(?:untouched;)?"]
    # ARM's longjmp() has no table, and soon switches stacks.
    if kind == "last_call" and vm.arch == "armhf":
        cuts = [r"\[truncated: no unwind info\];libc\.so[^;]*;"]
    assert_kind(profile_of(kind), kind, *cuts)


@pytest.mark.arch("x86_64")
@pytest.mark.parametrize("kind", ["signals", "vdso", "vforks", "realigned"])
def test_stacks_of_a_32_bit_program_are_true(vm, profile_of, kind):
    if not vm.kernel.config.get("IA32_EMULATION"):
        pytest.skip("the kernel runs no 32-bit programs")
    assert_kind(with_known_registers(vm, profile_of(kind, "-m32", "-static")), kind)


def test_fiber_is_whole_from_its_first_frame(profile_of):
    on_fiber = f"{ONE};fiber;(?:spin;)?"
    switching = under_phase("fibers [^;]*context[^;]* ...")
    assert_true_stacks(profile_of("fibers"), [on_fiber, switching], "fiber;spin")


def test_thousand_frames_are_all_there(vm, profile_of):
    down = f"{STARTUP}main;phase;deep;"
    patterns = [down + "(?:descend;){1000}spin;", down + "(?:descend;)*", under_phase()]
    # On 32-bit ARM such a sample takes a millisecond of the phase's own time.
    profile = profile_of("deep", alone_ms=10 * ms(vm) if vm.arch == "armhf" else None)
    assert_true_stacks(profile, patterns, "spin")


def assert_cut_at_the_absent_page(vm, backend, profile):
    """Without the mmap lock, the copy of a thread's stack ends at such a page."""
    either = f"(?:{COPY_SHORT}|{UNREADABLE})"
    reason = either if is_all_copies(vm, backend) else UNREADABLE
    below = profile.through("below_absent_page")
    callees = "(?:spin;|[^;]*madvise[^;]*;)?"
    patterns = [
        # On ARM, a return address can lie at the bottom of its frame.
        f"{reason}(?:on_own_stack;)?below_absent_page;{callees}",
        f"{ONE};{ONE};on_own_stack;below_absent_page;{callees}",
    ]
    assert_true_stacks(below, patterns, reason)


def test_absent_page_is_reported(vm, backend, profile_of):
    assert_cut_at_the_absent_page(vm, backend, profile_of("absent_page"))


@pytest.mark.full
def test_swapped_out_page_is_reported(vm, backend, workload):
    if vm.kernel.version < (5, 4) or not vm.kernel.config.get("ZRAM"):
        pytest.skip("swapping one page needs MADV_PAGEOUT and zram")
    vm.modprobe("zram", "lzo-rle")
    vm.run("echo 16M >/sys/block/zram0/disksize; mkswap /dev/zram0; swapon /dev/zram0")
    program = workload("stack_kinds", *FLAGS)
    profile = record_by(backend, vm, program, 2 * ms(vm), "swapped_page")
    vm.run("swapoff /dev/zram0; echo 1 >/sys/block/zram0/reset")
    assert_cut_at_the_absent_page(vm, backend, profile)


def test_lazy_binding_keeps_the_caller(vm, backend, workload):
    program = workload("call_chain", *FLAGS, "-Wl,-z,lazy")
    command = ["env", "LD_BIND_NOT=1", program, "binding", 2 * ms(vm)]
    profile = record_by(backend, vm, *command).of("binding")
    profile = with_known_registers(vm, profile)
    paths = [CHAIN, "chain outer inner [^;]*(?:plt|_dl_|ld-|call_chain)[^;]* ..."]
    pattern = under_phase(*paths, root=STARTUP + "main;run_chain;")
    assert_true_stacks(profile, [pattern], "inner;[^;]*(?:_dl_|ld-)[^;]*;[^;]+;")


def test_dynamic_linker_is_whole_during_start_up(vm, backend, workload):
    program = workload("call_chain", *FLAGS)
    loop = f"for i in $(seq 30); do {program}; done; true"
    profile = record_by(backend, vm, "sh", "-c", loop).of(program.name[:15])
    profile = profile.where(lambda stack: stack.user)
    roots = {stack.user[0].split("+")[0] for stack in profile if stack.complete}
    # A process can be gone before its mmap lock is free for long enough.
    busy = profile.through("[truncated: mappings busy]")
    assert "PREEMPT_RT" in vm.kernel.config or all(stack.kernel for stack in busy)
    patterns = [r"[^\[].*", r".*mappings busy\];(?:[^;]+;){0,2}"]
    # In the fault that grows the stack, perf's copy ends before it has begun.
    if backend == "perf":
        profile = profile.where(lambda s: s.complete or "fault" not in str(s.kernel))
    assert_true_stacks(profile, patterns, "_dl_|ld-")
    assert all(root.startswith(("_start", "_dl_start_user", "ld-")) for root in roots)
