# SPDX-License-Identifier: GPL-2.0-or-later
"""What objdump's text says that an arm64 instruction does."""

from __future__ import annotations

import re

from .disassembly import NO_REG, Expected, InstructionSet, Line

SP = 31
NUMBERS = {f"{size}{n}": n for size in "wx" for n in range(31)} | {"sp": SP, "wsp": SP}
FLOWS = [
    (re.compile(r"(b|b\.al|b\.nv|bc\.al|bc\.nv)$"), "jump", False),
    (re.compile(r"bc?\.|[ct]bn?z"), "jump", True),
    (re.compile(r"bl$"), "call", False),
    (re.compile(r"blr"), "indirect_call", False),
    (re.compile(r"(br|ret)(a[ab]z?)?$"), "indirect_jump", False),
    (re.compile(r"svc"), "syscall", False),
    (re.compile(r"(brk|hlt|udf)$"), "trap", False),
]
ADDRESS = re.compile(r"\[(x\d+|sp)(?:, ([^]]*))?\](!|, (.*))?")
WORDS = re.compile(r"(ld|st)(r|ur|tr|p|np)$")
NO_RESULT = re.compile(r"c?cm[pn]|tst|st(?!l?x[rp]|64bv)|rmif|setf|cterm|wfe?i?t")
ATOMIC = re.compile(r"swp|ld(add|clr|eor|set|[su]m(ax|in))")
TWO_RESULTS = re.compile(r"ld(n|a?x)?p|casp")


def _constant(text: str | None) -> int | None:
    found = re.fullmatch(r"#(-?\w+)(?:, lsl #(\d+))?", text or "#0")
    return int(found[1], 0) << int(found[2] or 0) if found else None


def _results(name: str, operands: list[str]) -> list[str]:
    if name.startswith(("cpyf", "cpyp", "cpym", "cpye", "set")) and "!" in operands[0]:
        return [each.strip("[]!") for each in operands if "!" in each]
    if ATOMIC.match(name):
        return operands[1:2]
    return operands[: 0 if NO_RESULT.match(name) else 1 + bool(TWO_RESULTS.match(name))]


def _access(
    name: str, operands: list[str], address: re.Match[str], want: Expected
) -> None:
    base = NUMBERS[address[1]]
    offset, step = _constant(address[2]), _constant(address[4] or address[2])
    if address[3]:
        want.writes = [*want.writes, base]
        # Vector structures, tags and signed pointers only clobber their base.
        if step is not None and not re.match(r"(ld|st)\d|stz?2?g$|ldra", name):
            want.sum = (base, base, step)
    regs = [NUMBERS.get(each, NO_REG) for each in operands if re.match("x", each)]
    while regs and regs[-1] == NO_REG:
        regs.pop()
    if WORDS.match(name) and offset is not None and regs:
        want.words = (base, offset, *regs)


def expect(line: Line) -> Expected | None:
    name = line.mnemonic
    if name.startswith("."):
        return None
    text = re.split(r"\s*(//|<)", line.operands)[0]
    operands = text.split(", ")
    for pattern, flow, conditional in FLOWS:
        if pattern.match(name):
            target = int(operands[-1], 16) if flow in ("jump", "call") else None
            return Expected(flow, conditional, target)
    results = [NUMBERS[reg] for reg in _results(name, operands) if reg in NUMBERS]
    want = Expected(writes=results)
    if name.startswith(("cpy", "set")):
        return want
    if address := ADDRESS.search(text):
        _access(name, operands, address, want)
    elif re.match(r"(adds?|subs?|mov) (x\d+|sp), (x\d+|sp)", f"{name} {text}"):
        addend = _constant(", ".join(operands[2:]))
        if addend is not None:
            addend *= -1 if name.startswith("sub") else 1
            want.sum = (NUMBERS[operands[0]], NUMBERS[operands[1]], addend)
    return want


ARM64 = InstructionSet("aarch64-linux-gnu", expect, SP, range(19, 32))
