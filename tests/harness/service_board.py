# SPDX-License-Identifier: GPL-2.0-or-later
"""The service on a router with 32 MiB, pushing to a receiver on the host."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from vmlib import router
from vmlib.arch import ARCHES
from vmlib.kernel import find_kernel

from . import HOST_ADDRESS, Folded, Guest, Options, Reader, build_workload
from .receiver import Receiver, Series
from .service_guest import sizes_kib, start_service, stop_service

# 250 million instructions a second. The load leaves no idle time, which would pass
# in real time.
BOARD = Options(
    "mips",
    small=True,
    cpus=1,
    memory_mib=32,
    network=True,
    qemu_args=["-icount", "shift=2"],
)
SPOOL = "/var/lib/ehprof/pyroscope"
# The router's own programs get a twentieth of the CPU. The rest goes to no-ops under
# stacks that do not repeat, which are cheap to emulate and dear to profile.
LOAD = """cd /tmp; mkdir www; seq 2000 >www/page; httpd -p 8080 -h /tmp/www
    nice -n 13 lua -e 'while true do local t = {}
        for i = 1, 300 do t[i] = string.format("%x", i * 7919 % 1000) end
        table.sort(t); table.concat(t):gsub("%d+", tonumber) end' &
    nice -n 15 sh -c 'while :; do
        wget -qO- http://127.0.0.1:8080/page | sort -r | gzip | sha256sum
        awk "{ h[\\$1 % 99] = sprintf(\\"%x\\", \\$1) }" www/page; done' >/dev/null &
    exec $0 stay 2"""


@dataclass
class BoardRun:
    series: list[Series]
    log: str
    spool_was_written: bool
    peak_kib: int
    resident_kib: list[int]  # the most that was seen in each minute
    module_kib: int

    def named(self, folder: Path) -> Folded:
        """All that was pushed, named from the router's build tree."""
        reader, raw, named = Reader(), folder / "raw", folder / "named"
        raw.mkdir()
        named.mkdir()
        counts: Counter[str] = Counter()
        for series in self.series:
            program = series.labels["service_name"]
            counts[program] += 1
            (raw / f"{program}-{counts[program]}.pb").write_bytes(series.raw)
        kernel = find_kernel(ARCHES[BOARD.arch]).headers
        trees = ["--debug-dir", router.output_folder(), "--debug-dir", kernel]
        reader("symbolize", *trees, "-o", named, raw)
        lines = []
        for program in counts:
            files = named.glob(f"{program}-[0-9]*")
            text = reader("report", "-f", "folded", *files).stdout
            lines += [f"{program};{line}" for line in text.splitlines()]
        return Folded.parse("\n".join(lines), self.log)


def run_board(minutes: int) -> BoardRun:
    """With default settings."""
    crowd = build_workload("crowd", "-s", arch=BOARD.arch)
    with Receiver() as receiver, Guest(BOARD) as vm:
        vm.start(["sh", "-c", LOAD, crowd])
        service = start_service(vm, url=f"http://{HOST_ADDRESS}:{receiver.server_port}")
        # Adding or removing a file would set the folder's time.
        made = vm.run(f"stat -c %Y {SPOOL}").stdout
        look = f"sleep 4; cat /proc/{service.pid}/status"
        resident = []
        for _ in range(minutes):
            sizes = [sizes_kib(vm.run(look, timeout=600).stdout) for _ in range(15)]
            resident.append(max(size["VmRSS"] for size in sizes))
        log = stop_service(service)
        written = vm.run(f"stat -c %Y {SPOOL}").stdout != made
        code = int(vm.run("grep ^ehprof /proc/modules").stdout.split()[1])
        assert not vm.kernel_faults()
    capture = int(re.findall(r"peak_kernel_memory_bytes=(\d+)", log)[0])
    module_kib = (code + capture) // 1024
    return BoardRun(
        receiver.series, log, written, sizes[-1]["VmHWM"], resident, module_kib
    )
