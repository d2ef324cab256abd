# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs in gdb: stops the program at random and has oracle_walk judge each stack."""

import os
import random
import signal
import subprocess
import threading

import gdb

X86_64 = "1"
REGISTERS = ["pc", "rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp"]
REGISTERS += [f"r{number}" for number in range(8, 16)]
SETTINGS = ["backtrace past-main on", "backtrace past-entry on", "debug-file-directory"]
SETTINGS += ["breakpoint pending on"]


def gdb_addresses():
    """An address in each real frame's instruction, as a frame word holds it."""
    frame, exact = gdb.newest_frame(), True
    while frame:
        if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
            is_signal = frame.type() == gdb.SIGTRAMP_FRAME
            yield frame.pc() - (0 if exact or is_signal else 1)
            exact = is_signal
        frame = frame.older()


def describe_stop():
    frame = gdb.newest_frame()
    values = (int(frame.read_register(name)) % 2**64 for name in REGISTERS)
    return " ".join([*map(hex, values), "|", *map(hex, gdb_addresses())])


def main():
    for setting in SETTINGS:
        gdb.execute(f"set {setting}")
    # Until the dynamic linker is done, gdb has no CFI for the libraries.
    gdb.execute("break __libc_start_main")
    gdb.execute("run")
    gdb.execute("delete")
    pid = gdb.selected_inferior().pid
    oracle = subprocess.Popen(
        [os.environ["EHPROF_ORACLE"], str(pid), X86_64],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    dice = random.Random(1)
    for _ in range(int(os.environ["EHPROF_STOPS"])):
        delay = dice.uniform(0.001, 0.004)
        timer = threading.Timer(delay, os.kill, [pid, signal.SIGINT])
        timer.start()
        gdb.execute("continue", to_string=True)
        timer.cancel()
        if not gdb.selected_inferior().pid:
            break
        print(describe_stop(), file=oracle.stdin, flush=True)
        print("\nverdict", oracle.stdout.readline())
    oracle.communicate()


main()
