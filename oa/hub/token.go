package hub

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"
)

func readToken(savedPath string) string {
	clean := func(token string) string {
		return strings.TrimSpace(strings.NewReplacer("\r", "", "\n", "").Replace(token))
	}
	if token := clean(firstSet("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN")); token != "" {
		return token
	}
	saved, _ := os.ReadFile(savedPath) // most users have none
	return clean(string(saved))
}

// tradedToken is what the Hub gave for a CI job's identity.
type tradedToken struct {
	mutex  sync.Mutex
	value  string
	expiry time.Time
}

// currentToken returns the token to send, or "".
func (r *repo) currentToken(ctx context.Context) (string, error) {
	if r.oidcResource == "" {
		return r.token, nil
	}
	r.traded.mutex.Lock()
	defer r.traded.mutex.Unlock()
	if time.Now().Before(r.traded.expiry) {
		return r.traded.value, nil
	}
	identity, err := r.jobIdentity(ctx)
	if err != nil {
		return "", fmt.Errorf("HF_OIDC_RESOURCE is set: %w", err)
	}
	form, _ := json.Marshal(map[string]string{ // RFC 8693; strings always encode
		"grant_type":         "urn:ietf:params:oauth:grant-type:token-exchange",
		"subject_token_type": "urn:ietf:params:oauth:token-type:id_token",
		"subject_token":      identity,
		"resource":           r.oidcResource,
	})
	var granted struct {
		Token   string `json:"access_token"`
		Seconds int    `json:"expires_in"`
	}
	if err := r.askIssuer(ctx, http.MethodPost, r.endpoint.String()+"/oauth/token", "", form, &granted); err != nil {
		return "", fmt.Errorf("getting a token for HF_OIDC_RESOURCE: %w", err)
	}
	lifetime := time.Duration(cmp.Or(granted.Seconds, 3600)) * time.Second
	r.traded.value, r.traded.expiry = granted.Token, time.Now().Add(lifetime*9/10)
	return granted.Token, nil
}

func (r *repo) jobIdentity(ctx context.Context) (string, error) {
	if given := os.Getenv("HF_OIDC_ID_TOKEN"); given != "" {
		return given, nil
	}
	issuer, err := url.Parse(os.Getenv("ACTIONS_ID_TOKEN_REQUEST_URL"))
	if os.Getenv("GITHUB_ACTIONS") != "true" || err != nil || issuer.Host == "" {
		return "", errors.New("set HF_OIDC_ID_TOKEN too, or in GitHub Actions grant the job id-token: write")
	}
	query := issuer.Query()
	query.Set("audience", r.endpoint.String())
	issuer.RawQuery = query.Encode()
	var identity struct{ Value string }
	err = r.askIssuer(ctx, http.MethodGet, issuer.String(), os.Getenv("ACTIONS_ID_TOKEN_REQUEST_TOKEN"), nil, &identity)
	return identity.Value, err
}

// askIssuer follows no redirect, since the request holds a secret.
func (r *repo) askIssuer(ctx context.Context, method, address, bearer string, body []byte, answer any) error {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if bearer != "" {
		request.Header.Set("Authorization", "Bearer "+bearer)
	}
	response, err := r.transport.RoundTrip(request)
	if err != nil {
		return passingError{error: fmt.Errorf("cannot reach %s: %w", request.URL.Host, err)}
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered HTTP %d", request.URL.Host, response.StatusCode)
	}
	return decodeAnswer(response, answer)
}

// authorizer adds the token to each request for the endpoint, so that no redirect can carry it elsewhere. Package http
// alone would pass it on to subdomains and other ports.
type authorizer struct {
	*settings
	bearer string
}

func (a authorizer) RoundTrip(request *http.Request) (*http.Response, error) {
	if a.bearer != "" && a.isEndpoint(request.URL) {
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+a.bearer)
	}
	return a.transport.RoundTrip(request)
}

func (s *settings) isEndpoint(address *url.URL) bool {
	return address.Scheme == s.endpoint.Scheme && address.Host == s.endpoint.Host
}
