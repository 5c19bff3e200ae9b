"""usage: text_gguf_fixtures.py FOLDER    Has llama.cpp's converter write tiny embedders and heads, with their answers.

The ids and vectors are llama.cpp's. A head's answers are transformers', since llama.cpp departs from those.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import torch
from conversion import get_model_class
from sentence_transformers.sentence_transformer.modules import Dense
from text_answers import TextAnswers, rounded
from text_fixtures import (
    BERT,
    DISTILBERT,
    MODERN,
    MOODS,
    ONE_LABEL,
    PAIRS,
    ROBERTA,
    add_modules,
    save_language_model,
    save_model,
)

TEXTS = ["the rock", "Café ﬁre, 火山!", "a <pad> of [SEP] gas", "lava  of the rock ", "the gas left the lava, cold."]
HEAD = "ForSequenceClassification"
GEMMA = {"sliding_window": 6, "num_hidden_layers": 6, "query_pre_attn_scalar": 4}
EPSILON = {"layer_norm_eps": 1e-5}  # published ModernBERTs have this key too, and the converter needs it


def convert(folder: Path, path: Path, pre: str = "gpt-2") -> None:
    kind = json.loads((folder / "config.json").read_text())["architectures"][0]
    options: dict[str, Any] = {"eager": True, "model_name": "tiny", "sentence_transformers_dense_modules": True}
    converter = get_model_class(kind.replace("Qwen3Model", "Qwen3ForCausalLM"))
    converter = converter(folder, gguf.LlamaFileType.ALL_F32, path, **options)
    converter.get_vocab_base_pre = lambda _: pre  # it knows only the tokenizers of published models
    if kind.startswith(("Qwen3", "Gemma3")):
        converter.set_vocab = lambda: set_bytes(converter)
    converter.write()


def set_bytes(converter: Any) -> None:
    converter._set_vocab_gpt2()
    converter.gguf_writer.add_token_merges(["ÿ ÿ"])  # it writes no empty list


def add_encoder(answers: TextAnswers, folder: Path, pre: str = "gpt-2") -> None:
    path = answers.folder / f"{folder.name}.gguf"
    convert(folder, path, pre)
    model = llama_cpp.Llama(str(path), embedding=True, verbose=False, n_ctx=64, type_k=0, type_v=0, n_threads=1)
    ids = [model.tokenize(text.encode(), special=True) for text in TEXTS]
    model.tokenize = lambda text, **_: ids[TEXTS.index(text.decode())]
    vectors = [rounded(torch.tensor(model.embed(text, normalize=True))) for text in TEXTS]
    answers.add("encoder", path.name, False, texts=TEXTS, ids=ids, values=vectors)


def add_encoders(answers: TextAnswers, scratch: Path) -> None:
    encoders = [
        ("bert", BERT, "mean"),
        ("distilbert", DISTILBERT, "cls"),
        ("roberta", ROBERTA, "mean"),
        ("xlm-roberta", ROBERTA, "cls"),
        ("modernbert", MODERN | EPSILON, "mean"),
    ]
    for name, settings, pooling in encoders:
        save_model(scratch / name, name, "", settings, words="roberta" if name == "modernbert" else name)
        add_modules(scratch / name, pooling)
        add_encoder(
            answers, scratch / name, {"roberta": "roberta-bpe", "modernbert": "modern-bert"}.get(name, "default")
        )
    save_language_model(scratch / "qwen3", "qwen3", "", {})
    add_modules(scratch / "qwen3", "lasttoken")
    add_encoder(answers, scratch / "qwen3")
    save_language_model(scratch / "gemma3", "gemma3_text", "", GEMMA | {"use_bidirectional_attention": True})
    plain = [Dense(8, 12, False, torch.nn.Identity()), Dense(12, 8, False, torch.nn.Identity())]
    add_modules(scratch / "gemma3", "mean", *plain)
    add_encoder(answers, scratch / "gemma3")


def add_heads(answers: TextAnswers, scratch: Path) -> None:
    originals = TextAnswers(scratch)
    save_model(scratch / "distilbert-classifier", "distilbert", HEAD, DISTILBERT | MOODS)
    originals.add_classifier("distilbert-classifier", TEXTS, PAIRS)
    save_model(scratch / "xlm-roberta-reranker", "xlm-roberta", HEAD, ROBERTA | ONE_LABEL)
    originals.add_reranker("xlm-roberta-reranker", [[first.strip(), second.strip()] for first, second in PAIRS[:3]])
    save_model(scratch / "modernbert-classifier", "modernbert", HEAD, MODERN | EPSILON | MOODS, words="roberta")
    originals.add_classifier("modernbert-classifier", TEXTS[-1:], [])
    for case in originals.cases:
        convert(scratch / case["model"], answers.folder / f"{case['model']}.gguf")
        answers.cases.append(case | {"model": f"{case['model']}.gguf"})
    save_model(scratch / "bert-reranker", "bert", HEAD, BERT | ONE_LABEL)
    convert(scratch / "bert-reranker", answers.folder / "bert-without-pooler.gguf")


def main(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    answers = TextAnswers(folder)
    with tempfile.TemporaryDirectory() as scratch:
        add_encoders(answers, Path(scratch))
        add_heads(answers, Path(scratch))
    answers.save()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
