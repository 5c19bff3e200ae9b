"""usage: text_published.py FOLDER    Records the answers of published embedders and heads, which it downloads."""

import sys
from pathlib import Path

from fixtures import STORY
from published import TEXTS
from text_answers import TextAnswers

ENCODERS = [
    "sentence-transformers/all-mpnet-base-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "intfloat/e5-small-v2",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "answerdotai/ModernBERT-base",
]
VARIED = [*TEXTS[:5], "Вулкан спит. البركان نائم. ज्वालामुखी \uff46\uff55 ﬁre <pad> e\u0301", STORY[:90], STORY * 9]
NEWS = [
    "My name is Wolfgang and I live in Berlin.",
    "Ángela Müller left São Paulo for Zürich, where Nestlé's staff speak Swiss German. 🚀 東京 NASA",
    "Nothing here.",
    "Eyjafjallajökull closed Heathrow in 2010, said the BBC and the Icelandic Met Office. " * 12,
]
QUERY = "How many people live in Berlin?"
DOCUMENTS = ["Berlin has 3.5 million registered inhabitants.", "Berlin is known for its museums.", *VARIED]
PAIRS = [*([QUERY, document] for document in DOCUMENTS), [STORY * 7, STORY * 6], [STORY * 6, STORY * 7]]


def main(folder: Path) -> None:
    answers = TextAnswers(folder)
    for model in ENCODERS:
        answers.add_encoder(model, VARIED)
    reviews = ["A gorgeous, witty film.", "I want those two hours back.", *VARIED]
    answers.add_classifier("distilbert/distilbert-base-uncased-finetuned-sst-2-english", reviews, PAIRS[:2])
    answers.add_tagger("dslim/bert-base-NER", NEWS)
    answers.add_reranker("cross-encoder/ms-marco-MiniLM-L6-v2", PAIRS)
    answers.save()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
