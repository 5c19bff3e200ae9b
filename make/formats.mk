.PHONY: check-tokenizers format-fixtures

TOKENIZER_REFERENCES := $(CACHE)/tokenizer-references

check-tokenizers: peers ## Compare token ids, offsets and pairs with Hugging Face's, on published tokenizers (downloads them)
	$(PYTHON) scripts/formats/tokens.py real $(TOKENIZER_REFERENCES)
	$(PYTHON) scripts/formats/token_pairs.py real $(TOKENIZER_REFERENCES)
	SCORIA_TOKENIZER_REFERENCES=$(TOKENIZER_REFERENCES) go test -count=1 -v -run SameAsHuggingFace ./oa/tokenizer

format-fixtures: llama-cpp ## Remake the fixtures of the file formats, and the tokenizer's character tables
	$(PYTHON) scripts/formats/arrays.py
	$(PYTHON) scripts/formats/tokens.py fixtures oa/tokenizer/testdata
	$(PYTHON) scripts/formats/token_settings.py oa/tokenizer/testdata
	$(PYTHON) scripts/formats/token_pairs.py fixtures oa/tokenizer/testdata
	$(PYTHON) scripts/formats/token_gguf.py oa/tokenizer/testdata
	tables=$$($(PYTHON) scripts/formats/unicode_tables.py) && echo "$$tables" > oa/tokenizer/tables.go
