# SPDX-License-Identifier: GPL-2.0-or-later
"""Lint refuses an include that runs upward or in a circle."""

from pathlib import Path

import pytest

from include_order import find_faults

TREE = {
    "include/ehprof/ioctl.h": "",
    "kmod/capture.h": '#include "core/ring.h"',
    "kmod/core/ring.h": '#include "ehprof/ioctl.h"',
    "user/cfi/table.h": '#include "util/map.h"',
    "user/service/service.h": '#include "service/spool/spool.h"',
    "user/service/spool/spool.h": '#include "symbols/names.h"',
    "user/symbols/names.h": '#include "util/map.h"',
    "user/util/map.h": '#include "vec.h"',
    "user/util/vec.h": "",
}


def faults_with(more, folder, monkeypatch):
    monkeypatch.chdir(folder)
    files = {Path(name): text for name, text in (TREE | more).items()}
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return list(find_faults(list(files)))


def test_includes_that_run_downward_pass(tmp_path, monkeypatch):
    assert faults_with({}, tmp_path, monkeypatch) == []


@pytest.mark.parametrize(
    ("path", "header", "words"),
    [
        ("user/util/vec.c", "cfi/table.h", "not below it"),
        ("user/cfi/table.c", "symbols/names.h", "not below it"),
        ("user/cfi/table.c", "core/ring.h", "not below it"),
        ("user/util/vec.c", "../cfi/table.h", "not below it"),
        ("user/service/spool/spool.c", "service/service.h", "not below it"),
        ("kmod/core/ring.c", "capture.h", "not below it"),
        ("user/util/vec.c", "util/map.h", "in a circle"),
        ("user/util/ring.h", "util/vec.h", "the same name"),
    ],
)
def test_each_fault_is_found(tmp_path, monkeypatch, path, header, words):
    (fault,) = faults_with({path: f'#include "{header}"'}, tmp_path, monkeypatch)
    assert words in fault
