# SPDX-License-Identifier: GPL-2.0-or-later
"""The rule cache, kernel memory and the wait for names, on real programs.

The guest counts instructions, so a nanosecond here is one of them.
"""

import json

from harness import ROOT, Guest, Options, print_table

QUERY = (
    "create table t as with recursive n(i) as (select 1 union all select i + 1"
    " from n limit 300000) select i, hex(i * 7919 % 10007) h from n;"
    " create index x on t(h); select count(distinct h) from t;"
)
SOURCES = f"{ROOT}/user/util/map.c {ROOT}/user/util/text.c"
PROGRAMS = {
    "clang": f"cd /tmp && clang -O2 -D_GNU_SOURCE -I{ROOT}/user -S {SOURCES}",
    "sqlite3": f"sqlite3 :memory: '{QUERY}'",
}
NOW = "date +%s%N"


def run(vm, name, command):
    vm.write("/tmp/work", f"{command} >/dev/null\n{NOW}\n")
    options = "--stats /tmp/stats -o /tmp/out.pb.gz"
    # The counters are written just after the profile.
    written = "date -r /tmp/stats +%s%N"
    times = vm.run(f"ehprof record {options} -- sh /tmp/work; {written}", timeout=3000)
    ended, named = map(int, times.stdout.split())
    stats = json.loads(vm.read("/tmp/stats"))

    perf = "perf record -q -B -N --no-bpf-event -e cpu-clock -F 997 -o /tmp/perf.data"
    vm.run(f"{perf} --call-graph dwarf -- sh /tmp/work", timeout=3000)
    script = "perf script --no-inline -i /tmp/perf.data >/dev/null"
    times = vm.run(f"{NOW}; {script}; {NOW}", timeout=3000)
    began, done = map(int, times.stdout.split())
    return [
        name,
        stats["samples"],
        100 * stats["complete"] / stats["samples"],
        100 * (1 - stats["cache_misses"] / stats["user_frames"]),
        stats["longest_interrupt_ns"],
        stats["peak_kernel_bytes"] / 2**20,
        (named - ended) / 1e6,
        (done - began) / 1e6,
    ]


with Guest(Options(icount=True, memory_mib=2048)) as guest:
    print_table(
        "Real programs at 997 Hz",
        [
            "Program",
            "Samples",
            "Complete %",
            "Cache hits %",
            "Longest interrupt",
            "Kernel MiB",
            "End to profile, ms",
            "perf script, ms",
        ],
        [run(guest, name, command) for name, command in PROGRAMS.items()],
    )
