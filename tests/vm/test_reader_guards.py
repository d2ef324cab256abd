# SPDX-License-Identifier: GPL-2.0-or-later
"""The reader is root, and reads files that any user wrote."""

import gzip
import re
import struct

import pytest
from harness.faults import (
    AS_NOBODY,
    HONEST,
    TOOLS,
    assert_honest,
    fast_hz,
    install_tools,
    record_script,
    shell,
)

pytestmark = pytest.mark.full
CHOWN, DAC_OVERRIDE, DAC_READ_SEARCH, FOWNER, KILL, SYS_PTRACE = 0, 1, 2, 3, 5, 19
SETGID, SETUID, SYSLOG = 6, 7, 34


@pytest.mark.quick
def test_recording_is_private_and_keeps_few_capabilities(vm):
    install_tools(vm)
    inner = "storm secret 300; cat /proc/$PPID/task/*/status"
    script = f"""umask 0; rm -f own.pb.gz
        ehprof record --no-dwarf -F {fast_hz(vm)} -o own.pb.gz -- sh -c '{inner}'
        echo mode $(stat -c %a own.pb.gz)"""
    printed = vm.run(shell(script)).stdout
    assert "mode 600" in printed

    kept = [CHOWN, DAC_OVERRIDE, DAC_READ_SEARCH, FOWNER, KILL, SYS_PTRACE, SYSLOG]
    kept += [SETGID, SETUID]
    sets = {int(bits, 16) for bits in re.findall(r"CapPrm:\s*(\w+)", printed)}
    assert sets == {sum(1 << bit for bit in kept)}

    # No byte of a copied stack is there, as text or as an address.
    profile = gzip.decompress(vm.read("/tmp/own.pb.gz"))
    (word,) = struct.unpack("<Q", b"sEcReT#1")
    varint = bytes(word >> shift & 0x7F | 0x80 for shift in range(14, 49, 7))
    assert b"secret" in profile
    assert b"sEcReT" not in profile and varint not in profile


@pytest.mark.quick
def test_another_users_symlink_is_not_followed(vm):
    script = """echo kept >victim; ln -sf victim trap.folded; chown -h 65534 trap.folded
        ehprof record -o trap.folded -- true || cat victim"""
    done = vm.run(shell(script))
    assert done.stdout == "kept\n" and "symlink" in done.stderr


def spoiled(program):
    """Copies that still run, though their headers lie or their tables are junk."""
    (sections,) = struct.unpack_from("<Q", program, 0x28)
    (count,) = struct.unpack_from("<H", program, 0x3C)
    for field, value in ((32, 2**40 - 2**30), (32, 2**64 - 1), (24, 4096), (24, 2**63)):
        copy = bytearray(program)
        for index in range(1, count):
            struct.pack_into("<Q", copy, sections + 64 * index + field, value)
        yield bytes(copy)


@pytest.mark.arch("x86_64")
@pytest.mark.quick
def test_malformed_and_enormous_objects_cost_only_their_own_names(vm, tmp_path):
    install_tools(vm)
    for number, program in enumerate(spoiled(vm.read(f"{TOOLS}/call_chain"))):
        (tmp_path / f"bad{number}").write_bytes(program)
    script = f"""for name in $(ls {tmp_path}); do
            cp {tmp_path}/$name .; chmod +x $name; truncate -s {2**40} $name
            ./$name bad 500; rm $name
        done; {HONEST}; grep VmHWM /proc/$PPID/status"""
    profile, _ = record_script(vm, script)
    assert profile.of("bad").total
    assert_honest(profile)
    assert int(re.search(r"VmHWM:\s*(\d+)", profile.summary)[1]) < 128 << 10


@pytest.mark.arch("x86_64")
def test_one_users_flood_of_binaries_starves_nobody_else(vm):
    script = f"""{AS_NOBODY} storm flood 9999999 & flood=$!
        await test -e /tmp/flooded; cp {TOOLS}/call_chain fresh
        ./fresh honest 4000; kill $flood; rm fresh flooded"""
    profile, stats = record_script(vm, script)
    assert stats["objects_refused"], "the flood never reached its user's limit"
    assert stats["drops"]["ring_full"] <= 0.05 * stats["taken"], stats
    assert_honest(profile)
