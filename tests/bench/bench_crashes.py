# SPDX-License-Identifier: GPL-2.0-or-later
"""What a loop of 100 crashes a second costs the machine, with and without reports.

The guests count instructions: one is a nanosecond, so their CPU runs at 1 GHz. A job of
the lowest priority gets all that the loop and the service leave. Arguments name guests.
"""

from __future__ import annotations

import sys

from harness import Guest, Options, build_workload, print_table
from harness.service_guest import stop_service

CRASHES = 500
SERVICES = {
    "No service": None,
    "ehprof serve, blind to crashes": "off",
    "ehprof serve": "/tmp/crashes",
}


def measure(arch: str) -> None:
    program = build_workload("crashes", "-static", "-s", arch=arch)
    rows: list[list[object]] = []
    with Guest(Options(arch, icount=True, small=arch != "x86_64")) as vm:
        vm.run(f"cp {program} /tmp/crashes-app; cp /vm/bin/ehprof /tmp/ehprof")
        for name, folder in SERVICES.items():
            job = None
            if folder:
                flags = ["--output-dir", "/tmp/out", "--crash-dir", folder]
                flags += ["--snapshot-on", "none"] * (folder == "off")
                job = vm.start(["/tmp/ehprof", "serve", *flags])
                job.wait_for("msg=started")
            done = vm.run(["/tmp/crashes-app", "loop", CRASHES], timeout=1800)
            if job:
                stop_service(job)
            stored = vm.run("cat /tmp/crashes/* | wc -c").stdout
            rows.append([name, float(done.stdout), int(stored)])
    title = f"{arch}: {CRASHES} crashes in {CRASHES // 100} s"
    print_table(title, ["", "Million no-ops a second", "Bytes of reports"], rows)


if __name__ == "__main__":
    for guest in sys.argv[1:] or ["x86_64", "mips"]:
        measure(guest)
