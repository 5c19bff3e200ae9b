package serve_test

import (
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/scoria-ml/scoria/oa/serve"
)

func ExampleNewHandler() {
	engine, err := oa.Default()
	if err != nil {
		log.Fatal(err)
	}
	// A Hub name, such as "sentence-transformers/all-MiniLM-L6-v2", goes in the same place.
	encoder, err := models.LoadEncoder(context.Background(), engine, "../models/testdata/bert")
	if err != nil {
		log.Fatal(err)
	}
	defer encoder.Close()
	api, err := serve.NewHandler(serve.Config{Encoders: map[string]*models.Encoder{"tiny": encoder}})
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/ml/", http.StripPrefix("/ml", api))

	server := httptest.NewServer(mux)
	defer server.Close()
	response, err := http.Post(server.URL+"/ml/v1/embeddings", "application/json", strings.NewReader(`{"model": "tiny", "input": "lava"}`))
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(os.Stdout, response.Body, 57)
	// Output: {"object":"list","data":[{"object":"embedding","index":0,
}
