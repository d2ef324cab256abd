# SPDX-License-Identifier: GPL-2.0-or-later
"""What kmod/compat/probe.sh answers for each kernel. No guest is booted."""

import math
import re
import shutil
from pathlib import Path

import pytest
from harness import ROOT, VmError
from harness.kernels import probe_answers
from vmlib.arch import ARCHES
from vmlib.host import run
from vmlib.kernel import find_kernel

FEATURES = "kmod/compat/generated/features.h"
NEVER = (math.inf,)
# The mainline releases that have each thing: the first, and the first without it.
RELEASES = {
    "arm64_cross_call": ((3, 18), (5, 10)),
    "arm64_thread_uw": ((4, 17), NEVER),
    "arm_get_current_stackframe": ((3, 17), (6, 2)),
    "arm_walk_stackframe": ((2, 6), (6, 2)),
    "cgroup_id": ((5, 5), NEVER),
    "cpuhp": ((4, 6), NEVER),
    "d_real_inode": ((4, 6), NEVER),
    "exec_id_apart": (NEVER, NEVER),
    "file_user_path": ((6, 7), NEVER),
    "get_file_rcu": ((6, 7), NEVER),
    "hrtimer_hard": ((5, 4), NEVER),
    "hrtimer_setup": ((6, 13), NEVER),
    "inode_get_ctime": ((6, 6), NEVER),
    "inode_get_mtime": ((6, 7), NEVER),
    "irq_work_interrupt": ((3, 18), NEVER),
    "kernel_nofault": ((5, 8), NEVER),
    "locked_stack_growth": ((6, 5), NEVER),
    "maple_tree": ((6, 1), NEVER),
    "mips_copy_from_user_page": ((3, 16), NEVER),
    "mips_vdso_image": ((4, 4), NEVER),
    "mmap_lock": ((5, 8), NEVER),
    "mono_fast_clock": ((3, 17), NEVER),
    "p4d": ((4, 11), NEVER),
    "raw_copy_from_user": ((4, 12), NEVER),
    "sched_headers": ((4, 11), NEVER),
    "sched_waking": ((4, 3), NEVER),
    "special_mapping": ((3, 16), NEVER),
    "stack_trace_save": ((5, 2), NEVER),
    "switch_preempt": ((4, 4), (5, 18)),
    "switch_state": ((5, 18), NEVER),
    "synchronize_sched": ((2, 6), (4, 20)),
    "task_state_renamed": ((5, 14), NEVER),
    "tracepoint_list": ((3, 15), NEVER),
    "vma_lock_seq": ((6, 4), NEVER),
    "wait_queue_entry": ((4, 13), NEVER),
    "wq_percpu": ((6, 17), NEVER),
    "x86_fsbase": ((4, 7), NEVER),
    "x86_full_entry_frame": ((4, 16), NEVER),
    "x86_old_rsp": ((2, 6), (4, 1)),
    "x86_unwind_start": ((4, 9), NEVER),
    "x86_vdso_image": ((4, 6), NEVER),
}
# Where a tree differs from that, by its source and configuration.
DIFFERENCES = {
    "3.10.0": "d_real_inode irq_work_interrupt mono_fast_clock x86_unwind_start",
    "3.10.108": "",
    "4.1.15": "tracepoint_list",
    "4.4.230": "d_real_inode",
    "4.9.115": "tracepoint_list",
    "4.14.67": "x86_full_entry_frame",
    "4.15.18": "x86_full_entry_frame",
    "4.18.0": "cgroup_id exec_id_apart hrtimer_hard mmap_lock stack_trace_save"
    " synchronize_sched task_state_renamed",
    "4.19.95": "",
    "5.4.84": "",
    "bullseye": "inode_get_ctime",
    "bookworm": "inode_get_ctime locked_stack_growth",
    "bookworm-rt": "inode_get_ctime locked_stack_growth",
    "trixie": "wq_percpu",
    "sid": "",
}


def test_each_answer_is_the_known_one(target):
    kernel = find_kernel(ARCHES[target.arch], target.kernel)
    release = (kernel.headers / "include/generated/utsrelease.h").read_text()
    is_tree = Path(target.kernel).is_dir()
    name = re.findall(r'"(\d+\.\d+\.\d+)', release)[0] if is_tree else target.kernel
    if name not in DIFFERENCES:
        pytest.skip(f"the answers for {name} are not known")
    expected = {
        probe: (first <= kernel.version < end) != (probe in DIFFERENCES[name].split())
        and not re.match(rf"(?!{kernel.arch.kbuild}_)(x86|arm|arm64|mips)_", probe)
        for probe, (first, end) in RELEASES.items()
    }
    assert probe_answers(kernel) == expected


@pytest.fixture
def ask(request, tmp_path):
    """Builds an empty module with the given probes, and returns their header."""
    option = request.config.option
    kernel = find_kernel(ARCHES[option.arch], option.kernel)
    shutil.copytree(ROOT / "kmod/compat", tmp_path / "kmod/compat")
    (tmp_path / "kmod/Kbuild").write_text(
        "obj-m := ehprof.o\nehprof-y := empty.o\ninclude $(src)/compat/probe.mk\n"
    )
    (tmp_path / "kmod/empty.c").write_text(
        '#include <linux/module.h>\nMODULE_LICENSE("GPL");\n'
    )
    make = ["make", "-C", kernel.headers, *kernel.make_args, f"M={tmp_path}/kmod"]

    def answers(probes, *flags):
        (tmp_path / "kmod/compat/probes.sh").write_text(probes)
        run(*make, *flags, "modules")
        return (tmp_path / FEATURES).read_text()

    return answers


def test_hiding_warnings_changes_no_answer(ask):
    probe = "compiles call absent 'int f(void); int f(void) { return absent(); }'"
    assert "#define HAVE_CALL 0" in ask(probe, "KCFLAGS=-w")
    with pytest.raises(VmError, match="no probe can be trusted"):
        ask(f"{probe}\n", "KCFLAGS=--no-warnings")


@pytest.mark.parametrize(
    "fault", ["#include <linux/no_such_header.h>", "int other = not_declared;"]
)
def test_a_probe_that_fails_for_another_reason_stops_the_build(ask, tmp_path, fault):
    question = "void *probe = asked_about;"
    with pytest.raises(VmError, match="faulty failed for another reason") as error:
        ask(
            f"compiles plain asked_about '{question}'\n"
            f"compiles faulty asked_about '{question}\n{fault}'\n"
        )
    assert "probe plain" not in str(error.value)
    assert not (tmp_path / FEATURES).exists()
