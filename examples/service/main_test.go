package main

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
)

func TestTheServiceSearchesAndEmbeds(t *testing.T) {
	mux := http.NewServeMux()
	if err := addScoria(t.Context(), mux, "../../oa/models/testdata/bert"); err != nil {
		t.Fatal(err)
	}
	expect := func(want, method, target, body string) {
		t.Helper()
		answer := httptest.NewRecorder()
		mux.ServeHTTP(answer, httptest.NewRequest(method, target, strings.NewReader(body)))
		if answer.Code != http.StatusOK || !strings.Contains(answer.Body.String(), want) {
			t.Errorf("%s: got %d %s, want %s", target, answer.Code, answer.Body, want)
		}
	}
	for _, article := range articles {
		expect(article, http.MethodGet, "/search?q="+url.QueryEscape(article), "")
	}
	expect(`"model":"help-desk"`, http.MethodPost, "/ml/v1/embeddings", `{"input": "rock"}`)
}
