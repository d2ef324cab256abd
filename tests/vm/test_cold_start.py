# SPDX-License-Identifier: GPL-2.0-or-later
"""Stacks are whole from a capture's first sample, before any table is loaded."""

import json

import pytest
from harness import record
from harness.cold_start import hard_stacks, shell_words, whole_share
from harness.kernels import slowdown
from harness.truth import STARTUP, assert_true_stacks

pytestmark = pytest.mark.guest(icount=True)

MS = 300
WORK = "work;(?:[^;]+;)*"
ON_ALTERNATE_STACK = f"interrupted;(?:[^;]+;)+handler;(?:{WORK})?"


def assert_whole(vm, *arguments):
    hz = 997 // slowdown(vm)
    profile = record(vm, "-F", hz, "--stats", "/tmp/stats", *arguments)
    stats = json.loads(vm.read("/tmp/stats"))
    assert not any(stats["drops"].values()), profile.summary
    assert whole_share(stats) >= 0.995, f"{profile.summary}{profile.cut}"
    return profile


def test_deep_stack_of_large_frames(vm):
    command = hard_stacks(vm.arch, MS * slowdown(vm))["deep"]
    profile = assert_whole(vm, "--", *command).through("work")
    pattern = f"{STARTUP}(?:main;)?(?:descend;){{300}}{WORK}"
    assert_true_stacks(profile, [pattern], "spin")


@pytest.mark.packages("perl-base")
@pytest.mark.full
def test_recursive_perl(vm):
    profile = assert_whole(vm, "--", *hard_stacks(vm.arch, MS * slowdown(vm))["perl"])
    assert profile.where(lambda s: s.frames.count("Perl_pp_sort") == 15).total


@pytest.mark.parametrize("kind", ["handler", "thread_handler"])
def test_copy_leaves_an_alternate_signal_stack(vm, kind):
    """The reader is stopped meanwhile, so that every sample is a stack copy."""
    program, *_ = hard_stacks(vm.arch, 0)["handler"]
    command = shell_words([program, kind, 60 * slowdown(vm)])
    script = f"kill -STOP $PPID; {command}; kill -CONT $PPID"
    profile = assert_whole(vm, "--", "sh", "-c", script).through("handler")
    root = f"{STARTUP}main;" if kind == "handler" else "(?:[^;]+;){1,2}"
    assert_true_stacks(profile, [root + ON_ALTERNATE_STACK], "spin")
    assert json.loads(vm.read("/tmp/stats"))["in_kernel"] < profile.total / 4
