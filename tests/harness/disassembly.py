# SPDX-License-Identifier: GPL-2.0-or-later
"""Compares our decoders with objdump, whose text disassembly_NAME.py reads."""

from __future__ import annotations

import random
import re
import subprocess
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from vmlib.host import cached, digest, run

from .oracles import tool

LINE = re.compile(r"^ *([0-9a-f]+):\t([0-9a-f ]+?) *\t(\S*)[ \t]*(.*)$", re.MULTILINE)
NO_REG = 255


@dataclass(slots=True)
class Line:
    address: int
    raw: str
    mnemonic: str
    operands: str
    previous: Line | None

    @property
    def size(self) -> int:
        return len(self.raw.replace(" ", "")) // 2


@dataclass(slots=True)
class Expected:
    """What an instruction does. Registers go by DWARF number."""

    # A name from decode_dump.c, or several with "|" where the neighbours decide.
    flow: str = "next"
    conditional: bool | None = False
    # Of a direct jump or call, with its mode bit.
    target: int | None = None
    writes: Collection[int] = ()
    # (dst, src, addend), if it sets a register to another plus a constant.
    sum: tuple[int, int, int] | None = None
    # (base, offset, register...), if it loads or stores whole registers.
    words: tuple[int, ...] | None = None
    mode_bit: int = 0
    # If a decoder takes more or less than this line for one instruction.
    size: int | None = None
    # Then the effects are those of the next line, which is checked by itself.
    has_delay_slot: bool = False


@dataclass(frozen=True)
class InstructionSet:
    triplet: str
    # None for data, and for what objdump itself does not know.
    expect: Callable[[Line], Expected | None]
    sp: int
    # For these, a write that does not happen is a fault too.
    tracked: Collection[int]
    objdump_flags: tuple[str, ...] = ()


@dataclass
class Comparison:
    """Faults and refusals are counted by their kind and mnemonic."""

    instructions: int = 0
    faults: Counter[str] = field(default_factory=Counter)
    refusals: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)

    def explain(self, counts: Counter[str]) -> str:
        return "\n".join(
            f"{count} x {kind}: {self.examples[kind]}"
            for kind, count in counts.most_common(40)
        )


def whole_archives(triplet: str, *names: str) -> Path:
    """All of some static libraries, in which symbols still tell code from data."""
    flags = ["-static", "-nodefaultlibs", "-Wl,--unresolved-symbols=ignore-all"]
    flags += ["-Wl,--defsym=_DYNAMIC=0,-zmuldefs,--whole-archive"]
    flags += [f"-l:{name}" for name in names]

    def fill(folder: Path) -> None:
        run(f"{triplet}-gcc", *flags, "-o", folder / "all")

    return cached(f"decoders/{triplet}-{digest(flags)}", fill) / "all"


def program_of(triplet: str, code: bytes, folder: Path) -> Path:
    """A program with no symbols, whose text is `code`."""
    (folder / "code").write_bytes(code)
    (folder / "code.s").write_text(f'.text\n.incbin "{folder}/code"\n')
    flags = ["-nostdlib", "-static", "-s", "-Wl,-e0"]
    run(f"{triplet}-gcc", *flags, folder / "code.s", "-o", folder / "program")
    return folder / "program"


def noise(size: int) -> bytes:
    return random.Random(1).randbytes(size)


def _lines(isa: InstructionSet, path: Path) -> Iterator[Line]:
    command = [f"{isa.triplet}-objdump", "-dw", *isa.objdump_flags, path]
    previous = None
    for found in LINE.finditer(subprocess.check_output(command, text=True)):
        line = Line(int(found[1], 16), found[2], found[3], found[4], previous)
        yield line
        line.previous, previous = None, line


def _numbers(text: str) -> tuple[int, ...] | None:
    return None if text == "-" else tuple(map(int, text.split(",")))


def _fault(isa: InstructionSet, want: Expected, got: list[str]) -> str | None:
    """A decoder may know less than objdump, but not about the stack."""
    size, flow, conditional, target, clobbers = got[:5]
    total, words = _numbers(got[5]), _numbers(got[6])
    writes = sum({1 << reg for reg in want.writes})
    spurious = int(clobbers) & ~writes
    checks = {
        "size": int(size) == want.size,
        "flow": flow in want.flow.split("|"),
        "condition": want.conditional in (None, conditional == "1"),
        "target": want.target is None or want.target % 2**32 == int(target),
        "missed write": not writes & ~int(clobbers),
        "spurious write": not spurious or all(~spurious >> r & 1 for r in isa.tracked),
        "sum": total == want.sum or (not total and want.sum and want.sum[0] != isa.sp),
        "words": words == want.words
        or (not words and want.words and want.words[0] != isa.sp),
    }
    if want.has_delay_slot:
        checks = {key: checks[key] for key in ("size", "flow", "condition", "target")}
    return next((name for name, holds in checks.items() if not holds), None)


def compare(isa: InstructionSet, path: Path) -> Comparison:
    """Each distinct encoding is compared once, where objdump first shows it."""
    cases, seen = [], set()
    for line in _lines(isa, path):
        if line.raw not in seen and (want := isa.expect(line)):
            seen.add(line.raw)
            want.size = want.size or line.size
            cases.append((line, want))
    addresses = "".join(f"{line.address | want.mode_bit:x}\n" for line, want in cases)
    command = [tool("decode_dump"), path]
    answers = subprocess.check_output(command, input=addresses, text=True)
    result = Comparison(instructions=len(cases))
    for (line, want), answer in zip(cases, answers.splitlines(), strict=True):
        got = answer.split()
        refused = got[1] == "invalid" and "invalid" not in want.flow
        if refused:
            fault = "refused"
        else:
            fault = None if got[1] == "invalid" else _fault(isa, want, got)
        if fault:
            kind = f"{fault} {line.mnemonic}"
            (result.refusals if refused else result.faults)[kind] += 1
            text = f"{line.address:x} [{line.raw}] {line.operands} gave {answer}"
            result.examples.setdefault(kind, text)
    return result
