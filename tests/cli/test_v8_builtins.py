# SPDX-License-Identifier: GPL-2.0-or-later
"""The rules for V8's builtins give the callers that single steps show."""

import platform
import shutil

import pytest
from harness.oracles import counts_in, output_of, tool
from harness.programs import WORKLOADS

# The flags and the rounds after which each tier of V8 runs the script.
TIERS = {
    "interpreter": (["--jitless"], 20),
    "baseline": (["--always-sparkplug", "--no-opt"], 20),
    "optimized": (["--no-concurrent-recompilation"], 20000),
}


@pytest.mark.full
@pytest.mark.parametrize("tier", TIERS)
def test_callers_of_builtins_are_true(tier):
    if platform.machine() != "x86_64" or not shutil.which("node"):
        pytest.skip("needs Node.js on x86-64")
    flags, rounds = TIERS[tier]
    script = WORKLOADS / "runtimes/builtins.js"
    summary, *places = output_of(
        tool("oracle_builtins"), 25000, "node", *flags, script, rounds
    )
    print(tier, summary)
    counts = counts_in(summary)
    assert counts["steps"] > 5000
    assert not counts["wrong"], places
    assert counts["cut"] < 0.05 * counts["steps"], places
