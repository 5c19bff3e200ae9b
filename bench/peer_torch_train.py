"""The default model of `scoria train` in PyTorch, starting from the weights that Scoria hands over."""

import os
import subprocess
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

LAYERS, HEADS, CONTEXT, BATCH, TOP_K = 4, 4, 128, 16, 2
DROPOUT, NORM_EPSILON, BALANCE_GAMMA, RATE = 0.1, 1e-5, 1e-3, 1e-3
# In the order of their names in Scoria, which is the order of the inputs.
BLOCK_STATE = ("out", "qkv", "attention_norm", "bias", "down", "router", "up", "moe_norm")


def default_text() -> Tensor:
    root = os.environ.get("GOROOT") or subprocess.check_output(["go", "env", "GOROOT"], text=True).strip()
    return torch.tensor(list(Path(root, "src/testdata/Isaac.Newton-Opticks.txt").read_bytes()))


def normalised(x: Tensor, weight: Tensor) -> Tensor:
    return functional.rms_norm(x, weight.shape, weight, NORM_EPSILON)


def expert(x: Tensor, up: Tensor, down: Tensor) -> Tensor:
    gate, value = functional.linear(x, up).chunk(2, -1)
    return functional.linear(functional.silu(gate) * value, down)


class Block(torch.nn.Module):
    def __init__(self, state: dict[str, Tensor]) -> None:
        super().__init__()
        self.expert = expert
        self.register_buffer("bias", state.pop("bias"))
        # A parameter for each expert: the gradient of a slice of one large parameter would be as large as the whole.
        self.up = torch.nn.ParameterList(expert.clone() for expert in state.pop("up"))
        self.down = torch.nn.ParameterList(expert.clone() for expert in state.pop("down"))
        for name, value in state.items():
            self.register_parameter(name, torch.nn.Parameter(value))
        half = len(self.out) // HEADS // 2
        angles = torch.arange(CONTEXT)[:, None] / 10000 ** (torch.arange(half) / half)
        self.register_buffer("cos", angles.cos().to(self.bias.device))
        self.register_buffer("sin", angles.sin().to(self.bias.device))

    def rotated(self, x: Tensor) -> Tensor:
        first, second = x.chunk(2, -1)
        return torch.cat((first * self.cos - second * self.sin, first * self.sin + second * self.cos), -1)

    def attend(self, x: Tensor) -> Tensor:
        queries, keys, values = functional.linear(x, self.qkv).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        heads = functional.scaled_dot_product_attention(
            self.rotated(queries), self.rotated(keys), values, is_causal=True
        )
        return functional.linear(heads.transpose(1, 2).reshape_as(x), self.out)

    def mix(self, x: Tensor) -> Tensor:
        probabilities = functional.linear(x, self.router).float().softmax(-1)
        experts = (probabilities.detach() + self.bias).topk(TOP_K).indices
        weights = probabilities.gather(-1, experts)
        weights = weights / weights.sum(-1, keepdim=True)
        loads = experts.view(-1).bincount(minlength=len(self.bias))
        if self.training:
            self.bias.add_((experts.numel() / len(self.bias) - loads).sign(), alpha=BALANCE_GAMMA)
        slots = experts.view(-1).argsort(stable=True)
        tokens = slots // TOP_K
        packed = self.run_experts(x.index_select(0, tokens), loads)
        return torch.zeros_like(x).index_add_(0, tokens, packed * weights.view(-1, 1)[slots])

    # Compiled as a whole, this loop would be compiled again for each new set of idle experts.
    @torch.compiler.disable
    def run_experts(self, rows: Tensor, loads: Tensor) -> Tensor:
        shares = zip(rows.split(loads.tolist()), self.up, self.down, strict=True)
        return torch.cat([(self.expert if len(share) > 1 else expert)(share, up, down) for share, up, down in shares])

    def forward(self, x: Tensor) -> Tensor:
        x = x + functional.dropout(self.attend(normalised(x, self.attention_norm)), DROPOUT, self.training)
        mixed = self.mix(normalised(x, self.moe_norm).flatten(0, 1))
        return x + functional.dropout(mixed.view_as(x), DROPOUT, self.training)


class Model(torch.nn.Module):
    def __init__(self, state: list[Tensor]) -> None:
        super().__init__()
        values = iter(state)
        self.blocks = torch.nn.Sequential(*(Block({name: next(values) for name in BLOCK_STATE}) for _ in range(LAYERS)))
        self.embedding, self.head, self.norm = map(torch.nn.Parameter, values)

    def forward(self, windows: Tensor) -> Tensor:
        features = normalised(self.blocks(functional.embedding(windows[:, :-1], self.embedding)), self.norm)
        return functional.cross_entropy(functional.linear(features, self.head).flatten(0, 1), windows[:, 1:].flatten())


class Trainer:
    def __init__(self, state: list[Tensor], compiles: bool, mixed: bool) -> None:
        self.model = Model(state)
        self.precision = torch.autocast(state[0].device.type, torch.bfloat16, enabled=mixed)
        if compiles:
            self.model.compile()
            for block in self.model.blocks:
                block.expert = torch.compile(expert, dynamic=True)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), RATE, (0.9, 0.95), weight_decay=0.01, fused=True)
        text = default_text().to(state[0].device)
        split = len(text) * 9 // 10
        self.windows = text[:split].unfold(0, CONTEXT + 1, 1)
        self.held_out = text[split:].unfold(0, CONTEXT + 1, CONTEXT)

    def step(self) -> float:
        self.optimizer.zero_grad()
        with self.precision:
            loss = self.model(self.windows[torch.randint(len(self.windows), (BATCH,))])
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self.optimizer.step()
        return float(loss.detach())

    def answer(self) -> Tensor:
        """Returns the validation loss, without compiling the model a second time."""
        self.model.eval()
        with torch.no_grad(), torch.compiler.set_stance("force_eager"):
            total = torch.stack([self.model(batch) * len(batch) for batch in self.held_out.split(BATCH)]).sum()
        self.model.train()
        return total / len(self.held_out)
