.PHONY: check-onnx-nodes check-onnx-peer

ONNX_CASES = go test -C oa/onnx -count=1 -timeout 0 -v -run TestRecordedCases

$(CACHE)/onnx-nodes/written: scripts/onnx/node_cases.py bench/requirements.txt | peers
	rm -rf $(@D)
	$(PYTHON) $< $(@D)
	touch $@

check-onnx-nodes: build $(CACHE)/onnx-nodes/written ## Run ONNX's node tests; ARGS='-cases.device=vulkan -cases.only=^lstm'
	$(ONNX_CASES) -cases=$(CACHE)/onnx-nodes -cases.share=0.9 $(ARGS)

check-onnx-peer: build peers ## Compare scikit-learn's exports, and quantised, recurrent and resampling nodes, with ONNX Runtime
	rm -rf $(CACHE)/onnx-peer
	$(PYTHON) scripts/onnx/peer_cases.py $(CACHE)/onnx-peer
	$(ONNX_CASES) -cases=$(CACHE)/onnx-peer -cases.share=1 $(ARGS)
