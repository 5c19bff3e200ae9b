"""usage: gguf_fixtures.py FOLDER    Has llama.cpp's converter write tiny random models, and records its answers."""

import ctypes
import json
import sys
import tempfile
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import numpy as np
import torch
import transformers
from conversion import get_model_class
from fixtures import DECODERS, FEW_EXPERTS, NARROW_HEADS, SIZES, STORY, save_decoder

from models_llamacpp import Model, quantize
from models_perplexity import llama_perplexity

PROMPT, CONTEXT = STORY[:40], 64
YARN = {"rope_type": "yarn", "rope_theta": 100.0, "factor": 4.0, "original_max_position_embeddings": 80}
LONGROPE = {"rope_type": "longrope", "rope_theta": 100.0, "short_factor": [1.0, 1.5], "long_factor": [2.0, 5.0]}
# These replace the settings that llama.cpp would not apply, and add some that only its own keys and tensors express.
CHANGES: dict[str, dict[str, Any]] = {
    "gpt2": {"n_ctx": 320},
    "mistral": {"sliding_window": None},
    "qwen2": {"num_attention_heads": 2},
    "qwen3": {"rope_parameters": YARN},
    "qwen3_moe": {"mlp_only_layers": [], "norm_topk_prob": True},
    "granite": NARROW_HEADS,
    "granitemoe": NARROW_HEADS | FEW_EXPERTS,
    "gemma2": {"query_pre_attn_scalar": 8},
    "gemma3_text": {"query_pre_attn_scalar": 8, "rope_scaling": {"rope_type": "linear", "factor": 8.0}},
    "phi3": {"sliding_window": None, "original_max_position_embeddings": 16, "rope_parameters": LONGROPE}
    | {"partial_rotary_factor": 0.5},
    "olmoe": {"clip_qkv": None, "tie_word_embeddings": False},
    "gpt_oss": {"swiglu_limit": 7.0, "tie_word_embeddings": False, "rope_parameters": YARN},
}
WIDE = SIZES | {"hidden_size": 256, "intermediate_size": 32, "num_hidden_layers": 2, "max_position_embeddings": 320}
WIDE |= {"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 16, "tie_word_embeddings": True}
QUANTISED = {"llama": WIDE, "mixtral": WIDE | {"num_local_experts": 2, "num_experts_per_tok": 2}}
LONG_BLOCKS = ["Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K", "IQ4_XS", "Q4_0", "Q4_1", "Q5_0", "Q5_1"]
SHORT_BLOCKS = ["Q8_0", "IQ4_NL", "BF16", "MXFP4"]

GGML = ctypes.CDLL(str(Path(llama_cpp.__file__).parent / "lib/libggml-base.so"))
GGML.ggml_quantize_chunk.argtypes = [ctypes.c_int, *[ctypes.c_void_p] * 2, *[ctypes.c_int64] * 3, ctypes.c_void_p]


def in_every_format(writer: gguf.GGUFWriter) -> None:
    """Gives each matrix the next format that its rows can take."""
    add, long, short = writer.add_tensor, cycle(LONG_BLOCKS), cycle(SHORT_BLOCKS)

    def add_quantised(name: str, values: Any, raw_dtype: gguf.GGMLQuantizationType) -> None:
        if raw_dtype != gguf.GGMLQuantizationType.F32:
            # At full size, random layers magnify the rounding of activations as no trained one does.
            values = np.ascontiguousarray(values, np.float32) / 2
            formats: Iterator[str] = short if values.shape[-1] % 256 else long
            raw_dtype = gguf.GGMLQuantizationType[next(formats)]
            blocks = np.zeros(gguf.quant_shape_to_byte_shape(values.shape, raw_dtype), np.uint8)
            GGML.ggml_quantize_chunk(raw_dtype, values.ctypes.data, blocks.ctypes.data, 0, 1, values.size, None)
            values = blocks
        add(name, values, raw_dtype=raw_dtype)

    writer.add_tensor = add_quantised


def convert(model_type: str, settings: dict[str, Any], path: Path, quantised: bool = False) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        config = transformers.AutoConfig.for_model(model_type, **settings)
        save_decoder(folder, config, torch.bfloat16)
        kind = json.loads((folder / "config.json").read_text())["architectures"][0]
        converter = get_model_class(kind)(folder, gguf.LlamaFileType.MOSTLY_F16, path, eager=True, model_name="tiny")
        writer, letters = converter.gguf_writer, json.loads((folder / "tokenizer.json").read_text())["model"]["vocab"]

        # The converter knows only the tokenizers of published models.
        def set_vocabulary() -> None:
            writer.add_tokenizer_model("gpt2")
            writer.add_tokenizer_pre("gpt-2")
            writer.add_token_list([*sorted(letters, key=letters.get), "<|endoftext|>"])
            writer.add_token_types([gguf.TokenType.NORMAL] * len(letters) + [gguf.TokenType.CONTROL])
            writer.add_token_merges(["ÿ ÿ"])  # it writes no empty list
            writer.add_bos_token_id(len(letters))
            writer.add_eos_token_id(len(letters))
            writer.add_chat_template("{{ messages }}")
            if model_type == "gemma3_text":
                writer.add_sliding_window_pattern([kind == "sliding_attention" for kind in config.layer_types])

        converter.set_vocab = set_vocabulary
        if quantised:
            in_every_format(writer)
        converter.write()


def last_logits(path: Path, cache: str) -> list[float]:
    model = Model(path, flash=False, cache=cache)
    logits = [round(float(each), 3) for each in model.read(model.tokenize(PROMPT))[1][0]]
    model.close()
    return logits


def main(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    answers: list[dict[str, Any]] = []
    for name, (settings, _, _) in DECODERS.items():
        path, widened = folder / f"{name}.gguf", folder / "widened.gguf"
        convert(name, settings | CHANGES.get(name, {}), path)
        quantize(path, "F32", widened)  # under F16 weights, llama.cpp would round the activations too
        answers.append({"file": path.name, "prompt": PROMPT, "logits": last_logits(widened, "F32")})
        widened.unlink()
    for name, settings in QUANTISED.items():
        path = folder / f"{name}-quantised.gguf"
        convert(name, settings, path, quantised=True)
        measured = {"text": STORY, "context": CONTEXT, "perplexity": llama_perplexity(path, STORY, CONTEXT)}
        answers.append({"file": path.name, "prompt": PROMPT, "logits": last_logits(path, "F16")} | measured)
    (folder / "answers.jsonl").write_text("".join(json.dumps(each, separators=(",", ":")) + "\n" for each in answers))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
