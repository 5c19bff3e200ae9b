.PHONY: check-onnx-nodes check-onnx-peer check-onnx-tensors

ONNX_CASES = go test -C oa/onnx -count=1 -timeout 0 -v -run TestRecordedCases

$(CACHE)/onnx-nodes/written: scripts/onnx-cases/node_cases.py bench/requirements.txt | peers
	rm -rf $(@D)
	$(PYTHON) $< $(@D)
	touch $@

check-onnx-nodes: build $(CACHE)/onnx-nodes/written ## Run ONNX's node tests; ARGS='-cases.device=vulkan -cases.only=^lstm'
	$(ONNX_CASES) -cases=$(CACHE)/onnx-nodes -cases.share=0.9 $(ARGS)

check-onnx-peer: build peers ## Compare scikit-learn's exports, and quantised, recurrent and resampling nodes, with ONNX Runtime
	rm -rf $(CACHE)/onnx-peer
	$(PYTHON) scripts/onnx-cases/peer_cases.py $(CACHE)/onnx-peer
	$(ONNX_CASES) -cases=$(CACHE)/onnx-peer -cases.share=1 $(ARGS)

check-onnx-tensors: build peers ## Compare the other operators with it; for Vulkan, which refuses F64, ARGS='-cases.device=vulkan -cases.share=0.9'
	rm -rf $(CACHE)/onnx-tensors
	$(PYTHON) scripts/onnx-cases/tensor_cases.py $(CACHE)/onnx-tensors
	$(ONNX_CASES) -cases=$(CACHE)/onnx-tensors -cases.share=1 $(ARGS)
