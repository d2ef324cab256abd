# SPDX-License-Identifier: GPL-2.0-or-later
"""chain.py MODE SECONDS: spends CPU time below a known chain of calls."""

import hashlib
import os
import sys
import threading
import time


def inner(_):
    total = 0
    for number in range(100000):
        total += number * number
    return total


def größe():
    yield max(map(inner, range(2)))


class Middle:
    def __init__(self):
        self.totals = list(größe())


def outer(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        Middle()


def digest(seconds):
    """Runs in C without the GIL."""
    block = bytes(1 << 20)
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        hashlib.sha256(block)


def threads(seconds):
    idle = threading.Event()
    for _ in range(20):
        threading.Thread(target=idle.wait, daemon=True).start()
    worker = threading.Thread(target=digest, args=(seconds,))
    worker.start()
    outer(seconds)
    worker.join()


def two_threads(seconds):
    """The main thread only waits, so its frames are never the right ones."""
    threading.Thread(target=outer, args=(seconds,)).start()


def forks(seconds):
    inner(0)
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        if not os.fork():
            outer(0.02)
            os._exit(0)
        os.wait()


def even(function):
    function()


def odd(function):
    function()


def reuse(seconds):
    """Makes functions that take one another's place in memory."""
    end = time.monotonic() + seconds
    serial = 0
    while time.monotonic() < end:
        serial += 1
        scope = {"inner": inner}
        exec(f"def made_{serial}():\n for _ in range(3): inner(0)", scope)
        (odd if serial % 2 else even)(scope.pop(f"made_{serial}"))


if __name__ == "__main__":
    print("warm", flush=True)
    globals()[sys.argv[1]](float(sys.argv[2]))
