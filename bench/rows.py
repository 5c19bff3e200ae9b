"""Which libraries meet in each row of the table, and the speed that Scoria aims at."""

from dataclasses import dataclass

# Scoria's speed over the best peer's.
TARGETS = {
    "gemm_256": 1.0,
    "gemm_1024": 1.0,
    "gemm_2048": 1.0,
    "gemm_odd": 1.0,
    "gemm_32x3072x768": 1.1,
    "gemv_4096": 1.0,
    "epilogue": 3.0,
    "chain": 1.0,
    "softmax": 1.1,
    "topk": 3.0,
    "sort": 1.0,
    "normal": 3.0,
    "conv": 1.0,
    "moe_e8": 2.0,
    "moe_e64": 2.5,
    "bf16_gemm_1024": 1.0,
    "bf16_gemm_2048": 1.0,
    "bf16_gemm_prefill": 1.0,
    "bf16_gemm_32": 1.0,
    "bf16_nn": 1.0,
    "bf16_tn": 1.0,
    "bf16_batched": 1.0,
    "bf16_grouped": 1.0,
    "tiny_add": 1.0,
    "train": 2.5,
}
SWEEP_TARGET = 0.8
# The same over PyTorch's on an H100.
GPU_TARGETS = {"gpu/gemm_4096": 0.85, "train": 3.0}
AVX2_WORKLOADS = ("gemm_256", "gemm_1024", "gemm_2048", "gemm_odd")
PEER_TITLES = {
    "numpy": "NumPy",
    "torch": "PyTorch",
    "jax": "JAX",
    "gonum": "gonum",
    "gomlx": "GoMLX",
    "torch_compile": "torch.compile",
    "haswell": "OpenBLAS Haswell",
    "torch_cuda": "PyTorch CUDA",
}


@dataclass
class Workload:
    """As `benchworker -list` describes it."""

    name: str
    summary: str
    flops: float
    bytes: float
    calls: int


@dataclass
class Row:
    name: str
    workload: Workload
    ours: str
    peers: tuple[str, ...]
    target: float | None

    @property
    def trains(self) -> bool:
        return self.workload.name.startswith("train")


def cpu_peers(workload: str) -> tuple[str, ...]:
    if workload.startswith("sweep/"):
        return ("torch",)
    if workload.startswith("train"):
        return ("torch", "torch_compile") if workload == "train" else ("torch",)
    if workload.startswith("bf16_"):
        return ("torch",)
    return ("numpy", "torch", "jax", *(("gonum", "gomlx") if workload.startswith("gem") else ()))


def target_of(workload: str) -> float | None:
    return SWEEP_TARGET if workload.startswith("sweep/") else TARGETS.get(workload)


def rows_for(workloads: list[Workload], device: str, with_avx2: bool) -> list[Row]:
    if device != "cpu":
        return [Row(w.name, w, "scoria", ("torch_cuda",), GPU_TARGETS.get(w.name)) for w in workloads]
    rows = [Row(w.name, w, "scoria", cpu_peers(w.name), target_of(w.name)) for w in workloads]
    narrow = [w for w in workloads if with_avx2 and w.name in AVX2_WORKLOADS]
    return rows + [Row(f"avx2_{w.name}", w, "scoria_avx2", ("haswell",), 1.0) for w in narrow]
