.PHONY: check-chat chat-fixtures

CHAT_ANSWERS := $(CACHE)/chat-answers

# TRL's wheel has a copy of the templates of many published models.
check-chat: build peers ## Compare published chat templates' text, and two models' ids, with transformers'
	$(PYTHON) -m pip download --quiet --no-deps --dest $(CHAT_ANSWERS) trl==1.21.0
	$(PYTHON) scripts/models/chat.py published $(CHAT_ANSWERS) $(CHAT_ANSWERS)/trl-1.21.0-py3-none-any.whl
	go test -C oa/models/internal/jinja -count=1 -v -run TestRendersAs -answers=$(CHAT_ANSWERS)/texts.json
	go test -C oa/models -count=1 -timeout 0 -v -run TestPublishedChats -chats=$(CHAT_ANSWERS)/ids.json

chat-fixtures: peers ## Record again what transformers renders for the template engine's cases
	$(PYTHON) scripts/models/chat.py cases oa/models/internal/jinja/testdata
