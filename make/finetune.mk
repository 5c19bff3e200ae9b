.PHONY: check-finetune

FINETUNED := $(CACHE)/finetuned

check-finetune: build peers ## Teach SmolLM2 a pattern, and compare training and saved adapters with PEFT's
	rm -rf $(FINETUNED)
	go test -C oa/models/finetune -count=1 -timeout 0 -v -run ForPeers -peers=$(FINETUNED)
	$(QUIET_HUB) $(PYTHON) scripts/models/finetuned.py $(FINETUNED)
