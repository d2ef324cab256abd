# SPDX-License-Identifier: GPL-2.0-or-later
"""The service's memory, over hours of new binaries and under mixed faults."""

import os
import signal
import statistics
import time

import pytest
from harness import build_workload, print_table
from harness.faults import (
    HONEST,
    assert_honest,
    faults_of,
    install_tools,
    record_script,
    shell,
    under_load,
)
from harness.service_guest import (
    GROUPS,
    kernel_kib,
    mount_groups,
    sizes_kib,
    start_service,
    start_sink,
    stop_service,
)

pytestmark = pytest.mark.full
FAULT_MINUTES = float(os.environ.get("EHPROF_TEST_SOAK_MINUTES", 30))
MAX_GROWTH = 0.05

# Every 10 s, a binary that was never seen runs in a new unit and is deleted: one with
# symbols, a stripped and static one, or one with no unwind tables. Beside them stay
# 40 in 4 units, whose addresses together are more than the service keeps.
NEW_BINARIES = f"""n=0
    for i in $(seq 40); do
        group={GROUPS}/old$((i % 4)).service; mkdir -p $group; cp $1 old$i
        (echo 0 >$group/cgroup.procs; exec ./old$i doze 7) &
    done
    cp $2 static
    while n=$((n + 1)); do
        group={GROUPS}/unit$n.service; mkdir $group
        source=old1; [ $((n % 10)) != 5 ] || source=static
        set -- ./new$n work 16
        if [ $((n % 60)) = 1 ]; then
            source=/vm/busybox/busybox
            set -- ./busybox$n awk 'BEGIN {{ while (i++ < 60000); }}'
        fi
        cp $source $1; (echo 0 >$group/cgroup.procs; exec "$@")
        rm $1; rmdir $group; echo $n >>binaries
        usleep 9600000
    done"""


def memory_kib(text):
    sizes = sizes_kib(text)
    return {"kernel": kernel_kib(sizes), "reader": sizes["RssAnon"]}


@pytest.mark.guest(icount=True, memory_mib=192)
def test_memory_stays_flat_over_two_hours_of_new_binaries(vm):
    """In the guest's time, which skips what is idle. Its size makes caches small."""
    mount_groups(vm)
    start_sink(vm)
    service = start_service(vm)
    programs = [build_workload("crowd"), build_workload("crowd", "-static", "-s")]
    vm.start([*shell(NEW_BINARIES), "load", *programs])
    # The readings fall at every point of an interval.
    watch = f"""for i in $(seq 16); do
        usleep 37500000; cat /proc/meminfo /proc/{service.pid}/status; echo @; done"""
    rows = []
    for minutes in range(10, 121, 10):
        texts = vm.run(shell(watch), timeout=1800).stdout.split("@")[:-1]
        sizes = [memory_kib(text) for text in texts]
        medians = [statistics.median(size[what] for size in sizes) for what in sizes[0]]
        rows.append([minutes, *medians])
    assert len(vm.read("/tmp/binaries").split()) > 650
    log = stop_service(service)
    header = ["Minutes", "Kernel KiB", "Reader KiB"]
    print_table("The median of each ten minutes", header, rows)
    assert "level=info msg=delivering" in log and "cannot deliver" not in log
    for early, last in zip(rows[1][1:], rows[-1][1:], strict=True):
        assert last <= early * (1 + MAX_GROWTH), rows


def test_memory_stays_flat_under_faults(vm):
    install_tools(vm)
    flags = ["-F", 499, "--interval", 10, "--spool", "memory", "--output-dir", "out"]
    service = vm.start(["ehprof", "serve", *flags])
    service.wait_for("msg=started")
    # Running out of memory would empty the caches whose growth is being watched.
    faults = [text for name, text in faults_of(vm).items() if name != "memory_pressure"]
    sizes, deadline = [], time.monotonic() + 60 * FAULT_MINUTES
    while time.monotonic() < deadline:
        fault = faults[len(sizes) % len(faults)]
        vm.run(shell(under_load(fault)), timeout=900)
        assert not vm.kernel_faults()
        text = vm.run(shell(f"cat /proc/meminfo /proc/{service.pid}/status")).stdout
        sizes.append(memory_kib(text))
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
