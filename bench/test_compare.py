"""The parts of the comparison that could make a figure wrong without anyone noticing."""

import tempfile
import unittest
from pathlib import Path

import numpy as np

import report
from arena import disagreement
from process import BenchError
from results import Measured, Results


def row(ours: float, **peers: float) -> Measured:
    return Measured("a workload", 0, 0, 1.0, ours, peers, 0)


def results(**rows: Measured) -> Results:
    return Results("a machine", "2026-01-01", {"fma_gflops": 1, "read_gbs": 1, "copy_gbs": 1}, {}, rows)


class Answers(unittest.TestCase):
    def test_rounding_is_accepted(self) -> None:
        x = np.random.default_rng(1).standard_normal(1000, np.float32)
        self.assertAlmostEqual(disagreement("conv", x * np.float32(1.00001), x), 1e-5, delta=1e-6)

    def test_wrong_answers_are_refused(self) -> None:
        x = np.random.default_rng(1).standard_normal(100_000, np.float32)
        for workload, wrong in [
            ("conv", x * np.float32(1.001)),
            ("conv", x[1:]),
            ("conv", np.append(x[:-1], np.float32("nan"))),
            ("sort", np.nextafter(x, np.float32(9))),
            ("normal", x * np.float32(1.05)),
        ]:
            with self.subTest(workload), self.assertRaises(BenchError):
                disagreement(workload, wrong, x)


class Table(unittest.TestCase):
    def test_a_near_miss_reads_as_a_miss(self) -> None:
        near = row(1.0, numpy=0.999, torch=5)
        self.assertEqual((report.ratio(near), report.verdict(near)), ("0.99x", "1.0x, **missed**"))

    def test_an_update_never_drops_the_best_peer(self) -> None:
        earlier = results(a=row(2, numpy=1, torch=9), b=row(2, numpy=9, torch=1), c=row(2, jax=1))
        merged = results(b=row(1, torch=1), a=row(1, torch=9)).over(earlier, ["a", "b", "c"])
        self.assertEqual([(name, r.ours) for name, r in merged.rows.items()], [("a", 2), ("b", 1), ("c", 2)])

    def test_saving_keeps_the_rest_of_the_page(self) -> None:
        measured = results(a=row(1, numpy=2))
        with tempfile.TemporaryDirectory() as folder:
            page, stored = Path(folder, "page.md"), Path(folder, "results.json")
            page.write_text(f"before\n{report.BEGIN}\nold\n{report.END}\nafter\n")
            report.replace_generated(page, "new")
            self.assertEqual(page.read_text(), f"before\n{report.BEGIN}\n\nnew\n\n{report.END}\nafter\n")
            measured.save(stored)
            self.assertEqual(Results.load(stored), measured)
