package models_test

import (
	"bytes"
	"crypto/sha1"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
)

// startHub serves whichever folder was stored last as the model owner/model, and gives it an empty cache.
func startHub(t *testing.T) *atomic.Value {
	var published atomic.Value
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		folder := published.Load().(string)
		_, name, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/owner/model/resolve/"), "/")
		w.Header().Set("X-Repo-Commit", fmt.Sprintf("%x", sha1.Sum([]byte(folder))))
		data, err := os.ReadFile(filepath.Join(folder, name))
		if err != nil {
			w.Header().Set("X-Error-Code", "EntryNotFound")
			w.WriteHeader(http.StatusNotFound)
			return
		}
		w.Header().Set("Etag", fmt.Sprintf(`"%x"`, sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(data), data))))
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
	}))
	t.Cleanup(server.Close)
	t.Setenv("HF_ENDPOINT", server.URL)
	t.Setenv("HF_HOME", t.TempDir())
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	t.Setenv("HF_TOKEN", "")
	return &published
}

func TestARefusedUpdateLeavesTheModelThatWorked(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	for _, fixture := range []string{"bert", "gpt2"} {
		published := startHub(t)
		t.Setenv("HF_HUB_OFFLINE", "0")
		published.Store(edited(t, fixture))
		must(t, load(t, e, fixture, "owner/model"))

		published.Store(edited(t, fixture, extra("classifier.weight"))) // which shows only once the weights have come
		if err := load(t, e, fixture, "owner/model"); !errors.Is(err, oa.ErrUnsupported) {
			t.Errorf("%s: the update gave %v", fixture, err)
		}
		t.Setenv("HF_HUB_OFFLINE", "1")
		must(t, load(t, e, fixture, "owner/model"))
	}
}
