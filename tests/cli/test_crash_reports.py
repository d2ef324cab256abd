# SPDX-License-Identifier: GPL-2.0-or-later
"""`ehprof symbolize` names a crash report, however it was saved on its way."""

import re

import pytest
from harness import build_workload
from harness.crashes import Crash
from vmlib.host import run

REPORT = """ehprof crash report
Time:     2026-01-02T03:04:05Z
Signal:   SIGSEGV (address not mapped)

Stack:
#0   app+{fault:#x}
#1   app+{recurse:#x}
...  #2 to #40 repeat the 1 above
#41  [truncated: too deep]

Binaries (name, build id, code's file offset@address, path):
app  {build_id}  0x1000@0x1000  /usr/sbin/app
"""


@pytest.fixture
def report(tmp_path):
    program = build_workload("crashes", "-Wl,--build-id", "-pie", "-fPIE")
    (tmp_path / "build").mkdir()
    (tmp_path / "build/app").write_bytes(program.read_bytes())
    symbols = re.findall(r"^(\w+) t (fault|recurse)$", run("nm", program), re.MULTILINE)
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", program))[1]
    offsets = {name: int(address, 16) for address, name in symbols}
    return REPORT.format(build_id=build_id, **offsets)


def symbolize(ehprof, tmp_path, data, **options):
    (tmp_path / "saved").write_bytes(data)
    return ehprof("symbolize", "--debug-dir", "build", "saved", cwd=tmp_path, **options)


def test_a_report_is_named_as_people_save_it(ehprof, tmp_path, report):
    named = symbolize(ehprof, tmp_path, report.encode()).stdout
    names = ["fault", *["recurse"] * 40, "[truncated: too deep]"]
    assert Crash.parse(named).names == names
    for data in (
        named.encode(),
        report.replace("\n", "\r\n").encode("utf-8-sig"),
        report.encode("utf-16"),
        ("\n" + report.replace("\n", " \n\n")).encode(),
    ):
        assert symbolize(ehprof, tmp_path, data).stdout == named


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("Binaries", "", "cut short"),
        ("to #40", "to #99999999999", "line 8"),
        ("the 1 above", "the 3 above", "line 8"),
        ("0x1000@", "@", "line 12"),
    ],
)
def test_a_damaged_report_is_refused(ehprof, tmp_path, report, old, new, words):
    done = symbolize(ehprof, tmp_path, report.replace(old, new).encode(), check=False)
    assert done.returncode == 1 and words in done.stderr
