# SPDX-License-Identifier: GPL-2.0-or-later
"""The walker's native speed beside libunwind's, on one 32-frame stack."""

from harness import print_table
from harness.oracles import output_of, tool

# Our measure, its peer's, and how many times faster ours must be.
PAIRS = [
    ("warm", "unw_backtrace", 1),
    ("uncached", "unw_step", 3),
    ("uncached", "unw_step_uncached", 3),
]


def main() -> None:
    rows = (line.split() for line in output_of(tool("unwind_speed")))
    ns = {name: float(time) for name, _, time in rows}
    if "unw_step" not in ns:
        raise SystemExit("no libunwind to compare with: install libunwind8")
    print_table(
        "Nanoseconds of CPU time a frame",
        ["Frame", "ehprof", "Peer", "Peer's time", "Times faster", "Target"],
        [
            (ours, ns[ours], peer, ns[peer], ns[peer] / ns[ours], target)
            for ours, peer, target in PAIRS
        ],
    )


if __name__ == "__main__":
    main()
