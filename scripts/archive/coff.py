"""Reads and writes as much of Windows' object files as join_coff.py needs, by the PE specification."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

AMD64 = 0x8664
EXTERNAL, STATIC, WEAK = 2, 3, 105  # storage classes
UNINITIALISED, COMDAT, MANY_RELOCATIONS = 0x80, 0x1000, 0x1000000  # flags of sections
ADDR64, ADDR32NB, REL32 = 1, 3, 4  # kinds of relocation
SECTION_HEADER = struct.Struct("<8s8xIII4xH2xI")
RELOCATION = struct.Struct("<IIH")


@dataclass(eq=False)
class Section:
    name: str
    flags: int
    alignment: int = 1
    data: bytearray = field(default_factory=bytearray)
    relocations: list["Relocation"] = field(default_factory=list)


class Symbol(NamedTuple):
    name: str
    storage: int
    section: Section | None = None
    offset: int = 0


class Relocation(NamedTuple):
    offset: int
    target: Symbol
    kind: int


class Object(NamedTuple):
    sections: list[Section]
    symbols: list[Symbol]


def members(archive: bytes) -> Iterator[bytes]:
    at = 8
    while at < len(archive):
        name, size = archive[at : at + 16].strip(), int(archive[at + 48 : at + 58])
        if name not in (b"/", b"//"):
            yield archive[at + 60 : at + 60 + size]
        at += 60 + size + size % 2


def read(data: bytes) -> Object:
    if data.startswith(b"\0\0\xff\xff"):  # the form for many sections
        headers_at, record = 56, struct.Struct("<8sIi2xBB")
        section_count, symbols_at, symbol_count = struct.unpack_from("<III", data, 44)
    else:
        headers_at, record = 20, struct.Struct("<8sIh2xBB")
        section_count, symbols_at, symbol_count = struct.unpack_from("<H4xII", data, 2)

    def long_name(offset: int) -> str:
        start = symbols_at + symbol_count * record.size + offset
        return data[start : data.index(0, start)].decode()

    headers = list(SECTION_HEADER.iter_unpack(data[headers_at : headers_at + section_count * SECTION_HEADER.size]))
    sections = []
    for short, size, data_at, _, _, flags in headers:
        name = long_name(int(short[1:].rstrip(b"\0"))) if short.startswith(b"/") else short.rstrip(b"\0").decode()
        content = bytearray(data[data_at : data_at + size] if data_at else size)
        sections.append(Section(name, flags, 1 << (flags >> 20 & 15 or 5) - 1, content))

    symbols: dict[int, Symbol] = {}
    defaults: dict[int, int] = {}
    index = 0
    while index < symbol_count:
        short, value, number, storage, extras = record.unpack_from(data, symbols_at + index * record.size)
        name = short.rstrip(b"\0").decode() if short[0] else long_name(int.from_bytes(short[4:], "little"))
        if storage == EXTERNAL and number == 0 and value > 0:
            raise ValueError(f"{name} is a common symbol")
        if storage == WEAK:
            defaults[index] = struct.unpack_from("<I", data, symbols_at + (index + 1) * record.size)[0]
        symbols[index] = Symbol(name, storage, sections[number - 1] if number > 0 else None, value)
        index += 1 + extras
    for index, default in defaults.items():
        symbols[index] = symbols[default]._replace(name=symbols[index].name, storage=WEAK)

    for section, (_, _, _, at, count, flags) in zip(sections, headers, strict=True):
        if flags & MANY_RELOCATIONS:
            at, count = at + RELOCATION.size, RELOCATION.unpack_from(data, at)[0] - 1
        for offset, index, kind in RELOCATION.iter_unpack(data[at : at + count * RELOCATION.size]):
            section.relocations.append(Relocation(offset, symbols[index], kind))
    return Object(sections, list(symbols.values()))


def write(sections: list[Section], exported: list[Symbol]) -> bytes:
    symbols = list(dict.fromkeys([*exported, *(r.target for section in sections for r in section.relocations)]))
    indices = {symbol: index for index, symbol in enumerate(symbols)}
    body_at = 20 + len(sections) * SECTION_HEADER.size
    headers, body = bytearray(), bytearray()
    for section in sections:
        flags, data_at = section.flags | section.alignment.bit_length() << 20, 0
        if not flags & UNINITIALISED:
            data_at = body_at + len(body)
            body += section.data
        count, relocations_at = len(section.relocations), body_at + len(body)
        if count >= 0xFFFF:
            flags |= MANY_RELOCATIONS
            body += RELOCATION.pack(count + 1, 0, 0)
        body += b"".join(RELOCATION.pack(r.offset, indices[r.target], r.kind) for r in section.relocations)
        name, size = section.name.encode(), len(section.data)
        headers += SECTION_HEADER.pack(name, size, data_at, relocations_at if count else 0, min(count, 0xFFFF), flags)

    table, names = bytearray(), bytearray()
    for symbol in symbols:
        number = sections.index(symbol.section) + 1 if symbol.section else 0
        table += struct.pack("<4xIIh2xBx", 4 + len(names), symbol.offset, number, symbol.storage)
        names += symbol.name.encode() + b"\0"
    header = struct.pack("<HH4xII4x", AMD64, len(sections), body_at + len(body), len(symbols))
    return header + headers + body + table + struct.pack("<I", 4 + len(names)) + names
