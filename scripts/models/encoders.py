"""usage: encoders.py FOLDER    Records what sentence-transformers makes of the tiny BERT under other settings."""

import json
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import save_file
from sentence_transformers import SentenceTransformer
from transformers import AutoModel

TEXTS = ["", "The Rock [SEP] Café LAVA", "a rock of the lava, and the gas that it left as it cooled."]
NETWORK, OLDER = "sentence_bert_config.json", "sentence_distilbert_config.json"
MODEL, POOLING, TOKENIZER = "config_sentence_transformers.json", "1_Pooling/config.json", "tokenizer_config.json"
PROMPTS = {"prompts": {"query": "gas of ", "document": None, "title": "the rock, "}}
PROMPTED = PROMPTS | {"default_prompt_name": "query"}
MODES = ["cls", "mean", "weightedmean", "max", "mean_sqrt_len_tokens"]
WITHOUT_PROMPT = {"include_prompt": False, "pooling_mode": MODES}
TARGETS = ["query", "dense"]
LAST_STATE = {"text": {"method": "forward", "method_output_name": ["last_hidden_state"]}}

# For each case, the members to put in each file. None removes the file.
EDITS: dict[str, dict[str, Any]] = {
    "lower-case": {NETWORK: {"do_lower_case": True}, TOKENIZER: {"do_lower_case": False}},
    "cased": {NETWORK: {"do_lower_case": False}, TOKENIZER: {"do_lower_case": False}},
    "older-name": {NETWORK: None, OLDER: {"max_seq_length": 7, "do_lower_case": 1}},
    "newer-name-first": {OLDER: {"max_seq_length": 7}},
    "config-args": {
        NETWORK: {
            "config_args": {"hidden_act": "relu", "num_hidden_layers": 1},
            "config_kwargs": {"layer_norm_eps": 0.5},
        }
    },
    "config-kwargs": {NETWORK: {"config_kwargs": {"layer_norm_eps": 0.5, "num_attention_heads": 4}}},
    "tokenizer-args": {
        NETWORK: {"max_seq_length": 20, "tokenizer_args": {"model_max_length": 9, "truncation_side": "left"}}
    },
    "processor-kwargs": {NETWORK: {"processor_kwargs": {"strip_accents": False, "split_special_tokens": True}}},
    "text-kwargs": {NETWORK: {"processing_kwargs": {"text": {"max_length": 30, "padding": "max_length"}}}},
    "common-kwargs": {NETWORK: {"processing_kwargs": {"text": {"max_length": 9}, "common": {"max_length": 6}}}},
    "harmless": {
        NETWORK: {"modality_config": LAST_STATE, "query_length": 4, "model_args": {"attn_implementation": "eager"}}
    },
    "no-limit": {TOKENIZER: {"model_max_length": 1e30}},
    "default-prompt": {MODEL: PROMPTED},
    "unused-prompts": {MODEL: PROMPTS, POOLING: WITHOUT_PROMPT},
    "prompt-left-out": {MODEL: PROMPTED, POOLING: WITHOUT_PROMPT},
    "named-prompt": {MODEL: PROMPTED, POOLING: WITHOUT_PROMPT},
    "truncate-dim": {MODEL: {"truncate_dim": 20}},
    "truncate-nothing": {MODEL: {"truncate_dim": 200}, POOLING: {"pooling_mode": "cls"}},
    "no-modules": {"modules.json": None, NETWORK: {"max_seq_length": 7}, MODEL: PROMPTED | {"truncate_dim": 4}},
    "adapter": {},
}


def save_adapter(folder: Path) -> Path:
    config = LoraConfig(task_type="FEATURE_EXTRACTION", r=2, lora_alpha=3, target_modules=TARGETS)
    model = get_peft_model(AutoModel.from_pretrained(folder / "bert"), config)
    torch.manual_seed(2)
    for parameter in model.parameters():
        if parameter.requires_grad:
            torch.nn.init.normal_(parameter, 0, 0.3)
    adapter = folder / "adapters" / "bert"
    model.save_pretrained(adapter)
    (adapter / "README.md").unlink()
    return adapter


def edit(file: Path, members: dict[str, Any] | None) -> None:
    if members is None:
        file.unlink()
    else:
        file.write_text(json.dumps((json.loads(file.read_text()) if file.exists() else {}) | members))


def record_encoder_settings(folder: Path) -> None:
    adapter, cases, tensors = save_adapter(folder), [], {}
    for name, edits in EDITS.items():
        with tempfile.TemporaryDirectory() as copy:
            shutil.copytree(folder / "bert", copy, dirs_exist_ok=True)
            if name == "adapter":
                shutil.copytree(adapter, copy, dirs_exist_ok=True)
            for file, members in edits.items():
                edit(Path(copy, file), members)
            encoder = SentenceTransformer(copy, device="cpu")
        chosen = "title" if name == "named-prompt" else None
        tensors[name] = encoder.encode(TEXTS, prompt_name=chosen, convert_to_tensor=True).contiguous()
        read = encoder.preprocess(TEXTS, prompt=encoder.prompts.get(chosen or encoder.default_prompt_name or ""))
        ids = [row[mask == 1].tolist() for row, mask in zip(read["input_ids"], read["attention_mask"], strict=True)]
        cases.append({"name": name, "edits": edits, "prompt": chosen, "ids": ids})
    # The tests run in the package's folder, and a set has no fixed order.
    edit(adapter / "adapter_config.json", {"base_model_name_or_path": "testdata/bert", "target_modules": TARGETS})

    encoder, parameter = SentenceTransformer(str(folder / "bert"), device="cpu").eval(), "embeddings.LayerNorm.weight"
    vectors = encoder(encoder.preprocess(TEXTS))["sentence_embedding"]
    tensors["gradient"] = torch.autograd.grad(vectors.sum(), encoder[0].model.get_parameter(parameter))[0]

    text = json.dumps({"texts": TEXTS, "gradient": parameter, "cases": cases})
    (folder / "encoder_answers.json").write_text(text.replace('{"name"', '\n{"name"') + "\n")
    save_file(tensors, folder / "encoder_answers.safetensors")


if __name__ == "__main__":
    record_encoder_settings(Path(sys.argv[1]))
