# SPDX-License-Identifier: GPL-2.0-or-later
"""What old libraries and an old systemd make of this tree."""

import re
import subprocess
from collections import defaultdict

import pytest
from harness import ROOT

# A header as an old release has it, what is needed instead, and the way out.
OLD_HEADERS = [
    (
        "protobuf-c/protobuf-c.h",
        "#define PROTOBUF_C_VERSION_NUMBER 1002001",
        "protobuf-c 1.3.0",
        "scripts/package/build",
    ),
    ("elfutils/libdw.h", "int dwarf_nextcu();", "elfutils 0.171", "WITH_DWARF=0"),
    ("libiberty/demangle.h", "int rust_demangle();", "2.34", "WITH_DEMANGLE=0"),
]


def make(folder, target, *settings):
    command = ["make", "-s", f"BUILD={folder}/build", *settings, target]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


@pytest.mark.parametrize(("header", "text", "needed", "way_out"), OLD_HEADERS)
def test_an_old_library_stops_the_build(tmp_path, header, text, needed, way_out):
    (tmp_path / header).parent.mkdir()
    (tmp_path / header).write_text(f"{text}\n")
    settings = [f"{tmp_path}/build/compile-flags", f"CPPFLAGS=-I{tmp_path}"]
    done = make(tmp_path, *settings)
    assert done.returncode
    assert needed in done.stderr and way_out in done.stderr
    if way_out.startswith("WITH_"):
        assert not make(tmp_path, *settings, way_out).returncode


def test_an_old_protoc_c_stops_the_build(tmp_path):
    protoc = tmp_path / "protoc-c"
    protoc.write_text("#!/bin/sh\necho protobuf-c 1.2.1; echo libprotoc 3.0.0\n")
    protoc.chmod(0o755)
    done = make(tmp_path, "generated", f"PROTOC={protoc}")
    assert done.returncode and "needs protobuf-c 1.3.0" in done.stderr


def test_the_unit_has_a_form_of_each_essential_that_systemd_219_reads():
    text = (ROOT / "scripts/package/service/ehprof.service").read_text()
    unit = defaultdict(list)
    for key, value in re.findall(r"^(\w+)=(.*)", text.replace("\\\n", " "), re.M):
        unit[key].append(value)
    # 219 drops a command with any prefix but "-" and "@".
    commands = [line for key in unit if key.startswith("Exec") for line in unit[key]]
    assert all(re.match("-?/", line) for line in commands)
    assert unit["PermissionsStartOnly"] == ["yes"]
    assert len(unit["CapabilityBoundingSet"]) == 1
    assert "AmbientCapabilities" not in unit
    assert unit["ProtectSystem"] == ["full", "strict"]
    assert unit["ReadWriteDirectories"] == [f"-/var/lib/{unit['StateDirectory'][0]}"]
    assert all(line.startswith("~") for line in unit["SystemCallFilter"])
    assert "init_module" in " ".join(unit["SystemCallFilter"]).split()
