# SPDX-License-Identifier: GPL-2.0-or-later
"""What UPX has packed is restored byte for byte, or not at all."""

import random
import subprocess

import pytest
from harness import build_workload
from harness.service import driver
from harness.upx import pack

CASES = [
    *(("x86_64", method) for method in ("--nrv2b", "--nrv2d", "--nrv2e", "--lzma")),
    ("i386", "-1"),
    ("arm64", "-7"),
    ("armhf", "-7"),
]


def unpack(path):
    return subprocess.run([driver("unpack"), path], capture_output=True, check=False)


@pytest.mark.parametrize(("arch", "flag"), CASES)
@pytest.mark.parametrize(
    "suite", ["trixie", pytest.param("bullseye", marks=pytest.mark.full)]
)
def test_packed_program_is_restored(tmp_path, arch, flag, suite):
    flags, arch = (["-m32"], "x86_64") if arch == "i386" else ([], arch)
    program = build_workload("call_chain", "-static", *flags, arch=arch)
    done = unpack(pack(program, tmp_path / "packed", flag, suite=suite))
    assert done.returncode == 0 and done.stdout == program.read_bytes()


def test_damaged_program_is_refused_or_still_right(tmp_path):
    program = build_workload("call_chain", "-static")
    packed, chance = pack(program, tmp_path / "packed").read_bytes(), random.Random(1)
    refused = 0
    for _ in range(60):
        data = bytearray(packed)
        data[chance.choice([chance.randrange(600), chance.randrange(len(data))])] ^= (
            0x55
        )
        (tmp_path / "damaged").write_bytes(data)
        done = unpack(tmp_path / "damaged")
        assert done.returncode in (1, 2) or done.stdout == program.read_bytes()
        refused += done.returncode != 0
    assert refused >= 30
