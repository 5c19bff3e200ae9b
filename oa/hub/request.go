package hub

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	maxRedirects   = 20
	maxAnswerBytes = 64 << 20
)

var errNoRevision = errors.New("the model has no revision")

// remoteFile is what the Hub says of a file.
type remoteFile struct {
	commit string
	absent bool
	etag   string // safe as a file name
	size   int64  // -1 if unknown
}

func (r *repo) fileAddress(revision, name string) string {
	return fmt.Sprintf("%s/%s/resolve/%s/%s", r.endpoint, r.name, url.PathEscape(revision), (&url.URL{Path: name}).EscapedPath())
}

// send asks for what lies at an address, from an offset on.
func (r *repo) send(ctx context.Context, method, address string, offset int64) (*http.Response, error) {
	token, err := r.currentToken(ctx)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", r.userAgent)
	request.Header.Set("Accept-Encoding", "identity") // sizes and offsets count the file's own bytes
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	client := http.Client{Transport: authorizer{&r.settings, token}, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		// The redirect to a file's storage already describes the file, and the storage may answer only GET.
		header := next.Response.Header
		described := header.Get("X-Linked-Size") != "" || !r.isEndpoint(next.URL) && etagOf(next.Response) != ""
		if method == http.MethodHead && described {
			return http.ErrUseLastResponse
		}
		if len(via) > maxRedirects {
			return errors.New("too many redirects")
		}
		return nil
	}}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok { // its URL may be signed, so it stays out of the message
		return nil, passingError{error: fmt.Errorf("cannot reach %s: %w", r.endpoint.Host, failure.Err)}
	}
	return response, err
}

func decodeAnswer(response *http.Response, answer any) error {
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if err != nil {
		return passingError{error: fmt.Errorf("the connection broke: %w", err)}
	}
	if err := json.Unmarshal(body, answer); err != nil {
		return fmt.Errorf("the server's answer is not the JSON that was expected: %w", err)
	}
	return nil
}

// describe asks about a file. See ask for cached.
func (r *repo) describe(ctx context.Context, revision, name string, cached bool) (remote *remoteFile, err error) {
	err = r.ask(ctx, cached, func(ctx context.Context) error {
		response, err := r.send(ctx, http.MethodHead, r.fileAddress(revision, name), 0)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		remote, err = r.readDescription(response, name)
		return err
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
	remote.etag = etagOf(response)
	if !hasCommit || remote.etag == "" {
		return nil, fmt.Errorf("%s does not answer as a Hub does: it gave no commit or no ETag for %s", r.endpoint.Host, name)
	}
	if remote.etag = strings.Trim(strings.TrimPrefix(remote.etag, "W/"), `"`); !plainETag.MatchString(remote.etag) {
		remote.etag = fmt.Sprintf("etag-%x", sha256.Sum256([]byte(remote.etag)))
	}
	if size, err := strconv.ParseInt(response.Header.Get("X-Linked-Size"), 10, 64); err == nil {
		remote.size = max(size, -1)
	} else if response.StatusCode != http.StatusOK || isCompressed(response) { // its length is not the file's
		remote.size = -1
	}
	return remote, nil
}

func etagOf(response *http.Response) string {
	return cmp.Or(firstHeader(response, "X-Linked-Etag"), response.Header.Get("Etag"))
}

// isCompressed reports what some proxies do, although they were asked not to.
func isCompressed(response *http.Response) bool {
	return strings.EqualFold(response.Header.Get("Content-Encoding"), "gzip")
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
	if message := response.Header.Get("X-Error-Message"); message != "" {
		answer += fmt.Sprintf(" %.200q", message)
	}
	advice := "set HF_TOKEN"
	if r.token != "" || r.oidcResource != "" {
		advice = "check that HF_TOKEN, or the saved token, has access and has not expired (hf auth login renews it)"
	}
	switch status, code := response.StatusCode, response.Header.Get("X-Error-Code"); {
	case code == "RevisionNotFound":
		return fmt.Errorf("%w %q (%s)", errNoRevision, r.revision, answer)
	case code == "GatedRepo":
		return fmt.Errorf("the model is gated (%s): accept its terms on the Hub, and %s", answer, advice)
	case code == "EgressLimitReached":
		return fmt.Errorf("the account has reached its limit on downloads (%s)", answer)
	case code == "RepoNotFound" || status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fmt.Errorf("there is no such folder or public model (%s): check the name, or for a private model %s", answer, advice)
	case status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status >= http.StatusInternalServerError:
		when, wait := "later", requestedWait(response)
		if wait > 0 {
			when = "in " + wait.Round(time.Second).String()
		}
		return passingError{fmt.Errorf("%s, %s: try again %s", answer, http.StatusText(status), when), wait}
	default:
		return fmt.Errorf("%s, %s", answer, http.StatusText(status))
	}
}
