# SPDX-License-Identifier: GPL-2.0-or-later
"""What objdump's text says that a RISC-V instruction does."""

from __future__ import annotations

import re

from .disassembly import Expected, InstructionSet, Line

RA, SP, T0 = 1, 2, 5
ADDRESS = re.compile(r"(-?\d+)\(x(\d+)\)$")
BRANCH = re.compile(r"b(eqz?|nez?|ltu?|geu?)$")
STORE = re.compile(r"s[bhwd](sp)?$|sfence")


def _register(text: str) -> int | None:
    return int(text[1:]) if re.fullmatch(r"x\d+", text) else None


def _jump(name: str, operands: list[str]) -> Expected | None:
    link = _register(operands[0]) if len(operands) == 2 else RA * (name == "jalr")
    if BRANCH.match(name):
        return Expected("jump", True, int(operands[-1], 16))
    if name in ("j", "jal"):
        flow = "call" if link in (RA, T0) else "jump"
        want = Expected(flow, target=int(operands[-1], 16))
    elif name in ("jr", "jalr"):
        # After an auipc the target is known.
        flows = {RA: "indirect_call|call", T0: "indirect_jump|call"}
        want = Expected(flows.get(link or 0, "indirect_jump|jump"))
    else:
        return None
    want.writes = [link] if link else []
    return want


def _sum(name: str, operands: list[str]) -> tuple[int, int, int] | None:
    regs = [_register(each) for each in operands]
    if name == "mv":
        dst, src, addend = regs[0], regs[1], 0
    elif name in ("addi", "addi16sp", "addi4spn", "addiw"):
        dst, src, addend = regs[0], regs[-2], int(operands[-1], 0)
    else:
        return None
    # addiw builds constants, and never an address in the frame.
    if name == "addiw" and (src == SP or not addend):
        return None
    return (dst, src, addend) if dst and src else None


def expect(line: Line) -> Expected | None:
    name = line.mnemonic.removeprefix("c.")
    if name.startswith("."):
        return None
    operands = re.split(r"\s*[<#]", line.operands)[0].split(",")
    if name == "ecall":
        return Expected("syscall")
    if name in ("ebreak", "unimp"):
        return Expected("trap")
    if jump := _jump(name, operands):
        return jump
    first = _register(operands[0])
    want = Expected(sum=_sum(name, operands))
    if first and not STORE.match(name):
        want.writes = [first]
    address = ADDRESS.match(operands[-1])
    is_whole = name in ("sd", "sdsp") or (name in ("ld", "ldsp") and first)
    if address and is_whole and first is not None:
        want.words = (int(address[2]), int(address[1]), first)
    return want


RISCV64 = InstructionSet(
    "riscv64-linux-gnu",
    expect,
    SP,
    [RA, SP, 8, 9, *range(18, 28)],
    ("-Mno-aliases,numeric",),
)
