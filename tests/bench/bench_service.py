# SPDX-License-Identifier: GPL-2.0-or-later
"""The service's memory and CPU on a busy guest, beside perf, and over time.

The guest counts instructions: one is a nanosecond, so its CPU runs at 1 GHz.
"""

from __future__ import annotations

import re
import signal

from harness import Guest, Job, Options, build_workload, print_table
from harness.service import parse_metrics

MIB = 2**20
UNITS = 20
PROGRAMS = [
    "python3 -c 'import json\nwhile True: json.dumps(list(range(999)))'",
    "perl -e '$h{$i++ % 999} = sprintf(q(%x), $i) while 1'",
    "bash -c 'while :; do x=$((x + 1)); done'",
    "gzip -c /dev/urandom",
    "openssl dgst /dev/zero",
]
SINK = """
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response_only(200)
        self.send_header("Content-Length", "0")
        self.end_headers()
server = ThreadingHTTPServer(("127.0.0.1", 4040), Handler)
print("ready", flush=True)
server.serve_forever()
"""


def start_service(vm: Guest, *flags: object) -> Job:
    to = ["--pyroscope", "http://127.0.0.1:4040", "--spool", "/tmp/spool"]
    job = vm.start(["ehprof", "serve", *to, *flags])
    job.wait_for("msg=started")
    return job


def start_crowd(vm: Guest) -> list[Job]:
    """200 processes in 20 units, each of which has a binary of its own."""
    jobs = []
    for unit in range(UNITS):
        group, others = f"/tmp/groups/system.slice/unit{unit}.service", PROGRAMS[unit:]
        script = f"""mkdir -p {group}; echo $$ >{group}/cgroup.procs
            cp {build_workload("crowd")} /tmp/crowd{unit}
            {others[0] + " >/dev/null &" if others else ""}
            /tmp/crowd{unit} stay {9 if others else 10}"""
        jobs.append(vm.start(["nice", "-n", 19, "sh", "-c", script]))
    return jobs


def cpu_seconds(vm: Guest, pid: int) -> float:
    lines = vm.run(f"cat /proc/{pid}/task/*/schedstat").stdout.splitlines()
    return sum(int(line.split()[0]) for line in lines) / 1e9


def private_mib(vm: Guest, pid: int) -> float:
    """Memory that no file backs, with every page that relocation has written."""
    text = vm.run(["cat", f"/proc/{pid}/status"]).stdout
    return int(re.findall(r"RssAnon:\s*(\d+)", text)[0]) / 1024


def uptime(vm: Guest) -> float:
    return float(vm.run(["cat", "/proc/uptime"]).stdout.split()[0])


def metrics(vm: Guest) -> dict[str, float]:
    url = "http://127.0.0.1:6060/metrics"
    return parse_metrics(vm.run(["busybox", "wget", "-qO-", url]).stdout)


def cpu_shares(vm: Guest, readers: dict[str, Job], after: int) -> dict[str, str]:
    """Each reader's percentage over the minute that starts `after` seconds on."""
    vm.run(["sleep", after], timeout=3600)
    before = {name: cpu_seconds(vm, job.pid) for name, job in readers.items()}
    start = uptime(vm)
    vm.run(["sleep", 60], timeout=3600)
    seconds = uptime(vm) - start
    return {
        name: f"{100 * (cpu_seconds(vm, job.pid) - before[name]) / seconds:.3f}"
        for name, job in readers.items()
    }


def busy_machine(vm: Guest) -> None:
    perf = "exec perf record -q -B -a -e cpu-clock -F 19 -o - >/dev/null"
    readers = {
        "perf record -g": vm.start(f"{perf} -g"),
        "perf record --call-graph dwarf": vm.start(f"{perf} --call-graph dwarf"),
        "ehprof serve --pyroscope URL": start_service(vm),
    }
    crowd = start_crowd(vm)
    early, late = cpu_shares(vm, readers, 60), cpu_shares(vm, readers, 120)
    print_table(
        "200 busy processes at 19 Hz (perf names and sends nothing)",
        ["Reader", "Private MiB", "% of a CPU, second minute", "fifth minute"],
        [
            [name, private_mib(vm, job.pid), early[name], late[name]]
            for name, job in readers.items()
        ],
    )
    vm.run("cat /tmp/groups/system.slice/*/cgroup.procs | xargs kill")
    for job in readers.values():
        job.signal(signal.SIGTERM)
    for job in (*crowd, *readers.values()):
        job.wait()


def long_run(vm: Guest) -> None:
    job = start_service(vm, "--listen", 6060, "--interval", 0.2, "-F", 99)
    program, rows = build_workload("crowd", "-static"), []
    for part in range(1, 6):
        vm.run(f"cp {program} /tmp/brief; /tmp/brief pass 2000", timeout=3600)
        # Long enough for the service to forget the processes that have gone.
        vm.run(["sleep", 30])
        now = metrics(vm)
        rows.append(
            [
                2000 * part,
                int(now["ehprof_intervals_total"]),
                private_mib(vm, job.pid),
                now["ehprof_kernel_memory_bytes cpu-clock"] / MIB,
                len(vm.run(["ls", f"/proc/{job.pid}/fd"]).stdout.split()),
            ]
        )
    job.signal(signal.SIGTERM)
    job.wait()
    header = ["Processes", "Intervals", "Private MiB", "Kernel MiB", "Descriptors"]
    print_table("Short-lived processes, at 99 Hz and 0.2 s an interval", header, rows)


def main() -> None:
    with Guest(Options(icount=True, memory_mib=1024)) as vm:
        vm.run("mkdir /tmp/groups && mount -t cgroup2 none /tmp/groups")
        vm.run("echo 0 >/proc/sys/kernel/sched_autogroup_enabled", check=False)
        vm.start(["python3", "-c", SINK]).wait_for("ready")
        busy_machine(vm)
        long_run(vm)


if __name__ == "__main__":
    main()
