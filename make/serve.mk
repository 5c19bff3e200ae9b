.PHONY: soak

DURATION ?= 10m

soak: ## Load scoria serve for DURATION=10m, and check its answers, memory and throughput (downloads MiniLM)
	go build -o $(CACHE)/soak/ ./cmd/scoria ./internal/cmd/soak
	$(CACHE)/soak/soak -scoria $(CACHE)/soak/scoria -duration $(DURATION) $(ARGS)
