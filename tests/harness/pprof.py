# SPDX-License-Identifier: GPL-2.0-or-later
"""Encodes and decodes pprof, sharing no code with the reader."""

from __future__ import annotations

import gzip
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

CPU = (("samples", "count"), ("cpu", "nanoseconds"))


def varint(number: int) -> bytes:
    number &= 2**64 - 1
    out = bytearray()
    while number > 0x7F:
        out.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*out, number])


def message(*fields: tuple[int, int | bytes]) -> bytes:
    return b"".join(
        varint(key << 3) + varint(value)
        if isinstance(value, int)
        else varint(key << 3 | 2) + varint(len(value)) + value
        for key, value in fields
    )


def _varints(data: Iterator[int]) -> Iterator[int]:
    number = shift = 0
    for byte in data:
        number |= (byte & 0x7F) << shift
        shift += 7
        if byte < 0x80:
            yield number
            number = shift = 0


def parse(data: bytes) -> defaultdict[int, list[Any]]:
    """The values of each field of a message: numbers, or bytes."""
    fields = defaultdict(list)
    rest = iter(data)
    numbers = _varints(rest)
    for tag in numbers:
        size = {1: 8, 5: 4}.get(tag & 7) or next(numbers)
        value = bytes([next(rest) for _ in range(size)]) if tag & 7 else size
        fields[tag >> 3].append(value)
    return fields


def _numbers(data: bytes) -> defaultdict[int, Any]:
    return defaultdict(int, {key: values[-1] for key, values in parse(data).items()})


def _list(parts: list[Any]) -> list[int]:
    lists = ([p] if isinstance(p, int) else _varints(iter(p)) for p in parts)
    return [n - (n >> 63 << 64) for numbers in lists for n in numbers]


@dataclass(frozen=True)
class Mapping:
    file: str
    build_id: str = ""
    start: int = 0
    limit: int = 2**63
    file_offset: int = 0


@dataclass(frozen=True)
class Line:
    name: str | bytes
    line: int = 0
    start_line: int = 0
    file: str = ""
    system_name: str = ""


@dataclass(frozen=True)
class Location:
    lines: tuple[Line, ...] = ()  # innermost first
    mapping: Mapping | None = None
    address: int = 0


@dataclass
class Sample:
    locations: list[Location]  # root first
    values: list[int]
    labels: dict[str, str | int] = field(default_factory=dict)

    @property
    def names(self) -> list[str | bytes]:
        return [line.name for at in self.locations for line in reversed(at.lines)]


@dataclass
class Pprof:
    types: Sequence[tuple[str, str]] = CPU
    samples: list[Sample] = field(default_factory=list)
    period_type: tuple[str, str] = CPU[1]
    period: int = 10**7
    time_ns: int = 0
    duration_ns: int = 0
    comments: list[str] = field(default_factory=list)

    def add(
        self, stack: Sequence[str | bytes | Location], count: int, **labels: str | int
    ) -> Pprof:
        """Adds a stack, root first. Values after the count are in periods."""
        locations = [
            at if isinstance(at, Location) else Location((Line(at),)) for at in stack
        ]
        values = [count] + [count * self.period] * (len(self.types) - 1)
        self.samples.append(Sample(locations, values, labels))
        return self

    def encode(self) -> bytes:
        return _Encoder().encode(self)

    def save(self, path: Path) -> Path:
        path.write_bytes(gzip.compress(self.encode(), 1))
        return path

    @classmethod
    def decode(cls, data: bytes) -> Pprof:
        top = parse(gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data)
        text = [string.decode() for string in top[6]]
        functions = {f[1]: f for f in map(_numbers, top[5])}
        mappings = {
            m[1]: Mapping(text[m[5]], text[m[6]], m[2], m[3], m[4])
            for m in map(_numbers, top[3])
        }

        def line(data: bytes) -> Line:
            n = _numbers(data)
            f = functions[n[1]]
            return Line(text[f[2]], n[2], f[5], text[f[4]], text[f[3]])

        def value_type(data: bytes) -> tuple[str, str]:
            return text[_numbers(data)[1]], text[_numbers(data)[2]]

        locations = {
            at[1][0]: Location(
                tuple(map(line, at[4])),
                mappings[at[2][0]] if any(at[2]) else None,
                sum(at[3]),
            )
            for at in map(parse, top[4])
        }
        samples = [
            Sample(
                [locations[i] for i in reversed(_list(s[1]))],
                _list(s[2]),
                {text[n[1]]: text[n[2]] or n[3] for n in map(_numbers, s[3])},
            )
            for s in map(parse, top[2])
        ]
        return cls(
            tuple(map(value_type, top[1])),
            samples,
            value_type(b"".join(top[11])),
            *(sum(top[key]) for key in (12, 9, 10)),
            [text[i] for i in _list(top[13])],
        )


class _Encoder:
    def __init__(self) -> None:
        self.strings: dict[str | bytes, int] = {"": 0}
        self.tables: dict[int, dict[bytes, int]] = {3: {}, 4: {}, 5: {}}

    def string(self, text: str | bytes) -> int:
        return self.strings.setdefault(text, len(self.strings))

    def entry(self, table: int, *values: int, more: bytes = b"") -> int:
        entries = self.tables[table]
        body = message(*enumerate(values, 2)) + more
        return entries.setdefault(body, len(entries) + 1)

    def location(self, at: Location) -> int:
        lines, mapping = b"", 0
        for line in at.lines:
            names = map(self.string, (line.name, line.system_name, line.file))
            function = self.entry(5, *names, line.start_line)
            lines += message((4, message((1, function), (2, line.line))))
        if m := at.mapping:
            names = map(self.string, (m.file, m.build_id))
            mapping = self.entry(3, m.start, m.limit, m.file_offset, *names)
        return self.entry(4, mapping, at.address, more=lines)

    def sample(self, sample: Sample) -> bytes:
        ids = b"".join(varint(self.location(at)) for at in sample.locations[::-1])
        body = message((1, ids), (2, b"".join(map(varint, sample.values))))
        for key, value in sample.labels.items():
            part = (3, value) if isinstance(value, int) else (2, self.string(value))
            body += message((3, message((1, self.string(key)), part)))
        return body

    def value_type(self, names: tuple[str, str]) -> bytes:
        return message(*enumerate(map(self.string, names), 1))

    def encode(self, profile: Pprof) -> bytes:
        fields: list[tuple[int, int | bytes]] = []
        fields += [(1, self.value_type(names)) for names in profile.types]
        fields += [(2, self.sample(sample)) for sample in profile.samples]
        fields += [(9, profile.time_ns), (10, profile.duration_ns)]
        fields += [(11, self.value_type(profile.period_type)), (12, profile.period)]
        fields += [(13, self.string(comment)) for comment in profile.comments]
        for key, entries in self.tables.items():
            fields += [(key, message((1, i)) + body) for body, i in entries.items()]
        fields += [(6, s.encode() if isinstance(s, str) else s) for s in self.strings]
        return message(*fields)
