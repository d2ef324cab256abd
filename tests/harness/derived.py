# SPDX-License-Identifier: GPL-2.0-or-later
"""Compares derived rules with a compiler's, as readelf and objdump read them."""

from __future__ import annotations

import hashlib
import pickle
import re
import subprocess
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from vmlib import router
from vmlib.arch import ARCHES
from vmlib.host import CACHE, digest

from . import derived_corpus
from .derived_corpus import is_held_out
from .oracles import tool

# Raise it whenever Truth or its reading changes, since each is cached.
TRUTH_FORMAT = 3
X86_NAMES = ["rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp"]
I386_NAMES = ["eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi"]
RA = {"x86_64": 16, "arm64": 30, "armhf": 14, "mips": 31, "mipsel": 31, "riscv64": 1}
SP = {"x86_64": 7, "arm64": 31, "armhf": 13, "mips": 29, "mipsel": 29, "riscv64": 2}
RA |= {"i386": 8, "armel": 14}
SP |= {"i386": 4, "armel": 13}
ARM = ("armhf", "armel")
PRESERVED = {
    "i386": [3, 5, 6, 7],
    "armel": list(range(4, 12)),
    "x86_64": [3, 6, 12, 13, 14, 15],
    "arm64": list(range(19, 30)),
    "armhf": list(range(4, 12)),
    "mips": [*range(16, 24), 30],
    "mipsel": [*range(16, 24), 30],
    "riscv64": [8, 9, *range(18, 28)],
}
RISCV_NAMES = {f"s{i}": reg for i, reg in enumerate(PRESERVED["riscv64"])}
INSTRUCTION = re.compile(r"^ *([0-9a-f]+):\t(.*)$", re.MULTILINE)
NOT_CODE = re.compile(
    r"(data16 |cs )*nop|xchg +%ax,%ax|int3|\.|udf\t#0$|lea +0x0\((%e[sd]i).*,\2$"
)
CALL = re.compile(r"call|blr?\t|blx|jal[rx]?c?\t(?!t[01],)|bal\t")
HAS_DELAY_SLOT = re.compile(r"(j|jr|jal[rx]?|b(?!reak)\w*)\t")
LEAVES = re.compile(r"(b|b\.[nw]|bx)\t|(pop|ldm|ldr)\S*\t.*pc[},]")
ARM_WRITES = {
    13: re.compile(r"(add|sub|mov)\S*\tsp,|v?(push|pop)|.*sp!|.*\[sp.*(\]!|\], #)"),
    7: re.compile(r"(add|sub|mov)\S*\tr7,|(pop|ldm)\S*\t.*r7"),
    11: re.compile(r"(add|sub|mov)\S*\tfp,|(pop|ldm)\S*\t.*fp"),
}


@dataclass
class Truth:
    """Rows are (start, end, CFA register, CFA offset, saved registers)."""

    rows: list[tuple[int, int, int, int, dict[int, str]]]
    instructions: list[int]
    calls: list[int]
    functions: list[int]


@dataclass
class Score:
    files: int = 0
    instructions: int = 0
    ruled: int = 0
    wrong: int = 0
    functions: int = 0
    functions_found: int = 0
    # By the address of the compiler's function.
    missing_in: Counter[int] = field(default_factory=Counter)
    errors: list[tuple[int, int, str]] = field(default_factory=list)

    def add(self, other: Score) -> None:
        self.files += 1
        for name in ("instructions", "ruled", "wrong", "functions", "functions_found"):
            setattr(self, name, getattr(self, name) + getattr(other, name))

    @property
    def coverage(self) -> float:
        return self.ruled / self.instructions

    @property
    def error_rate(self) -> float:
        return self.wrong / self.ruled


def output(*command: object) -> str:
    words = list(map(str, command))
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


def _number(name: str, arch: str) -> int:
    if name in X86_NAMES:
        return X86_NAMES.index(name)
    if name in I386_NAMES:
        return I386_NAMES.index(name)
    if name in RISCV_NAMES and arch == "riscv64":
        return RISCV_NAMES[name]
    if name in ("ra", "sp"):
        return RA[arch] if name == "ra" else SP[arch]
    return int(name[1:]) if re.fullmatch(r"[rx]\d+", name) else -1


def _tables(path: Path, arch: str) -> Iterator[tuple[int, int, list[list[str]]]]:
    """Each FDE's range, and its table with the heading first."""
    text = output("readelf", "-wFN", path)
    initial = {}
    for block in re.sub(r"(r\d+) \(\w+\)", r"\1", text).split("\n\n"):
        title, *lines = block.strip().split("\n")
        table = [line.split() for line in lines]
        if " CIE" in title:
            initial[title[:8]] = table
        elif fde := re.search(r"cie=(\w+) pc=(\w+)\.\.(\w+)", title):
            table = table or initial[fde[1]] or [["", ""], ["", f"r{SP[arch]}+0"]]
            table = [table[0], [fde[2], *table[1][1:]], *table[2:]]
            yield int(fde[2], 16) & ~(arch in ARM), int(fde[3], 16), table


def _rows(path: Path, arch: str, truth: Truth) -> None:
    for start, end, (heading, *lines) in _tables(path, arch):
        truth.functions.append(start)
        columns = [_number(name, arch) for name in heading[2:]]
        edges = [start, *(int(line[0], 16) for line in lines[1:]), end]
        for line, low, high in zip(lines, edges, edges[1:], strict=False):
            cfa = re.fullmatch(r"(\w+)([+-]\d+)", line[1])
            saved = dict(zip(columns, line[2:], strict=True))
            # MIPS16e's stubs shift their CFA, for the sake of libgcc.
            if cfa and start and saved.get(SP[arch]) != "vexp":
                base = _number(cfa[1], arch)
                truth.rows.append((low, high, base, int(cfa[2]), saved))
    truth.rows.sort(key=lambda row: row[0])
    truth.functions.sort()


def _mips16_test(path: Path) -> Callable[[int], bool]:
    """Whether an address is in a function whose symbol marks it as MIPS16e."""
    lines = output("readelf", "-sW", path).splitlines()
    functions = sorted(
        (int(line.split()[1], 16) & ~1, "[MIPS16]" in line)
        for line in lines
        if " FUNC " in line
    )
    return lambda at: functions[bisect_right(functions, (at, True)) - 1][1]


def _read_truth(path: Path, arch: str) -> Truth:
    truth = Truth([], [], [], [])
    _rows(path, arch, truth)
    bases = {row[0]: row[2] for row in truth.rows}
    objdump = f"{ARCHES[arch].triplet}-objdump"
    listing = output(objdump, "-d", "-j.text", "--no-show-raw-insn", path)
    is_mips16 = _mips16_test(path)
    stale, base, in_slot, previous = False, 0, False, ""
    for digits, text in INSTRUCTION.findall(listing):
        address = int(digits, 16)
        # No sample lands in a delay slot. MIPS16e's branches have none.
        if in_slot:
            if CALL.match(previous):
                # Only its last bytes stand for the time in the callee.
                truth.instructions[-1] = address + 2 * (not is_mips16(address))
                truth.calls.append(truth.instructions[-1])
            in_slot = False
            continue
        previous = text
        if arch.startswith("mips") and HAS_DELAY_SLOT.match(text):
            in_slot = text[0] == "j" or not is_mips16(address)
        stale = stale and address not in bases
        base = bases.get(address, base)
        if not stale and not NOT_CODE.match(text):
            truth.instructions.append(address)
            if CALL.match(text) and not in_slot:
                truth.calls.append(address)
        # ARM's tables may not follow each move of the CFA's own register.
        if arch in ARM and base in ARM_WRITES:
            moves = bool(ARM_WRITES[base].match(text))
            stale = (stale or moves) and not LEAVES.match(text)
    return truth


def read_truth(path: Path, arch: str) -> Truth:
    key = digest(hashlib.sha256(path.read_bytes()).digest(), TRUTH_FORMAT)
    memo = CACHE / "derived-truth" / key
    if not memo.exists():
        memo.parent.mkdir(parents=True, exist_ok=True)
        memo.write_bytes(pickle.dumps(_read_truth(path, arch)))
    truth: Truth = pickle.loads(memo.read_bytes())
    return truth


def _disagrees(arch: str, row: tuple, rule: list[str], at_call: bool) -> bool:
    """Tables may note a save or a restore late, but are exact at calls."""
    _, _, base, offset, saved = row
    if arch in ("x86_64", "i386") and saved.get(RA[arch]) == "u":
        return rule[0] != "outermost"
    if rule[0] == "outermost":
        return saved.get(RA[arch]) != "u"
    if f"{base}+{offset}" not in rule[0].split(","):
        return True
    mine = dict(word.split("=") for word in rule[1:])
    for reg in (RA[arch], *PRESERVED[arch]):
        theirs, ours = saved.get(reg, "u"), mine.get(str(reg))
        if theirs[0] != "c" or ours == "lost":
            continue
        if (ours is None and at_call) or (ours and ours != theirs[1:]):
            return at_call or ours[0] != "r"
    return False


def _between(addresses: list[int], low: int, high: int) -> int:
    return bisect_left(addresses, high) - bisect_left(addresses, low)


def score(path: Path, arch: str, stripped: Path | None = None) -> Score:
    """Derive the rules of `stripped` or `path`, and judge them by `path`'s tables."""
    truth = read_truth(path, arch)
    lines = [
        line.split()
        for line in output(tool("derive_dump"), stripped or path).splitlines()
    ]
    spans = [(int(line[0], 16), int(line[1], 16), line[3:]) for line in lines]
    ends = [span[1] for span in spans]
    found = {int(line[2], 16) for line in lines}
    known = [at for at in truth.functions if _between(truth.instructions, at, at + 1)]
    result = Score(functions=len(known), functions_found=len(found & set(known)))
    for row in truth.rows:
        missing = _between(truth.instructions, row[0], row[1])
        result.instructions += missing
        at = bisect_right(ends, row[0])
        while at < len(spans) and spans[at][0] < row[1]:
            start, end, rule = spans[at]
            low, high = max(start, row[0]), min(end, row[1])
            count = _between(truth.instructions, low, high)
            missing -= count
            result.ruled += count
            if count and _disagrees(
                arch, row, rule, _between(truth.calls, low, high) > 0
            ):
                result.wrong += count
                result.errors.append((low, count, f"{row[2:]} but {' '.join(rule)}"))
            at += 1
        if missing:
            function = truth.functions[bisect_right(truth.functions, row[0]) - 1]
            result.missing_in[function] += missing
    return result


def _total(scores: Iterable[Score]) -> Score:
    total = Score()
    for each in scores:
        total.add(each)
    return total


def debian_score(arch: str, held_out: bool = True) -> Score:
    files = derived_corpus.debian_binaries(arch)
    return _total(score(p, arch) for p in files if is_held_out(p.name) == held_out)


def stb_score(arch: str, compiler: str, *flags: str) -> Score:
    names = filter(is_held_out, derived_corpus.SOURCES)
    files = (derived_corpus.stb_build(arch, name, compiler, *flags) for name in names)
    return _total(score(p, arch, p.with_name("stripped")) for p in files)


def arm_score(compiler: str, *flags: str) -> Score:
    return stb_score("armhf", compiler, *flags)


def router_score(name: str) -> Score:
    """For a file of the image that is built as OpenWrt builds one."""
    folder = router.output_folder()
    stripped = folder / router.IMAGE / name
    return score(folder / router.UNSTRIPPED / name, "mips", stripped)


def cost(path: Path, max_bytes: int) -> tuple[int, int, int]:
    """The bytes of code surveyed, the CPU time in ns and the peak RSS in KiB."""
    size, cpu_ns, peak_kib = output(tool("derive_dump"), "-q", max_bytes, path).split()
    return int(size), int(cpu_ns), int(peak_kib)
