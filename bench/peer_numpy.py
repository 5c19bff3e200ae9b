"""The workloads at which NumPy is a serious peer. Its products run in OpenBLAS."""

from collections.abc import Callable
from typing import Any

import numpy as np
from threadpoolctl import threadpool_info

from worker import TINY_ADD_CALLS, Array, Job, kind_of


class Library:
    def version(self) -> str:
        kernels = [
            f"{blas['internal_api']} {blas['version']} ({blas.get('architecture')})" for blas in threadpool_info()
        ]
        return ", ".join([f"NumPy {np.__version__}", *kernels]).replace("openblas", "OpenBLAS")

    def load(self, workload: str, inputs: list[Array]) -> Job | None:
        x, y = inputs[0], inputs[-1]
        steps: dict[str, Callable[[], Any]] = {
            "gemm": lambda: x @ y.T,
            "sort": lambda: np.sort(x),
            "tiny_add": lambda: [x + x for _ in range(TINY_ADD_CALLS)][-1],
        }
        step = steps.get(kind_of(workload))
        return Job(step, step) if step else None
