# SPDX-License-Identifier: GPL-2.0-or-later
"""What bounds one interrupt, and all of them together. Time counts instructions."""

import pytest
from harness import print_table
from harness.faults import install, record_script

pytestmark = [
    pytest.mark.full,
    pytest.mark.arch("x86_64"),
    pytest.mark.guest(icount=True),
]
KINDS = ["registers", "faults", "lookups", "states", "numbers", "divisions"]
KINDS += ["loads", "cached"]
MOST_INSTRUCTIONS = 3_000_000


@pytest.fixture(autouse=True)
def _costly(vm):
    if "KASAN" in vm.kernel.config:
        pytest.skip("the checkers multiply every count")
    install(vm, {"costly": ["costly"]})


@pytest.mark.parametrize("kind", KINDS)
def test_worst_case_stack_stays_within_the_bound(vm, kind):
    profile, stats = record_script(vm, f"costly {kind} 120", "-F", 97)
    longest = stats["longest_interrupt_ns"]
    print_table("Longest interrupt", ["Stack", "Instructions"], [[kind, longest]])
    assert profile.through(kind, kind).total and stats["cache_misses"], profile
    assert longest <= MOST_INSTRUCTIONS


def test_rate_backs_off_and_weights_stay_true(vm):
    flags = ["-F", 9999, "--max-overhead", 1]
    profile, stats = record_script(vm, "two_shares 1", *flags)
    assert stats["backed_off"] > 0.25 * stats["taken"]
    assert "backed off" in profile.summary
    assert stats["interrupt_ns"] <= 1.5 * 0.01 * 1e9
    assert profile.total == pytest.approx(9999, rel=0.1)
    assert profile.share("heavy") == pytest.approx(0.75, abs=0.05)
