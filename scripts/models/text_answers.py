"""Records what the references answer for models that read whole texts, as oa/models/text_test.go reads it."""

import json
from pathlib import Path
from typing import Any

import torch
from sentence_transformers import CrossEncoder, SentenceTransformer
from transformers import pipeline

F32 = {"dtype": torch.float32}


def rounded(values: Any) -> list[float]:
    return [float(f"{value:.7g}") for value in values.tolist()]


class TextAnswers:
    """Cases, each of which names its model by a Hub name or by a folder beside the answers."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.cases: list[dict[str, Any]] = []

    def locate(self, model: str) -> str:
        return str(self.folder / model) if (self.folder / model).is_dir() else model

    def add(self, kind: str, model: str, vulkan: bool, **case: Any) -> None:
        self.cases.append({"name": Path(model).name, "model": model, "kind": kind, "cpuOnly": not vulkan, **case})

    def add_encoder(self, model: str, texts: list[str], prompt: str | None = None, vulkan: bool = False) -> None:
        encoder = SentenceTransformer(self.locate(model), device="cpu", model_kwargs=F32)
        vectors = [rounded(vector) for vector in encoder.encode(texts, prompt_name=prompt)]
        self.add("encoder", model, vulkan, texts=texts, prompt=prompt, values=vectors)

    def add_classifier(self, model: str, texts: list[str], pairs: list[list[str]], vulkan: bool = False) -> None:
        classifier: Any = pipeline("text-classification", self.locate(model), device="cpu", **F32)
        inputs = [*texts, *({"text": first, "text_pair": second} for first, second in pairs)]
        answers = classifier(inputs, top_k=None, truncation=True)
        labels = [[{"name": each["label"], "score": round(each["score"], 7)} for each in one] for one in answers]
        self.add("classifier", model, vulkan, texts=texts, pairs=pairs, labels=labels)

    def add_tagger(self, model: str, texts: list[str], vulkan: bool = False) -> None:
        tagger: Any = pipeline("ner", self.locate(model), aggregation_strategy="simple", device="cpu", **F32)

        def entity(text: str, found: dict[str, Any]) -> dict[str, Any]:
            in_bytes = {key: len(text[: found[key]].encode()) for key in ["start", "end"]}
            return {"label": found["entity_group"], "score": round(float(found["score"]), 7), **in_bytes}

        entities = [[entity(text, found) for found in tagger(text)] for text in texts]
        self.add("tagger", model, vulkan, texts=texts, entities=entities)

    def add_reranker(self, model: str, pairs: list[list[str]], vulkan: bool = False) -> None:
        reranker = CrossEncoder(self.locate(model), device="cpu", model_kwargs=F32)
        scores, logits = reranker.predict(pairs), reranker.predict(pairs, activation_fn=torch.nn.Identity())
        self.add("reranker", model, vulkan, pairs=pairs, values=[rounded(scores), rounded(logits)])

    def save(self) -> None:
        lines = (json.dumps(case, ensure_ascii=False, separators=(",", ":")) + "\n" for case in self.cases)
        (self.folder / "answers.jsonl").write_text("".join(lines))
