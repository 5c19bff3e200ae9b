"""Writes results as Markdown, between the two markers of a page."""

import math
from pathlib import Path

from process import BenchError
from results import Measured, Results
from rows import PEER_TITLES

BEGIN, END = "<!-- begin: written by make bench -->", "<!-- end: written by make bench -->"


def three_digits(value: float) -> str:
    return f"{value:.3g}" if value < 100 else f"{value:.0f}"


def duration(seconds: float) -> str:
    scale, unit = (1e3, "ms") if seconds >= 1e-4 else (1e6, "µs")
    return f"{three_digits(seconds * scale)} {unit}"


def ratio(row: Measured) -> str:
    """Rounded down, so that a missed target never reads as met."""
    return f"{math.floor(row.ratio * 100) / 100:.2f}x"


def rate(row: Measured) -> str:
    if row.bytes:
        return f"{three_digits(row.bytes / row.ours / 1e9)} GB/s"
    return f"{three_digits(row.flops / row.ours / 1e9)} GFLOP/s" if row.flops else ""


def verdict(row: Measured) -> str:
    return "" if row.target is None else f"{row.target}x, {'met' if row.ratio >= row.target else '**missed**'}"


def progress(name: str, row: Measured) -> str:
    peers = ", ".join(f"{peer} {duration(seconds)}" for peer, seconds in row.peers.items())
    return (
        f"{name:17} {duration(row.ours):>9} {rate(row):>13} {ratio(row):>7} {verdict(row).replace('*', ''):13} {peers}"
    )


def table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *rows])


def speed_table(rows: dict[str, Measured]) -> str:
    def cells(name: str, row: Measured) -> list[str]:
        best, *others = (
            f"{PEER_TITLES[p]} {duration(row.peers[p])}" for p in sorted(row.peers, key=row.peers.__getitem__)
        )
        return [
            f"`{name}`",
            row.summary,
            duration(row.ours),
            rate(row),
            best,
            ratio(row),
            verdict(row),
            ", ".join(others),
        ]

    header = ["name", "F32 workload", "Scoria", "rate", "best peer", "speed", "target", "other peers"]
    return table(header, [cells(name, row) for name, row in rows.items()])


def memory_table(rows: dict[str, Measured]) -> str:
    lines = {}
    for name, row in rows.items():
        for who, size in row.memory.items():
            if who == "scoria":
                lines[f"Scoria, `{name}`"] = [f"{size / 1e6:.0f} MB", f"{row.memory['engine'] / 1e6:.0f} MB"]
            elif who in PEER_TITLES:
                lines[PEER_TITLES[who]] = [f"{size / 1e6:.0f} MB", ""]
    header = ["training step", "peak resident memory", "of which tensors and plans"]
    return table(header, [[who, *sizes] for who, sizes in sorted(lines.items())]) if lines else ""


def markdown(results: Results, chart: str) -> str:
    peaks = results.peaks
    worst = max(row.worst_error for row in results.rows.values())
    libraries = sorted(set(results.versions.values()), key=str.lower)
    parts = [
        f"Last measured on {results.date}: {results.machine}. The machine's FMA peak was {peaks['fma_gflops']:.0f}"
        f" GFLOP/s; it read memory at {peaks['read_gbs']:.0f} GB/s and copied it at {peaks['copy_gbs']:.0f} GB/s.",
        f"![Scoria's speed over the best peer's, for each workload]({chart})",
        speed_table(results.rows),
        f"The largest relative difference between Scoria's answer and a peer's was {worst:.1e}.",
        memory_table(results.rows),
        "\n".join(f"- {library}" for library in libraries),
    ]
    return "\n\n".join(part for part in parts if part)


def replace_generated(page: Path, text: str) -> None:
    before, begin, rest = page.read_text(encoding="utf-8").partition(BEGIN)
    _, end, after = rest.partition(END)
    if not (begin and end):
        raise BenchError(f"{page} needs the lines {BEGIN} and {END}")
    page.write_text(f"{before}{BEGIN}\n\n{text}\n\n{END}{after}", encoding="utf-8")
