# SPDX-License-Identifier: GPL-2.0-or-later
"""Writes first inputs for fuzz_spool and fuzz_settings."""

from __future__ import annotations

from pathlib import Path

from harness.pprof import Location, Mapping
from harness.service import services_of, write_entry

SETTINGS = """[serve]
otlp = http://user:pass%40@[::1]:80/path?query
otlp-header = Name: value
label = key='value' # a comment
rename = executable:/opt/*=shop
include = *
cpus = 0-3,5
event = cpu-clock,off-cpu
interval = 5s
duty-cycle = 5%
spool-size = 1M
dwarf = yes
process-labels = pid,cgroup
"""
CGROUPS = f"""0::/system.slice/a@1.service/docker-{"a" * 64}.scope
1:cpu:/machine.slice/machine-a\\x2db.scope
2:memory:/lxc/a
"""


def write_seeds(folder: Path) -> None:
    unnamed = Location((), Mapping("/bin/a", "ab", 0, 99), 5)
    profile = services_of("a", "b").add([unnamed, *"wxyz"], 2, service_name="s")
    write_entry(folder / "spool", 1, profile, 1.8e9)
    (folder / "spool/pprof").write_bytes(profile.encode())
    (folder / "settings").mkdir(exist_ok=True)
    (folder / "settings/file").write_text(SETTINGS)
    (folder / "settings/utf-16").write_bytes("output-dir=é🦀\r\n".encode("utf-16"))
    (folder / "settings/page-break").write_text("include = a\n\fb")
    (folder / "settings/cgroups").write_text(CGROUPS)
