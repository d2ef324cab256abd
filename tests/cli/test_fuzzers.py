# SPDX-License-Identifier: GPL-2.0-or-later
"""A short, repeatable run of every fuzzer. scripts/fuzz makes the long ones."""

import pytest
from fuzz import runner

MUTATIONS = 500


@pytest.fixture(scope="module")
def seeds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seeds")
    runner.prepare(runner.NAMES, folder)
    return folder


@pytest.mark.parametrize("name", runner.NAMES)
def test_seeded_run_finds_nothing(seeds, tmp_path, name):
    count = len(list((seeds / name).iterdir()))
    assert count
    flags = ["-seed=1", f"-runs={count + MUTATIONS}"]
    clean, output = runner.fuzz(name, seeds, tmp_path, *flags)
    assert clean, output[-6000:]
