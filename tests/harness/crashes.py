# SPDX-License-Identifier: GPL-2.0-or-later
"""Reads crash reports."""

from __future__ import annotations

import re
from dataclasses import dataclass

TITLE = "ehprof crash report\n"


@dataclass
class Crash:
    text: str
    fields: dict[str, str]
    names: list[str]  # of each frame, leaf first; "" if it has none
    build_ids: dict[str, str]  # by path

    @classmethod
    def parse_all(cls, text: str) -> list[Crash]:
        return [cls.parse(TITLE + part) for part in text.split(TITLE)[1:]]

    @classmethod
    def parse(cls, text: str) -> Crash:
        head, stack, binaries = re.split(r"\n\n(?:Stack|Binaries.*):\n", text)
        names: list[str] = []
        for line in stack.splitlines():
            if repeat := re.match(r"\.\.\.  #\d+ to #(\d+) repeat the (\d+)", line):
                while len(names) <= int(repeat[1]):
                    names.append(names[-int(repeat[2])])
            elif frame := re.match(r"#(\d+)(?: +\S*0x\w+)? *(.*?)(?: at .*)?$", line):
                assert int(frame[1]) == len(names), text
                names.append(frame[2])
            else:
                names[-1] = line.split()[2]  # the function that it is inlined in
        rows = re.findall(r"^\S+  (\S+)  0x\w+@0x\w+  (.*)", binaries, re.MULTILINE)
        fields = dict(re.findall(r"^(\w+): +(.*)", head, re.MULTILINE))
        return cls(text, fields, names, {path: key for key, path in rows})

    @property
    def is_whole(self) -> bool:
        return not any(name.startswith("[truncated") for name in self.names)

    def has(self, *names: str) -> bool:
        """Whether these frames follow each other, leaf first."""
        starts = range(len(self.names))
        return any(tuple(self.names[i : i + len(names)]) == names for i in starts)
