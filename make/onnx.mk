.PHONY: check-onnx bench-onnx onnx-exports onnx-fixtures

onnx-exports: peers
	$(QUIET_HUB) $(PYTHON) scripts/models/onnx_exports.py $(CACHE)/onnx-exports

check-onnx: build onnx-exports ## Compare exports of MiniLM, ResNet, ViT, Whisper and others (1.3 GB) with ONNX Runtime
	go test -C oa/onnx -count=1 -v -run TestRealExports -exports=$(CACHE)/onnx-exports

bench-onnx: build onnx-exports ## Time those against ONNX Runtime; ARGS=--help
	$(PYTHON) bench/models_onnx.py $(CACHE)/onnx-exports $(ARGS)

onnx-fixtures: peers ## Make the tiny ONNX exports that the tests use, where they are missing
	$(QUIET_HUB) $(PYTHON) scripts/models/onnx_exports.py oa/onnx/testdata/exports --tiny
