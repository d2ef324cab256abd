# SPDX-License-Identifier: GPL-2.0-or-later
"""Code that does not start its file, or is not mapped from it, has whole stacks."""

import struct
import subprocess
import zipfile

import pytest
from harness import record
from harness.kernels import rate, slowdown
from harness.upx import pack

pytestmark = pytest.mark.guest(icount=True)
FLAGS = ["-D_GNU_SOURCE", "-funwind-tables"]
SHARED = [*FLAGS, "-shared", "-fPIC"]
# A program of several pages.
PADDED = "-falign-functions=4096"
LAYOUTS = {
    "usual": [],
    "code_first": ["-Wl,-z,noseparate-code"],
    "gaps": ["-Wl,-z,max-page-size=0x200000,-z,separate-code"],
    "code_first_gaps": ["-Wl,-z,max-page-size=0x10000,-z,noseparate-code"],
    "lld": ["-fuse-ld=lld"],
}


def record_phases(vm, commands, hz=None):
    script = "; ".join(" ".join(map(str, words)) for words in commands)
    return record(vm, "-F", hz or rate(vm), "--", "sh", "-ec", script)


def assert_whole(profile, *chain):
    assert profile.total >= 50, profile
    assert profile.complete_share >= 0.98, profile.cut
    assert profile.share(*chain) >= 0.9, profile


@pytest.mark.arch("x86_64")
def test_library_whose_text_was_moved(vm, workload):
    loader, ms = workload("odd_loader", *FLAGS, "-ldl"), 20 * slowdown(vm)
    # There, code that has taken other code's place is trusted only after a second.
    real_time = "PREEMPT_RT" in vm.kernel.config
    ms += 1100 * real_time
    commands = [
        [loader, name, ms, workload("call_chain", *SHARED, PADDED, *flags)]
        for name, flags in LAYOUTS.items()
    ]
    # Pieces of the file's own text stay around this one.
    padded = workload("call_chain", *SHARED, PADDED)
    commands.append([loader, "one_page", ms, padded, "page"])
    profile = record_phases(vm, commands, 997 if real_time else None)
    if real_time:
        profile = profile.where(lambda s: not s.has("[truncated: mappings busy]"))
    for _, name, *_ in commands:
        assert_whole(profile.of(name), "main", "run_chain", "phase", "chain")


def store_aligned(archive, name, data):
    """As zipalign does. Returns where the member's bytes start."""
    info = zipfile.ZipInfo(name)
    padding = -(archive.fp.tell() + 30 + len(name) + 4) % 65536
    info.extra = struct.pack("<HH", 0xD935, padding) + bytes(padding)
    archive.writestr(info, data)
    return archive.fp.tell() - len(data)


@pytest.mark.parametrize("prefix", [b"", "program"], ids=["zip", "after_a_program"])
def test_libraries_inside_an_uncompressed_archive(vm, workload, tmp_path, prefix):
    loader, commands = workload("odd_loader", *FLAGS, "-ldl"), []
    path = tmp_path / "app.zip"
    path.write_bytes(prefix and loader.read_bytes())
    with zipfile.ZipFile(path, "a") as archive:
        for name in ("first", "second"):
            library = workload("member", *SHARED, f"-DLEAF={name}_leaf")
            offset = store_aligned(archive, f"{name}.so", library.read_bytes())
            symbols = subprocess.check_output(["readelf", "-sW", library], text=True)
            entry = next(s for s in symbols.splitlines() if "member_entry" in s)
            address = f"0x{entry.split()[1]}"
            commands.append([loader, name, 20 * slowdown(vm), path, offset, address])
    profile = record_phases(vm, commands)
    for name in ("first", "second"):
        assert_whole(profile.of(name), "phase", "member_entry", f"{name}_leaf", "spin")


@pytest.mark.parametrize(
    "suite", ["trixie", pytest.param("bullseye", marks=pytest.mark.full)]
)
def test_program_packed_by_upx(vm, workload, tmp_path, suite):
    links = {"static": ["-static"], "pie": ["-pie", "-fPIE", PADDED]}
    if vm.arch == "armhf":  # whose assembler cannot pad a program for UPX to shrink
        del links["pie"]
    commands = [
        [
            pack(
                workload("call_chain", *FLAGS, *flags),
                tmp_path / f"{name}.upx",
                suite=suite,
            ),
            name,
        ]
        for name, flags in links.items()
    ]
    profile = record_phases(vm, [[*words, 20 * slowdown(vm)] for words in commands])
    for name in links:
        assert_whole(profile.of(name), "main", "run_chain", "phase", "chain")
