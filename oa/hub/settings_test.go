package hub_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/system/systemtest"
	"github.com/scoria-ml/scoria/oa/hub"
)

func TestTokenVariables(t *testing.T) {
	f := newFakeHub(t)
	wantFile(t, open(), weights)
	saved := filepath.Join(t.TempDir(), "token")
	must(0, os.WriteFile(saved, []byte("saved\r\n"), 0o600))
	f.takeRequests()
	for _, step := range [][3]string{ // each outranks those before it
		{"HF_TOKEN_PATH", saved, "hub HEAD Bearer saved"},
		{"HUGGING_FACE_HUB_TOKEN", "older", "hub HEAD Bearer older"},
		{"HF_TOKEN", " new\ner\n", "hub HEAD Bearer newer"},
		{"HF_HUB_DISABLE_IMPLICIT_TOKEN", "Yes", "hub HEAD"},
	} {
		t.Setenv(step[0], step[1])
		wantFile(t, open(), weights)
		f.wantRequests(t, step[2])
	}
}

func TestAJobsIdentityIsTradedForAToken(t *testing.T) {
	f := newFakeHub(t)
	t.Setenv("HF_TOKEN", "outranked")
	t.Setenv("HF_OIDC_RESOURCE", "owner/model")
	wantFailure(t, open(), weights, "HF_OIDC_ID_TOKEN", false)
	f.intercept(func(w http.ResponseWriter, r *http.Request) bool {
		var form map[string]string
		switch {
		case r.URL.Path == "/identity" && r.URL.Query().Get("audience") == f.hub.URL:
			fmt.Fprint(w, `{"value":"job"}`)
		case r.URL.Path == "/oauth/token" && json.NewDecoder(r.Body).Decode(&form) == nil:
			fmt.Fprintf(w, `{"access_token":"%s@%s"}`, form["subject_token"], form["resource"])
		default:
			return false
		}
		return true
	})
	t.Setenv("GITHUB_ACTIONS", "true")
	t.Setenv("ACTIONS_ID_TOKEN_REQUEST_URL", f.storage.URL+"/identity?v=1")
	t.Setenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "runner")
	wantFile(t, open(), weights)
	f.wantRequests(t, "storage GET Bearer runner", "hub POST", "hub HEAD Bearer job@owner/model", "hub GET Bearer job@owner/model", "storage GET")
	t.Setenv("HF_OIDC_ID_TOKEN", "given")
	wantFile(t, open(), weights)
	f.wantRequests(t, "hub POST", "hub HEAD Bearer given@owner/model")
}

func TestCacheVariables(t *testing.T) {
	newFakeHub(t)
	home := t.TempDir()
	t.Setenv("SCRATCH", home+"/scratch")
	t.Setenv("HF_HOME", "")
	t.Setenv("XDG_CACHE_HOME", "")
	homeVariable, percent := "HOME", "/%LETTER%"
	if runtime.GOOS == "windows" {
		homeVariable, percent = "USERPROFILE", "/c"
	}
	t.Setenv("LETTER", "c")
	for _, step := range [][3]string{ // each outranks those before it
		{homeVariable, home, "/.cache/huggingface/hub"},
		{"XDG_CACHE_HOME", "~/xdg", "/xdg/huggingface/hub"},
		{"HF_HOME", "~", "/hub"},
		{"HUGGINGFACE_HUB_CACHE", "$SCRATCH/a", "/scratch/a"},
		{"HF_HUB_CACHE", "${SCRATCH}/$NOT_SET_ANYWHERE", "/scratch/$NOT_SET_ANYWHERE"},
		{"HF_HUB_CACHE", "~/%LETTER%", percent},
	} {
		t.Setenv(step[0], step[1])
		if path := wantFile(t, open(), weights); !strings.HasPrefix(path, filepath.Join(home, step[2], "models--")) {
			t.Errorf("%s gave %s", step[0], path)
		}
	}
}

func TestWithoutLinksNoSnapshotLosesItsBlob(t *testing.T) {
	systemtest.NeedLinks(t)
	f := newFakeHub(t)
	must(0, os.Remove(wantFile(t, open(), weights)))
	t.Setenv("HF_HUB_DISABLE_SYMLINKS", "1")
	for _, name := range []string{weights, "config.json"} {
		if info := must(os.Lstat(wantFile(t, open(), name))); !info.Mode().IsRegular() {
			t.Errorf("%s is %v", name, info.Mode())
		}
	}
	if blobs := must(os.ReadDir(f.cache + "/blobs")); len(blobs) != 1 || blobs[0].Name() != etag(weights) {
		t.Errorf("the blobs are %v", blobs)
	}
}

func TestRequestVariables(t *testing.T) {
	f := newFakeHub(t)
	for _, name := range []string{"HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy"} {
		t.Setenv(name, "")
	}
	t.Setenv("all_proxy", f.hub.URL)
	t.Setenv("HF_ENDPOINT", "http://mirror.invalid")
	t.Setenv("HF_HUB_USER_AGENT_ORIGIN", "studio")
	f.intercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.UserAgent() != "scoria; origin/studio" {
			t.Errorf("the agent is %q", r.UserAgent())
		}
		return false
	})
	wantFile(t, open(), weights)
	t.Setenv("HF_HUB_ETAG_TIMEOUT", "5m")
	if _, err := hub.Open("owner/model"); err == nil || !strings.Contains(err.Error(), "HF_HUB_ETAG_TIMEOUT") {
		t.Errorf("got %v", err)
	}
}

func TestACacheWithoutLinksIsLaidOutAsPythons(t *testing.T) {
	f := newFakeHub(t)
	t.Setenv("HF_HUB_DISABLE_SYMLINKS", "1")
	path := wantFile(t, open(), weights)
	if path != filepath.Join(f.cache, "snapshots", commit, weights) || !must(os.Lstat(path)).Mode().IsRegular() {
		t.Errorf("%s is not the snapshot's own file", path)
	}
	if blobs := must(os.ReadDir(filepath.Join(f.cache, "blobs"))); len(blobs) > 0 {
		t.Errorf("a second copy stays: %v", blobs)
	}
	f.takeRequests()
	wantFile(t, open(), weights)
	f.wantRequests(t, "hub HEAD")
}
