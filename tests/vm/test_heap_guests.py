# SPDX-License-Identifier: GPL-2.0-or-later
"""The heap library on each CPU, in programs that have no symbols or unwind tables."""

import pytest
from harness import build_workload
from harness.heap import MIB, by_leaf
from harness.pprof import Pprof
from harness.programs import WORKLOADS
from vmlib.arch import ARCHES
from vmlib.host import run
from vmlib.router import PACKAGE_FLAGS, sstrip
from vmlib.sysroot import musl_sysroot

BARE = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
RECORD = ["ehprof", "record", "-e", "heap", "-o", "heap.pb.gz"]


def build_stripped(source, arch, folder):
    """Writes `program` as a board has it, and gives the file with the symbols."""
    whole = folder / "whole/program"
    whole.parent.mkdir()
    if arch == "mips":
        gcc = musl_sysroot(ARCHES[arch]) / "gcc"
        run(gcc, *PACKAGE_FLAGS, "-w", "-o", whole, WORKLOADS / source)
        (folder / "program").write_bytes(sstrip(whole.read_bytes()))
        (folder / "program").chmod(0o755)
    else:
        whole.write_bytes(build_workload(source, *BARE, "-w", arch=arch).read_bytes())
        run(f"{ARCHES[arch].cross_compile}strip", "-o", folder / "program", whole)
    return whole


def named(ehprof, folder, whole):
    ehprof("report", "--binary", whole, "-o", "named.pb.gz", "heap.pb.gz", cwd=folder)
    return Pprof.decode((folder / "named.pb.gz").read_bytes())


def callers(profile, leaf):
    stacks = [sample.names for sample in profile.samples if sample.names[-1] == leaf]
    assert stacks and not any("truncated" in str(names[0]) for names in stacks), stacks
    return {tuple(names[names.index("main") : -1]) for names in stacks}


@pytest.mark.smoke
def test_a_leak_in_stripped_code_is_blamed_on_its_function(
    vm, ehprof, target, tmp_path
):
    whole = build_stripped("heaps.c", target.arch, tmp_path)
    vm.run([*RECORD, "--heap-rate", "32K", "--", "./program", "leak", 500])
    profile = named(ehprof, tmp_path, whole)
    in_use = by_leaf(profile)
    assert in_use["lose"] >= 0.95 * in_use.total(), in_use
    assert by_leaf(profile, "alloc_space")["borrow"] == pytest.approx(8 * MIB, rel=0.3)
    assert callers(profile, "lose") == {("main", "leak")}


@pytest.mark.full
@pytest.mark.arch(*ARCHES, each=True)
def test_each_way_to_allocate_is_counted_on_each_cpu(vm, ehprof, target, tmp_path):
    whole = build_stripped("heaps.c", target.arch, tmp_path)
    steps = ["threads", 200, "forms", "family", "other-frees"]
    vm.run([*RECORD, "--heap-rate", "32K", "--", "./program", *steps])
    profile = named(ehprof, tmp_path, whole)
    in_use = by_leaf(profile)
    sites = {name: size // MIB for name, size in in_use.items() if size >= MIB}
    forms = """realloc failed_realloc memalign aligned_alloc posix_memalign mmap
        trimmed_mmap mremap"""
    expected = {"by_malloc": 10, "by_calloc": 2, "by_valloc": 2}
    assert sites == expected | {f"by_{name}": 1 for name in forms.split()}
    assert by_leaf(profile, "alloc_space")["other_frees"] == 2 * MIB
    assert callers(profile, "by_mremap") == {("main", "forms")}


@pytest.mark.full
@pytest.mark.arch(*ARCHES, each=True)
def test_an_exception_passes_through_new(vm, workload, tmp_path):
    program = workload("heap_plugin.cc", "-std=c++17")
    vm.run([*RECORD, "--heap-rate", "32K", "--", program])
    in_use = by_leaf(Pprof.decode((tmp_path / "heap.pb.gz").read_bytes()))
    assert (in_use["by_new"], in_use["by_aligned"], in_use["deleted"]) == (MIB, MIB, 0)
