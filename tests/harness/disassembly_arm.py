# SPDX-License-Identifier: GPL-2.0-or-later
"""What objdump's text says that an ARM or Thumb instruction does."""

from __future__ import annotations

import re

from .disassembly import Expected, InstructionSet, Line

SP, LR, PC = 13, 14, 15
NUMBERS = {f"r{n}": n for n in range(16)}
NUMBERS |= {"sl": 10, "fp": 11, "ip": 12, "sp": SP, "lr": LR, "pc": PC}
IF = "(?P<if>eq|ne|cs|cc|mi|pl|vs|vc|hi|ls|ge|lt|gt|le|al|<und>)?"
BRANCH = re.compile(rf"(?P<name>b|bl|bx|blx|cbn?z|tb[bh]|svc|udf|bkpt|hlt){IF}$")
BLOCK = re.compile(
    rf"(?P<name>v?push|v?pop|[vf]?ldm|[vf]?stm)(?P<way>[id][ab]|fd)?x?{IF}$"
)
WORDS = re.compile(rf"(ldr|str)(?P<pair>d)?t?{IF}$")
SUM = re.compile(rf"(?P<name>add|sub|mov)[sw]?{IF}$")
ADDRESS = re.compile(r"\[([a-z]\w+)(?: ?:\d+)?(?:, ([^]]*))?\](!|, (?!\{)(.*))?")
TWO_RESULTS = re.compile(r"[su]m(ull|lal|aal|lsld)|vmov")
NO_RESULT = re.compile(r"cm[pn]|tst|teq|st(?!rex|lex)|pl[di]|v(?!mov|mrs)")
# The second set of coprocessor instructions is known only where it is NEON's.
UNKNOWN = re.compile(
    r"undef|unpredictable|illegal|impl def|\?\?|<(bad|over|inv)|FPCXT"
    r"|^(ldc|stc|mrr?c)2",
    re.IGNORECASE,
)


def _constant(text: str | None) -> int | None:
    """ARM's can come as a byte and a rotation."""
    found = re.fullmatch(r"#(-?\d+)(?:, (\d+))?", text or "#0")
    if not found:
        return None
    value, turn = int(found[1]), int(found[2] or 0)
    return _signed(value >> turn | value << 32 - turn if turn else value)


def _signed(value: int) -> int:
    return (value + 2**31) % 2**32 - 2**31


def _branch(name: str, operands: list[str], want: Expected) -> None:
    if name in ("svc", "udf", "bkpt", "hlt"):
        want.flow = "syscall" if name == "svc" else "trap"
    elif name.startswith("tb") or operands[-1] in NUMBERS:
        want.flow = "indirect_call" if name == "blx" else "indirect_jump"
        if operands == ["pc"]:
            want.flow = "jump"
    else:
        want.flow = "call" if name in ("bl", "blx") else "jump"
        want.target = int(operands[-1].split()[0], 16) | want.mode_bit ^ (name == "blx")


def _block(name: str, way: str | None, text: str, want: Expected) -> None:
    base = NUMBERS.get(re.split("[!,]", text)[0], SP)
    listed = text[text.index("{") + 1 : text.index("}")]
    regs = [NUMBERS[reg] for reg in listed.split(", ") if reg in NUMBERS]
    length = 4 * len(regs)
    if span := re.fullmatch(r"([sd])(\d+)(?:-[sd](\d+))?", listed):
        length = (int(span[3] or span[2]) - int(span[2]) + 1) * (4 << (span[1] == "d"))
        length += 4 * name.startswith("f")
    is_store = name.endswith(("push", "stm"))
    if way in (None, "fd"):
        way = "db" if is_store and (way or name.endswith("push")) else "ia"
    want.writes = [] if is_store else [*regs]
    if regs:
        start = {"ia": 0, "ib": 4, "db": -length, "da": 4 - length}[way]
        want.words = (base, start, *regs)
    if "!" in text or name.endswith(("push", "pop")):
        want.writes = [*want.writes, base]
        want.sum = (base, base, length if way[0] == "i" else -length)


def _results(name: str, operands: list[str]) -> list[int]:
    if name.startswith(("mrc", "mrrc")):
        operands = operands[2 : 3 + name.startswith("mrrc")]
    elif re.match(r"ld(r|rex|aex)d", name):
        second = operands[1] in NUMBERS
        operands = [operands[0], operands[1] if second else _after(operands[0])]
    else:
        count = 0 if NO_RESULT.match(name) else 2 if TWO_RESULTS.match(name) else 1
        operands = operands[:count] if operands[0] in NUMBERS else []
    return [NUMBERS[reg] for reg in operands if reg in NUMBERS]


def _after(reg: str) -> str:
    return f"r{NUMBERS[reg] + 1}"


def _access(
    name: str, operands: list[str], address: re.Match[str], want: Expected
) -> None:
    base = NUMBERS[address[1]]
    offset, step = _constant(address[2]), _constant(address[4] or address[2])
    if address[3]:
        want.writes = [*want.writes, base]
        if step is not None and not re.match(r"v(ld|st)\d", name):
            want.sum = (base, base, step)
    if (found := WORDS.match(name)) and base != PC and None not in (offset, step):
        regs = [operands[0]]
        if found["pair"]:
            regs.append(operands[1] if operands[1] in NUMBERS else _after(regs[0]))
        want.words = (base, offset or 0, *(NUMBERS.get(reg, -1) for reg in regs))


def _sum(name: str, operands: list[str], want: Expected) -> None:
    dst, *rest = operands
    src = rest.pop(0) if rest[0] in NUMBERS else dst
    addend = _constant(", ".join(rest))
    if src != "pc" and addend is not None and (name == "mov") != bool(rest):
        addend = _signed(-addend) if name == "sub" else addend
        want.sum = (NUMBERS[dst], NUMBERS[src], addend)


def expect(line: Line) -> Expected | None:
    name = line.mnemonic.split(".")[0]
    if not name.isalnum() or UNKNOWN.search(line.mnemonic + line.operands):
        return None
    text = re.split(r"\s*[@;]", line.operands)[0]
    if line.raw in ("e1a00000", "46c0"):
        name, text = "mov", "r0, r0" if line.size == 4 else "r8, r8"
    operands = text.split(", ")
    thumb = len(line.raw) != 8
    # objdump takes what it does not know for a comparison that sets no flags.
    if not thumb and re.match("cm[pn]|tst|teq", name) and line.raw[2] in "0246":
        return None
    want = Expected(mode_bit=thumb, conditional=line.raw[0] < "e")
    if thumb:
        # The analysis, and not the decoder, keeps track of IT blocks.
        want.conditional = None
    if found := BRANCH.match(name):
        _branch(found["name"], operands, want)
        if thumb and found["name"] == "b" and not found["if"]:
            want.conditional = False
        elif thumb and (
            found["name"][0] == "c" or line.raw[0] == "d" != name[0] == "b"
        ):
            want.conditional = True
    elif found := BLOCK.match(name):
        _block(found["name"], found["way"], text, want)
    else:
        want.writes = _results(name, operands)
        if address := ADDRESS.search(text):
            _access(name, operands, address, want)
        elif found := SUM.match(name):
            _sum(found["name"], operands, want)
    if name.startswith(("mrc", "vm")):
        want.writes = set(want.writes) - {PC}  # it stands for the flags
    if PC in want.writes:
        want.flow = "indirect_jump"
    after_link = not thumb and line.previous and line.previous.raw.endswith("1a0e00f")
    if want.flow == "indirect_jump" and after_link:
        want.flow = "indirect_call"
    return want


ARMHF = InstructionSet("arm-linux-gnueabihf", expect, SP, range(4, 16))
THUMB = InstructionSet(ARMHF.triplet, expect, SP, ARMHF.tracked, ("-Mforce-thumb",))
ARMEL = InstructionSet("arm-linux-gnueabi", expect, SP, ARMHF.tracked)
