# SPDX-License-Identifier: GPL-2.0-or-later
"""Other text is loaded under the same name, into memory that has been collected."""

import platform

import pytest
from harness.runtimes import (
    PYTHON,
    SOURCES,
    assert_lines_are_of_their_time,
    installed,
    paths,
    sample,
)

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(
        platform.machine() != "x86_64", reason="the sampler reads x86-64 registers"
    ),
]
PROGRAMS = {
    ("lua", "lua"): ["lua5.1", "lua5.2", "lua5.3", "lua5.4"],
    ("python", "py"): [PYTHON, *paths("EHPROF_TEST_PYTHONS")],
    ("ruby", "rb"): ["ruby", *paths("EHPROF_TEST_RUBIES")],
    ("php", "php"): ["php", *paths("EHPROF_TEST_PHPS")],
    ("perl", "pl"): ["perl", *paths("EHPROF_TEST_PERLS")],
}


@pytest.mark.parametrize(
    ("language", "suffix", "program"),
    [(*key, program) for key, programs in PROGRAMS.items() for program in programs],
)
def test_reloaded_code_never_has_earlier_lines(language, suffix, program, tmp_path):
    flags = ["--disable=all"] * (language == "ruby")
    command = installed(program), *flags, SOURCES / f"reload.{suffix}"
    profile, _ = sample(*command, cwd=tmp_path, count=500)
    assert_lines_are_of_their_time(profile, f"[{language}]")
