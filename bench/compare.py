"""Times Scoria and its peers in alternation, and rewrites the table and the chart in docs/benchmarks.md."""

import argparse
import contextlib
import dataclasses
import datetime
import fnmatch
import os
import platform
import re
import sys
import tempfile
from pathlib import Path

import report
from arena import Arena
from process import BenchError
from programs import BENCH, Programs
from results import Measured, Results
from rows import PEER_TITLES, Row, rows_for

DOCS = BENCH.parent / "docs"


def parse_arguments() -> argparse.Namespace:
    cpus = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help="a name or a wildcard, such as sort or 'avx2_*' (default: all)")
    add("--peers", type=lambda text: text.split(","), default=PEER_TITLES, help=f"some of {','.join(PEER_TITLES)}")
    add("--threads", type=int, default=cpus, help="for every library (default: %(default)s)")
    add("--rounds", type=int, default=11, help="turns that each library takes at a row (default: %(default)s)")
    add("--seconds", type=float, default=0.05, help="the length of a turn (default: %(default)s)")
    add("--no-save", action="store_true", help="print the figures and leave docs/ alone")
    add("--sweep", action="store_true", help="time awkward shapes against PyTorch instead, and save nothing")
    add("--device", default="cpu", help="a Vulkan device is compared with PyTorch on CUDA, and nothing is saved")
    add("--worker", type=Path, help="a build of cmd/internal/benchworker (default: build one)")
    arguments = parser.parse_args()
    if unknown := [peer for peer in arguments.peers if peer not in PEER_TITLES]:
        parser.error(f"unknown peer {unknown[0]!r}: choose from {', '.join(PEER_TITLES)}")
    if not 1 <= arguments.threads <= cpus:
        parser.error(f"--threads must be from 1 to {cpus}")
    if arguments.rounds < 1 or not 0 <= arguments.seconds <= 3600:
        parser.error("--rounds must be at least 1, and --seconds from 0 to 3600")
    return arguments


def cpu_info(key: str) -> str:
    found = re.search(rf"^{key}\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1] if found else ""


def choose(rows: list[Row], patterns: list[str], peers: list[str]) -> list[Row]:
    names = [row.name for row in rows]
    for pattern in patterns:
        if not fnmatch.filter(names, pattern):
            raise BenchError(f"no row matches {pattern!r}: choose from {', '.join(names)}")
    named = [row for row in rows if any(fnmatch.fnmatch(row.name, pattern) for pattern in patterns or ["*"])]
    narrowed = [dataclasses.replace(row, peers=tuple(peer for peer in row.peers if peer in peers)) for row in named]
    return [row for row in narrowed if row.peers]


def measure(arena: Arena, rows: list[Row]) -> tuple[dict[str, Measured], list[str]]:
    """Returns the measured rows, and the names of those that failed."""
    measured, failed = {}, []
    for row in rows:
        try:
            if figures := arena.measure(row):
                measured[row.name] = figures
                print(report.progress(row.name, figures), flush=True)
        except BenchError as error:
            print(f"{row.name:17} FAILED: {error}", flush=True)
            failed.append(row.name)
            arena.close()
    return measured, failed


def save(results: Results, order: list[str]) -> None:
    import chart  # a run that saves nothing does not need matplotlib

    stored = BENCH / "results.json"
    if stored.exists() and len(results.rows) < len(order):
        earlier = Results.load(stored)
        if earlier.machine != results.machine:
            raise BenchError(f"nothing was saved: the other rows are from {earlier.machine}, so measure them all")
        results = results.over(earlier, order)
    results.save(stored)
    chart.draw(results, DOCS / "benchmarks.png")
    report.replace_generated(DOCS / "benchmarks.md", report.markdown(results, "benchmarks.png"))
    print(f"Wrote {stored}, {DOCS / 'benchmarks.md'} and its chart.")


def run(arguments: argparse.Namespace, folder: Path) -> None:
    # JAX has no setting for its threads, but counts the CPUs that it may use.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: arguments.threads])
    programs = Programs(folder, arguments.device, arguments.threads, arguments.worker)
    table = rows_for(programs.workloads(arguments.sweep), arguments.device, "avx2" in cpu_info("flags").split())
    rows = choose(table, arguments.rows, arguments.peers)
    saves = arguments.device == "cpu" and not arguments.no_save and not arguments.sweep

    peaks = programs.peaks() if saves else {}
    with contextlib.closing(Arena(programs.program, arguments.threads, arguments.rounds, arguments.seconds)) as arena:
        measured, failed = measure(arena, rows)
    print(*dict.fromkeys(arena.versions.values()), sep="\n")
    if saves and measured:
        peaks = {name: max(value, peaks[name]) for name, value in programs.peaks().items()}
        threads = "1 thread" if arguments.threads == 1 else f"{arguments.threads} threads"
        machine = f"{cpu_info('model name') or platform.machine()}, {threads}"
        results = Results(machine, datetime.date.today().isoformat(), peaks, arena.versions, measured)
        save(results, [row.name for row in table])
    if failed or not measured:
        raise BenchError(f"failed: {', '.join(failed)}" if failed else "none of those peers has those workloads")


if __name__ == "__main__":
    try:
        with tempfile.TemporaryDirectory() as scratch:
            run(parse_arguments(), Path(scratch))
    except BenchError as problem:
        sys.exit(f"compare.py: {problem}")
    except KeyboardInterrupt:
        sys.exit(130)
