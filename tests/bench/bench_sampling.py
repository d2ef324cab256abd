# SPDX-License-Identifier: GPL-2.0-or-later
"""What a sample costs the whole machine, in guest instructions, beside perf.

The guest has one CPU, on which a nanosecond is an instruction. So the time that
a profiler adds to a fixed piece of work is all that it ran, its reader included.
"""

import json

from harness import Guest, Options, build_workload, print_table

MILLIONS = 1500
EHPROF = "ehprof record --no-dwarf --stats /tmp/stats -o /tmp/out.pb.gz -F {hz}"
PERF = "perf record -q -B -N --no-bpf-event -e cpu-clock -o /tmp/perf.data -F {hz}"


class Bench:
    def __init__(self, vm):
        self.vm = vm
        self.plain = build_workload("fixed_work")
        self.framed = build_workload("fixed_work", "-fno-omit-frame-pointer")
        self.alone = {}
        self.millions = MILLIONS

    def time(self, prefix, work):
        return int(self.vm.run(f"SETTLE=1 {prefix} {work}", timeout=1800).stdout)

    def added(self, prefix, work):
        if work not in self.alone:
            self.alone[work] = self.time("", work)
        took = self.time(f"{prefix} --", work)
        return took - self.alone[work], took

    def per_sample(self, tool, frames=32, processes=1, hz=997, program=None):
        work = f"{program or self.plain} {frames} {processes} {self.millions}"
        added, took = self.added(tool.format(hz=hz), work)
        return round(added / (took / 1e9 * hz))

    def stats(self):
        return json.loads(self.vm.read("/tmp/stats"))

    def perf_bytes(self):
        size = int(self.vm.run("stat -c %s /tmp/perf.data").stdout)
        text = self.vm.run("perf report --stats -i /tmp/perf.data").stdout
        return size // int(text.split("SAMPLE events:")[1].split()[0])


def compare(bench):
    ours = bench.per_sample(EHPROF)
    stats = bench.stats()
    framed = bench.per_sample(f"{PERF} -g", program=bench.framed)
    framed_bytes = bench.perf_bytes()
    dwarf = bench.per_sample(f"{PERF} --call-graph dwarf")
    ring_bytes = stats["ring_bytes"] // stats["samples"]
    print_table(
        "A 32-frame sample at 997 Hz",
        ["Profiler", "Instructions", "Times perf -g", "Bytes"],
        [
            ["ehprof", ours, ours / framed, ring_bytes],
            ["perf record -g, with frame pointers", framed, 1.0, framed_bytes],
            [
                "perf record --call-graph dwarf",
                dwarf,
                dwarf / framed,
                bench.perf_bytes(),
            ],
        ],
    )


def growth(bench):
    cases = {
        "320 frames": {"frames": 320},
        "10 processes": {"processes": 10},
        "9,970 Hz": {"hz": 9970},
    }
    bench.millions //= 3
    rows = []
    for name, case in cases.items():
        cost = bench.per_sample(EHPROF, **case)
        rows.append([name, cost, bench.stats()["longest_interrupt_ns"]])
    print_table("Ten times more", ["Case", "Instructions", "Longest interrupt"], rows)


def switches(bench):
    thousands = 40
    work = f"{bench.plain} 0 2 {thousands}"
    tools = {
        "ehprof record -e off-cpu": f"{EHPROF.format(hz=997)} -e off-cpu",
        "perf record -g -e context-switches -c 1": (
            "perf record -q -B -N --no-bpf-event -g -e context-switches -c 1"
            " -o /tmp/perf.data"
        ),
    }
    rows = [
        [name, bench.added(tool, work)[0] // (thousands * 1000)]
        for name, tool in tools.items()
    ]
    rows.append(["The round itself", bench.alone[work] // (thousands * 1000)])
    print_table("A context switch in a storm", ["Profiler", "Instructions"], rows)


with Guest(Options(icount=True)) as guest:
    for part in (compare, growth, switches):
        part(Bench(guest))
