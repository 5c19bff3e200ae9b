package hub_test

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scoria-ml/scoria/oa/hub"
)

var modelFiles = []string{"config.json", "model.safetensors", "tokenizer.json"}

// publish moves main to a commit in which each file holds its version and name. The broken one cannot be downloaded.
func (f *fakeHub) publish(version int, broken string) {
	sha := strings.Repeat(fmt.Sprint(version), 40)
	f.intercept(func(w http.ResponseWriter, r *http.Request) bool {
		name := path.Base(r.URL.Path)
		contents := fmt.Sprint(version, name)
		w.Header().Set("X-Repo-Commit", sha)
		switch {
		case r.URL.Path == "/api/models/owner/model/revision/main":
			siblings := []map[string]string{{"rfilename": "../outside"}}
			for _, name := range slices.Backward(modelFiles) {
				siblings = append(siblings, map[string]string{"rfilename": name})
			}
			must(0, json.NewEncoder(w).Encode(map[string]any{"sha": sha, "siblings": siblings}))
		case !slices.Contains(modelFiles, name):
			w.Header().Set("X-Error-Code", "EntryNotFound")
			w.WriteHeader(http.StatusNotFound)
		case name == broken && r.Method == http.MethodGet:
			w.WriteHeader(http.StatusBadGateway)
		default:
			w.Header().Set("Etag", fmt.Sprintf(`"%x"`, sha256.Sum256([]byte(contents))))
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(contents))
		}
		return true
	})
}

// versionsOf asks for the files in that order, and returns the version of each.
func versionsOf(t *testing.T, m *hub.Model, names []string) (versions string, err error) {
	for _, name := range names {
		var file string
		if name == "model.safetensors" {
			file, err = m.Weights(t.Context())
		} else {
			file, err = m.File(t.Context(), name)
		}
		if err != nil {
			return versions, err
		}
		versions += string(must(os.ReadFile(file))[:1])
	}
	return versions, nil
}

func wantOffline(t *testing.T, want string) {
	t.Helper()
	t.Setenv("HF_HUB_OFFLINE", "1")
	defer t.Setenv("HF_HUB_OFFLINE", "")
	if got, err := versionsOf(t, open(), modelFiles); got != want {
		t.Errorf("offline, the files are of versions %s (%v), want %s", got, err, want)
	}
}

func TestAFailedUpdateLeavesTheModelThatWorked(t *testing.T) {
	for _, inLoad := range []bool{false, true} {
		for _, broken := range modelFiles {
			f := newFakeHub(t)
			update := func() error {
				m := open()
				load := func() error { _, err := versionsOf(t, m, modelFiles); return err }
				if inLoad {
					return m.Load(load)
				}
				return load()
			}
			f.publish(1, "")
			must(0, update())
			f.publish(2, broken)
			if err := update(); err == nil || !strings.Contains(err.Error(), broken) {
				t.Errorf("without %s: got %v", broken, err)
			}
			wantOffline(t, "111")
			f.publish(2, "")
			must(0, update())
			wantOffline(t, "222")
		}
	}
}

func TestPartOfAnUpdateDoesNotReplaceTheModel(t *testing.T) {
	f := newFakeHub(t)
	f.publish(1, "")
	must(versionsOf(t, open(), modelFiles))
	f.publish(2, "")
	must(versionsOf(t, open(), []string{"tokenizer.json"}))
	wantOffline(t, "111")

	m, refusal := open(), errors.New("an unknown family")
	if err := m.Load(func() error { must(versionsOf(t, m, modelFiles)); return refusal }); !errors.Is(err, refusal) {
		t.Errorf("got %v", err)
	}
	wantOffline(t, "111")

	f.publish(3, "")
	must(open().Weights(t.Context()))
	wantOffline(t, "333")
}

func TestFiles(t *testing.T) {
	f := newFakeHub(t)
	wantFiles := func(m *hub.Model, want ...string) {
		t.Helper()
		if got, err := m.Files(t.Context()); !slices.Equal(got, want) {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}
	f.publish(1, "")
	m := open()
	wantFiles(m, modelFiles...)
	config := must(m.File(t.Context(), "config.json"))
	wantFiles(must(hub.Open(filepath.Dir(config))), "config.json")
	f.intercept(func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) })
	wantFiles(open(), "config.json")
	t.Setenv("HF_HUB_OFFLINE", "1")
	wantFiles(open(), "config.json")
	if _, err := must(hub.Open("owner/other")).Files(t.Context()); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a model that is not cached: %v", err)
	}
}

func TestOfflineAListedFileIsNotAbsent(t *testing.T) {
	f := newFakeHub(t)
	wantFile(t, open(), weights)
	must(0, os.MkdirAll(f.cache+"/trees", 0o700))
	must(0, os.WriteFile(f.cache+"/trees/"+commit+".json", []byte(`{"format_version":1,"files":{"config.json":{"size":1}}}`), 0o600))
	t.Setenv("HF_HUB_OFFLINE", "1")
	wantFailure(t, open(), "config.json", "which the model has", false)
	wantFailure(t, open(), "modules.json", "has no modules.json", true)
}
