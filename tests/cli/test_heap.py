# SPDX-License-Identifier: GPL-2.0-or-later
"""`record -e heap`, on the host and with no module, on workloads of known shapes."""

import functools
import json
import os
import re
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import build_workload, wait_until
from harness.heap import (
    MIB,
    RECORD,
    by_leaf,
    has_reader,
    library,
    over,
    paused,
    preloaded,
    record_heap,
    resume,
    started,
)
from harness.pprof import Pprof
from vmlib.arch import ARCHES
from vmlib.host import run
from vmlib.userland import build_heap_library

FORMS = """malloc calloc realloc failed_realloc memalign aligned_alloc posix_memalign
    valloc mmap trimmed_mmap mremap"""
NEW_FORMS = {f"by_{name}": MIB for name in ("array", "nothrow", "aligned")}
ALLOCATORS = ["", "libjemalloc.so.2", "libtcmalloc_minimal.so.4"]
needs_root = pytest.mark.skipif(os.geteuid(), reason="needs root")


@pytest.fixture(scope="module")
def heaps():
    return build_workload("heaps")


@pytest.fixture
def record(ehprof, tmp_path):
    return functools.partial(record_heap, ehprof, tmp_path)


def sites(profile, kind="inuse_space"):
    """Only the workload's own: the C library allocates a little too."""
    return {
        name: size for name, size in by_leaf(profile, kind).items() if size >= MIB / 2
    }


@pytest.mark.parametrize("allocator", [*ALLOCATORS, "musl"])
def test_each_way_to_allocate_is_counted_once(record, heaps, tmp_path, allocator):
    if allocator == "musl":
        source = Path(__file__).parents[1] / "workloads/heaps.c"
        heaps, allocator = tmp_path / "heaps", ""
        run("musl-gcc", "-O2", "-o", heaps, source)
    profile = record("--heap-rate", "8K", "--", heaps, "forms", env=over(allocator))
    assert sites(profile) == {f"by_{name}": MIB for name in FORMS.split()}
    assert by_leaf(profile, "alloc_space")["freed"] == 2 * MIB
    assert by_leaf(profile, "alloc_objects")["by_realloc"] == 2
    for sample in profile.samples:
        if str(sample.names[-1]).startswith("by_"):
            assert sample.names[-3:-1] == ["main", "forms"]
            assert "truncated" not in sample.names[0]


@pytest.mark.parametrize(
    "compiler",
    ["gcc", "musl-gcc", *os.environ.get("EHPROF_TEST_LIBC_GCCS", "").split()],
)
def test_aligned_blocks_are_whole_and_their_frees_are_seen(record, tmp_path, compiler):
    """The variable names compilers that link other versions of musl or glibc."""
    source = Path(__file__).parents[1] / "workloads/heaps.c"
    run(compiler, "-O2", "-pthread", "-o", tmp_path / "heaps", source, "-ldl")
    steps = ["aligned", 3000, "forms", "threads", "family"]
    profile = record("--heap-rate", "8K", "--", "./heaps", *steps)
    assert by_leaf(profile, "alloc_space")["aligned"] > 10 * MIB
    assert not by_leaf(profile)["aligned"]
    more = {"by_malloc": 10 * MIB, "by_calloc": 2 * MIB, "by_valloc": 2 * MIB}
    assert sites(profile) == {f"by_{name}": MIB for name in FORMS.split()} | more


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_new_is_charged_to_its_caller(record, allocator):
    program = build_workload("heap_plugin.cc", "-std=c++17")
    profile = record("--heap-rate", "8K", "--", program, env=over(allocator))
    assert sites(profile) == NEW_FORMS | {"by_new": MIB}
    assert by_leaf(profile, "alloc_space")["deleted"] == 3 * MIB


def test_a_plugin_gets_no_names_of_the_one_in_its_place(record, heaps, tmp_path):
    for name in ("first", "second"):
        flags = ["-std=c++17", "-shared", "-fPIC", "-fno-gnu-unique", f"-DPLAIN={name}"]
        shutil.copy(build_workload("heap_plugin.cc", *flags), tmp_path / f"{name}.so")
    profile = record("--heap-rate", "8K", "--", heaps, "plugins")
    expected = dict.fromkeys(NEW_FORMS, 2 * MIB) | {"first": MIB, "second": MIB}
    assert sites(profile) == expected


def test_no_size_of_block_is_favoured(record, heaps):
    """Each has 1,000 samples, so the limit is five standard deviations."""
    profile = record("--heap-rate", "16K", "--", heaps, "sizes", 1000)
    for name, size in {"small": 16, "medium": 1024, "large": 16384}.items():
        total = by_leaf(profile, "alloc_space")[name]
        assert total == pytest.approx(1000 * 16384, rel=0.16)
        assert by_leaf(profile, "alloc_objects")[name] == total // size
    assert not sites(profile)


def test_the_leak_view_tells_growth_from_a_cache(ehprof, record, heaps, tmp_path):
    profile = record("--heap-rate", "8K", "--", heaps, "serve", 1500)
    assert by_leaf(profile)["lose"] == pytest.approx(1500 * 2048, rel=0.3)
    assert not by_leaf(profile)["borrow"]
    for text in (profile.summary, ehprof("report", tmp_path / "heap.pb.gz").stdout):
        assert re.search(r" growing +lose < serve < main", text), text
        assert re.search(r" settled +fill_cache < serve < main", text), text


def test_threads_and_signal_handlers_lose_no_free(record, heaps):
    profile = record("--heap-rate", "32K", "--", heaps, "threads", 10000)
    assert sites(profile) == {"by_malloc": 8 * MIB}
    assert not by_leaf(profile)["swap_blocks"]
    for sample in profile.samples:
        if sample.names[-1] == "by_malloc":
            assert "truncated" not in sample.names[0], sample.names


def test_long_stacks_of_threads_are_not_mixed(record, heaps):
    profile = record("--heap-rate", "16K", "--", heaps, "deep", 500)
    stacks = [s.names for s in profile.samples if s.names[-1] == "borrow"]
    assert not any("truncated" in names[0] for names in stacks), stacks
    assert {names.count("run_deep") for names in stacks} == {21, 22, 23, 24}


def test_a_stack_of_unknown_size_is_not_read_past_its_end(record, heaps):
    assert sites(record("--heap-rate", "8K", "--", heaps, "own-stack")) == {
        "by_mmap": MIB
    }


def test_each_process_of_a_family_has_its_own_blocks(record, heaps):
    profile = record("--heap-rate", "8K", "--", heaps, "family")
    assert sites(profile) == {
        f"by_{name}": MIB for name in ("malloc", "calloc", "valloc")
    }
    assert by_leaf(profile, "alloc_space")["start_up"] == 4 * MIB
    assert len({s.labels["pid"] for s in profile.samples if s.values[3] == MIB}) == 3


def test_blocks_from_before_the_recording_are_in_use_but_no_leak(
    ehprof, go_pprof, record, heaps, tmp_path
):
    with paused(
        heaps, "forms", "pause", env=preloaded(EHPROF_HEAP_RATE="8k")
    ) as process:
        profile = record("-p", process.pid, "-d", 0.1)
    assert sites(profile) == {f"by_{name}": MIB for name in FORMS.split()}
    assert not by_leaf(profile, "alloc_space")
    assert "still in use" not in profile.summary
    path = tmp_path / "heap.pb.gz"
    for form in ("text", "folded", "html", "firefox"):
        text = ehprof("report", "--format", form, path).stdout
        assert "by_calloc" in text and "still in use" not in text
    assert go_pprof(path)["by_calloc"] == pytest.approx(100 / 11, abs=0.1)


@needs_root
def test_a_daemon_is_read_after_its_chroot_and_upgrade(record, heaps, tmp_path):
    shutil.copy(heaps, tmp_path / "daemon")
    with started(tmp_path / "daemon", "daemon", cwd=tmp_path) as process:
        pid = int(process.stdout.readline())
        (tmp_path / "daemon").unlink()
        both = f"{process.pid},{pid}"
        profile = record("-p", both, "-d", 1.5, "--heap-rate", "4K")
    # Parent and child share this block, which counts once.
    assert by_leaf(profile)["start_up"] == 4 * MIB
    assert by_leaf(profile, "alloc_space")["borrow"]
    assert "100.0% complete" in profile.summary


def test_a_stopped_reader_counts_its_loss_and_shows_no_false_leak(
    ehprof, heaps, tmp_path
):
    env = preloaded(EHPROF_HEAP_RATE="16K")
    with paused(heaps, "pause", 100_000, "burst", "pause", env=env) as process:
        command = [ehprof.path, *RECORD, "-p", str(process.pid)]
        with subprocess.Popen(command, cwd=tmp_path) as reader:
            wait_until(lambda: has_reader(process.pid))
            reader.send_signal(signal.SIGSTOP)
            assert resume(process) == b"paused\n"
            reader.send_signal(signal.SIGCONT)
            reader.terminate()
    profile = Pprof.decode((tmp_path / "heap.pb.gz").read_bytes())
    allocated = by_leaf(profile, "alloc_space")
    assert allocated["[lost: ring full]"] > allocated.total() / 2
    assert allocated.total() == pytest.approx(100_000 * 16384, rel=0.06)
    assert sites(profile) == {"lose": pytest.approx(1000 * 2048, rel=0.45)}


@pytest.mark.full
def test_the_first_sample_after_a_quiet_time_is_not_lost(record, heaps):
    """The time is longer than the lease that the reader keeps renewing."""
    profile = record(
        "--heap-rate", "8K", "--", heaps, "start-up", "rest", "other-frees"
    )
    assert by_leaf(profile, "alloc_space")["other_frees"] == 2 * MIB


def test_a_free_that_has_no_hook_is_counted(record, heaps, tmp_path):
    flags = ["--heap-rate", 1, "--stats", "stats.json"]
    refusal = build_workload("no_proc_mem", "-shared", "-fPIC")
    env = os.environ | {"LD_PRELOAD": str(refusal)}
    profile = record(*flags, "--", heaps, "hidden-free", 50, env=env)
    assert "could not write to its /proc/self/mem" in profile.summary
    assert json.loads((tmp_path / "stats.json").read_text())["heap_missed_frees"] == 50
    assert not by_leaf(profile)["hidden_free"]


def test_sampling_makes_no_system_call_in_a_sandbox(record, heaps):
    done = subprocess.run([heaps, "sandbox", "1"], check=False)
    if done.returncode:
        pytest.skip("strict seccomp is not to be had under another filter")
    profile = record("--heap-rate", 1, "--", heaps, "sandbox", 100)
    assert by_leaf(profile, "alloc_objects")["borrow"] == 100
    assert by_leaf(profile)["lose"] == 2048


def test_a_full_region_lowers_the_rate_and_keeps_the_sum(record, heaps):
    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (64 * MIB, 64 * MIB))

    env = preloaded(EHPROF_HEAP_RATE=1)
    with paused(heaps, "burst", 10**6, "pause", env=env, preexec_fn=limit) as process:
        profile = record("-p", process.pid, "-d", 0.1)
    assert by_leaf(profile)["lose"] == pytest.approx(10_000 * 2048, rel=0.9)


@needs_root
def test_locking_all_memory_does_not_make_the_region_resident(record, heaps):
    with paused(heaps, "lock", 0, "start-up", "pause") as process:
        status = Path(f"/proc/{process.pid}/status").read_text()
        assert int(re.search(r"VmRSS:\s*(\d+)", status)[1]) < 12 << 10
        assert by_leaf(record("-p", process.pid, "-d", 0.1))["start_up"] == 4 * MIB


def test_a_limit_on_file_sizes_does_not_kill_the_program(ehprof, heaps, tmp_path):
    ehprof(*RECORD, "--", "sh", "-c", f"ulimit -f 8; {heaps} family", cwd=tmp_path)


def test_a_program_that_cannot_be_profiled_gets_advice(ehprof, heaps, tmp_path):
    def refusal(*args):
        done = ehprof(*RECORD, *args, cwd=tmp_path, check=False)
        assert done.returncode == 1
        return done.stderr

    static = build_workload("heaps", "-static")
    assert "link it dynamically" in refusal("--", static, "one")
    with paused(static, "pause") as process:
        assert "link it dynamically" in refusal("-p", process.pid)
    with paused(heaps, "pause", env=os.environ) as process:
        assert f"restart it with LD_PRELOAD={library()} " in refusal("-p", process.pid)
    if not os.geteuid() and not os.statvfs(tmp_path).f_flag & os.ST_NOSUID:
        shutil.copy(heaps, tmp_path / "setgid")
        os.chown(tmp_path / "setgid", 0, 65534)
        (tmp_path / "setgid").chmod(0o2755)
        assert "ignores LD_PRELOAD" in refusal("--", "./setgid", "one")
        with paused(tmp_path / "setgid", "pause") as process:
            assert "ignores LD_PRELOAD" in refusal("-p", process.pid)


def test_an_allocator_that_comes_first_is_pointed_out(record, heaps):
    env = over(ALLOCATORS[1])
    env["LD_PRELOAD"] += f":{library()}"
    with paused(heaps, "pause", env=env) as process:
        assert "first in LD_PRELOAD" in record("-p", process.pid, "-d", 0.1).summary


@pytest.mark.parametrize("arch", ARCHES)
def test_the_library_is_small_and_asks_for_no_new_c_library(arch):
    if not shutil.which(f"{ARCHES[arch].cross_compile}gcc"):
        pytest.skip(f"needs the compiler for {arch}")
    stripped = build_heap_library(ARCHES[arch])
    assert stripped.stat().st_size < 32 << 10
    symbols = run("readelf", "--dyn-syms", "--wide", stripped)
    assert "GLIBC_" not in symbols
    # It can call malloc().
    assert "tls_get_addr" not in symbols
