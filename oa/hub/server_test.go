package hub_test

import (
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

const commit = "0123456789abcdef0123456789abcdef01234567"

var files = map[string]string{
	"config.json":                  `{"layers":1}`,
	"a folder/50% #1.json":         "odd name",
	"model.safetensors.index.json": `{"weight_map":{"a":"1.safetensors","b":"2.safetensors"}}`,
	"1.safetensors":                strings.Repeat("0123456789", 100),
	"2.safetensors":                "",
}

// fakeHub serves owner/model as the Hub does, and redirects to a second server for the weights.
type fakeHub struct {
	hub, storage *httptest.Server
	cache        string

	mutex    sync.Mutex
	requests []string
	// interfere sees each request first, and reports whether it has answered.
	interfere func(w http.ResponseWriter, r *http.Request) bool
}

func newFakeHub(t *testing.T) *fakeHub {
	f := &fakeHub{}
	f.hub, f.storage = f.start(t, "hub", f.serveHub), f.start(t, "storage", serveStorage)
	for _, name := range []string{
		"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_TOKEN", "HF_TOKEN_PATH", "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE",
		"HF_HUB_DOWNLOAD_TIMEOUT", "HF_HUB_ETAG_TIMEOUT", "HUGGING_FACE_HUB_TOKEN", "HF_HUB_DISABLE_IMPLICIT_TOKEN",
		"HF_HUB_DISABLE_SYMLINKS", "HUGGINGFACE_CO_STAGING", "HF_OIDC_RESOURCE", "HF_OIDC_ID_TOKEN", "GITHUB_ACTIONS",
	} {
		t.Setenv(name, "")
	}
	home := t.TempDir()
	t.Setenv("HF_HOME", home)
	t.Setenv("HF_ENDPOINT", f.hub.URL+"/")
	f.cache = home + "/hub/models--owner--model"
	return f
}

func (f *fakeHub) start(t *testing.T, name string, serve http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mutex.Lock()
		line := fmt.Sprint(name, " ", r.Method, " ", r.Header.Get("Range"), r.Header.Get("Authorization"))
		f.requests = append(f.requests, strings.TrimSpace(line))
		interfere := f.interfere
		f.mutex.Unlock()
		if interfere == nil || !interfere(w, r) {
			serve(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server
}

func (f *fakeHub) intercept(interfere func(w http.ResponseWriter, r *http.Request) bool) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.interfere = interfere
}

// interceptStorage replaces the download of the weights.
func (f *fakeHub) interceptStorage(serve http.HandlerFunc) {
	f.intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Host != f.storage.Listener.Addr().String() {
			return false
		}
		serve(w, r)
		return true
	})
}

// wantRequests checks the requests since the last check.
func (f *fakeHub) wantRequests(t *testing.T, want ...string) {
	t.Helper()
	if got := f.takeRequests(); !slices.Equal(got, want) {
		t.Errorf("the requests were %q, want %q", got, want)
	}
}

func (f *fakeHub) takeRequests() (requests []string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	requests, f.requests = f.requests, nil
	return requests
}

func etag(name string) string {
	if strings.HasSuffix(name, ".safetensors") {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(files[name])))
	}
	return fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(files[name]), files[name])))
}

func (f *fakeHub) serveHub(w http.ResponseWriter, r *http.Request) {
	if name, cached := strings.CutPrefix(r.URL.Path, "/small/"); cached {
		w.Header().Set("Etag", `W/"`+etag(name)+`"`)
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(files[name]))
		return
	}
	fail := func(status int, code string) {
		w.Header().Set("X-Error-Code", code)
		w.WriteHeader(status)
	}
	rest, known := strings.CutPrefix(r.URL.Path, "/owner/model/resolve/")
	revision, name, _ := strings.Cut(rest, "/")
	contents, present := files[name]
	w.Header().Set("X-Repo-Commit", commit)
	switch {
	case !known:
		fail(http.StatusUnauthorized, "RepoNotFound")
	case revision != "main" && revision != commit:
		fail(http.StatusNotFound, "RevisionNotFound")
	case !present:
		fail(http.StatusNotFound, "EntryNotFound")
	case strings.HasSuffix(name, ".safetensors"):
		w.Header().Set("X-Linked-Etag", `"`+etag(name)+`"`)
		w.Header().Set("X-Linked-Size", fmt.Sprint(len(contents)))
		http.Redirect(w, r, f.storage.URL+"/"+name, http.StatusFound)
	default:
		r.URL.Path = "/small/" + name
		http.Redirect(w, r, r.URL.EscapedPath(), http.StatusTemporaryRedirect)
	}
}

func serveStorage(w http.ResponseWriter, r *http.Request) {
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader(files[r.URL.Path[1:]]))
}
