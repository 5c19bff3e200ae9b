#!/usr/bin/env python3
"""Runs clang-tidy over every file in a CMake build folder's compile_commands.json.

clang-tidy spends nearly all its time on the standard headers, so files with the same compiler flags are checked
together, as one translation unit that includes them all.

usage: tidy.py CLANG_TIDY BUILD_FOLDER [PATH_FRAGMENT...]
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ANONYMOUS_NAMESPACE = re.compile(r"^namespace \{$(.*?)^\}  // namespace$", re.DOTALL | re.MULTILINE)
UNITY_PART = re.compile(r'^#include "(/.*\.cc)"$', re.MULTILINE)
DEFINED_NAME = re.compile(
    r"^(?!using |TEST)(?:(?:struct|class|enum class|enum) (\w+)|[\w\[][^(={\n]*?[ &*](\w+) ?[(={\[;])", re.MULTILINE
)


@dataclass
class Unit:
    flags: list[str]
    files: list[Path] = field(default_factory=list)
    names: set[str] = field(default_factory=set)


def private_names(file: Path) -> set[str]:
    """Returns the names that would clash if another file of the unit defined them too."""
    text = file.read_text()
    text += "".join(Path(part).read_text() for part in UNITY_PART.findall(text))
    private = "\n".join(ANONYMOUS_NAMESPACE.findall(text))
    return {kind or other for kind, other in DEFINED_NAME.findall(private)}


def read_flags(build: Path) -> dict[Path, list[str]]:
    """A file that is compiled for several instruction sets gets the flags of the last, which is the highest."""
    flags = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        if "cmake_pch" in entry["file"]:
            continue
        # clang knows neither GCC's precompiled headers nor its string strategies.
        words = shlex.split(re.sub(r"-Winvalid-pch -include \S+|-mmem\w+-strategy=\S+", "", entry["command"]))
        flags[Path(entry["file"])] = [word for word in words[1 : words.index("-o")] if word != "-Werror"]
    return flags


def pack(flags_of: dict[Path, list[str]]) -> list[Unit]:
    units: list[Unit] = []
    for file, flags in flags_of.items():
        names = private_names(file)
        unit = next((unit for unit in units if unit.flags == flags and not unit.names & names), None)
        if unit is None:
            units.append(unit := Unit(flags))
        unit.files.append(file)
        unit.names |= names
    return sorted(units, key=lambda unit: -len(unit.files))


def check(clang_tidy: str, flags: list[str], files: list[Path]) -> bool:
    with tempfile.NamedTemporaryFile("w", suffix=".cc") as source:
        source.writelines(f'#include "{file}"  // NOLINT(bugprone-suspicious-include)\n' for file in files)
        source.flush()
        options = ["--quiet", f"--config-file={ROOT / '.clang-tidy'}"]
        command = [
            clang_tidy,
            *options,
            source.name,
            "--",
            *flags,
            "-Wno-unknown-pragmas",
            "-Wno-unknown-warning-option",
        ]
        run = subprocess.run(command, capture_output=True, text=True, check=False)
    if "[clang-diagnostic-error]" in run.stdout and len(files) > 1:
        print(f"{files[0]} and {len(files) - 1} more do not compile as one: checking them in halves", flush=True)
        halves = files[: len(files) // 2], files[len(files) // 2 :]
        return all([check(clang_tidy, flags, half) for half in halves])  # noqa: C419 (both must run)
    if run.returncode != 0:
        print(run.stdout or run.stderr, flush=True)
    return run.returncode == 0


def main(clang_tidy: str, build: str, *fragments: str) -> int:
    flags = read_flags(Path(build))
    chosen = {file: flags[file] for file in flags if not fragments or any(part in str(file) for part in fragments)}
    if not chosen:
        sys.exit("no compiled file matches")
    units = pack(chosen)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda unit: check(clang_tidy, unit.flags, unit.files), units))
    print(f"clang-tidy: {len(chosen)} files in {len(units)} units, {passed.count(False)} with findings")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 2 else __doc__)
