# SPDX-License-Identifier: GPL-2.0-or-later
"""The service under mixed faults, for $EHPROF_TEST_SOAK_MINUTES (30)."""

import os
import re
import signal
import statistics
import time

import pytest
from harness import print_table
from harness.faults import (
    HONEST,
    assert_honest,
    faults_of,
    install_tools,
    record_script,
    shell,
    under_load,
)

pytestmark = pytest.mark.full
MINUTES = float(os.environ.get("EHPROF_TEST_SOAK_MINUTES", 30))
MAX_GROWTH = 0.05


def memory_kib(vm, pid):
    text = vm.run(shell(f"cat /proc/meminfo /proc/{pid}/status")).stdout
    sizes = {key: int(kib) for key, kib in re.findall(r"(\w+):\s*(\d+) kB", text)}
    kernel = sum(sizes[key] for key in ("SUnreclaim", "VmallocUsed", "Percpu"))
    return {"kernel": kernel, "reader": sizes["RssAnon"]}


def test_memory_stays_flat(vm):
    install_tools(vm)
    flags = ["-F", 499, "--interval", 10, "--spool", "memory", "--output-dir", "out"]
    service = vm.start(["ehprof", "serve", *flags])
    service.wait_for("msg=started")
    # Running out of memory would empty the caches whose growth is being watched.
    faults = [text for name, text in faults_of(vm).items() if name != "memory_pressure"]
    sizes, deadline = [], time.monotonic() + 60 * MINUTES
    while time.monotonic() < deadline:
        fault = faults[len(sizes) % len(faults)]
        vm.run(shell(under_load(fault)), timeout=900)
        assert not vm.kernel_faults()
        sizes.append(memory_kib(vm, service.pid))
    service.signal(signal.SIGTERM)
    assert not service.wait().returncode

    quarter = len(sizes) // 4
    parts = [sizes[i * quarter : (i + 1) * quarter] for i in range(4)]
    medians = {
        what: [statistics.median(size[what] for size in part) for part in parts]
        for what in sizes[0]
    }
    rows = [[what, *values] for what, values in medians.items()]
    print_table(f"KiB by quarter, over {len(sizes)} faults", ["", *"1234"], rows)
    # The first quarter fills the caches.
    for _, second, _, last in medians.values():
        assert last <= second * (1 + MAX_GROWTH), medians
    assert_honest(record_script(vm, HONEST)[0])
