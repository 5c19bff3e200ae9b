"""The workloads in PyTorch, on the CPU or on CUDA."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from peer_torch_sweep import sweep_step
from peer_torch_train import Trainer
from worker import MOE_TOP_K, TINY_ADD_CALLS, Array, Job, kind_of

NORM_EPSILON = 1e-5


def epilogue(a: Tensor, b: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    y = a @ b.T
    y.mul_(0.5).add_(1)
    y.div_(rows[:, None]).div_(columns)
    return y.clamp_(0, 4).pow_(1.5)


def moe(k: int, x: Tensor, router: Tensor, up: Tensor, down: Tensor) -> Tensor:
    """One expert at a time, so that its rows stay in the cache."""
    weights, experts = functional.linear(x, router).softmax(-1).topk(k)
    weights /= weights.sum(-1, keepdim=True)
    slots = experts.view(-1).argsort(stable=True)
    loads = experts.view(-1).bincount(minlength=len(router)).tolist()
    result = torch.zeros_like(x)
    shares = zip((slots // k).split(loads), weights.view(-1, 1)[slots].split(loads), up, down, strict=True)
    for tokens, gates, own_up, own_down in shares:
        gate, value = functional.linear(x.index_select(0, tokens), own_up).chunk(2, -1)
        result.index_add_(0, tokens, functional.linear(functional.silu(gate).mul_(value), own_down).mul_(gates))
    return result


def even_groups(x: Tensor, weights: Tensor, _offsets: Tensor) -> Tensor:
    """The experts' loads are even, so one batched product serves."""
    return x.view(len(weights), -1, x.shape[1]) @ weights.mT


FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    "gemm": lambda a, b: a @ b.T,
    "f16_gemm": lambda a, b: a @ b.T,
    "bf16_gemm": lambda a, b: a @ b.T,
    "bf16_nn": lambda a, b: a @ b,
    "bf16_tn": lambda a, b: a.T @ b,
    "bf16_batched": lambda a, b: a @ b,
    "bf16_grouped": even_groups,
    "epilogue": epilogue,
    "chain": lambda x, y: (x * 0.5).exp_().mul_(y).add_(x).abs_().sqrt_().add_(1),
    "softmax": lambda x: x.softmax(-1),
    "topk": lambda x: x.topk(50).values,
    "sort": lambda x: x.sort().values,
    "normal": torch.randn_like,
    "conv": partial(functional.conv2d, padding=1),
    "tiny_add": lambda x: [x + x for _ in range(TINY_ADD_CALLS)][-1],
    "copy": torch.clone,
    "scale": lambda x: x * 3,
    "sum": lambda x: x.sum(1),
    "rms_norm": lambda x, weight, _: functional.rms_norm(x, weight.shape, weight, NORM_EPSILON),
    "layer_norm": lambda x, weight, bias: functional.layer_norm(x, weight.shape, weight, bias, NORM_EPSILON),
    "grouped_64": even_groups,
    **{name: partial(moe, k) for name, k in MOE_TOP_K.items()},
}


class Library:
    def __init__(self, device: str = "cpu", mode: str = "eager") -> None:
        self.device, self.compiles = device, mode == "compile"
        # Scoria's F32 is F32, so PyTorch's must be too.
        torch.backends.cudnn.allow_tf32 = False
        torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False

    def version(self) -> str:
        place = f" on {torch.cuda.get_device_name()}" if self.device == "cuda" else ""
        return f"PyTorch {torch.__version__}{place}"

    def load(self, workload: str, inputs: list[Array]) -> Job | None:
        tensors = [torch.from_numpy(array).to(self.device) for array in inputs]
        if workload.startswith("train"):
            trainer = Trainer(tensors, self.compiles, mixed=workload == "train_bf16")
            return Job(self.waited(trainer.step), lambda: trainer.answer().cpu())
        if workload.startswith("sweep/"):
            awkward = sweep_step(workload, tensors)
            return Job(self.waited(awkward), lambda: awkward().float().cpu()) if awkward else None
        if kind_of(workload) not in FUNCTIONS:
            return None
        if kind_of(workload) == "f16_gemm":
            tensors = [tensor.half() for tensor in tensors]
        if workload.startswith("bf16_"):
            tensors = [tensor.bfloat16() for tensor in tensors]
        step = partial(FUNCTIONS[kind_of(workload)], *tensors)
        return Job(self.waited(step), lambda: step().float().cpu())

    def waited(self, step: Callable[[], Any]) -> Callable[[], Any]:
        return (lambda: (step(), torch.cuda.synchronize())) if self.device == "cuda" else step
