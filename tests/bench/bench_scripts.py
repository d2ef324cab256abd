# SPDX-License-Identifier: GPL-2.0-or-later
"""What the interrupt spends on a sample of 30 script frames, each of another function.

The guest counts instructions, so a nanosecond here is one of them.
"""

import json

from harness import Folded, Guest, Options, print_table

FRAMES = 30
# A function's text, the innermost one's body, and what starts the outermost.
LANGUAGES = {
    "lua5.1": ("function {}() {}() end", "local x while true do x = 1 end", "{}()"),
    "lua5.4": ("function {}() {}() end", "local x while true do x = 1 end", "{}()"),
    "python3": ("def {}(): {}()", "all(1 for _ in iter(int, 1))", "{}()"),
    "ruby": ("def {}() {}() end", "nil while true", "{}()"),
    "php": ("function {}() {{ {}(); }}", "while (true);", "{}();"),
    "perl": ("sub {} {{ {}() }}", "1 while 1", "{}();"),
}


def source(program: str) -> str:
    function, loop, start = LANGUAGES[program]
    names = [f"level_{depth}" for depth in range(FRAMES - 1)]
    lines = [function.format(names[0], "LOOP").replace("LOOP()", loop)]
    lines += [function.format(*pair) for pair in zip(names[1:], names, strict=False)]
    return "\n".join(["<?php" * (program == "php"), *lines, start.format(names[-1])])


def measure(vm: Guest, program: str) -> list[object]:
    vm.write("/tmp/script", source(program))
    job = vm.start([program, *["--disable=all"] * (program == "ruby"), "/tmp/script"])
    record = f"ehprof record --no-dwarf -F 1999 -p {job.pid} --stats /tmp/stats"
    costs = []
    # The difference leaves out what the first samples cost. The first run waits.
    for seconds in 0.3, 0.2, 0.6:
        done = vm.run(f"{record} -d {seconds} --format folded -o -", timeout=3000)
        costs.append(json.loads(vm.read("/tmp/stats")))
    vm.kill_jobs()
    stacks = Folded.parse(done.stdout)
    named = stacks.where(lambda stack: any("level_0" in name for name in stack.frames))
    assert named.total > 0.5 * stacks.total, stacks
    _, short, long = costs
    spent = long["interrupt_ns"] - short["interrupt_ns"]
    return [program, spent // (long["taken"] - short["taken"])]


with Guest(Options(icount=True, cpus=1)) as guest:
    print_table(
        f"{FRAMES} script frames",
        ["Interpreter", "Instructions in the interrupt"],
        [measure(guest, program) for program in LANGUAGES],
    )
