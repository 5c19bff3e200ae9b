package hub

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/scoria-ml/scoria/internal/shards"
)

// Files returns the sorted names of all the model's files, and downloads none. In offline mode, or when the Hub cannot
// be reached, they are those that the cache holds.
func (m *Model) Files(ctx context.Context) (names []string, err error) {
	if err := m.check(ctx); err != nil {
		return nil, fmt.Errorf("hub.Files: %w", err)
	}
	if m.repo == nil {
		names, err = listFolder(m.name)
	} else {
		names, err = m.repo.list(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("hub.Files: %s: %w", m.name, err)
	}
	return names, nil
}

// listing is the part of the Hub's description of a model that names its files.
type listing struct {
	Commit string `json:"sha"`
	Files  []struct {
		Name string `json:"rfilename"`
	} `json:"siblings"`
}

func (r *repo) list(ctx context.Context) ([]string, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	revision, cached := r.commit, r.commit
	if r.commit == "" {
		revision, cached = r.revision, r.folder.commitOf(r.revision)
	}
	names := r.folder.filesOf(cached)
	remote, err := listing{}, r.notCached("files of this model")
	if !r.offline {
		err = r.ask(ctx, len(names) > 0, func(ctx context.Context) error { return r.askListing(ctx, revision, &remote) })
	}
	if err != nil {
		if len(names) == 0 || !mayFallBack(ctx, err) {
			return nil, err
		}
		r.commit = cached
		return names, nil
	}
	if r.commit == "" {
		r.commit, r.fresh = remote.Commit, true
	}
	names = nil
	for _, file := range remote.Files {
		if shards.IsInside(file.Name) {
			names = append(names, file.Name)
		}
	}
	slices.Sort(names)
	return names, nil
}

func (r *repo) askListing(ctx context.Context, revision string, answer *listing) error {
	address := fmt.Sprintf("%s/api/models/%s/revision/%s", r.endpoint, r.name, url.PathEscape(revision))
	response, err := r.send(ctx, http.MethodGet, address, 0)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return r.refusal(response)
	}
	if err := decodeAnswer(response, answer); err != nil {
		return err
	}
	if !commitHash.MatchString(answer.Commit) {
		return fmt.Errorf("%s does not answer as a Hub does: it gave no commit with the list of files", r.endpoint.Host)
	}
	return nil
}
