.PHONY: api

api: ## Rewrite docs/api.txt, the list of what is exported for good; run it for a release
	go test -count=1 ./internal/doccheck -run TestAPIOnlyGrows -update
