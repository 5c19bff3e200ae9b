package hub_test

import (
	"compress/gzip"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/scoria-ml/scoria/oa/hub"
)

// refuse answers that many requests of one method with a status and headers.
func (f *fakeHub) refuse(method string, times int32, status int, headers ...string) {
	var seen atomic.Int32
	f.intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method != method || seen.Add(1) > times {
			return false
		}
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		return true
	})
}

func TestPausesFollowTheServer(t *testing.T) {
	for _, method := range []string{http.MethodHead, http.MethodGet} {
		for _, c := range []struct {
			status  int
			headers []string
			seconds []time.Duration
		}{
			{429, []string{"Retry-After", "12"}, []time.Duration{13, 13}},
			{429, []string{"RateLimit", `"resolvers";r=0;t=55`, "Retry-After", "2"}, []time.Duration{56}},
			{429, []string{"RateLimit", `"api";r=10;t=55`}, []time.Duration{1, 2}},
			{503, []string{"Retry-After", "Wed, 21 Oct 2015 07:28:00 GMT"}, []time.Duration{1, 1}},
			{408, nil, []time.Duration{1, 2, 4, 8, 8}},
		} {
			newFakeHub(t).refuse(method, int32(len(c.seconds)), c.status, c.headers...)
			var seconds []time.Duration
			wantFile(t, open(hub.WithWaiting(func(_ error, wait time.Duration) { seconds = append(seconds, wait/hub.Second) })), weights)
			if !slices.Equal(seconds, c.seconds) {
				t.Errorf("%s, %d %q: it paused for %d seconds", method, c.status, c.headers, seconds)
			}
		}
	}
}

func TestWaitingEnds(t *testing.T) {
	f := newFakeHub(t)
	f.refuse(http.MethodHead, 1, 429, "Retry-After", "86400000")
	wantFailure(t, open(), weights, "try again in", false)
	f.refuse(http.MethodHead, 1, 429, "Retry-After", "3000000")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := open(hub.WithWaiting(func(error, time.Duration) { cancel() })).File(ctx, weights); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestTheCacheServesAfterOneAttempt(t *testing.T) {
	f := newFakeHub(t)
	wantFile(t, open(), weights)
	for _, status := range []int{401, 403, 404, 429, 500} {
		f.takeRequests()
		f.refuse(http.MethodHead, 9, status)
		wantFile(t, open(), weights)
		f.wantRequests(t, "hub HEAD")
	}
	f.refuse(http.MethodHead, 9, 404, "X-Error-Code", "RevisionNotFound")
	wantFailure(t, open(), weights, "no revision", false)

	t.Setenv("HF_HUB_ETAG_TIMEOUT", "0.01")
	f.intercept(func(_ http.ResponseWriter, r *http.Request) bool { <-r.Context().Done(); return true })
	wantFile(t, open(), weights)
}

func TestCompressedDownload(t *testing.T) {
	newFakeHub(t).interceptStorage(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		packed := gzip.NewWriter(w)
		must(io.WriteString(packed, files[weights]))
		must(0, packed.Close())
	})
	wantFile(t, open(), weights)
}

func TestPythonsPartialFileIsLeftAlone(t *testing.T) {
	f := newFakeHub(t)
	blob := f.cache + "/blobs/" + etag(weights)
	must(0, os.MkdirAll(f.cache+"/blobs", 0o700))
	for _, suffix := range []string{".incomplete", ".scoria-gone.incomplete"} {
		must(0, os.WriteFile(blob+suffix, []byte("0123"), 0o600))
	}
	wantFile(t, open(), weights)
	_ = os.Remove(blob) // without links, it has moved into the snapshot
	if left := must(os.ReadDir(f.cache + "/blobs")); len(left) != 1 || string(must(os.ReadFile(blob+".incomplete"))) != "0123" {
		t.Errorf("the blobs are %v", left)
	}
}

// A cache that another program filled has no record of the optional files that it never asked for.
func TestWithTheHubDownAFileWithNoRecordIsAbsent(t *testing.T) {
	f := newFakeHub(t)
	must(open().Weights(t.Context()))
	f.refuse(http.MethodHead, 9, 503)
	model := open()
	wantFile(t, model, weights)
	wantFailure(t, model, "adapter_config.json", "the Hub cannot be asked", true)
}
