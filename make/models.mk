.PHONY: check-models bench-models bench-encoders bench-finetune model-fixtures

QUIET_HUB := HF_HUB_DISABLE_PROGRESS_BARS=1 TRANSFORMERS_VERBOSITY=error

check-models: build peers ## Download 13 published models (8 GB), and compare their answers with transformers'
	$(QUIET_HUB) $(PYTHON) scripts/models/published.py $(CACHE)/model-answers
	$(QUIET_HUB) $(PYTHON) scripts/models/text_published.py $(CACHE)/model-answers/text
	go test -C oa/models -count=1 -timeout 0 -v -run TestSameAnswers -answers=$(CACHE)/model-answers
	go test -C oa/models -count=1 -run 'TestTrainedModels|TestTextModelsAreSaved' -saved=$(CACHE)/saved-models
	$(QUIET_HUB) $(PYTHON) scripts/models/reopen.py $(CACHE)/saved-models

bench-models: build llama-cpp ## Time them against PyTorch, ONNX Runtime and llama.cpp; ARGS=--help
	$(QUIET_HUB) $(PYTHON) bench/models.py $(ARGS)

bench-encoders: build peers ## Time MiniLM over HTTP against OpenVINO, ONNX Runtime and PyTorch, in every precision; ARGS=--help
	$(QUIET_HUB) $(PYTHON) bench/models_encoders.py $(ARGS)

bench-finetune: build peers ## Time LoRA on SmolLM2 against transformers with PEFT, and compare their memory; ARGS=--help
	$(QUIET_HUB) $(PYTHON) bench/finetune_speed.py $(ARGS)

model-fixtures: peers ## Remake the tiny models that oa/models is tested on
	$(QUIET_HUB) $(PYTHON) scripts/models/fixtures.py oa/models/testdata
	$(QUIET_HUB) $(PYTHON) scripts/models/text_fixtures.py oa/models/testdata/text
