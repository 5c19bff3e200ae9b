"""What a run measured, and its stored form, which lets a later run replace some rows."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from process import BenchError

FORMAT_VERSION = 1


@dataclass
class Measured:
    """One row. All its figures come from one run."""

    summary: str
    flops: float
    bytes: float
    target: float | None
    ours: float  # seconds a call, like the peers'
    peers: dict[str, float]
    worst_error: float
    memory: dict[str, int] = field(default_factory=dict)  # peak bytes

    @property
    def best_peer(self) -> str:
        return min(self.peers, key=self.peers.__getitem__)

    @property
    def ratio(self) -> float:
        return self.peers[self.best_peer] / self.ours


@dataclass
class Results:
    machine: str
    date: str
    peaks: dict[str, float]
    versions: dict[str, str]
    rows: dict[str, Measured]

    def save(self, path: Path) -> None:
        path.write_text(json.dumps({"version": FORMAT_VERSION, **asdict(self)}, indent=1) + "\n")

    @staticmethod
    def load(path: Path) -> "Results":
        stored = json.loads(path.read_text())
        if stored.pop("version", None) != FORMAT_VERSION:
            raise BenchError(f"{path} is not of version {FORMAT_VERSION}: delete it and measure every row")
        return Results(**stored | {"rows": {name: Measured(**row) for name, row in stored["rows"].items()}})

    def over(self, earlier: "Results", order: list[str]) -> "Results":
        """Returns the earlier results with these rows in place of theirs."""
        rows = dict(earlier.rows)
        for name, row in self.rows.items():
            if name in rows and rows[name].best_peer not in row.peers:
                print(f"{name} keeps its earlier figures: this run left out its best peer, {rows[name].best_peer}")
            else:
                rows[name] = row
        ordered = {name: rows[name] for name in order if name in rows}
        return Results(self.machine, self.date, self.peaks, earlier.versions | self.versions, ordered)
