"""Records Hugging Face's ids, offsets and pairs, for the tests of oa/tokenizer. Run it after tokens.py.

`fixtures FOLDER` adds a tiny Unigram tokenizer to those in the folder. `real FOLDER` takes published models.
"""

import argparse
import io
import json
import shutil
import tempfile
from itertools import accumulate
from pathlib import Path
from typing import Any

import sentencepiece
from huggingface_hub import snapshot_download
from lines import every_character, varied_lines
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers
from tokens import Json, bpe_variants, metaspace, normalizing, sentencepiece_variants, typed, wordpiece_variants, write
from transformers import AutoTokenizer

REAL = [
    "sentence-transformers/all-mpnet-base-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "dslim/bert-base-NER",
    "cross-encoder/ms-marco-MiniLM-L6-v2",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "answerdotai/ModernBERT-base",
]
RULES = {"ﬁ": "fi", "\uff46": "f", "e\u0301": "é", "…": "...", "\t": " ", "\n": " ", "\r": " ", "\x01": "", "ª": "a"}
TEXTS = [
    " The ﬁrst  \uff46ox… ª\u0301 cafe\u0301 Café İ 自然 ",
    "it's[MASK] a\x01b <mask> 12.5\r\n<unk><s>\t한 🚀🚀x",
    "",
    "the  ﬁre <mask> café, the…  the\tend ",
    "bold [SEP] unaffable the-end.  ",
]
LIMITS = [13, 14, 40]


def compiled_rules() -> bytes:
    """Has SentencePiece compile a few rules, since a published table has 230 kB."""

    def codes(text: str) -> str:
        return " ".join(f"{ord(character):X}" for character in text)

    model = io.BytesIO()
    with tempfile.NamedTemporaryFile("w") as rules:
        rules.writelines(f"{codes(old)}\t{codes(new)}\n" for old, new in RULES.items())
        rules.flush()
        options = {"model_type": "char", "vocab_size": 5, "normalization_rule_tsv": rules.name, "minloglevel": 2}
        sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(["a"]), model_writer=model, **options)
    return bytes(ModelProto.FromString(model.getvalue()).normalizer_spec.precompiled_charsmap)


def train_unigram(file: Path) -> None:
    """Lays a tokenizer out as XLM-R's is."""
    tokenizer = Tokenizer(models.Unigram())
    tokenizer.normalizer, tokenizer.decoder = normalizers.Precompiled(compiled_rules()), decoders.Metaspace()
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])
    ends = [("<s>", 0), ("</s>", 2)]
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A </s>", "<s> $A </s> </s> $B </s>", ends)
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    trainer = trainers.UnigramTrainer(vocab_size=250, special_tokens=special, unk_token="<unk>", show_progress=False)
    tokenizer.train_from_iterator([line.encode("ascii", "ignore").decode() for line in varied_lines(60)], trainer)
    tokenizer.save(str(file), pretty=False)


def lost_by(tokenizer: Any, characters: set[str]) -> set[str]:
    """Returns those that a Precompiled normalizer deletes, or whose bytes a tiny byte-level vocabulary lacks.

    The library then shifts other tokens' offsets off their text.
    """
    backend = tokenizer.backend_tokenizer
    if "Precompiled" in str(backend.normalizer):
        return {each for each in characters if not backend.normalizer.normalize_str(each)}
    if "ByteLevel" not in str(backend.pre_tokenizer):
        return set()
    spell, known = pre_tokenizers.ByteLevel(False, use_regex=False).pre_tokenize_str, backend.get_vocab()
    normal = backend.normalizer.normalize_str if backend.normalizer else str
    return {each for each in characters if any(byte not in known for byte in spell(each + normal(each))[0][0])}


def record(tokenizer: Any, texts: list[str], pairs: int) -> Json:
    """Offsets are starts and ends in turn, in bytes. Each of the first texts is paired with the next, at each limit."""
    bare = tokenizer(texts, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
    offsets: list[list[int] | None] = []
    lost = lost_by(tokenizer, set("".join(texts)))
    for text, spans in zip(texts, bare["offset_mapping"], strict=True):
        places = [0, *accumulate(len(character.encode()) for character in text)]
        offsets.append([places[place] for span in spans for place in span] if lost.isdisjoint(text) else None)
    paired = [tokenizer(texts[:pairs], texts[1 : pairs + 1], truncation=True, max_length=limit) for limit in LIMITS]
    together = [{"ids": each["input_ids"], "types": each.get("token_type_ids")} for each in paired]
    return {"ids": bare["input_ids"], "offsets": offsets, "pairs": dict(zip(LIMITS, together, strict=True))}


def tiny_cases(folder: Path) -> dict[str, tuple[str, Json, Json]]:
    """Each is a file, changes to it, and a tokenizer_config.json."""
    plain = {"tokenizer_class": "TokenizersBackend", "model_input_names": ["input_ids", "token_type_ids"]}
    words, bytes_, characters = wordpiece_variants(600), bpe_variants(700), sentencepiece_variants(600)
    unigram = json.loads((folder / "unigram.json").read_text())
    spaces = normalizing(unigram["normalizer"], typed("Replace", pattern={"Regex": " {2,}"}, content=" "))
    trimming = {"post_processor": typed("ByteLevel", add_prefix_space=True, trim_offsets=True, use_regex=True)}
    return {
        **{name: ("wordpiece", words[name], plain) for name in ["cased", "accents", "edits", "added", "Removed"]},
        **{name: ("bpe", bytes_[name], plain) for name in ["qwen", "roberta"]},
        **{name: ("sentencepiece", characters[name], plain) for name in ["llama2", "mixtral", "no-fallback"]},
        "trimming": ("bpe", bytes_["digit-runs"] | trimming, plain),
        "bert": ("wordpiece", {}, {"tokenizer_class": "BertTokenizer"}),
        "distilbert": ("wordpiece", {}, {"tokenizer_class": "DistilBertTokenizer", "truncation_side": "left"}),
        "mpnet": ("wordpiece", {}, {"tokenizer_class": "MPNetTokenizer"}),
        "roberta-class": ("bpe", {}, {"tokenizer_class": "RobertaTokenizer", "add_prefix_space": True}),
        "unigram": ("unigram", {}, {"tokenizer_class": "TokenizersBackend"}),
        "unigram-whole": ("unigram", metaspace("always") | spaces, plain),
        "xlm-roberta": ("unigram", spaces, {"tokenizer_class": "XLMRobertaTokenizer"}),
    }


def record_tiny(folder: Path, texts: list[str], pairs: int) -> list[Json]:
    cases = []
    for name, (file, changes, settings) in tiny_cases(folder).items():
        config = json.loads((folder / f"{file}.json").read_text())
        config |= changes | {"model": config["model"] | changes.get("model", {})}
        with tempfile.TemporaryDirectory() as model:
            Path(model, "tokenizer.json").write_text(json.dumps(config))
            Path(model, "tokenizer_config.json").write_text(json.dumps(settings))
            answers = record(AutoTokenizer.from_pretrained(model), texts, pairs)
        cases.append({"name": name, "file": f"{file}.json", "changes": changes, "settings": settings} | answers)
    return cases


def record_real(folder: Path, texts: list[str]) -> list[Json]:
    cases = []
    for name in REAL:
        files = snapshot_download(name, allow_patterns=["*.json", "*.txt"], ignore_patterns=["*/*"])
        copy = folder / "models" / Path(name).name
        shutil.copytree(files, copy, ignore=shutil.ignore_patterns("*.safetensors"), dirs_exist_ok=True)
        cases.append({"name": copy.name} | record(AutoTokenizer.from_pretrained(copy), texts, 300))
    return cases


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["fixtures", "real"])
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    folder, real = arguments.folder, arguments.kind == "real"
    (folder / "models").mkdir(exist_ok=True)
    train_unigram(folder / "unigram.json")
    texts = TEXTS + varied_lines(500) * real
    write(folder / "models/offsets.jsonl", texts, record_tiny(folder, texts, 100 if real else 3))
    if real:
        texts = TEXTS + varied_lines(2000) + every_character()
        write(folder / "models/offsets-real.jsonl", texts, record_real(folder, texts))


if __name__ == "__main__":
    main()
