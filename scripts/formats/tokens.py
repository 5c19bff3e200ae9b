"""Records what Hugging Face's tokenizers make of varied text, for the tests of oa/tokenizer.

`fixtures FOLDER` trains three tiny tokenizers and varies their settings. `real FOLDER` takes published ones.
"""

import argparse
import json
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from lines import every_character, varied_lines
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers
from transformers import AutoTokenizer, PreTrainedTokenizerFast

Json = dict[str, Any]

REAL = {
    "sentence-transformers/all-MiniLM-L6-v2": AutoTokenizer,
    "openai-community/gpt2": AutoTokenizer,
    # In transformers 5, AutoTokenizer gives this model GPT-2's splitting and drops the Digits step of its file.
    "HuggingFaceTB/SmolLM2-135M-Instruct": PreTrainedTokenizerFast,
}
LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
QWEN = LLAMA3.replace("{1,3}", "")
CASED = r"[^\r\n\p{L}\p{N}]?\p{Lu}*\p{Ll}+|\d{1,2}(?=\d)|[\u4e00-\u9fa5]+|\s+(?!\S)|\s+"
BEHAVIORS = ["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]


def typed(kind: str, **fields: object) -> Json:
    return {"type": kind, **fields}


def split(regex: str, behavior: str = "Isolated", invert: bool = False) -> Json:
    return typed("Split", pattern={"Regex": regex}, behavior=behavior, invert=invert)


def then_bytes(first: Json, use_regex: bool = False, prefix_space: bool = False) -> Json:
    last = typed("ByteLevel", add_prefix_space=prefix_space, trim_offsets=True, use_regex=use_regex)
    return {"pre_tokenizer": typed("Sequence", pretokenizers=[first, last])}


def normalizing(*steps: Json) -> Json:
    return {"normalizer": typed("Sequence", normalizers=steps)}


def added(first_id: int, *tokens: tuple[str, str]) -> Json:
    flags = ["single_word", "lstrip", "rstrip", "normalized", "special"]
    return {
        "added_tokens": [
            {"id": first_id + i, "content": content} | {flag: flag in chosen for flag in flags}
            for i, (content, chosen) in enumerate(tokens)
        ]
    }


def pattern_variants() -> dict[str, Json]:
    return {
        "llama3": then_bytes(split(LLAMA3)) | {"model": {"ignore_merges": True}},
        "qwen": then_bytes(split(QWEN)) | {"normalizer": typed("NFC")},
    }


def bpe_variants(size: int) -> dict[str, Json]:
    roberta = typed("RobertaProcessing", cls=["!", 1], sep=["#", 3], trim_offsets=True, add_prefix_space=False)
    tokens = ("<mask>", "lstrip special"), ("[SEP]", "rstrip"), ("<|endof", ""), ("<|endoftext|>", "special")
    return pattern_variants() | {
        "gpt2": {},
        "smollm": then_bytes(typed("Digits", individual_digits=True), use_regex=True),
        "digit-runs": then_bytes(typed("Digits", individual_digits=False), prefix_space=True),
        "other-pattern": then_bytes(split(CASED)),
        "nfkc": {"normalizer": typed("NFKC")},
        "roberta": {"post_processor": typed("Sequence", processors=[roberta])} | added(size, *tokens),
    }


def wordpiece_variants(size: int) -> dict[str, Json]:
    cased = typed("BertNormalizer", clean_text=True, handle_chinese_chars=True, strip_accents=None, lowercase=False)
    edits = [
        typed("Replace", pattern={"String": "."}, content="!"),
        typed("Replace", pattern={"Regex": r"\s+"}, content="-"),
    ]
    tokens = ("CAFÉ", "normalized"), ("aff", "single_word"), ("bold", "single_word"), ("[mask]", "normalized special")
    variants = {
        "bert": {},
        "cased": {"normalizer": cased, "post_processor": typed("BertProcessing", cls=["[CLS]", 1], sep=["[SEP]", 2])},
        "accents": normalizing(typed("NFKD"), typed("StripAccents"), typed("Lowercase")),
        "edits": normalizing(typed("Strip", strip_left=True, strip_right=True), typed("Lowercase"), *edits),
        "whitespace": {"pre_tokenizer": typed("Whitespace"), "decoder": None},
        "whitespace-split": {"pre_tokenizer": typed("WhitespaceSplit")},
        "punctuation": {"pre_tokenizer": typed("Punctuation", behavior="Contiguous")},
        "added": added(size, *tokens),
    }
    for behavior in BEHAVIORS:
        for invert in False, True:
            variants[behavior + "-inverted" * invert] = {"pre_tokenizer": split(r"[\s.-]", behavior, invert)}
    return variants


def metaspace(scheme: str, split_words: bool = False) -> Json:
    step = typed("Metaspace", replacement="▁", prepend_scheme=scheme, split=split_words)
    return {"normalizer": None, "pre_tokenizer": step}


def sentencepiece_variants(size: int) -> dict[str, Json]:
    tokens = ("[MASK]", "special"), ("[SEP]", "lstrip rstrip"), ("the", "normalized"), ("é", "")
    older = typed("Metaspace", replacement="▁", add_prefix_space=True)
    return {
        "llama2": {},
        "llama2-added": added(size, *tokens),
        "mixtral": metaspace("first") | added(size, *tokens),
        "metaspace-words": {"normalizer": None, "pre_tokenizer": older, "decoder": older} | added(size, *tokens),
        "no-fallback": metaspace("never") | {"model": {"byte_fallback": False}},
        "unfused": metaspace("always", True)
        | {"model": {"byte_fallback": False, "fuse_unk": False, "ignore_merges": True}},
    }


def train_sentencepiece(texts: list[str], file: Path) -> None:
    """Lays a tokenizer out as transformers does when it converts Llama 2's."""
    llama = Tokenizer(models.BPE(unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    llama.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", left=1)]
    llama.decoder = decoders.Sequence(steps)
    llama.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    reserved = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    llama.train_from_iterator(texts, trainers.BpeTrainer(vocab_size=600, special_tokens=reserved, limit_alphabet=60))
    config = json.loads(llama.to_str())
    del config["added_tokens"][3:]  # the bytes are ordinary tokens
    Tokenizer.from_str(json.dumps(config)).save(str(file), pretty=False)


def train(texts: list[str], folder: Path) -> None:
    bert = Tokenizer(models.WordPiece())
    bert.normalizer, bert.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    bert.decoder = decoders.WordPiece()
    special = ["[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    bert.post_processor = processors.TemplateProcessing("[CLS] $A [SEP]", special_tokens=[("[CLS]", 1), ("[SEP]", 2)])
    bert.train_from_iterator(texts, trainers.WordPieceTrainer(vocab_size=600, special_tokens=special))
    bert.save(str(folder / "wordpiece.json"), pretty=False)

    # Trained without splitting, it has merges across every boundary, so that a wrong split changes the ids.
    bpe = Tokenizer(models.BPE())
    bpe.pre_tokenizer, bpe.decoder = pre_tokenizers.ByteLevel(False, use_regex=False), decoders.ByteLevel()
    bpe.train_from_iterator(texts, trainers.BpeTrainer(vocab_size=700))
    bpe.pre_tokenizer = pre_tokenizers.ByteLevel(False)
    bpe.save(str(folder / "bpe.json"), pretty=False)
    train_sentencepiece(texts, folder / "sentencepiece.json")


def record(name: str, file: Path, changes: Json, texts: list[str], decode: bool) -> Json:
    config = json.loads(file.read_text())
    config |= changes | {"model": config["model"] | changes.get("model", {}), "padding": None, "truncation": None}
    tokenizer = Tokenizer.from_str(json.dumps(config))
    ids = [encoding.ids for encoding in tokenizer.encode_batch_fast(texts)]
    case = {"name": name, "file": file.name, "changes": changes, "ids": ids}
    if decode:
        case |= {"decoded": tokenizer.decode_batch(ids, False), "plain": tokenizer.decode_batch(ids, True)}
    return case


def write(path: Path, texts: list[str], cases: list[Json]) -> None:
    """Writes the texts on the first line, then a case on each."""
    lines = (json.dumps(value, ensure_ascii=False, separators=(",", ":")) + "\n" for value in [texts, *cases])
    path.write_text("".join(lines))


def write_variants(folder: Path, texts: list[str]) -> None:
    cases = []
    families = {"wordpiece": wordpiece_variants, "bpe": bpe_variants, "sentencepiece": sentencepiece_variants}
    decoded = "bert", "whitespace", "roberta", "llama2", "mixtral", "metaspace-words"
    for family, variants in families.items():
        file = folder / f"{family}.json"
        for name, changes in variants(Tokenizer.from_file(str(file)).get_vocab_size()).items():
            cases.append(record(name, file, changes, texts, name in decoded))
    write(folder / "variants.jsonl", texts, cases)


def write_real(folder: Path) -> None:
    texts = varied_lines(10_000) + every_character()
    cases = []
    for name, loader in REAL.items():
        file = folder / f"{Path(name).name}.json"
        file.write_bytes(Path(hf_hub_download(name, "tokenizer.json")).read_bytes())
        cases.append(record(file.stem, file, {}, texts, decode=True))
        ids = loader.from_pretrained(name)(texts, verbose=False)["input_ids"]
        cases.append({"name": f"{file.stem}-transformers", "file": file.name, "ids": ids})
    for name, changes in pattern_variants().items():
        cases.append(record(name, folder / "gpt2.json", changes, texts, decode=False))
    for name, changes in ("llama2", {}), ("mixtral", metaspace("first")):
        cases.append(record(name, folder / "sentencepiece.json", changes, texts, decode=True))
    write(folder / "real.jsonl", texts, cases)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["fixtures", "real"])
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    texts = varied_lines(14 if arguments.kind == "fixtures" else 500)
    train(texts, arguments.folder)
    write_variants(arguments.folder, texts)
    if arguments.kind == "real":
        write_real(arguments.folder)


if __name__ == "__main__":
    main()
