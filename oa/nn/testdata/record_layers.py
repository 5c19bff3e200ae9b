"""Records PyTorch's layers, losses and Muon in pytorch.safetensors, beside this file.

A case holds "state/NAME", "in/I" and "out/I", and under "grad/" the gradients of the state and the float inputs for the
sum of the outputs' squares, each times the cosine of its position.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

recorded: dict[str, Tensor] = {}


def keep(name: str, value: Tensor) -> None:
    recorded[name] = value.detach().clone(memory_format=torch.contiguous_format)


def record(case: str, layer: nn.Module, inputs: list[Tensor], call: Callable[..., Any] | None = None) -> None:
    for parameter in layer.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)  # so that no bias is zero, and no two layers are the same
    for x in inputs:
        x.requires_grad_(x.is_floating_point())
    results = call(layer, *inputs) if call else layer(*inputs)
    outputs = [results] if isinstance(results, Tensor) else list(results)
    torch.stack([(y.flatten() ** 2 * torch.arange(y.numel()).cos()).sum() for y in outputs]).sum().backward()
    named = {f"state/{name}": value for name, value in layer.named_parameters()}
    named |= {f"in/{i}": x for i, x in enumerate(inputs)}
    for name, value in named.items():
        keep(f"{case}/{name}", value)
        if value.grad is not None:
            keep(f"{case}/grad/{name}", value.grad)
    for i, y in enumerate(outputs):
        keep(f"{case}/out/{i}", y)


def packed(layer: nn.RNNBase, x: Tensor, lengths: Tensor, *state: Tensor) -> list[Tensor]:
    sequences = pack_padded_sequence(x, lengths, layer.batch_first, enforce_sorted=False)
    y, final = layer(sequences, state if len(state) == 2 else state[0])
    return [pad_packed_sequence(y, layer.batch_first)[0], *(final if len(state) == 2 else [final])]


def later(queries: int, keys: int) -> Tensor:
    return torch.ones(queries, keys, dtype=torch.bool).triu(1)


def record_spatial() -> None:
    signals = nn.Sequential(
        nn.Conv1d(2, 4, 4, padding="same", padding_mode="reflect", groups=2),
        nn.GroupNorm(2, 4),
        nn.ConvTranspose1d(4, 2, 3, stride=2, padding=1, output_padding=1, groups=2),
        nn.AdaptiveMaxPool1d(4),
    )
    record("signals", signals, [torch.randn(2, 2, 5)])
    images = nn.Sequential(
        nn.Conv2d(2, 2, 3, stride=2, padding=1, groups=2),
        nn.ConvTranspose2d(2, 3, (2, 3), stride=(2, 1), dilation=(1, 2)),
        nn.AdaptiveAvgPool2d((4, 3)),
    )
    record("images", images, [torch.randn(1, 2, 5, 6)])
    modes = ("reflect", "replicate", "circular")
    record(
        "pads",
        nn.Identity(),
        [torch.randn(1, 4, 5)],
        lambda _, x: [functional.pad(x[None], (-2, 2, 2, -1), mode)[0] for mode in modes],
    )


def record_recurrent() -> None:
    lengths = torch.tensor([2, 3])
    lstm = nn.LSTM(2, 3, 2, bidirectional=True, batch_first=True, proj_size=2)
    record("lstm", lstm, [torch.randn(2, 3, 2), lengths, torch.randn(4, 2, 2), torch.randn(4, 2, 3)], packed)
    record("gru", nn.GRU(2, 3, bidirectional=True), [torch.randn(3, 2, 2), lengths, torch.randn(2, 2, 3)], packed)
    record("plain lstm", nn.LSTM(2, 3, bias=False), [torch.randn(3, 2, 2)], lambda layer, x: layer(x)[0])
    record("lstm cell", nn.LSTMCell(2, 3), [torch.randn(2, 2)], lambda cell, x: cell(x, cell(x)))
    record("gru cell", nn.GRUCell(2, 3), [torch.randn(2, 2)], lambda cell, x: cell(x, cell(x)))


def record_attention() -> None:
    padding = torch.tensor([[False, False, True], [False, False, False]])
    record(
        "cross",
        nn.MultiheadAttention(4, 2, kdim=3, vdim=2),
        [torch.randn(2, 2, 4), torch.randn(3, 2, 3), torch.randn(3, 2, 2), torch.randn(4, 2, 3), torch.randn(2, 3)],
        lambda layer, q, k, v, pairs, keys: layer(q, k, v, keys, attn_mask=pairs, average_attn_weights=False),
    )
    encoder = nn.TransformerEncoderLayer(4, 2, 3, 0, "gelu", batch_first=True, norm_first=True, bias=False)
    record(
        "encoder",
        nn.TransformerEncoder(encoder, 2, enable_nested_tensor=False),
        [torch.randn(2, 3, 4), padding],
        lambda layer, x, keys: layer(x, src_key_padding_mask=keys),
    )
    record(
        "decoder",
        nn.TransformerDecoder(nn.TransformerDecoderLayer(4, 2, 3, 0), 1),
        [torch.randn(2, 2, 4), torch.randn(3, 2, 4), padding],
        lambda layer, x, memory, keys: layer(x, memory, later(2, 2), later(2, 3), memory_key_padding_mask=keys),
    )


def losses(_: nn.Module, logits: Tensor, labels: Tensor, shares: Tensor) -> list[Tensor]:
    weights = torch.tensor([0.5, 1, 2])
    results = []
    for reduction in ("mean", "sum", "none"):
        results += [
            functional.cross_entropy(logits, labels, weights, ignore_index=1, reduction=reduction, label_smoothing=0.2),
            functional.cross_entropy(logits, shares, weights, reduction=reduction, label_smoothing=0.2),
            functional.binary_cross_entropy_with_logits(logits, shares, reduction=reduction, pos_weight=weights),
        ]
    return [torch.atleast_1d(result) for result in results]


def record_muon() -> None:
    for case, settings in {
        "muon": {},
        "muon like adamw": {"nesterov": False, "adjust_lr_fn": "match_rms_adamw"},
    }.items():
        weights = {"tall": torch.randn(8, 3), "wide": torch.randn(3, 8)}
        optimizer = torch.optim.Muon(weights.values(), lr=0.1, **settings)
        for name, weight in weights.items():
            keep(f"{case}/state/{name}", weight)
        for step in range(3):
            for name, weight in weights.items():
                weight.grad = torch.randn_like(weight)
                keep(f"{case}/grad/{step}/{name}", weight.grad)
            optimizer.step()
        for name, weight in weights.items():
            keep(f"{case}/out/{name}", weight)


if __name__ == "__main__":
    torch.manual_seed(1)
    record_spatial()
    record_recurrent()
    record_attention()
    record("losses", nn.Identity(), [torch.randn(4, 3), torch.tensor([2, 1, 0, 2]), torch.rand(4, 3)], losses)
    record_muon()
    save_file(recorded, Path(__file__).with_name("pytorch.safetensors"), {"torch": torch.__version__})
