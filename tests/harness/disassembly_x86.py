# SPDX-License-Identifier: GPL-2.0-or-later
"""What objdump's text, in Intel's syntax, says that an x86 instruction does."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .disassembly import Expected, InstructionSet, Line

PREFIX = re.compile(
    r"((rex\S*|lock|rep\w*|[c-gs]s|data16|addr\d\d|bnd|notrack"
    r"|x(acq|rel)\w+|\{\w+\}) +)*"
)
ONLY_PREFIXES = re.compile(PREFIX.pattern + "$")
NO_RESULT = re.compile(
    r"(cmp|test|bt|push|nop|i?div|mul|outs?|ud\d|ver[rw]|l(ldt|tr|msw)|bound|ptwrite"
    r"|wr[fg]sbase|incssp.|umonitor|umwait|tpause|senduipi|enqcmds?|movdir64b"
    r"|inv(ept|vpid|pcid)|vmwrite)$"
)
# The registers that an instruction writes without naming them.
UNNAMED = [
    (re.compile(r"(movs|cmps)$"), "si di"),
    (re.compile(r"(stos|scas|ins)$"), "di"),
    (re.compile(r"(lods|outs)$"), "si"),
    (re.compile(r"xstore|xcrypt|xsha|montmul"), "si di"),
    (re.compile(r"cpuid"), "ax bx cx dx"),
    (re.compile(r"popa"), "ax bx cx dx si di bp"),
    (re.compile(r"leave"), "bp"),
    (re.compile(r"(cmpxchg|i?div|mul|c(bw|wde|dqe)|lahf|xlat)$"), "ax"),
    (re.compile(r"rdtsc|xgetbv|rdpkru|cmpxchg(8|16)b"), "ax dx"),
    (re.compile(r"c(wd|dq|qo)$"), "dx"),
    (re.compile(r"loop|v?pcmp[ei]stri"), "cx"),
]
MEMORY = re.compile(r"(?:\w+ PTR )?(?:[cdes]s:)?\[(\w+)(?:\+[er]iz\*\d)?([+-]0x\w+)?\]")


def _signed(text: str | None) -> int:
    return (int(text or "0", 0) + 2**31) % 2**32 - 2**31


@dataclass
class Reader:
    word: int
    # By the name of the whole register, and by that of any part.
    whole: dict[str, int]
    parts: dict[str, int]

    def flow(self, name: str, text: str, line: Line) -> Expected | None:
        sp, pc = self.parts["sp"], len(self.whole)
        if name == "ret":
            sum_ = (sp, sp, self.word)
            return Expected("indirect_jump", False, None, [sp], sum_, (sp, 0, pc))
        if name in ("int3", "hlt", "ud1", "ud2"):
            return Expected("trap")
        if name in ("syscall", "sysenter") or (
            self.word == 4
            and f"{name} {text}" in ("int 0x80", "call DWORD PTR gs:0x10")
        ):
            return Expected("syscall", writes=[0])
        if not re.match("j|loop|call|xbegin", name):
            return None
        flow = "call" if name == "call" else "jump"
        if not re.fullmatch(r"(0x)?[0-9a-f]+", text):
            return Expected(f"indirect_{flow}")
        want = Expected(flow, name not in ("call", "jmp"), int(text, 16))
        if name == "call" and (thunk := re.search(r"pc_thunk\.(..)>", line.operands)):
            return Expected(writes=[self.parts[thunk[1]]])
        # The start files have a copy of the thunk, with no name.
        if name == "call" and "<_start+" in line.operands:
            return Expected(writes=[self.parts["bx"]])
        return want

    def stack(self, name: str, operand: str, want: Expected) -> None:
        sp, bp = self.parts["sp"], self.parts["bp"]
        base, reg = (bp, bp) if name == "leave" else (sp, self.whole.get(operand))
        size = self.word * (8 if name in ("pusha", "popa") else 1)
        is_push = name.startswith("push")
        want.writes = [*want.writes, sp]
        if is_push or reg != sp:
            want.sum = (sp, base, -size if is_push else size)
            if reg is not None:
                want.words = (base, -size if is_push else 0, reg)

    def address(self, operand: str) -> tuple[int, int] | None:
        found = MEMORY.fullmatch(operand)
        if not found or found[1] not in self.whole:
            return None
        return self.whole[found[1]], _signed(found[2])

    def move(self, name: str, operands: list[str], line: Line, want: Expected) -> None:
        dst, src = self.whole.get(operands[0]), self.whole.get(operands[-1])
        to, source = self.address(operands[0]), self.address(operands[-1])
        if name == "mov" and to and src is not None:
            want.words = (*to, src)
        if dst is None:
            return
        if name == "mov" and source:
            want.words = (*source, dst)
        elif name == "mov" and src is not None:
            want.sum = (dst, src, 0)
        elif name == "lea" and source:
            want.sum = (dst, *source)
        elif name in ("inc", "dec") and line.raw[-2] == "4":
            want.sum = (dst, dst, 1 if name == "inc" else -1)
        elif name in ("add", "sub") and operands[1].startswith("0x"):
            sign = "-" if name == "sub" else ""
            want.sum = (dst, dst, _signed(sign + operands[1]))
        if self.word == 4 and want.sum == (dst, dst, 0) and dst >= self.parts["si"]:
            want.writes, want.sum = (), None

    def __call__(self, line: Line) -> Expected | None:
        text = re.split(" +[#<]", f"{line.mnemonic} {line.operands}")[0].strip()
        # objdump joins fwait to what follows, and parts a misplaced prefix from it.
        if re.search(r"\(bad\)|\{bad|\.byte|\?", text) or ONLY_PREFIXES.match(
            text + " "
        ):
            return None
        if re.match("(.. )*9b ", line.raw) and re.search(r"\bf", text):
            return None
        # What follows decides whether this is a call or a push.
        if line.raw == "e8 00 00 00 00":
            return None
        if line.raw == "00 00":
            return Expected("invalid")
        name, _, text = PREFIX.sub("", text, count=1).partition(" ")
        operands = text.strip().split(",")
        want = self.flow(name, operands[0], line)
        if not want:
            want = Expected()
            count = 2 if name in ("xchg", "xadd", "mulx") else 1
            if NO_RESULT.match(name) or (name, len(operands)) == ("imul", 1):
                count = 0
            if (name, operands) == ("xchg", ["ax", "ax"]) or name == "scas":
                count = 0
            want.writes = [self.parts[r] for r in operands[:count] if r in self.parts]
            if re.match("push|pop(?!cnt)|leave", name):
                self.stack(name, operands[0], want)
            else:
                self.move(name, operands, line, want)
        for pattern, regs in UNNAMED:
            if pattern.match(name):
                want.writes = [*want.writes, *map(self.parts.__getitem__, regs.split())]
        return want


def _instruction_set(triplet: str, word: int, order: str, kept: str) -> InstructionSet:
    whole, parts = {}, {}
    for number, name in enumerate(order.split()):
        whole[("r" if word == 8 else "e") + name] = number
        names = [name, f"e{name}", f"r{name}", name.rstrip("x") + "l"]
        if name[1] == "x":
            names.append(name[0] + "h")
        parts |= dict.fromkeys(names, number)
    for number in range(8, 16) if word == 8 else ():
        whole[f"r{number}"] = number
        parts |= {f"r{number}{size}": number for size in ("", "d", "w", "b")}
    tracked = [parts[name] for name in kept.split()]
    reader = Reader(word, whole, parts)
    return InstructionSet(triplet, reader, parts["sp"], tracked, ("-Mintel",))


X86_64 = _instruction_set(
    "x86_64-linux-gnu", 8, "ax dx cx bx si di bp sp", "sp bp bx r12 r13 r14 r15"
)
I386 = _instruction_set(
    "i686-linux-gnu", 4, "ax cx dx bx sp bp si di", "sp bp bx si di"
)
