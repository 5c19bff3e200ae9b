package hub

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/scoria-ml/scoria/internal/shards"
)

type settings struct {
	revision string
	progress func(Progress)
	waiting  func(cause error, wait time.Duration)

	cache                    string
	endpoint                 *url.URL
	transport                http.RoundTripper
	userAgent                string
	token, oidcResource      string
	offline, noLinks         bool
	describing, transferring patience
}

// patience is how long a server may stay silent.
type patience struct {
	limit    time.Duration
	variable string
}

func readSettings(opts []Option) (s settings, err error) {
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

	userCache := below(homeOf(""), ".cache")
	home := cmp.Or(pathVariable("HF_HOME"), below(cmp.Or(pathVariable("XDG_CACHE_HOME"), userCache), "huggingface"))
	s.cache = cmp.Or(pathVariable("HF_HUB_CACHE"), pathVariable("HUGGINGFACE_HUB_CACHE"), below(home, "hub"))
	if s.cache == "" {
		return s, errors.New("there is no folder for the cache: set HF_HOME")
	}
	endpoint := cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co")
	tokenPath := cmp.Or(pathVariable("HF_TOKEN_PATH"), below(home, "token"))
	if isOn("HUGGINGFACE_CO_STAGING") {
		endpoint, tokenPath = "https://hub-ci.huggingface.co", below(userCache, "huggingface_staging/token")
	}
	s.endpoint, err = url.Parse(strings.TrimRight(endpoint, "/"))
	if err != nil || s.endpoint.Host == "" || s.endpoint.Scheme != "https" && s.endpoint.Scheme != "http" {
		return s, errors.New("HF_ENDPOINT must be an address that starts with https:// or http://")
	}
	if !isOn("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
		s.token, s.oidcResource = readToken(tokenPath), os.Getenv("HF_OIDC_RESOURCE")
	}
	s.offline, s.noLinks = isOn("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"), isOn("HF_HUB_DISABLE_SYMLINKS")
	s.transport, s.userAgent = proxiedTransport(), "scoria"
	if origin := os.Getenv("HF_HUB_USER_AGENT_ORIGIN"); origin != "" {
		s.userAgent += "; origin/" + origin
	}
	if s.describing, err = readPatience("HF_HUB_ETAG_TIMEOUT"); err != nil {
		return s, err
	}
	s.transferring, err = readPatience("HF_HUB_DOWNLOAD_TIMEOUT")
	return s, err
}

func readPatience(variable string) (patience, error) {
	seconds := cmp.Or(strings.TrimSpace(os.Getenv(variable)), "0")
	limit, err := time.ParseDuration(seconds + "s")
	if err != nil || limit < 0 || strings.Trim(seconds, "+.0123456789") != "" {
		return patience{}, fmt.Errorf("%s must be a number of seconds, not %q", variable, seconds)
	}
	return patience{cmp.Or(limit, 10*time.Second), variable}, nil
}

// firstSet returns the first of the variables' values that is not empty.
func firstSet(names ...string) (value string) {
	for _, name := range names {
		value = cmp.Or(value, os.Getenv(name))
	}
	return value
}

func isOn(names ...string) bool {
	return slices.Contains([]string{"1", "on", "yes", "true"}, strings.ToLower(firstSet(names...)))
}

// proxiedTransport adds ALL_PROXY to the variables that package http reads.
func proxiedTransport() http.RoundTripper {
	all := firstSet("all_proxy", "ALL_PROXY")
	if all == "" {
		return http.DefaultTransport
	}
	config := httpproxy.FromEnvironment()
	config.HTTPProxy, config.HTTPSProxy = cmp.Or(config.HTTPProxy, all), cmp.Or(config.HTTPSProxy, all)
	proxy := config.ProxyFunc()
	return &http.Transport{Proxy: func(r *http.Request) (*url.URL, error) { return proxy(r.URL) }, IdleConnTimeout: time.Minute}
}

var mention = regexp.MustCompile(`\$(\w+|\{[^}]*\})|%[^%$]+%`)

// pathVariable expands a leading ~ and the variables that are set, as Python does, so that both mean the same folder.
func pathVariable(name string) string {
	path := os.Getenv(name)
	if rest, inHome := strings.CutPrefix(path, "~"); inHome {
		owner, rest, _ := strings.Cut(filepath.ToSlash(rest), "/")
		path = cmp.Or(below(homeOf(owner), rest), path)
	}
	return mention.ReplaceAllStringFunc(path, func(written string) string {
		if value, set := os.LookupEnv(strings.Trim(written, "${}%")); set && (written[0] == '$' || runtime.GOOS == "windows") {
			return value
		}
		return written
	})
}

// homeOf returns the home folder of that user, or of the present one for "". It is empty if unknown.
func homeOf(name string) string {
	find := user.Current
	if name != "" {
		find = func() (*user.User, error) { return user.Lookup(name) }
	} else if home, err := os.UserHomeDir(); err == nil {
		return home
	}
	if account, err := find(); err == nil {
		return account.HomeDir
	}
	return ""
}

// below joins a name to a folder, unless the folder is unknown.
func below(folder, name string) string {
	if folder == "" {
		return ""
	}
	return filepath.Join(folder, name)
}
