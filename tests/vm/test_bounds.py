# SPDX-License-Identifier: GPL-2.0-or-later
"""What bounds one interrupt, and all of them together. Time counts instructions."""

import pytest
from harness import print_table
from harness.added_cost import COSTLY_KINDS
from harness.faults import install, record_script

pytestmark = [
    pytest.mark.full,
    pytest.mark.arch("x86_64"),
    pytest.mark.guest(icount=True),
]
MOST_INSTRUCTIONS = 250_000


@pytest.fixture(autouse=True)
def _costly(vm):
    if "KASAN" in vm.kernel.config:
        pytest.skip("the checkers multiply every count")
    install(vm, {"costly": ["costly"]})


@pytest.mark.parametrize("kind", COSTLY_KINDS)
def test_worst_case_stack_stays_within_the_bound(vm, kind):
    profile, stats = record_script(vm, f"costly {kind} 120", "-F", 97)
    longest = stats["longest_interrupt_ns"]
    print_table("Longest interrupt", ["Stack", "Instructions"], [[kind, longest]])
    assert profile.through("bottom").total and stats["cache_misses"], profile
    # The lower bound shows that the stack did spend the budget.
    assert MOST_INSTRUCTIONS / 4 <= longest <= MOST_INSTRUCTIONS


@pytest.mark.parametrize("kind", ["registers", "cached", "states", "rotations"])
def test_reader_finishes_what_the_budget_cuts(vm, kind):
    profile, _ = record_script(vm, f"costly {kind} 120", "-F", 97)
    deep = profile.through("bottom")
    assert deep.total and deep.share("descend", *[kind] * 1000, "bottom") == 1, profile


def test_plain_stack_of_1000_frames_is_finished_in_the_interrupt(vm):
    install(vm, {"fixed_work": ["fixed_work"]})
    profile, stats = record_script(vm, "fixed_work 1000 1 200", "-F", 199)
    assert profile.through("rounds").complete_share == 1, profile.cut
    assert stats["in_kernel"] > 0.5 * stats["samples"], stats


def test_rate_backs_off_and_weights_stay_true(vm):
    flags = ["-F", 9999, "--max-overhead", 1]
    profile, stats = record_script(vm, "two_shares 1", *flags)
    assert stats["backed_off"] > 0.25 * stats["taken"]
    assert "backed off" in profile.summary
    assert stats["interrupt_ns"] <= 1.5 * 0.01 * 1e9
    assert profile.total == pytest.approx(9999, rel=0.1)
    assert profile.share("heavy") == pytest.approx(0.75, abs=0.05)
