.PHONY: soak soak-chat soak-tools check-clients

DURATION ?= 10m
CHAT_MODEL ?= HuggingFaceTB/SmolLM2-135M-Instruct
SOAK = $(CACHE)/soak/soak -scoria $(CACHE)/soak/scoria -duration $(DURATION) $(ARGS)

soak-tools:
	go build -o $(CACHE)/soak/ ./cmd/scoria ./internal/cmd/soak

soak: soak-tools ## Load scoria serve for DURATION=10m, and check its answers, memory and throughput (downloads MiniLM)
	$(SOAK)

# The cache is small enough for the chats to fill it.
soak-chat: soak-tools ## The same with clients that chat, stream and leave (downloads SmolLM2)
	$(SOAK) -chats 48 -model $(CHAT_MODEL) -- --quantize q8_0 --cache-bytes 67108864

check-clients: soak-tools ## Call scoria serve with OpenAI's and Cohere's Python clients (downloads SmolLM2 and a reranker)
	@scripts/install-venv.sh $(CACHE)/clients tests/openai/requirements.txt
	SCORIA=$(CACHE)/soak/scoria CHAT_MODEL=$(CHAT_MODEL) $(CACHE)/clients/bin/python -B -m unittest discover -v --start-directory tests/openai
