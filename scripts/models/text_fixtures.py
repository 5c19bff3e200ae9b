"""usage: text_fixtures.py FOLDER    Saves tiny random embedders, classifiers, taggers and rerankers, with answers."""

import base64
import json
import shutil
import string
import sys
from pathlib import Path
from typing import Any

import torch
import transformers
from fixtures import END, LLAMA, randomise, save_decoder
from sentence_transformers import CrossEncoder, SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Dropout, Normalize, Pooling, Transformer
from text_answers import TextAnswers
from tokenizers import Tokenizer, processors

LIMIT = 32
LONG = "the gas left the lava as it cooled, and the rock is full of holes. " * 2
TEXTS = ["the rock", "", "Café ﬁre, 火山!", LONG, "a <pad> of [SEP] gas", "lava  of the rock"]
PAIRS = [["gas", "the rock"], ["the lava", LONG], [LONG, "gas"], [LONG, LONG + "gas"], [LONG + "a", LONG]]
FITTING = [text for text in TEXTS if text not in ("", LONG)]

SIZES: dict[str, Any] = {"hidden_size": 8, "intermediate_size": 12, "num_hidden_layers": 2, "num_attention_heads": 2}
BERT = SIZES | {"max_position_embeddings": LIMIT}
ROBERTA = SIZES | {"max_position_embeddings": LIMIT + 2, "type_vocab_size": 1, "layer_norm_eps": 1e-5}
DISTILBERT: dict[str, Any] = {"dim": 8, "hidden_dim": 12, "n_layers": 2, "n_heads": 2, "max_position_embeddings": LIMIT}
MODERN = BERT | {"num_hidden_layers": 3, "global_attn_every_n_layers": 2, "local_attention": 6}
MODERN |= {"global_rope_theta": 50.0, "local_rope_theta": 5.0}
MODERN |= {"pad_token_id": 0, "bos_token_id": 2, "cls_token_id": 2, "eos_token_id": 3, "sep_token_id": 3}
BIASES = {"norm_bias": True, "attention_bias": True, "mlp_bias": True, "classifier_bias": True}
DECODER = LLAMA | SIZES | {"num_key_value_heads": 1, "head_dim": 4, "tie_word_embeddings": True, "pad_token_id": 256}
MOODS = {"id2label": {0: "calm", 1: "hot", 2: "erupting"}}
TAGS = {"id2label": dict(enumerate(["O", "B-ROCK", "I-ROCK", "I-GAS", "HEAT"]))}
ONE_LABEL = {"num_labels": 1}

WORDS = ["the", "rock", "lava", "gas", "of"]
PIECES = [*WORDS, ".", ",", *string.ascii_lowercase, *(f"##{letter}" for letter in string.ascii_lowercase)]


def numbered(tokens: list[str]) -> dict[str, int]:
    return {token: i for i, token in enumerate(tokens)}


def tokenizer_for(model_type: str) -> Any:
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    if model_type == "mpnet":
        return transformers.MPNetTokenizer(vocab=numbered([*special, "[UNK]", *PIECES]))
    if model_type == "roberta":
        merges: Any = [("Ġ", "t"), ("h", "e"), ("Ġt", "he"), ("a", "s"), ("Ġ", "g")]
        letters = [*"Ġ.,!CÃ©", *string.ascii_lowercase, *("".join(pair) for pair in merges)]
        letters += [*"ï¬çģ«å±[]SEP"]
        return transformers.RobertaTokenizer(vocab=numbered([*special, *letters]), merges=merges)
    if model_type in ("xlm-roberta", "camembert"):
        pieces = ["▁", *(f"▁{word}" for word in WORDS), "as", "fi", *string.ascii_lowercase]
        scored = [(token, 0.0) for token in special] + [(piece, -3 - i / 8) for i, piece in enumerate(pieces)]
        table = json.loads((Path(__file__).parents[2] / "oa/tokenizer/testdata/unigram.json").read_text())["normalizer"]
        charsmap: Any = base64.b64decode(table["precompiled_charsmap"])
        kind = transformers.CamembertTokenizer if model_type == "camembert" else transformers.XLMRobertaTokenizer
        return kind(vocab=scored, _spm_precompiled_charsmap=charsmap)
    return transformers.BertTokenizer(vocab=numbered(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *PIECES]))


def save_model(folder: Path, model_type: str, head: str, settings: dict[str, Any], words: str = "") -> None:
    """Words is the model_type whose kind of tokenizer it gets, if not its own."""
    tokenizer = tokenizer_for(words or model_type)
    config = transformers.AutoConfig.for_model(model_type, vocab_size=len(tokenizer), **settings)
    model = getattr(transformers, f"AutoModel{head}").from_config(config)
    randomise(model)
    model.save_pretrained(folder)
    unused = 2 if model_type in ("roberta", "xlm-roberta", "camembert", "mpnet") else 0  # up to the padding's position
    tokenizer.model_max_length = config.max_position_embeddings - unused
    tokenizer.save_pretrained(folder)


def save_language_model(folder: Path, model_type: str, head: str, settings: dict[str, Any]) -> None:
    config = transformers.AutoConfig.for_model(model_type, **DECODER | settings)
    save_decoder(folder, config, torch.float32)  # for its tokenizer
    (folder / "generation_config.json").unlink()
    model = getattr(transformers, f"AutoModel{head}").from_config(config)
    randomise(model)
    model.save_pretrained(folder)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.post_processor = processors.TemplateProcessing(f"$A {END}", f"$A $B {END}", [(END, 256)])
    options = {"pad_token": END, "eos_token": END, "model_max_length": LIMIT, "padding_side": "left"}
    options["tokenizer_class"] = "PreTrainedTokenizerFast"
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps(options))


def add_modules(folder: Path, pooling: str, *later: torch.nn.Module, **options: Any) -> None:
    for module in later:
        randomise(module)
    modules = [Transformer(str(folder)), Pooling(8, pooling), *later]
    SentenceTransformer(modules=modules, device="cpu", **options).save(str(folder), create_model_card=False)


def keep_only_vocabulary(folder: Path) -> None:
    """Lays a tokenizer out as older models have it."""
    Tokenizer.from_file(str(folder / "tokenizer.json")).model.save(str(folder))
    (folder / "tokenizer.json").unlink()


def add_encoders(answers: TextAnswers) -> None:
    folder = answers.folder
    # It is long enough for every bucket of distances.
    save_model(folder / "mpnet", "mpnet", "", SIZES | {"max_position_embeddings": 130})
    dense = [Dense(8, 6), Dropout(), Normalize(), Dense(6, 6, use_residual=True, activation_function=torch.nn.GELU())]
    add_modules(folder / "mpnet", "mean", *dense, Dense(6, 4, False, torch.nn.Identity(), use_residual=True))
    answers.add_encoder("mpnet", [*TEXTS, LONG * 2], vulkan=True)
    save_model(folder / "modernbert", "modernbert", "ForMaskedLM", MODERN)
    answers.add_encoder("modernbert", TEXTS, vulkan=True)

    prompts = {"prompts": {"query": "Q: ", "document": ""}}
    save_language_model(folder / "qwen3", "qwen3", "", {})
    add_modules(folder / "qwen3", "lasttoken", Normalize(), **prompts)
    answers.add_encoder("qwen3", TEXTS, prompt="query")
    windows = {"sliding_window": 6, "layer_types": ["sliding_attention", "full_attention"], "query_pre_attn_scalar": 4}
    save_language_model(folder / "gemma3", "gemma3_text", "", windows | {"use_bidirectional_attention": True})
    plain = [Dense(8, 12, False, torch.nn.Identity()), Dense(12, 8, False, torch.nn.Identity())]
    add_modules(folder / "gemma3", "mean", *plain, Normalize())
    answers.add_encoder("gemma3", TEXTS)
    save_language_model(folder / "mistral", "mistral", "", {"sliding_window": 4, "is_causal": False})
    add_modules(folder / "mistral", "mean")
    answers.add_encoder("mistral", TEXTS)


def add_heads(answers: TextAnswers) -> None:
    folder, sequence = answers.folder, "ForSequenceClassification"
    classifiers = {
        "bert": BERT,
        "distilbert": DISTILBERT | {"problem_type": "multi_label_classification"},
        "modernbert": MODERN | BIASES | {"classifier_pooling": "mean", "classifier_activation": "silu"},
        "mpnet": SIZES | {"max_position_embeddings": LIMIT + 2, "problem_type": "regression"},
        "roberta": ROBERTA,
    }
    for name, settings in classifiers.items():
        save_model(folder / f"{name}-classifier", name, sequence, settings | MOODS)
        if name in ("distilbert", "roberta"):
            keep_only_vocabulary(folder / f"{name}-classifier")
        answers.add_classifier(f"{name}-classifier", TEXTS, PAIRS)
    save_language_model(folder / "llama-classifier", "llama", sequence, MOODS)
    answers.add_classifier("llama-classifier", TEXTS, PAIRS)

    for name, settings in {"bert": BERT, "camembert": ROBERTA, "modernbert": MODERN}.items():
        save_model(folder / f"{name}-tagger", name, "ForTokenClassification", settings | TAGS)
        answers.add_tagger(f"{name}-tagger", FITTING)

    identity = {"sbert_ce_default_activation_function": "torch.nn.modules.linear.Identity"}
    save_model(folder / "bert-reranker", "bert", sequence, BERT | ONE_LABEL | identity)
    save_model(folder / "modernbert-reranker", "modernbert", sequence, MODERN | ONE_LABEL)
    save_model(folder / "xlm-roberta-reranker", "xlm-roberta", sequence, ROBERTA | ONE_LABEL)
    own = {"activation_fn": torch.nn.Tanh(), "prompts": {"query": "of "}, "default_prompt_name": "query"}
    saved = str(folder / "xlm-roberta-reranker")
    CrossEncoder(saved, device="cpu", max_length=21, **own).save(saved, create_model_card=False)
    for name in ["bert", "modernbert", "xlm-roberta"]:
        answers.add_reranker(f"{name}-reranker", [*PAIRS, ["gas", ""]])


def main(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    answers = TextAnswers(folder)
    add_encoders(answers)
    add_heads(answers)
    answers.save()
    for file in folder.rglob("tokenizer.json"):
        file.write_text(json.dumps(json.loads(file.read_text()), ensure_ascii=False, separators=(",", ":")))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
