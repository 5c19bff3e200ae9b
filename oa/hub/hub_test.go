package hub_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/scoria-ml/scoria/internal/system/systemtest"
	"github.com/scoria-ml/scoria/oa/hub"
)

const weights = "1.safetensors"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(opts ...hub.Option) *hub.Model { return must(hub.Open("owner/model", opts...)) }

func wantFile(t *testing.T, m *hub.Model, name string) string {
	t.Helper()
	path, err := m.File(t.Context(), name)
	if got, _ := os.ReadFile(path); err != nil || string(got) != files[name] {
		t.Errorf("%s: got %.20q, %v", name, got, err)
	}
	return path
}

func wantFailure(t *testing.T, m *hub.Model, name, cause string, absent bool) {
	t.Helper()
	_, err := m.File(t.Context(), name)
	if err == nil || !strings.Contains(err.Error(), cause) || errors.Is(err, fs.ErrNotExist) != absent {
		t.Errorf("%s: got %v, want %q (absent: %v)", name, err, cause, absent)
	}
}

func TestCacheLayout(t *testing.T) {
	f := newFakeHub(t)
	m := open()
	for name := range files {
		path := wantFile(t, m, name)
		up := strings.Repeat("../", 2+strings.Count(name, "/"))
		if path != filepath.Join(f.cache, "snapshots", commit, name) {
			t.Errorf("%s lies at %s", name, path)
		}
		if link, _ := os.Readlink(path); systemtest.MakesLinks(t) && filepath.ToSlash(link) != up+"blobs/"+etag(name) {
			t.Errorf("%s links to %q", name, link)
		}
	}
	wantFailure(t, m, "absent.json", "has no absent.json", true)
	if got := string(must(os.ReadFile(f.cache + "/refs/main"))); got != commit {
		t.Errorf("refs/main holds %q", got)
	}

	f.takeRequests()
	m = open()
	wantFile(t, m, weights)
	wantFile(t, m, "config.json")
	wantFailure(t, m, "absent.json", "has no absent.json", true)
	f.wantRequests(t, "hub HEAD") // for the branch's commit
	wantFile(t, open(hub.WithRevision(commit)), weights)
	f.wantRequests(t)

	elsewhere := t.TempDir()
	t.Setenv("HF_HUB_CACHE", elsewhere)
	if path := wantFile(t, open(), weights); !strings.HasPrefix(path, elsewhere) {
		t.Errorf("HF_HUB_CACHE gave %s", path)
	}
}

func TestWeightsFetchesEveryShard(t *testing.T) {
	newFakeHub(t)
	index := must(open().Weights(t.Context()))
	folder := must(hub.Open(filepath.Dir(index)))
	if got := must(folder.Weights(t.Context())); got != index || filepath.Base(got) != "model.safetensors.index.json" {
		t.Errorf("the Hub gave %s, and the folder %s", index, got)
	}
	must(0, os.Remove(wantFile(t, folder, weights)))
	if _, err := folder.Weights(t.Context()); err == nil || !strings.Contains(err.Error(), weights) {
		t.Errorf("a missing shard: %v", err)
	}
	if _, err := must(hub.Open(t.TempDir())).Weights(t.Context()); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an empty folder: %v", err)
	}
}

func TestTokenGoesToTheEndpointAlone(t *testing.T) {
	f := newFakeHub(t)
	must(0, os.WriteFile(filepath.Join(os.Getenv("HF_HOME"), "token"), []byte("saved\n"), 0o600))
	wantFile(t, open(), weights)
	f.wantRequests(t, "hub HEAD Bearer saved", "hub GET Bearer saved", "storage GET")
	t.Setenv("HF_TOKEN", "given")
	wantFile(t, open(), "config.json")
	f.wantRequests(t, "hub HEAD Bearer given", "hub HEAD Bearer given", "hub GET Bearer given", "hub GET Bearer given")
}

func TestWithoutTheHub(t *testing.T) {
	f := newFakeHub(t)
	t.Setenv("HF_HUB_OFFLINE", "1")
	wantFailure(t, open(), weights, "HF_HUB_OFFLINE", true)
	f.wantRequests(t)

	t.Setenv("HF_HUB_OFFLINE", "0")
	wantFile(t, open(), weights)
	f.intercept(func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) })
	m := open()
	wantFile(t, m, weights)
	wantFailure(t, m, "config.json", "cannot reach", false)

	f.takeRequests()
	t.Setenv("HF_HUB_OFFLINE", "TRUE")
	wantFile(t, open(), weights)
	wantFailure(t, open(), "config.json", "HF_HUB_OFFLINE", true)
	f.wantRequests(t)
}

// sendThenHang sends the first bytes of the weights.
func sendThenHang(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Range") == "" {
		must(io.WriteString(w, files[weights][:400]))
		w.(http.Flusher).Flush()
	}
	<-r.Context().Done()
}

func TestCancelledDownloadResumes(t *testing.T) {
	f := newFakeHub(t)
	f.interceptStorage(sendThenHang)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := open(hub.WithProgress(func(p hub.Progress) {
		if p.Done == 400 {
			cancel()
		}
	})).File(ctx, weights)
	if _, statErr := os.Lstat(filepath.Join(f.cache, "snapshots", commit, weights)); !errors.Is(err, context.Canceled) || statErr == nil {
		t.Fatalf("got %v, and for the file %v", err, statErr)
	}

	f.intercept(nil)
	f.takeRequests()
	var seen []hub.Progress
	wantFile(t, open(hub.WithProgress(func(p hub.Progress) { seen = append(seen, p) })), weights)
	f.wantRequests(t, "hub HEAD", "hub GET bytes=400-", "storage GET bytes=400-")
	if seen[0] != (hub.Progress{File: weights, Done: 400, Total: 1000}) || seen[len(seen)-1].Done != 1000 {
		t.Errorf("the progress was %v", seen)
	}
}

func TestBrokenConnectionsAreRetried(t *testing.T) {
	f := newFakeHub(t)
	f.interceptStorage(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Range") != "" {
			serveStorage(w, r)
			return
		}
		must(io.WriteString(w, files[weights][:400]))
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	})
	wantFile(t, open(), weights)
	f.wantRequests(t, "hub HEAD", "hub GET", "storage GET", "hub GET bytes=400-", "storage GET bytes=400-")
}

func TestAnyLeftoverIsHarmless(t *testing.T) {
	ignoreRange := func(w http.ResponseWriter, _ *http.Request) { must(io.WriteString(w, files[weights])) }
	for _, serve := range []http.HandlerFunc{serveStorage, ignoreRange} {
		for _, leftover := range []string{"0123", "wrong", files[weights], files[weights] + "more"} {
			f := newFakeHub(t)
			f.interceptStorage(serve)
			must(0, os.MkdirAll(f.cache+"/blobs", 0o700))
			must(0, os.WriteFile(hub.PartialPath(f.cache+"/blobs/"+etag(weights)), []byte(leftover), 0o600))
			wantFile(t, open(), weights)
		}
	}
}

func TestBadDownloadsNeverAppear(t *testing.T) {
	sending := func(contents string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { must(io.WriteString(w, contents)) }
	}
	for cause, serve := range map[string]http.HandlerFunc{
		"checksum":             sending(strings.Repeat("x", 1000)),
		"more than the 1000":   sending(files[weights] + "x"),
		"broke after 3 bytes":  sending("012"),
		"HTTP 503":             func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		"was silent for 100ms": sendThenHang,
	} {
		f := newFakeHub(t)
		if strings.Contains(cause, "silent") {
			t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", "0.1")
		}
		f.interceptStorage(serve)
		wantFailure(t, open(), weights, cause, false)
		if _, err := os.Stat(f.cache + "/blobs/" + etag(weights)); err == nil {
			t.Errorf("%s: the blob exists", cause)
		}
	}
}

func TestConcurrentCallersDownloadOnce(t *testing.T) {
	f := newFakeHub(t)
	var group sync.WaitGroup
	for _, m := range slices.Repeat([]*hub.Model{open(), open()}, 3) {
		group.Go(func() { wantFile(t, m, weights) })
	}
	group.Wait()
	if requests := f.takeRequests(); strings.Count(strings.Join(requests, ","), "storage GET") != 1 {
		t.Errorf("the requests were %q", requests)
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	f := newFakeHub(t)
	wantFailure(t, must(hub.Open("owner/typo")), weights, "no such folder or public model", false)
	wantFailure(t, open(hub.WithRevision("v9")), weights, `no revision "v9"`, false)
	wantFailure(t, open(), "../x", "not a file inside", false)
	for cause, headers := range map[string]http.Header{
		"gated":           {"X-Error-Code": {"GatedRepo"}},
		"answer as a Hub": {"X-Repo-Commit": {"../../x"}, "Etag": {"a"}},
	} {
		f.intercept(func(w http.ResponseWriter, _ *http.Request) bool {
			for key := range headers {
				w.Header().Set(key, headers.Get(key))
			}
			if cause == "gated" {
				w.WriteHeader(http.StatusForbidden)
			}
			return true
		})
		wantFailure(t, open(), weights, cause, false)
	}
	for _, name := range []string{"", "./absent", "a/b/c", "a--b", "a/..b", "doc.go"} {
		if _, err := hub.Open(name); err == nil {
			t.Errorf("it opened %q", name)
		}
	}
	t.Setenv("HF_ENDPOINT", "mirror")
	if _, err := hub.Open("owner/model"); err == nil || !strings.Contains(err.Error(), "HF_ENDPOINT") {
		t.Errorf("an endpoint without a scheme: %v", err)
	}
}

func TestETagCannotLeaveTheCache(t *testing.T) {
	systemtest.NeedLinks(t)
	f := newFakeHub(t)
	f.intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("X-Repo-Commit", commit)
		w.Header().Set("Etag", `"../escaped"`)
		must(io.WriteString(w, files[weights]))
		return true
	})
	if link := must(os.Readlink(wantFile(t, open(), weights))); filepath.Dir(link) != filepath.FromSlash("../../blobs") {
		t.Errorf("the blob lies at %s", link)
	}
}
