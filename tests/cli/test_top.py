# SPDX-License-Identifier: GPL-2.0-or-later
"""ehprof top on a saved profile, in tmux at 80 by 24."""

import re
import shlex
import shutil
import subprocess
import time

import pytest
from harness.pprof import Pprof

PROFILE = """\
app;main;parse;peek_[i] 40
app;main;parse;malloc 10
app;main;render;malloc 20
app;main;write;sys_write_[k] 20
app;[truncated: no unwind info];lost 10
"""
COLOUR = re.compile(r"\x1b\[(\d+;)*[34][0-8][;m]")


class Terminal:
    def __init__(self, socket):
        self.command = ["tmux", "-u", "-f", "/dev/null", "-S", socket]

    def tmux(self, *args):
        words = [*self.command, *args]
        return subprocess.run(words, check=True, capture_output=True, text=True).stdout

    def press(self, keys, expected):
        """Gives the screen's lines once they match the expression."""
        if keys:
            self.tmux("send-keys", *keys.split())
        deadline = time.monotonic() + 60
        while not re.search(expected, screen := self.tmux("capture-pane", "-p"), re.M):
            assert time.monotonic() < deadline, f"no {expected!r} in:\n{screen}"
            time.sleep(0.05)
        return screen.splitlines()


@pytest.fixture
def top(ehprof, tmp_path):
    if not shutil.which("tmux"):
        pytest.skip("needs tmux on PATH")
    terminal = Terminal(tmp_path / "s")

    def start(text=PROFILE, env="", first="q quit"):
        data = text.encode()  # of folded text, or of a Pprof
        (tmp_path / "saved").write_bytes(data)
        words = shlex.join(map(str, [ehprof.path, "top", tmp_path / "saved"]))
        clean = "env -u LINES -u COLUMNS -u NO_COLOR LC_ALL=C.UTF-8"
        script = f"{clean} {env} {words}; echo status $?; cat"
        terminal.tmux("new-session", "-d", "-x", "80", "-y", "24", "sh", "-c", script)
        terminal.press("", first)
        return terminal

    yield start
    terminal.tmux("kill-server")


def test_table_is_sorted_and_searched(top):
    terminal = top()
    lines = terminal.press("", "saved: 100 samples")
    assert lines[2].split() == [">", "40.0%", "40.0%", "40", "peek"]
    assert lines[4].split() == ["20.0%", "20.0%", "20", "sys_write", "[k]"]
    terminal.press("s j", r"^> +0.0% +90.0% +90  main$")
    terminal.press("/ W r q BSpace Enter", r"sys_write \[k\]\n.*  write\n\n")
    terminal.press("Escape", "malloc")
    assert "FUNCTION" not in "".join(terminal.press("q", "status 0"))


def test_graph_is_walked_and_zoomed(top):
    terminal = top()
    lines = terminal.press("Tab", r"sys_write[^$]*  all$")
    starts = [
        lines[4].index(f"|{name}") for name in ("lost", "parse", "render", "write")
    ]
    assert starts == [0, 8, 48, 64]
    terminal.press("Down Down Down Down", r"^40 \(40.0%\), self 40 .* peek \[i\]$")
    terminal.press("Right Right", r"^20 .* sys_write \[k\]$")
    terminal.press("Up Left Left Enter", r"^>parse\n\|malloc {9}\|peek \[i\]$")
    terminal.press("BSpace", r"^\|main\n>parse +\|render")
    terminal.press("Escape", r"\|lost")


def test_enter_finds_the_widest_box_of_a_function(top):
    top().press("Down Enter", r"^.{48}>malloc")


def test_long_table_and_deep_stack_scroll(top):
    terminal = top(";".join(f"f{i:03}" for i in range(300)) + " 1\n")
    terminal.press("End", r"^>.* f298$")
    terminal.press("Tab End", r"^\|f298\n>f299$")
    terminal.press("Home", r"^>all\n\|f000$")


@pytest.mark.parametrize("env", ["NO_COLOR=1", "TERM=vt100", ""])
def test_colour_is_optional(top, env):
    terminal = top(env=env)
    lines = terminal.press("Tab / r e n Enter", r"\*render[^$]*/ren  Tab")
    assert bool(COLOUR.search(terminal.tmux("capture-pane", "-pe"))) == (not env)
    assert ("|main ---" in lines[3]) == bool(env)


@pytest.mark.parametrize(("env", "shown"), [("", "日本"), ("LC_ALL=C", r"\?\?")])
def test_hostile_names_stay_text(top, env, shown):
    escapes = "\x1b]2;owned\x07\x1b[2J"
    terminal = top(Pprof().add([escapes], 2).add(["日本" + "語" * 99], 1), env)
    lines = terminal.press("", shown)
    assert lines[2].endswith(r"\x1b]2;owned\x07\x1b[2J")
    assert lines[4] == ""
    assert "owned" not in terminal.tmux("display", "-p", "#{pane_title}")


def test_any_size_is_survived(top):
    terminal = top()
    terminal.press("Tab", ">all")
    terminal.tmux("resize-window", "-x", "4", "-y", "2")
    terminal.press("End Enter Home", "ehp")
    terminal.tmux("resize-window", "-x", "200", "-y", "30")
    terminal.press("", r"^.{160}\|write")


def test_unknown_terminal_is_named(top):
    top(env="TERM=nonesuch", first=r"'nonesuch'[^$]*status 1")


def test_pipe_is_refused(ehprof):
    done = ehprof("top", "saved", check=False)
    assert done.returncode == 1
    assert "needs a terminal" in done.stderr
