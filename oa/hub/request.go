package hub

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	maxAttempts  = 3
	maxRedirects = 10
	retryPause   = 100 * time.Millisecond // times the square of the failures so far
)

// remoteFile is what the Hub says of a file.
type remoteFile struct {
	commit string
	absent bool
	etag   string // safe as a file name
	size   int64  // -1 if unknown
}

// passingError is a failure that another attempt may not meet.
type passingError struct{ error }

func (e passingError) Unwrap() error { return e.error }

// retry repeats an attempt until it has failed maxAttempts times since it last advanced. An attempt calls alive whenever
// the server answers, and is cancelled if the server stays silent.
func (r *repo) retry(ctx context.Context, attempt func(ctx context.Context, alive func()) (advanced bool, err error)) error {
	silence := fmt.Errorf("%s was silent for %v (HF_HUB_DOWNLOAD_TIMEOUT sets the wait)", r.endpoint.Host, r.patience)
	for failures := 1; ; failures++ {
		watched, cancel := context.WithCancelCause(ctx)
		watchdog := time.AfterFunc(r.patience, func() { cancel(silence) })
		advanced, err := attempt(watched, func() { watchdog.Reset(r.patience) })
		watchdog.Stop()
		wasSilent := errors.Is(context.Cause(watched), silence)
		cancel(nil)
		if advanced {
			failures = 0
		}
		switch {
		case !errors.As(err, new(passingError)):
			return err
		case wasSilent && !advanced:
			return silence
		case failures == maxAttempts:
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Duration(failures*failures) * retryPause):
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

// RoundTrip adds the token to each request for the endpoint, so that no redirect can carry it elsewhere. Package http
// alone would pass it on to subdomains and other ports.
func (r *repo) RoundTrip(request *http.Request) (*http.Response, error) {
	if r.token != "" && request.URL.Scheme == r.endpoint.Scheme && request.URL.Host == r.endpoint.Host {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+r.token)
	}
	return http.DefaultTransport.RoundTrip(request)
}

// send asks for a file from an offset on.
func (r *repo) send(ctx context.Context, method, revision, name string, offset int64) (*http.Response, error) {
	address := fmt.Sprintf("%s/%s/resolve/%s/%s", r.endpoint, r.name, url.PathEscape(revision), (&url.URL{Path: name}).EscapedPath())
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "scoria")
	request.Header.Set("Accept-Encoding", "identity") // sizes and offsets count the file's own bytes
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	client := http.Client{Transport: r, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		// The redirect to a large file's storage already describes the file.
		if method == http.MethodHead && next.Response.Header.Get("X-Linked-Size") != "" {
			return http.ErrUseLastResponse
		}
		if len(via) > maxRedirects {
			return errors.New("too many redirects")
		}
		return nil
	}}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok { // its URL may be signed, so it stays out of the message
		return nil, passingError{fmt.Errorf("cannot reach %s: %w", r.endpoint.Host, failure.Err)}
	}
	return response, err
}

func (r *repo) describe(ctx context.Context, revision, name string) (remote *remoteFile, err error) {
	err = r.retry(ctx, func(ctx context.Context, _ func()) (bool, error) {
		response, err := r.send(ctx, http.MethodHead, revision, name, 0)
		if err != nil {
			return false, err
		}
		defer response.Body.Close()
		remote, err = r.readDescription(response, name)
		return false, err
	})
	return remote, err
}

var plainETag = regexp.MustCompile(`^[\w-]{1,128}$`)

func (r *repo) readDescription(response *http.Response, name string) (*remoteFile, error) {
	remote := &remoteFile{commit: firstHeader(response, "X-Repo-Commit"), size: response.ContentLength}
	hasCommit, code := commitHash.MatchString(remote.commit), response.Header.Get("X-Error-Code")
	switch {
	case code == "EntryNotFound" && hasCommit:
		remote.absent = true
		return remote, nil
	case response.StatusCode == http.StatusNotFound && (code == "" || code == "EntryNotFound"):
		return nil, absentError(fmt.Sprintf("%s has no %s for that name (HTTP 404)", r.endpoint.Host, name))
	case response.StatusCode >= http.StatusBadRequest:
		return nil, r.refusal(response)
	}
	remote.etag = cmp.Or(firstHeader(response, "X-Linked-Etag"), response.Header.Get("Etag"))
	if !hasCommit || remote.etag == "" {
		return nil, fmt.Errorf("%s does not answer as a Hub does: it gave no commit or no ETag for %s", r.endpoint.Host, name)
	}
	if remote.etag = strings.Trim(strings.TrimPrefix(remote.etag, "W/"), `"`); !plainETag.MatchString(remote.etag) {
		remote.etag = fmt.Sprintf("etag-%x", sha256.Sum256([]byte(remote.etag)))
	}
	if size, err := strconv.ParseInt(response.Header.Get("X-Linked-Size"), 10, 64); err == nil {
		remote.size = max(size, -1)
	}
	return remote, nil
}

// firstHeader returns a header's earliest value along a chain of redirects.
func firstHeader(response *http.Response, key string) (value string) {
	for ; response != nil; response = response.Request.Response {
		value = cmp.Or(response.Header.Get(key), value)
	}
	return value
}

// refusal explains a response that is no success.
func (r *repo) refusal(response *http.Response) error {
	answer := fmt.Sprintf("%s answered HTTP %d", response.Request.URL.Host, response.StatusCode)
	advice := "set HF_TOKEN"
	if r.token != "" {
		advice = "check that HF_TOKEN, or the saved token, is valid and has access"
	}
	switch status, code := response.StatusCode, response.Header.Get("X-Error-Code"); {
	case code == "RevisionNotFound":
		return fmt.Errorf("the model has no revision %q (%s)", r.revision, answer)
	case code == "GatedRepo":
		return fmt.Errorf("the model is gated (%s): accept its terms on the Hub, and %s", answer, advice)
	case code == "RepoNotFound" || status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fmt.Errorf("there is no such folder or public model (%s): check the name, or for a private model %s", answer, advice)
	case status == http.StatusTooManyRequests || status >= http.StatusInternalServerError:
		return passingError{fmt.Errorf("%s, %s: try again later", answer, http.StatusText(status))}
	default:
		return fmt.Errorf("%s, %s", answer, http.StatusText(status))
	}
}
