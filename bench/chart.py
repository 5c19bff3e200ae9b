"""Draws Scoria's speed over the best peer's, with the targets."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from report import ratio
from results import Results
from rows import PEER_TITLES

AHEAD, BEHIND = "#2b7bba", "#e08a2e"


def draw(results: Results, path: Path) -> None:
    rows = results.rows
    figure = Figure(figsize=(8, 1.3 + 0.27 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for place, row in enumerate(rows.values()):
        axes.barh(place, row.ratio - 1, left=1, height=0.7, color=AHEAD if row.ratio >= 1 else BEHIND)
    targets = {place: row.target for place, row in enumerate(rows.values()) if row.target}
    axes.plot(list(targets.values()), list(targets), "kd", markersize=4, label="target")
    axes.axvline(1, color="black", linewidth=0.8)

    shown = [1, *targets.values(), *(row.ratio for row in rows.values())]
    ticks = [2.0**power for power in range(-8, 9)]
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick:g}x" for tick in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlim(min(shown) / 1.3, max(shown) * 1.3)
    axes.set_xlabel("Scoria's speed over the best peer's")
    axes.set_yticks(range(len(rows)), list(rows))
    axes.set_ylim(len(rows) - 0.4, -0.6)
    labels = [f"{ratio(row)}  {PEER_TITLES[row.best_peer]}" for row in rows.values()]
    axes.secondary_yaxis("right").set_yticks(range(len(rows)), labels)
    axes.set_title(results.machine, fontsize=10)
    figure.legend(loc="outside lower right", frameon=False)
    figure.savefig(path, dpi=110, metadata={"Software": None})
