"""Records what transformers' AutoTokenizer makes of the tiny tokenizers under varied settings files.

Run it after tokens.py, with the same folder.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

from tokenizers import normalizers
from tokens import Json, added, metaspace, split, then_bytes, typed, write
from transformers import AutoTokenizer

TEXTS = [
    "It's Café 自然 , isn ' t it ? 12",
    " the [SEP] NEWword newword <new> the<x> <y>  e\u0301",
    "<s>the</s> the <|endoftext|>the <unk> [CLS][PAD]<mask>",
]
LIMIT = 8
CAPITAL, SMALL = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
O200K = (
    rf"[^\r\n\p{{L}}\p{{N}}]?{CAPITAL}*{SMALL}+(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    rf"|[^\r\n\p{{L}}\p{{N}}]?{CAPITAL}+{SMALL}*(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def token(content: str, *flags: str) -> Json:
    return {"content": content} | {flag: flag in flags for flag in ["lstrip", "rstrip", "normalized", "special"]}


def case(file: str, model_type: str, changes: Json | None = None, **files: object) -> Json:
    """Each further argument is a file, but for `config`, which is tokenizer_config.json, and the two options."""
    options = {"settings": files.pop("settings", {}), "lowercase": files.pop("lowercase", False)}
    named = {f"{name}.json".replace("config", "tokenizer_config"): json.dumps(value) for name, value in files.items()}
    named["config.json"] = json.dumps({"model_type": model_type})
    return {"file": f"{file}.json", "changes": changes or {}, "files": named, "options": options}


def bert_cases() -> dict[str, Json]:
    def bert(changes: Json | None = None, **files: object) -> Json:
        return case("wordpiece", "bert", changes, **files)

    listed = {"600": token("newword", "normalized"), "601": token("<new>", "special"), "2": token("[SEP]")}
    plain = {"tokenizer_class": "PreTrainedTokenizerFast"}
    left = {"truncation": {"direction": "Left", "max_length": 5, "strategy": "LongestFirst", "stride": 0}}
    older = {"mask_token": token("<x>", "lstrip"), "additional_special_tokens": ["<y>"], "sep_token": "<new>"}
    return {
        "bert-defaults": bert({"normalizer": None}),
        "bert-cased": bert(config={"do_lower_case": False, "model_max_length": 1e30, "unused": float("nan")}),
        "bert-accents": bert(config={"strip_accents": False, "model_max_length": 10**30}),
        "bert-chinese": bert(config={"tokenize_chinese_chars": False, "strip_accents": None, "max_len": 77}),
        "bert-listed": bert(config={"added_tokens_decoder": listed, "model_max_length": 512.0}),
        "bert-split": bert(config={"split_special_tokens": True, "model_max_length": float("inf")}),
        "bert-left": bert(config={"truncation_side": "left", "clean_up_tokenization_spaces": True}),
        "bert-left-in-file": bert(left),
        "bert-older-files": bert(special_tokens_map=older, added_tokens={"newword": 600, "<y>": 601}),
        "bert-older-unread": bert(config={"added_tokens_decoder": {}}, special_tokens_map=older),
        "bert-lowercase": bert(added(600, ("NEWword", "normalized")), config={"do_lower_case": False}, lowercase=True),
        "bert-arguments": bert(config={"do_lower_case": True}, settings={"do_lower_case": False, "cls_token": "<x>"}),
        "plain-listed": bert(config=plain | {"added_tokens_decoder": listed, "do_lower_case": False}),
        "plain-extra": bert(config=plain | {"extra_special_tokens": {"a_token": "<y>"}, "image_token": "<x>"}),
    }


def byte_cases() -> dict[str, Json]:
    template = {"post_processor": typed("BertProcessing", cls=["!", 1], sep=["#", 3])}
    end = {"eos_token": token("<x>", "rstrip", "normalized") | {"__type": "AddedToken"}}
    cleaned = {"add_prefix_space": True, "add_bos_token": True, "clean_up_tokenization_spaces": True}
    return {
        "gpt2-defaults": case("bpe", "gpt2", {"normalizer": typed("Lowercase")}),
        "gpt2-prefix": case("bpe", "gpt2", config=cleaned | end),
        "gpt2-arguments": case("bpe", "gpt2", settings={"add_bos_token": True, "add_eos_token": True}),
        "gpt2-in-llama": case("bpe", "llama", template, config={"tokenizer_class": "GPT2Tokenizer", "eos_token": None}),
        "llama-class-on-bytes": case("bpe", "llama", config={"tokenizer_class": "LlamaTokenizerFast"}),
        "qwen2": case("bpe", "qwen2", config={"tokenizer_class": "GPT2Tokenizer", "unk_token": None}),
        "qwen3": case("bpe", "qwen3", config={"add_prefix_space": True, "additional_special_tokens": ["<y>", "<x>"]}),
        "olmoe": case("bpe", "olmoe", template | added(700, ("  ", "normalized")), config={"add_eos_token": True}),
        "roberta": case("bpe", "roberta"),
        "granite": case("bpe", "granitemoe", config={"tokenizer_class": "GPT2Tokenizer"} | cleaned | end),
        "gpt-oss": case("bpe", "gpt_oss", then_bytes(split(O200K)), config={"eos_token": "<y>"}),
    }


def character_cases() -> dict[str, Json]:
    def llama(model_type: str = "llama", name: str = "LlamaTokenizer", **config: object) -> Json:
        return case("sentencepiece", model_type, config={"tokenizer_class": name} | config)

    stripping = {"2": token("</s>", "rstrip"), "600": token("<new>", "rstrip", "special")}
    gemma = {
        "normalizer": typed("Replace", pattern={"String": " "}, content="▁"),
        "pre_tokenizer": typed("Split", pattern={"String": " "}, behavior="MergedWithPrevious", invert=False),
    }
    return {
        "gemma-file": case("sentencepiece", "gemma3_text", gemma, config={"tokenizer_class": "TokenizersBackend"}),
        "llama": llama(add_bos_token=False, add_eos_token=True),
        "llama-legacy": llama(legacy=True),
        "llama-no-prefix": llama(add_prefix_space=False),
        "code-llama": llama(name="CodeLlamaTokenizer"),
        "mistral": llama("mistral", legacy=False),
        "mixtral": case("sentencepiece", "mixtral", metaspace("first"), special_tokens_map={"eos_token": "</s>"}),
        "phi3": llama("phi3", added_tokens_decoder=stripping, eos_token="<|endoftext|>"),
        "gemma": llama("gemma2", "GemmaTokenizer", bos_token="<s>"),
    }


def record(name: str, spec: Json, folder: Path) -> Json:
    with tempfile.TemporaryDirectory() as model:
        config = json.loads((folder / spec["file"]).read_text()) | spec["changes"]
        for file, text in (spec["files"] | {"tokenizer.json": json.dumps(config)}).items():
            Path(model, file).write_text(text)
        tokenizer: Any = AutoTokenizer.from_pretrained(model, **spec["options"]["settings"])
    if spec["options"]["lowercase"]:  # as sentence-transformers does it
        backend = tokenizer.backend_tokenizer
        backend.normalizer = normalizers.Sequence([normalizers.Lowercase(), backend.normalizer])
    ids = tokenizer(TEXTS)["input_ids"]
    return spec | {
        "name": name,
        "ids": ids,
        "decoded": [tokenizer.decode(one) for one in ids],
        "plain": [tokenizer.decode(one, skip_special_tokens=True) for one in ids],
        "truncated": tokenizer(TEXTS[0], truncation=True, max_length=LIMIT)["input_ids"],
        "ends": [] if tokenizer.eos_token is None else [tokenizer.eos_token_id],
        "maxLength": int(tokenizer.model_max_length) if tokenizer.model_max_length < 1e20 else 0,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    cases = bert_cases() | byte_cases() | character_cases()
    (folder / "models").mkdir(exist_ok=True)
    write(folder / "models/settings.jsonl", TEXTS, [record(name, spec, folder) for name, spec in cases.items()])


if __name__ == "__main__":
    main()
