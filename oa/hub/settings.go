package hub

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/scoria-ml/scoria/internal/shards"
)

type settings struct {
	revision string
	progress func(Progress)
	cache    string
	endpoint *url.URL
	token    string
	offline  bool
	patience time.Duration // with a silent server
}

func readSettings(opts []Option) (settings, error) {
	s := settings{patience: 30 * time.Second}
	for _, apply := range opts {
		if apply != nil {
			apply(&s)
		}
	}
	if s.revision = cmp.Or(s.revision, "main"); !shards.IsInside(s.revision) {
		return s, fmt.Errorf("%q is not a branch, a tag or a commit", s.revision)
	}
	if s.progress == nil {
		s.progress = func(Progress) {}
	}

	userCache := cmp.Or(pathVariable("XDG_CACHE_HOME"), below(os.Getenv("HOME"), ".cache"))
	home := cmp.Or(pathVariable("HF_HOME"), below(userCache, "huggingface"))
	s.cache = cmp.Or(pathVariable("HF_HUB_CACHE"), pathVariable("HUGGINGFACE_HUB_CACHE"), below(home, "hub"))
	if s.cache == "" {
		return s, errors.New("there is no folder for the cache: set HF_HOME")
	}
	if s.token = strings.TrimSpace(os.Getenv("HF_TOKEN")); s.token == "" {
		saved, _ := os.ReadFile(cmp.Or(pathVariable("HF_TOKEN_PATH"), below(home, "token"))) // most users have none
		s.token = strings.TrimSpace(string(saved))
	}
	offline := cmp.Or(os.Getenv("HF_HUB_OFFLINE"), os.Getenv("TRANSFORMERS_OFFLINE"))
	s.offline = slices.Contains([]string{"1", "on", "yes", "true"}, strings.ToLower(offline))

	var err error
	s.endpoint, err = url.Parse(strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/"))
	if err != nil || s.endpoint.Host == "" || s.endpoint.Scheme != "https" && s.endpoint.Scheme != "http" {
		return s, errors.New("HF_ENDPOINT must be an address that starts with https:// or http://")
	}
	if seconds := os.Getenv("HF_HUB_DOWNLOAD_TIMEOUT"); seconds != "" {
		if s.patience, err = time.ParseDuration(seconds + "s"); err != nil || s.patience <= 0 {
			return s, fmt.Errorf("HF_HUB_DOWNLOAD_TIMEOUT must be a positive number of seconds, not %q", seconds)
		}
	}
	return s, nil
}

// pathVariable expands a leading ~, as Hugging Face's tools do, so that both mean the same folder.
func pathVariable(name string) string {
	path := os.Getenv(name)
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		return below(os.Getenv("HOME"), rest)
	}
	return path
}

// below joins a name to a folder, unless the folder is unknown.
func below(folder, name string) string {
	if folder == "" {
		return ""
	}
	return filepath.Join(folder, name)
}
