.PHONY: api

api: ## Rewrite docs/api.txt, the list of the released API; run it for a release
	go test -count=1 ./internal/doccheck -run TestReleasedAPIHolds -update
