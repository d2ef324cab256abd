# SPDX-License-Identifier: GPL-2.0-or-later
"""What the interrupt spends on a sample of 30 script frames, each of another function.

The guest counts instructions, so a nanosecond here is one of them.
"""

import json
import sys

from harness import Guest, Options, print_table
from harness.java import TIERS, guest_java

FRAMES = 30
# A function's text, the innermost one's body, and the main program.
LANGUAGES = {
    "lua5.4": (
        "function {}() {}() end",
        "local x while true do x = 1 end",
        "print('warm') io.stdout:flush() {}()",
    ),
    "python3": (
        "def {}():\n {}()",
        "while True: pass",
        "print('warm', flush=True); {}()",
    ),
    "ruby": ("def {}() {}() end", "nil while true", "$stdout.syswrite 'warm\n'; {}()"),
    "php": ("function {}() {{ {}(); }}", "while (true);", "echo 'warm\n'; {}();"),
    "perl": ("sub {} {{ {}() }}", "1 while 1", "syswrite STDOUT, 'warm\n'; {}();"),
    "node": ("function {}() {{ {}(); }}", "for (;;);", "console.log('warm'); {}();"),
}


def source(program: str) -> str:
    function, loop, start = LANGUAGES[program]
    names = [f"level_{depth}" for depth in range(FRAMES - 1)]
    lines = [function.format(names[0], "LOOP").replace("LOOP()", loop)]
    lines += [function.format(*pair) for pair in zip(names[1:], names, strict=False)]
    return "\n".join(["<?php" * (program == "php"), *lines, start.format(names[-1])])


def command(vm: Guest, program: str) -> list[object]:
    if program == "java":
        # The module only copies its frames, so one method serves for all.
        return guest_java(vm, *TIERS["c1"], "-XX:-Inline", "Levels", FRAMES)
    vm.write("/tmp/script", source(program))
    return [program, *["--disable=all"] * (program == "ruby"), "/tmp/script"]


def measure(vm: Guest, program: str) -> list[object]:
    job = vm.start(command(vm, program))
    job.wait_for("warm")
    # Names are left out, since reading them takes the guest far longer than sampling.
    # But the reader walks some runtimes, and asks for no stack copies without them.
    is_walked = program in ("java", "node")
    flags = "--no-dwarf -F 499" if is_walked else "--no-symbols -F 1999"
    record = f"ehprof record {flags} -p {job.pid} -o /tmp/out.pb.gz"
    costs = []
    # The difference leaves out what the first samples cost.
    for seconds in 0.2, 0.8:
        vm.run(f"{record} -d {seconds} --stats /tmp/stats", timeout=3000)
        costs.append(json.loads(vm.read("/tmp/stats")))
    vm.kill_jobs()
    short, long = costs
    names = "interrupt_ns", "taken", "ring_bytes"
    spent, taken, size = (long[name] - short[name] for name in names)
    # Each frame has two words.
    assert size > taken * FRAMES * 16, costs
    print(program, spent // taken, file=sys.stderr, flush=True)
    return [program, spent // taken]


with Guest(Options(icount=True, cpus=1)) as guest:
    print_table(
        f"{FRAMES} script frames",
        ["Interpreter", "Instructions in the interrupt"],
        [measure(guest, program) for program in sys.argv[1:] or [*LANGUAGES, "java"]],
    )
