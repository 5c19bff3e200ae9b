// Command service is a small help desk that has had Scoria added: a search by meaning in a handler of its own, and the
// OpenAI-style API below /ml.
//
//	go run ./examples/service
//	curl 'localhost:8080/search?q=I+forgot+my+login'
//	curl localhost:8080/ml/v1/embeddings -d '{"input": "a dark volcanic rock"}'
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/scoria-ml/scoria/oa/serve"
)

var articles = []string{
	"Reset your password from the sign-in page.",
	"Invoices are sent on the first day of each month.",
	"Parcels arrive within three working days.",
}

func main() {
	model := flag.String("model", "sentence-transformers/all-MiniLM-L6-v2", "a Hub name or a folder")
	listen := flag.String("listen", "127.0.0.1:8080", "the address to listen on")
	flag.Parse()

	mux := http.NewServeMux()
	mux.HandleFunc("GET /articles", func(w http.ResponseWriter, _ *http.Request) {
		for _, article := range articles {
			fmt.Fprintln(w, article)
		}
	})
	if err := addScoria(context.Background(), mux, *model); err != nil {
		log.Fatal(err)
	}
	log.Println("listening on", *listen)
	server := &http.Server{Addr: *listen, Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}

func addScoria(ctx context.Context, mux *http.ServeMux, model string) error {
	// Past this limit a request fails, and the rest of the service goes on.
	engine, err := oa.NewEngine(oa.WithMemoryLimit(1 << 30))
	if err != nil {
		return err
	}
	encoder, err := models.LoadEncoder(ctx, engine, model)
	if err != nil {
		return err
	}
	api, err := serve.NewHandler(serve.Config{Encoders: map[string]*models.Encoder{"help-desk": encoder}})
	if err != nil {
		return err
	}
	mux.Handle("/ml/", http.StripPrefix("/ml", api))

	index, err := encoder.Embed(ctx, articles)
	if err != nil {
		return err
	}
	mux.HandleFunc("GET /search", func(w http.ResponseWriter, r *http.Request) {
		query, err := encoder.Embed(r.Context(), []string{r.FormValue("q")})
		if err != nil {
			log.Println(err)
			http.Error(w, "the search failed", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, articles[nearest(index, query[0])])
	})
	return nil
}

func nearest(index []models.Embedding, query models.Embedding) (best int) {
	var least float32
	for i, article := range index {
		var distance float32
		for j, value := range article.Vector {
			distance += (value - query.Vector[j]) * (value - query.Vector[j])
		}
		if i == 0 || distance < least {
			best, least = i, distance
		}
	}
	return best
}
