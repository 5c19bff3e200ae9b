"""usage: occupancy.py SHADERS_HEADER STATISTICS_FILE...    Prints the worst of each shader's pipelines on each chip."""

import re
import sys
from collections import defaultdict
from pathlib import Path

# By the driver's names. Fewer waves hide less of the memory's latency.
COLUMNS = {
    "registers": ("VGPRs", max),
    "spilled": ("Spilled VGPRs", max),
    "scratch bytes": ("Scratch size", max),
    "shared bytes": ("LDS size", max),
    "instructions": ("Instructions", max),
    "waves a SIMD": ("Subgroups per SIMD", min),
}


def report(path: Path, shaders: list[str]) -> None:
    pipelines: dict[str, list[dict[str, str]]] = defaultdict(list)
    for line in set(path.read_text().splitlines()):
        shader, _, *fields = line.split("\t")
        pipelines[shader].append(dict(field.split("=", 1) for field in fields))
    print(f"\n{path.stem:24}{'pipelines':>10}", *(f"{title:>14}" for title in COLUMNS), sep="")
    for shader in filter(pipelines.__contains__, shaders):
        worst = (pick(int(one[key]) for one in pipelines[shader]) for key, pick in COLUMNS.values())
        print(f"{shader:24}{len(pipelines[shader]):10}", *(f"{value:14}" for value in worst), sep="")
    if unused := [shader for shader in shaders if shader not in pipelines]:
        print("never chosen on this chip:", *unused)


if __name__ == "__main__":
    for name in sys.argv[2:]:
        report(Path(name), re.findall(r"^\s+X\((\w+)", Path(sys.argv[1]).read_text(), re.MULTILINE))
