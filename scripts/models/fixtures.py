"""usage: fixtures.py FOLDER    Saves a tiny random model of each architecture, with the answers that it should give."""

import json
import shutil
import string
import sys
from pathlib import Path
from typing import Any

import torch
import transformers
from adapters import add_adapters
from answers import Answers
from encoders import record_encoder_settings
from safetensors.torch import load_file, save_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Normalize, Pooling, Transformer
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from variants import add_variants

END = "<|endoftext|>"
# A token to a byte: after 250 of them, a continuation outgrows the cache that the prompt needs.
STORY = "Scoria is a dark volcanic rock, full of the bubbles that gas left in the lava as it cooled. " * 3
TEXTS = ["the rock", "", "Café lava!", STORY, "the gas", "the lava", "a rock of the lava"]

SIZES = {"vocab_size": 257, "bos_token_id": 256, "eos_token_id": 256}
LLAMA = SIZES | {
    "hidden_size": 16,
    "intermediate_size": 24,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "max_position_embeddings": 320,
}
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
LINEAR_ROPE = {"rope_type": "linear", "rope_theta": 100.0, "factor": 2.0}
EXPERTS = {"num_experts": 5, "num_experts_per_tok": 2, "moe_intermediate_size": 8, "mlp_only_layers": [1]}
TIED = LLAMA | {"tie_word_embeddings": True}
NARROW_HEADS = {key: value for key, value in TIED.items() if key != "head_dim"} | {"num_attention_heads": 2}
FEW_EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2, "intermediate_size": 8}
GRANITE = {"embedding_multiplier": 3.0, "attention_multiplier": 0.2, "residual_multiplier": 0.7, "logits_scaling": 1.5}
GEMMA = TIED | {"sliding_window": 6, "query_pre_attn_scalar": 5}

# For each model_type: the settings, the dtype, and the options with which it is saved.
DECODERS: dict[str, tuple[dict[str, Any], torch.dtype, dict[str, Any]]] = {
    "gpt2": (SIZES | {"n_embd": 16, "n_layer": 2, "n_head": 2, "n_positions": 320}, torch.float16, {}),
    "llama": (
        LLAMA | {"rope_parameters": LLAMA3_ROPE, "tie_word_embeddings": True, "attention_bias": True, "mlp_bias": True},
        torch.float32,
        {"max_shard_size": "20KB"},
    ),
    "mistral": (LLAMA | {"rope_parameters": LINEAR_ROPE, "sliding_window": 300}, torch.bfloat16, {}),
    "mixtral": (LLAMA | {"num_local_experts": 4, "intermediate_size": 8}, torch.bfloat16, {}),
    "qwen2": (LLAMA | {"tie_word_embeddings": True}, torch.bfloat16, {}),
    "qwen3": (LLAMA | {"tie_word_embeddings": True}, torch.bfloat16, {}),
    "qwen3_moe": (LLAMA | EXPERTS, torch.bfloat16, {"save_original_format": False}),
    "granite": (TIED | GRANITE | {"attention_bias": True, "mlp_bias": True}, torch.bfloat16, {}),
    "granitemoe": (TIED | GRANITE | FEW_EXPERTS, torch.bfloat16, {}),
    "gemma2": (GEMMA | {"attn_logit_softcapping": 1.5, "final_logit_softcapping": 4.0}, torch.bfloat16, {}),
    "gemma3_text": (GEMMA | {"layer_types": ["sliding_attention", "full_attention"]}, torch.bfloat16, {}),
    "phi3": (NARROW_HEADS | {"pad_token_id": None, "sliding_window": 7}, torch.bfloat16, {}),
    "olmoe": (NARROW_HEADS | FEW_EXPERTS | {"clip_qkv": 1.25}, torch.bfloat16, {}),
    "gpt_oss": (TIED | FEW_EXPERTS | {"sliding_window": 5, "swiglu_limit": 1.0}, torch.bfloat16, {}),
}

# Compiling shaders is slow, and these need none that the others do not.
SAME_KERNELS = {"granite", "gemma3_text"}


@torch.no_grad()
def randomise(model: torch.nn.Module) -> None:
    """The usual initial values, with zero biases and nearly level attention, would hide most mistakes."""
    torch.manual_seed(1)
    for name, parameter in model.named_parameters():
        is_gain = parameter.dim() == 1 and name.endswith("weight")
        parameter.normal_(0, 1 if is_gain else 1.5 / parameter.shape[-1] ** 0.5)


def save_decoder(folder: Path, config: Any, dtype: torch.dtype, **options: Any) -> None:
    model = transformers.AutoModelForCausalLM.from_config(config)
    randomise(model)
    model.to(dtype).save_pretrained(folder, **options)
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({letter: i for i, letter in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens([END])
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)


def save_gemma_with_vision(folder: Path) -> None:
    text = DECODERS["gemma3_text"][0] | {"rope_scaling": {"rope_type": "linear", "factor": 8.0}}
    sizes = {"hidden_size": 2, "intermediate_size": 2, "num_hidden_layers": 1, "num_attention_heads": 1}
    vision = sizes | {"image_size": 2, "patch_size": 1, "vision_use_head": False}
    config = transformers.Gemma3Config(text_config=text, vision_config=vision, mm_tokens_per_image=1)
    save_decoder(folder, config, torch.bfloat16)


def save_packed_gpt_oss(folder: Path) -> None:
    """Gives the experts random blocks of MXFP4, which transformers unpacks on a CPU."""
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_local_experts": 3}
    save_decoder(folder, transformers.GptOssConfig(**DECODERS["gpt_oss"][0] | sizes), torch.bfloat16)
    tensors = load_file(folder / "model.safetensors")
    for name in [name for name in tensors if name.endswith("_proj")]:
        experts, inputs, outputs = tensors.pop(name).shape
        tensors[f"{name}_blocks"] = torch.randint(256, (experts, outputs, inputs // 32, 16), dtype=torch.uint8)
        tensors[f"{name}_scales"] = torch.randint(121, 125, (experts, outputs, inputs // 32), dtype=torch.uint8)
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    config = json.loads((folder / "config.json").read_text())
    config["quantization_config"] = {"quant_method": "mxfp4", "dequantize": True}
    (folder / "config.json").write_text(json.dumps(config, indent=2) + "\n")


def save_encoder(folder: Path) -> None:
    letters = [*string.ascii_lowercase, *(f"##{letter}" for letter in string.ascii_lowercase)]
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "rock", "lava", "gas", "of", ".", ",", *letters]
    sizes = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2}
    model = transformers.BertModel(transformers.BertConfig(vocab_size=len(words), max_position_embeddings=32, **sizes))
    randomise(model)
    model.save_pretrained(folder)
    transformers.BertTokenizer(vocab={word: i for i, word in enumerate(words)}).save_pretrained(folder)
    pooling = Pooling(16, ("mean", "cls", "max", "mean_sqrt_len_tokens", "lasttoken"))
    modules = [Transformer(str(folder), max_seq_length=24), pooling, Normalize()]
    SentenceTransformer(modules=modules, device="cpu").save(str(folder), create_model_card=False)
    tokenizer = folder / "tokenizer.json"
    tokenizer.write_text(json.dumps(json.loads(tokenizer.read_text())))


def main(folder: Path) -> None:
    answers = Answers(folder)
    for name in ["bert", "gemma3", "mxfp4", "adapters", *DECODERS]:
        shutil.rmtree(folder / name, ignore_errors=True)
    save_encoder(folder / "bert")
    answers.add_encoder("bert", "bert", TEXTS)
    for name, (settings, dtype, options) in DECODERS.items():
        save_decoder(folder / name, transformers.AutoConfig.for_model(name, **settings), dtype, **options)
        first_norm = "transformer.h.0.ln_1.weight" if name == "gpt2" else "model.layers.0.input_layernorm.weight"
        answers.add_decoder(
            name, name, STORY[:12], tokens=12, rows=3, gradient=first_norm, cpuOnly=name in SAME_KERNELS
        )
    for name in ["gpt2", "llama"]:
        answers.add_decoder(f"{name}-long", name, STORY[:250], tokens=16, rows=12, cpuOnly=name != "llama")
    save_gemma_with_vision(folder / "gemma3")
    answers.add_decoder("gemma3", "gemma3", STORY[:12], tokens=4, rows=1, cpuOnly=True)
    save_packed_gpt_oss(folder / "mxfp4")
    answers.add_decoder("mxfp4", "mxfp4", STORY[:12], tokens=4, rows=1, cpuOnly=True, decoded=True)
    add_variants(answers, STORY)
    add_adapters(answers, STORY)
    answers.save()
    record_encoder_settings(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
