package serve_test

import (
	"encoding/base64"
	"fmt"
	"math"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
	"github.com/scoria-ml/scoria/oa/serve"
)

const classify = "/v1/classify"

// serveFound serves a tiny model as the kind that its files say.
func serveFound[M models.Model](t *testing.T, e *oa.Engine, folder string) (*service, M) {
	model := enginetest.Must(models.Load(t.Context(), e, "../models/testdata/"+folder))
	return serveOnly(t, serve.Config{Models: map[string]models.Model{"found": model}}), model.(M)
}

func near(a, b float32) bool { return math.Abs(float64(a-b)) <= 1e-5 }

type label struct {
	Label string
	Score float32
}

func (l label) is(want models.Label) bool { return l.Label == want.Name && near(l.Score, want.Score) }

func (s *service) expectLabels(input string, want []models.Classification) {
	s.t.Helper()
	a, tokens := s.post(classify, `{"top_k": 2, "input": `+input+`}`), 0
	got := parse[struct {
		Data []struct {
			label
			Index     int
			Labels    []label
			Truncated bool
		}
		Usage map[string]int
	}](a.body)
	for i, item := range got.Data {
		best := want[i].Labels[:2]
		if item.Index != i || !item.is(best[0]) || !slices.EqualFunc(item.Labels, best, label.is) || item.Truncated != (want[i].Dropped > 0) {
			s.t.Errorf("item %d is %+v, want %+v", i, item, want[i])
		}
		tokens += want[i].Tokens
	}
	if len(got.Data) != len(want) || got.Usage["total_tokens"] != tokens {
		s.t.Errorf("%.80s: got %s", input, a.body)
	}
}

func TestTextsAndPairsGetTheirLabels(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		s, model := serveFound[*models.Classifier](t, e, "text/bert-classifier")
		long := strings.Repeat("lava ", 600)
		texts := enginetest.Must(model.Classify(t.Context(), []string{"the rock", long}))
		pairs := enginetest.Must(model.ClassifyPairs(t.Context(), []models.Pair{{First: "the rock", Second: "gas"}}))
		var clients sync.WaitGroup
		for range 3 {
			clients.Go(func() { s.expectLabels(`"the rock"`, texts[:1]) })
			clients.Go(func() { s.expectLabels(`{"text": "the rock", "text_pair": "gas"}`, pairs) })
			clients.Go(func() {
				s.expectLabels(`[{"text": "the rock"}, ["the rock", "gas"], "`+long+`"]`, []models.Classification{texts[0], pairs[0], texts[1]})
			})
		}
		clients.Wait()
		for input, cause := range map[string]string{
			`null`: "is required", `[]`: "empty", `[7]`: "input[0] must be", `[["a", null]]`: "input[0] must be", `[["a", "b", "c"]]`: "input[0] must be",
			`{"image": "AAAA"}`: "only text", `[{"text": "a", "label": "b"}]`: "input[0].label",
		} {
			s.post(classify, `{"input": `+input+`}`).expectError(t, http.StatusBadRequest, cause)
		}
		s.post("/v1/rerank", `{"query": "a", "documents": ["b"]}`).expectError(t, http.StatusNotFound, "no reranking model")
	})
}

func TestEntitiesHaveTheirPlacesInBytes(t *testing.T) {
	s, model := serveFound[*models.Tagger](t, enginetest.Open(t, "cpu"), "text/bert-tagger")
	texts := []string{"Élan of the rock — lava and gas", ""}
	want := enginetest.Must(model.Tag(t.Context(), texts))[0].Entities
	type entity struct {
		label
		Start, End int
		Text       string
	}
	a := s.post(classify, `{"input": `+asJSON(texts)+`}`)
	got := parse[struct{ Data []struct{ Entities []entity } }](a.body).Data
	same := func(a entity, b models.Entity) bool {
		return a.is(models.Label{Name: b.Label, Score: b.Score}) && a.Start == b.Start && a.End == b.End && a.Text == texts[0][b.Start:b.End]
	}
	if len(want) == 0 || len(got) != 2 || !slices.EqualFunc(got[0].Entities, want, same) || got[1].Entities == nil {
		t.Errorf("got %s, want %+v", a.body, want)
	}
	s.post(classify, `{"input": [["a", "b"]]}`).expectError(t, http.StatusBadRequest, "no pairs")
}

func TestDocumentsComeBestFirst(t *testing.T) {
	s, classifier := serveFound[*models.Classifier](t, enginetest.Open(t, "cpu"), "text/bert-reranker")
	model, texts := enginetest.Must(classifier.Reranker()), []string{"the rock", "gas", "of the lava", "gas"}
	type result struct {
		Index     int
		Relevance float32 `json:"relevance_score"`
		Document  map[string]any
	}
	expect := func(path, fields string, documents []string, count int) []result {
		t.Helper()
		a, want := s.post(path, `{"query": "lava", `+fields+`}`), enginetest.Must(model.Rerank(t.Context(), "lava", documents))[:count]
		got := parse[struct{ Results []result }](a.body).Results
		if !slices.EqualFunc(got, want, func(a result, b models.Ranked) bool {
			return documents[a.Index] == documents[b.Index] && near(a.Relevance, b.Relevance)
		}) {
			t.Fatalf("%s: got %s, want %+v", fields, a.body, want)
		}
		return got
	}
	if best := expect("/v1/rerank", `"top_n": 9, "documents": `+asJSON(texts), texts, 4)[0]; best.Document["text"] != texts[best.Index] {
		t.Errorf("got %+v", best)
	}
	if best := expect("/v2/rerank", `"top_n": 2, "max_tokens_per_doc": 4000, "documents": `+asJSON(texts), texts, 2)[0]; best.Document != nil {
		t.Errorf("got %+v", best)
	}
	const objects = `"documents": [{"title": "gas", "text": "the rock", "id": 7}]`
	if only := expect("/v1/rerank", objects, texts[:1], 1)[0]; only.Document["id"] != 7.0 {
		t.Errorf("got %+v", only)
	}
	expect("/v1/rerank", objects+`, "rank_fields": ["title", "text"]`, []string{"gas\nthe rock"}, 1)
	expect("/v2/rerank", `"max_tokens_per_doc": 2, "documents": ["`+strings.Repeat("the of ", 900)+`", "of"]`, []string{"the of", "of"}, 2)
	for fields, cause := range map[string]string{
		`"documents": ["a"]`: "query is required", `"query": "a"`: "documents is required", `"query": "a", "documents": []`: "empty",
		`"query": "a", "documents": [{"image": "b"}]`: "documents[0].text is required", `"query": "a", "documents": ["b"], "top_n": 0`: "top_n",
		`"query": "a", "documents": ["b"], "max_chunks_per_doc": 9`: "only as 1",
	} {
		s.post("/v1/rerank", "{"+fields+"}").expectError(t, http.StatusBadRequest, cause)
	}
	if a := s.post(classify, `{"input": [["lava", "gas"]]}`); a.status != http.StatusOK {
		t.Error(a.body)
	}
}

func tinyImage(number int) (file []byte, encoded string) {
	file = enginetest.Must(os.ReadFile(fmt.Sprintf("../models/testdata/images/%d.png", number)))
	return file, base64.StdEncoding.EncodeToString(file)
}

func TestImagesGetTheirLabels(t *testing.T) {
	s, model := serveFound[*models.ImageClassifier](t, enginetest.Open(t, "cpu"), "images/resnet")
	first, encoded := tinyImage(0)
	second, _ := tinyImage(1)
	want := enginetest.Must(model.Classify(t.Context(), []models.ImageSource{models.ImageBytes(first), models.ImageBytes(second)}))
	var clients sync.WaitGroup
	clients.Go(func() {
		s.expectLabels(`["data:image/png;base64,`+encoded+`", {"image": "`+base64.RawURLEncoding.EncodeToString(second)+`"}]`, want)
	})
	for bad, cause := range map[string]string{
		s.URL + "/rock.png": "fetches no URL", "AAAA": "input[1]:", base64.StdEncoding.EncodeToString(first[:len(first)/2]): "input[1]:",
	} {
		clients.Go(func() {
			s.post(classify, `{"input": ["`+encoded+`", "`+bad+`"]}`).expectError(t, http.StatusBadRequest, cause)
		})
	}
	clients.Wait()
}

func TestCLIPEmbedsTextsAndImagesTogether(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	s, model := serveFound[*models.ImageEncoder](t, e, "images/clip")
	file, encoded := tinyImage(0)
	image := enginetest.Must(model.Embed(t.Context(), []models.ImageSource{models.ImageBytes(file)}))
	texts := enginetest.Must(model.Texts().Embed(t.Context(), []string{"a rock", "gas"}))
	a := s.post(embeddings, `{"input": ["a rock", {"image": "`+encoded+`"}, {"text": "gas"}]}`)
	got, want := parse[embeddingList](a.body).Data, []models.Embedding{texts[0], image[0], texts[1]}
	for i := range want {
		if len(got) != len(want) || !slices.EqualFunc(vectorOf(got[i].Embedding), want[i].Vector, near) {
			t.Fatalf("input %d: got %.300s", i, a.body)
		}
	}
	s, _ = serveFound[*models.ImageEncoder](t, e, "images/vit-bare")
	s.post(embeddings, `{"input": "a rock"}`).expectError(t, http.StatusBadRequest, "only images")
}
