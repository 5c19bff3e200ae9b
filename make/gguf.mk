.PHONY: llama-cpp bench-gguf bench-scheduler check-gguf gguf-fixtures

LLAMA_CPP_PYTHON := llama-cpp-python==0.3.38

# A wheel, even one from pip's cache, may have been built for another processor.
llama-cpp: peers ## Compile llama.cpp for this processor, into the peers' environment
	@CMAKE_ARGS=-DLLAVA_BUILD=OFF $(PYTHON) -m pip install --quiet --no-cache-dir --no-binary llama-cpp-python $(LLAMA_CPP_PYTHON)

bench-gguf: build llama-cpp ## Time GGUF files against llama.cpp (4 GB of models); ARGS=--help
	$(PYTHON) bench/models_gguf.py $(ARGS)

bench-scheduler: build ## Time a request beside others, prompt lookup, and decoding under a schema
	go test ./oa/models -run '^$$' -bench 'BesideFour|PromptLookup|Format' -benchtime 9x -decoder HuggingFaceTB/SmolLM2-135M-Instruct

check-gguf: build llama-cpp ## Compare perplexities with llama.cpp's in every format (20 GB of models); ARGS=--help
	$(PYTHON) bench/models_perplexity.py $(ARGS)

gguf-fixtures: llama-cpp ## Remake the tiny GGUF files of the tests; LLAMA_SOURCE= names a checkout of llama.cpp
	$(PYTHON) internal/quant/testdata/record_formats.py
	$(PYTHON) oa/gguf/testdata/record_files.py
	PYTHONPATH=bench:$(LLAMA_SOURCE):$(LLAMA_SOURCE)/gguf-py $(PYTHON) scripts/models/gguf_fixtures.py oa/models/testdata/gguf
	PYTHONPATH=$(LLAMA_SOURCE):$(LLAMA_SOURCE)/gguf-py $(PYTHON) scripts/models/text_gguf_fixtures.py oa/models/testdata/text-gguf
