# SPDX-License-Identifier: GPL-2.0-or-later
"""The decoders agree with objdump, on whole libraries and on random bytes."""

import pytest
from harness.disassembly import compare, noise, program_of, whole_archives
from harness.disassembly_arm import ARMEL, ARMHF, THUMB
from harness.disassembly_arm64 import ARM64
from harness.disassembly_mips import MIPS, MIPS16, MIPSEL
from harness.disassembly_riscv import RISCV64
from harness.disassembly_x86 import I386, X86_64

COMPILED = {
    "x86_64": X86_64,
    "i386": I386,
    "arm64": ARM64,
    "armhf": ARMHF,
    "armel": ARMEL,
    "mips": MIPS,
    "mipsel": MIPSEL,
    "riscv64": RISCV64,
}
ENCODINGS = {
    "x86_64": X86_64,
    "i386": I386,
    "arm64": ARM64,
    "arm": ARMEL,
    "thumb": THUMB,
    "mips32": MIPS,
    "mips16": MIPS16,
    "riscv64": RISCV64,
}
LIBRARIES = ["libgomp.a", pytest.param("libc.a libgcc.a", marks=pytest.mark.full)]


@pytest.mark.parametrize("libraries", LIBRARIES)
@pytest.mark.parametrize("arch", COMPILED)
def test_all_of_a_library_is_decoded_as_objdump_does(arch, libraries):
    isa = COMPILED[arch]
    result = compare(isa, whole_archives(isa.triplet, *libraries.split()))
    assert result.instructions >= 10_000
    assert not result.faults, result.explain(result.faults)
    assert not result.refusals, result.explain(result.refusals)


@pytest.mark.parametrize(
    "size", [40_000, pytest.param(300_000, marks=pytest.mark.full)]
)
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_noise_is_decoded_as_objdump_does_or_refused(encoding, size, tmp_path):
    isa = ENCODINGS[encoding]
    result = compare(isa, program_of(isa.triplet, noise(size), tmp_path))
    assert result.instructions - result.refusals.total() >= size // 20
    assert not result.faults, result.explain(result.faults)
