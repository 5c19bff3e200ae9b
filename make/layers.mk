.PHONY: layer-fixtures

layer-fixtures: peers ## Record again what PyTorch's layers, losses and Muon give
	$(PYTHON) oa/nn/testdata/record_layers.py
