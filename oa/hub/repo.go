package hub

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"
)

// repo is a model of the Hub, and its folder in the cache.
type repo struct {
	settings
	name   string
	folder cacheFolder
	traded tradedToken
	update update

	mutex  sync.Mutex
	commit string // empty until the revision is resolved
	fresh  bool   // the Hub has said that the revision is at commit
	lost   bool   // it could not be asked
}

func newRepo(name string, s settings) *repo {
	r := &repo{settings: s, name: name, folder: cacheFolder(filepath.Join(s.cache, "models--"+strings.ReplaceAll(name, "/", "--")))}
	if commitHash.MatchString(s.revision) {
		r.commit = s.revision
	}
	return r
}

func (r *repo) find(ctx context.Context, name string) (string, error) {
	commit, remote, err := r.resolve(ctx, name)
	if err != nil {
		return "", err
	}
	switch state := r.folder.stateOf(commit, name); {
	case state == held:
		return r.folder.snapshot(commit, name), nil
	case state == absent:
		return "", absentError("the model has no " + name)
	case r.offline && state == listed: // to call it absent would load the model without it
		return "", errors.New(r.notCached(name).Error() + ", which the model has")
	case r.offline:
		return "", r.notCached(name)
	case remote == nil:
		spared := state != listed && r.servesAlone()
		remote, err = r.describe(ctx, commit, name, spared)
		if err != nil && spared && mayFallBack(ctx, err) {
			return "", absentError(fmt.Sprintf("the cache has no %s, and the Hub cannot be asked: %v", name, err))
		} else if errors.As(err, new(passingError)) && commit == r.folder.commitOf(r.revision) {
			return "", fmt.Errorf("asking for %s: %w (with HF_HUB_OFFLINE=1, the cache serves alone)", name, err)
		} else if err != nil {
			return "", err
		}
	}
	if remote.absent {
		r.folder.markAbsent(commit, name)
		return "", absentError("the model has no " + name)
	}
	if err := r.fetch(ctx, commit, name, remote); err != nil {
		return "", fmt.Errorf("downloading %s: %w", name, err)
	}
	return r.folder.snapshot(commit, name), nil
}

// resolve returns the commit of the revision. The first call learns it by asking about a file, and returns that answer too.
func (r *repo) resolve(ctx context.Context, name string) (string, *remoteFile, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.commit != "" {
		return r.commit, nil, nil
	}
	cached := r.folder.commitOf(r.revision)
	if r.offline {
		if r.commit = cached; cached == "" {
			return "", nil, r.notCached(name)
		}
		return cached, nil, nil
	}
	state := r.folder.stateOf(cached, name)
	serves := state == held || state == absent
	remote, err := r.describe(ctx, r.revision, name, serves)
	switch {
	case err == nil:
		r.commit, r.fresh = remote.commit, true
	case serves && mayFallBack(ctx, err) && (state == held || !errors.Is(err, fs.ErrNotExist)):
		r.commit, r.lost = cached, true
	default:
		return "", nil, err
	}
	return r.commit, remote, nil
}

// servesAlone reports whether the Hub is out of reach and the cache has the weights. Loaders fetch those last, so the
// model has then loaded without any file of which the cache has no record.
func (r *repo) servesAlone() bool {
	r.mutex.Lock()
	lost := r.lost
	r.mutex.Unlock()
	return lost && (r.holds(singleWeights) || r.holds(weightsIndex))
}

// mayFallBack reports whether the cache may serve after a failure. A model that has become private or gated still loads.
func mayFallBack(ctx context.Context, err error) bool {
	return ctx.Err() == nil && !errors.Is(err, errNoRevision)
}

// resolved returns the commit, or "" before any file was asked for.
func (r *repo) resolved() (commit string, fresh bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.commit, r.fresh
}

// cachedCommit returns the commit whose files would serve without the Hub, or "".
func (r *repo) cachedCommit() string {
	if commit, _ := r.resolved(); commit != "" {
		return commit
	}
	return r.folder.commitOf(r.revision)
}

func (r *repo) holds(name string) bool { return r.folder.stateOf(r.cachedCommit(), name) == held }

func (r *repo) notCached(name string) error {
	return absentError(fmt.Sprintf("offline mode (HF_HUB_OFFLINE) is on, and the cache %s has no %s", r.cache, name))
}
