# SPDX-License-Identifier: GPL-2.0-or-later
"""What huge and restless perf maps cost the reader, on the host."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from harness import print_table
from harness.oracles import tool

SECONDS = 30
ADDRESS = "10000000"
LINE = f"{ADDRESS} 200 sampled\n"


def write_large(path: Path, megabytes: int = 26) -> None:
    lines = range(megabytes * 1_000_000 // 64)
    text = "".join(f"{0x20000000 + 64 * i:x} 40 {i:051}\n" for i in lines)
    path.write_text(text + LINE)


def write_sparse(path: Path) -> None:
    path.write_text(LINE)
    os.truncate(path, 1_000_000_000)


def write_small(path: Path) -> None:
    path.write_text(LINE)


def measure(count: int, write: Callable[[Path], None], touch: bool) -> list[object]:
    """The processes all hard-link one map, which may be touched each second."""
    name_cost = tool("name_cost")
    with ExitStack() as cleanup:
        pids, maps = [], []
        for _ in range(count):
            child = cleanup.enter_context(subprocess.Popen(["sleep", "infinity"]))
            cleanup.callback(child.kill)
            pids.append(str(child.pid))
            maps.append(Path(f"/tmp/perf-{child.pid}.map"))
            cleanup.callback(maps[-1].unlink, missing_ok=True)
        write(maps[0])
        for path in maps[1:]:
            path.hardlink_to(maps[0])
        maps[0].touch()
        command = [str(name_cost), str(SECONDS), ADDRESS, *pids]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as reader:
            while touch and reader.returncode is None:
                maps[0].touch()
                with suppress(subprocess.TimeoutExpired):
                    reader.wait(1)
            cpu_us, kib, named = map(int, reader.communicate()[0].split())
    return [f"{cpu_us / SECONDS / 1e6:.2%}", round(kib / 1024), f"{named} of {count}"]


def main() -> None:
    cases = {
        "30 processes, a line each": (30, write_small, False),
        "30 processes, 26 MB each": (30, write_large, False),
        "The same, touched each second": (30, write_large, True),
        "1,000 MB, sparse, touched each second": (1, write_sparse, True),
    }
    rows = [[name, *measure(*case)] for name, case in cases.items()]
    header = ["Perf maps", "Of one CPU", "Peak MiB", "Named"]
    print_table(f"The first {SECONDS} seconds of reading names", header, rows)


if __name__ == "__main__":
    main()
