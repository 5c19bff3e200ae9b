"""Joins Windows objects, and what they need of some archives, into one object that holds only what is used.

It does what `ld -r --gc-sections` does for Linux. MinGW's ld drops no section there, and spoils shared ones and weak
names. The result has no names but those that it exports and those that it lacks.

usage: join_coff.py OUTPUT EXPORTS_FILE OBJECT... ARCHIVE...
"""

import re
import sys
from pathlib import Path

import coff
from coff import Object, Relocation, Section, Symbol

CODE, CONSTANTS, VARIABLES, ZEROS = 0x60000020, 0x40000040, 0xC0000040, 0xC0000080
OUTPUTS = {
    ".text": CODE,
    ".rdata": CONSTANTS,
    ".pdata": CONSTANTS,  # for each function, where its frame is described
    ".xdata": CONSTANTS,
    ".data": VARIABLES,
    ".ctors": VARIABLES,
    ".bss": ZEROS,
}


def kind_of(section: Section) -> str:
    return "." + re.split(r"[.$]", section.name + ".")[1]


class Joiner:
    def __init__(self, objects: list[Object], library: list[Object]) -> None:
        self.sections: list[Section] = []
        self.definitions: dict[str, Symbol] = {}
        self.shared: dict[str, Section] = {}
        self.used: set[Section] = set()
        self.library = {name: member for member in reversed(library) for name in self.defined_by(member)}
        for one in objects:
            self.load(one)

    @staticmethod
    def defined_by(one: Object) -> dict[str, Symbol]:
        return {s.name: s for s in one.symbols if s.section and s.storage in (coff.EXTERNAL, coff.WEAK)}

    def load(self, one: Object) -> None:
        """Of a section that objects share, such as an inline function's, the first copy counts."""
        for section in one.sections:
            if not section.flags & coff.COMDAT or self.shared.setdefault(section.name, section) is section:
                self.sections.append(section)
        for name, symbol in self.defined_by(one).items():
            self.definitions.setdefault(name, symbol)

    def resolve(self, symbol: Symbol) -> Symbol:
        if symbol.storage in (coff.EXTERNAL, coff.WEAK):
            if symbol.name not in self.definitions and symbol.name in self.library:
                self.load(self.library[symbol.name])
            symbol = self.definitions.get(symbol.name, Symbol(symbol.name, coff.EXTERNAL))
        if symbol.section and symbol.section.flags & coff.COMDAT:
            return symbol._replace(section=self.shared[symbol.section.name])
        return symbol

    def is_implied(self, section: Section) -> bool:
        """Nothing refers to a list of constructors, or to the entry of a function's frame."""
        if kind_of(section) == ".pdata":
            targets = (self.resolve(r.target).section for r in section.relocations)
            return any(target and target in self.used and kind_of(target) == ".text" for target in targets)
        return kind_of(section) == ".ctors"

    def mark(self, exports: list[Symbol]) -> None:
        pending = [self.resolve(symbol).section for symbol in exports]
        while pending:
            section = pending.pop()
            if section and section not in self.used:
                self.used.add(section)
                pending += [self.resolve(r.target).section for r in section.relocations]
            if not pending:
                pending = [s for s in self.sections if s not in self.used and self.is_implied(s)]

    def join(self, exports: list[Symbol]) -> bytes:
        self.mark(exports)
        outputs = {name: Section(name, flags) for name, flags in OUTPUTS.items()}
        # Constructors run from the last to the first, and a suffix moves one towards the end.
        kept = sorted((s for s in self.sections if s in self.used), key=lambda s: s.name * (kind_of(s) == ".ctors"))
        starts: dict[Section, int] = {}
        for section in kept:
            output = outputs[kind_of(section)]
            output.alignment = max(output.alignment, section.alignment)
            output.data += bytes(-len(output.data) % section.alignment)
            starts[section] = len(output.data)
            output.data += section.data

        def moved(symbol: Symbol) -> Symbol:
            name, _, home, offset = symbol = self.resolve(symbol)
            return Symbol(name, coff.EXTERNAL, outputs[kind_of(home)], starts[home] + offset) if home else symbol

        for section in kept:
            for offset, target, kind in section.relocations:
                relocate(outputs[kind_of(section)], Relocation(starts[section] + offset, moved(target), kind))
        exported = [moved(symbol) for symbol in exports]
        if missing := [symbol.name for symbol in exported if not symbol.section]:
            raise ValueError(f"nothing defines {missing}")
        return coff.write(list(outputs.values()), exported)


def relocate(output: Section, relocation: Relocation) -> None:
    """Aims a relocation at the start of its target's section, or settles it if it is relative within one."""
    at, target, kind = relocation
    if kind not in (coff.ADDR64, coff.ADDR32NB, coff.REL32):
        raise ValueError(f"{target.name} has a relocation of kind {kind}")
    addend = target.offset
    if kind == coff.REL32 and target.section is output:
        addend -= at + 4
    else:
        start = Symbol(target.section.name, coff.STATIC, target.section) if target.section else target
        output.relocations.append(Relocation(at, start, kind))
    width = 8 if kind == coff.ADDR64 else 4
    value = int.from_bytes(output.data[at : at + width], "little", signed=True) + addend
    output.data[at : at + width] = value.to_bytes(width, "little", signed=True)


def main() -> None:
    output, exports, *inputs = map(Path, sys.argv[1:])
    objects = [coff.read(path.read_bytes()) for path in inputs if path.suffix != ".a"]
    library = [coff.read(data) for path in inputs if path.suffix == ".a" for data in coff.members(path.read_bytes())]
    output.write_bytes(Joiner(objects, library).join([Symbol(n, coff.EXTERNAL) for n in exports.read_text().split()]))


if __name__ == "__main__":
    main()
