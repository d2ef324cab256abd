# SPDX-License-Identifier: GPL-2.0-or-later
"""ehprof top on a live capture. tests/cli/test_top.py covers its keys."""

import re
import signal

import pytest
from harness import wait_until

# The host's terminfo is at hand only there.
pytestmark = [pytest.mark.full, pytest.mark.arch("x86_64")]

WHOLE_SCREEN = re.compile(r"\x1b\[2J.*?q quit", re.S)
REDRAW = b"\x0c"


def wait_for_screen(top, pattern):
    """ncurses sends only what changed, so each look asks for the whole screen."""

    def look():
        start = len(top.stdout)
        top.write(REDRAW)
        drawn = wait_until(lambda: WHOLE_SCREEN.search(top.stdout, start))
        screen = re.sub(r"(\x1b(\[[\d;?]*|\()[A-Za-z]|\s)+", " ", drawn[0])
        print(screen)
        return re.search(pattern, screen)

    top.wait_for("q quit")
    return wait_until(look)


def test_process_is_followed_until_it_exits(vm, workload):
    busy = vm.start([workload("two_shares"), "1000"])
    top = vm.start(["ehprof", "top", "-p", busy.pid, "-w", "2"], tty=(24, 80))
    wait_for_screen(top, r"last 2 s.*> ?\S+ \S+ \S+ heavy")

    # The place in the flame graph outlasts each update, the last one too.
    top.write(b"\r\r")
    wait_for_screen(top, r"\|main.*>heavy")
    busy.signal(signal.SIGKILL)
    busy.wait()
    wait_for_screen(top, r"\(exited\).*\|main.*>heavy")
    top.write(b"q")
    assert top.wait().returncode == 0


def test_processes_are_chosen_by_name(vm, workload):
    top_of = ["ehprof", "top", "--process", "two_shares", "-w", "600"]
    vm.start("exec /vm/busybox/sh -c 'while :; do :; done'")
    vm.start([workload("two_shares"), "1000"])
    wait_until(lambda: vm.run("pidof two_shares", check=False).stdout)
    top = vm.start(top_of, tty=(24, 80))
    screen = wait_for_screen(top, r"chosen processes, last.* heavy.*q quit")[0]
    assert "busybox" not in screen
    top.write(b"q")
    assert top.wait().returncode == 0


def test_machine_view_pauses_and_resumes(vm, workload):
    top = vm.start(["ehprof", "top", "-w", "600"], tty=(24, 80))
    wait_for_screen(top, "all processes, last")
    top.write(b" /heavy\r")
    wait_for_screen(top, "PAUSED")
    vm.run([workload("two_shares"), "1"])
    assert not re.search(r"\dm?s +heavy", wait_for_screen(top, "PAUSED.*q quit")[0])
    top.write(b" ")
    wait_for_screen(top, r"\dm?s +heavy")
    top.write(b"q")
    assert top.wait().returncode == 0


def test_missing_process_is_named(vm):
    done = vm.start(["ehprof", "top", "-p", "4000000"], tty=(24, 80)).wait()
    assert done.returncode == 1
    assert "no process has the pid 4000000" in done.stdout
