# SPDX-License-Identifier: GPL-2.0-or-later
"""What objdump's text says that a MIPS32 or MIPS16e instruction does."""

from __future__ import annotations

import re

from .disassembly import Expected, InstructionSet, Line

SP, RA = 29, 31
REGISTER = re.compile(r"\$(\d+)$")
ADDRESS = re.compile(r"(-?\d+)\(\$(\d+)\)$")
BRANCH = re.compile(r"b(t?(eq|ne)z?|[lg][et]z(al)?|c1[ft]|posge32)l?$")
NO_RESULT = re.compile(
    r"(s[bhw]|sw[lr]|[cm]th?c1|mthi|mtlo|t(ge|lt|eq|ne)i?u?|multu?|m(add|sub)u?)$"
    r"|cmpi?$|cmpu?\.|wrdsp|mthlip"
)


def _register(text: str) -> int | None:
    found = REGISTER.match(text)
    return int(found[1]) if found else None


def _jump(name: str, operands: list[str], mips16: bool) -> Expected | None:
    if name.startswith(("jr", "jalr")):
        links = name.startswith("jalr") and operands[0] != "$0"
        links |= name.startswith("jalr") and len(operands) == 1
        flow = "indirect_call" if links else "indirect_jump"
        return Expected(flow, has_delay_slot=not name.endswith("c"))
    if name in ("j", "jal", "jalx"):
        target = int(operands[0], 16) & ~1 | (mips16 != (name == "jalx"))
        flow = "jump" if name == "j" else "call"
        return Expected(flow, target=target, has_delay_slot=True)
    if name != "b" and not BRANCH.match(name):
        return None
    if (name, operands[0]) == ("bltzal", "$0"):
        return Expected(writes=[RA])
    always = name in ("b", "bgez", "bgezl", "bgezal", "bgezall") and (
        mips16 or operands[0] == "$0"
    )
    always |= name == "beq" and operands[0] == operands[1]
    return Expected(
        # A call may serve only to fetch the pc.
        "call|jump" if "al" in name else "jump",
        not always,
        int(operands[-1], 16) | mips16,
        has_delay_slot=not mips16,
    )


def _save_or_restore(name: str, operands: list[str]) -> Expected:
    """Arguments come before the frame's size, and those to keep come last."""
    at = next(i for i, each in enumerate(operands) if each.isdigit())
    size, regs = int(operands[at]), []
    for each in operands[at + 1 :]:
        ends = [int(number) for number in re.findall(r"\d+", each)]
        regs += [r for r in range(ends[0], ends[-1] + 1) if not 24 <= r < 30]
    saved = sorted(reg for reg in regs if reg >= 16)
    top = 0 if name == "save" else size
    return Expected(
        writes=[SP] if name == "save" else [SP, *regs],
        sum=(SP, SP, -size if name == "save" else size),
        words=(SP, top - 4 * len(saved), *saved) if saved else None,
    )


def _sum(name: str, operands: list[str]) -> tuple[int, int, int] | None:
    regs = [_register(each) for each in operands]
    if name in ("addiu", "addi") and "$pc" not in operands:
        dst, src, addend = regs[0], regs[-2], int(operands[-1], 0)
    elif name in ("move", "addu", "add", "or", "subu", "sub") and (
        name == "move" or regs[2:] == [0]
    ):
        dst, src, addend = regs[0], regs[1], 0
    elif name in ("addu", "add", "or") and regs[1:2] == [0]:
        dst, src, addend = regs[0], regs[2], 0
    else:
        return None
    return (dst, src, addend) if dst and src else None


def _effects(name: str, operands: list[str], mips16: bool) -> Expected:
    if name in ("save", "restore"):
        return _save_or_restore(name, operands)
    first = _register(operands[0])
    if name == "syscall":
        return Expected("syscall")
    if name in ("break", "sdbbp") or (name == "teq" and operands[0] == operands[1]):
        return Expected("trap")
    compares = mips16 and name.startswith("slt")
    want = Expected(sum=_sum(name, operands))
    if first and not compares and not NO_RESULT.match(name):
        want.writes = [first]
    address = ADDRESS.match(operands[-1])
    if address and first is not None and (name == "sw" or (name == "lw" and first)):
        want.words = (int(address[2]), int(address[1]), first)
    return want


def expect(line: Line) -> Expected | None:
    name, mips16 = line.mnemonic, len(line.raw.split()[0]) == 4
    if name.startswith((".", "0x")) or name == "extend" or " or " in line.operands:
        return None
    # For two groups of the DSP's, the decoder takes both registers as written.
    if not mips16 and int(line.raw, 16) & 0xFC00003F in (0x7C000011, 0x7C000038):
        return None
    operands = re.split(r"\s*<", line.operands)[0].split(",")
    want = _jump(name, operands, mips16) or _effects(name, operands, mips16)
    want.mode_bit = mips16
    if want.has_delay_slot:
        want.size = line.size + (2 if mips16 else 4)
    return want


FLAGS = ("-Mno-aliases,gpr-names=numeric",)
TRACKED = [*range(16, 24), SP, 30, RA]
MIPS = InstructionSet("mips-linux-gnu", expect, SP, TRACKED, FLAGS)
MIPSEL = InstructionSet("mipsel-linux-gnu", expect, SP, TRACKED, FLAGS)
MIPS16 = InstructionSet("mips-linux-gnu", expect, SP, TRACKED, (*FLAGS, "-mmips:16"))
