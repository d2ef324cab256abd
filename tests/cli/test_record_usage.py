# SPDX-License-Identifier: GPL-2.0-or-later
"""Mistakes on the command line, which are found before the device is opened."""

import pytest
from harness import ROOT


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("recrod", "did you mean 'record'?"),
        ("record", "give -a, -p PID or -- COMMAND"),
        ("record -a -p 1", "exclude each other"),
        ("record -a -F 0", "-F takes a whole number from 1 to 10000"),
        ("record -a -F 9x", "not '9x'"),
        ("record -a -d soon", "-d takes a time"),
        ("record -a -e cylces", "use one of cpu-clock"),
        ("record -a --backend bpf", "--backend takes auto, module or perf"),
        ("record -a --format svg", "svg"),
        ("record -a --fromat html", "did you mean --format?"),
        ("record -a -e cpu-clock -e off-cpu", "--event is given twice"),
        ("record -p 1,x", "-p takes a whole number from 1 to 2147483647, not 'x'"),
        ("record -a --process x", "-a and --process exclude each other"),
        ("record -a --children", "--children needs -p or --process"),
        ("top --cgroup=", "--cgroup needs a path"),
        ("dump", "nothing to dump: give -a, -p PID, --process NAME"),
        ("dump -p 0", "-p takes a whole number"),
        ("dump 99999999999", "a pid takes a whole number"),
        ("dump -a --format svg", "svg"),
        ("check -p 1 -p 2", "--pid is given twice"),
        ("report --binary a --binary b in", "--binary is given twice"),
        ("symbolize --sysroot / --sysroot /usr in", "--sysroot is given twice"),
        ("serve --check-config --config a --config b", "--config is given twice"),
        ("serve --check-config --output-dir a --output-dir b", "is given twice"),
        ("record -a -z", "unknown flag -z"),
        ("record -a -o", "-o needs a value"),
        ("record -a --kernel-memory 9G", "from 1M to 1G"),
        ("record -a -e \x1b[2J", "\\x1b[2J"),
    ],
)
def test_a_mistake_gets_one_line(ehprof, arguments, words):
    result = ehprof(*arguments.split(), check=False)
    assert result.returncode == 2
    assert words in result.stderr and result.stderr.count("\n") == 1


@pytest.mark.parametrize(
    "command", ["record", "dump", "serve", "top", "report", "symbolize", "check"]
)
def test_each_command_has_help_with_examples(ehprof, command):
    assert f"  {command} " in ehprof("--help").stdout
    assert "Examples:" in ehprof(command, "--help").stdout


def test_version(ehprof):
    assert (ROOT / "VERSION").read_text().strip() in ehprof("--version").stdout
