"""Exports or fetches ONNX models, and records ONNX Runtime's answers beside each.

A model's folder holds model.onnx, and N.in.safetensors with N.out.safetensors for each case. With --tiny, these are the
small models that the tests use. A folder that has its answers is left alone.
"""

import argparse
import shutil
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
import transformers as hf
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import save_file
from torch import Tensor, nn

Case = dict[str, NDArray[Any]]
Maker = Callable[[Path], list[Case]]
RNG = np.random.default_rng(0)


def normal(*shape: int) -> NDArray[np.float32]:
    return RNG.standard_normal(shape, np.float32)


def texts(batch: int, length: int, words: int = 30000) -> Case:
    """Every row but the first is padded, and in a batch of three the last has no token at all."""
    mask = np.arange(length) < np.linspace(length, 0 if batch == 3 else length // 2, batch)[:, None]
    return {"input_ids": RNG.integers(0, words, (batch, length)), "attention_mask": mask.astype(np.int64)}


class Through(nn.Module):
    """Calls a model through a function of plain tensors."""

    def __init__(self, model: nn.Module, call: Callable[..., Any]) -> None:
        super().__init__()
        self.model, self.call = model, call

    def forward(self, *inputs: Tensor) -> Any:
        return self.call(self.model, *inputs)


def export(path: Path, model: nn.Module, cases: list[Case], opset: int, dynamo: bool = False) -> list[Case]:
    """The axes that differ among the cases are dynamic."""
    first = cases[0]
    axes = {
        name: {i: f"{name}_{i}" for i in range(x.ndim) if any(case[name].shape[i] != x.shape[i] for case in cases)}
        for name, x in first.items()
    }
    options: dict[str, Any] = {"dynamic_axes": axes}
    if dynamo:
        shapes = tuple(dict.fromkeys(varying, torch.export.Dim.DYNAMIC) for varying in axes.values())
        options = {"dynamic_shapes": (shapes,), "verbose": False}
    inputs = tuple(torch.from_numpy(x) for x in first.values())
    torch.onnx.export(
        model.eval(), inputs, path, input_names=list(first), opset_version=opset, dynamo=dynamo, **options
    )
    return cases


def stirred(model: nn.Module) -> nn.Module:
    """Gives the biases and the norms values that matter."""
    with torch.no_grad():
        for name, value in model.state_dict().items():
            if value.is_floating_point() and value.ndim == 1:
                value += torch.rand_like(value) * (0.5 if "var" in name else 0.2)
    return model


def minilm(file: str, path: Path) -> list[Case]:
    shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}"), path)
    cases = [texts(1, 16), texts(1, 128), texts(8, 128), texts(3, 21)]
    return [case | {"token_type_ids": np.zeros_like(case["input_ids"])} for case in cases]


def piper(path: Path) -> list[Case]:
    shutil.copy(hf_hub_download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"), path)
    no_noise = np.array([0, 1, 0], np.float32)
    return [
        {"input": RNG.integers(1, 100, (1, n)), "input_lengths": np.array([n]), "scales": no_noise} for n in (40, 9)
    ]


def classifier(name: str, path: Path) -> list[Case]:
    model = Through(hf.AutoModelForImageClassification.from_pretrained(name), lambda m, x: m(x).logits)
    return export(path, model, [{"x": normal(batch, 3, 224, 224)} for batch in (1, 4)], 17)


def whisper_encoder(dynamo: bool, path: Path) -> list[Case]:
    model = Through(hf.WhisperModel.from_pretrained("openai/whisper-tiny").encoder, lambda m, x: m(x)[0])
    return export(path, model, [{"features": normal(1, 80, 3000) / 2}], 18 if dynamo else 14, dynamo)


def whisper_decoder(with_past: bool, path: Path) -> list[Case]:
    def step(m: Any, tokens: Tensor, audio: Tensor, *past: Tensor) -> list[Tensor]:
        own, cross = hf.DynamicCache(), hf.DynamicCache()
        for layer in range(len(past) // 4):
            own.update(past[4 * layer], past[4 * layer + 1], layer)
            cross.update(past[4 * layer + 2], past[4 * layer + 3], layer)
        cache = hf.EncoderDecoderCache(own, cross)
        rows = m.model.decoder(tokens, encoder_hidden_states=audio, past_key_values=cache, use_cache=True)[0]
        layers: Any = own.layers if past else own.layers + cross.layers
        return [m.proj_out(rows), *(x for layer in layers for x in (layer.keys, layer.values))]

    def case(length: int) -> Case:
        past: Case = {f"past_{i}": normal(1, 6, length if i % 4 < 2 else 1500, 64) / 2 for i in range(16 * with_past)}
        tokens = RNG.integers(0, 50000, (1, 1 if with_past else length))
        return {"tokens": tokens, "audio": normal(1, 1500, 384), **past}

    model = hf.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
    return export(path, Through(model, step), [case(20), case(4)], 17)


def tiny_bert(attention: str, opset: int, dynamo: bool, path: Path) -> list[Case]:
    sizes = {"hidden_size": 8, "num_attention_heads": 2, "intermediate_size": 128, "max_position_embeddings": 16}
    config = hf.BertConfig(
        vocab_size=50, num_hidden_layers=1, initializer_range=0.4, attn_implementation=attention, **sizes
    )
    model = Through(stirred(hf.BertModel(config, add_pooling_layer=False)), lambda m, *inputs: m(*inputs)[0])
    return export(path, model, [texts(2, 5, 50), texts(3, 7, 50)], opset, dynamo)


def tiny_gpt(path: Path) -> list[Case]:
    sizes = {"vocab_size": 50, "n_positions": 16, "n_embd": 8, "n_layer": 1, "n_head": 2}
    config = hf.GPT2Config(**sizes, initializer_range=0.4, use_cache=False, attn_implementation="eager")
    model = Through(stirred(hf.GPT2Model(config)), lambda m, ids, mask: m(ids, attention_mask=mask)[0])
    return export(path, model, [texts(2, 5, 50), texts(4, 7, 50)], 14)


def tiny_convolutions(path: Path) -> list[Case]:
    def run(m: Any, x: Tensor) -> Tensor:
        x = torch.max_pool2d(m[1](m[0](x)).relu(), 3, 2, 1)
        y = nn.functional.hardswish(m[3](m[2](x).clamp(0, 6)))
        y = y * m[4](y.mean((2, 3), keepdim=True)).sigmoid()
        return torch.cat([(m[5](y) + x).relu(), nn.functional.silu(y)], 1)

    model = nn.Sequential(nn.Conv2d(3, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.Conv2d(8, 8, 3, 1, 1, groups=8))
    model.extend(nn.Sequential(nn.Conv2d(8, 64, 1), nn.Conv2d(64, 64, 1), nn.Conv2d(64, 8, (1, 3), padding=(0, 1))))
    return export(path, Through(stirred(model), run), [{"x": normal(1, 3, 8, 8)}, {"x": normal(2, 3, 7, 10)}], 13)


def mobilenet(path: Path) -> list[Case]:
    model = hf.MobileNetV2Model(hf.MobileNetV2Config(tf_padding=False, initializer_range=0.1))
    return export(path, Through(stirred(model), lambda m, x: m(x)[1]), [{"x": normal(1, 3, 224, 224)}], 13)


def detector(path: Path) -> list[Case]:
    backbone = hf.ResNetConfig(depths=[1, 1, 1, 1], hidden_sizes=[32, 64, 128, 256], out_features=["stage4"])
    config = hf.DetrConfig(backbone_config=backbone, encoder_layers=2, decoder_layers=2, encoder_ffn_dim=256)
    model = Through(stirred(hf.DetrForObjectDetection(config)), lambda m, x: m(x)[:2])
    return export(path, model, [{"x": normal(1, 3, 256, 320)}, {"x": normal(2, 3, 97, 130)}], 17)


def lstm(path: Path) -> list[Case]:
    model = nn.Sequential(nn.Embedding(99, 64), nn.LSTM(64, 128, 2, batch_first=True, bidirectional=True))
    cases = [{"tokens": RNG.integers(0, 99, shape)} for shape in ((1, 50), (4, 13))]
    return export(path, Through(model, lambda m, x: m(x)[0]), cases, 14)


TINY: dict[str, Maker] = {
    "bert-opset14": partial(tiny_bert, "eager", 14, False),
    "bert-sdpa": partial(tiny_bert, "sdpa", 17, False),
    "bert-dynamo": partial(tiny_bert, "sdpa", 18, True),
    "gpt2": tiny_gpt,
    "convolutions": tiny_convolutions,
}
REAL: dict[str, Maker] = {
    "minilm": partial(minilm, "model.onnx"),
    "minilm-quantized": partial(minilm, "model_quantized.onnx"),
    "resnet-50": partial(classifier, "microsoft/resnet-50"),
    "vit-base": partial(classifier, "google/vit-base-patch16-224"),
    "whisper-encoder": partial(whisper_encoder, False),
    "whisper-decoder": partial(whisper_decoder, False),
    "whisper-decoder-past": partial(whisper_decoder, True),
    "whisper-encoder-dynamo": partial(whisper_encoder, True),
    "mobilenet": mobilenet,
    "detector": detector,
    "lstm": lstm,
    "piper": piper,
}


def answers(path: Path, cases: list[Case]) -> Iterator[tuple[Case, Case]]:
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    for case in cases:
        inputs = {given.name: case[given.name] for given in session.get_inputs()}
        yield inputs, dict(zip((made.name for made in session.get_outputs()), session.run(None, inputs), strict=True))


def drop_notes(path: Path) -> None:
    """An exporter's notes hold stack traces, and so paths."""
    model = onnx.load(path)
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    onnx.save(model, path)
    path.with_suffix(".onnx.data").unlink(missing_ok=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tiny", action="store_true")
    parser.add_argument("--only", nargs="+")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name, make in (TINY if options.tiny else REAL).items():
        folder = options.folder / name
        if (options.only and name not in options.only) or (folder / "0.out.safetensors").exists():
            continue
        folder.mkdir(parents=True, exist_ok=True)
        torch.manual_seed(0)
        with torch.no_grad():
            cases = make(folder / "model.onnx")
        if options.tiny:
            drop_notes(folder / "model.onnx")
        for i, (inputs, outputs) in enumerate(answers(folder / "model.onnx", cases)):
            save_file(inputs, folder / f"{i}.in.safetensors")
            save_file(outputs, folder / f"{i}.out.safetensors")


if __name__ == "__main__":
    main()
