package hub

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
)

// Settings and tokenizers are smaller than this, so a file that is larger is fetched only when it is asked for.
const maxCarriedBytes = 64 << 20

// update decides when a branch in the cache moves to a new commit. Until it does, the old commit serves offline.
type update struct {
	loads atomic.Int32 // the calls of Load in progress

	mutex   sync.Mutex
	awaited string // a file of the old commit that has changed
}

// Load calls load, which should ask for all the files that it needs and build the model. Only if it returns nil does the
// cache's branch move to the commit that those files came from. So after an update that fails, or that brings a model
// which load refuses, the model that worked still loads offline.
//
// Outside Load, the branch moves once the new commit has what the cache held of the old one, or after [Model.Weights].
func (m *Model) Load(load func() error) error {
	if m == nil || m.name == "" || load == nil {
		return errors.New("hub.Load: it needs a model that Open made, and a function")
	}
	if m.repo == nil {
		return load()
	}
	m.repo.update.loads.Add(1)
	defer m.repo.update.loads.Add(-1)
	if err := load(); err != nil {
		return err
	}
	if _, commit := m.repo.pendingMove(); commit != "" {
		m.repo.moveTo(commit)
	}
	return nil
}

// pendingMove returns the commit at which the cache has the revision, and the newer one if there is any.
func (r *repo) pendingMove() (from, to string) {
	commit, fresh := r.resolved()
	if from = r.folder.commitOf(r.revision); fresh && commit != from && exists(r.folder.snapshot(commit, "")) {
		return from, commit
	}
	return from, ""
}

func (r *repo) moveTo(commit string) { writeRecord(r.folder.path("refs", r.revision), commit) }

// advance moves the branch after a call outside Load, if nothing that worked offline would stop working.
func (r *repo) advance(ctx context.Context, hasWeights bool) {
	if r == nil || r.update.loads.Load() > 0 {
		return
	}
	r.update.mutex.Lock()
	defer r.update.mutex.Unlock()
	from, to := r.pendingMove()
	if to == "" || !hasWeights && r.update.awaited != "" && r.folder.stateOf(to, r.update.awaited) != held {
		return
	}
	for _, name := range r.folder.filesOf(from) {
		if !r.carry(ctx, to, name, hasWeights) {
			r.update.awaited = name
			return
		}
	}
	r.moveTo(to)
}

// carry brings a file of the old commit into the new one, and reports whether the branch may move as far as it goes.
// Before the weights are there, it downloads nothing. After that, a large file is taken for weights in another form.
func (r *repo) carry(ctx context.Context, commit, name string, hasWeights bool) bool {
	if state := r.folder.stateOf(commit, name); state == held || state == absent {
		return state == held || hasWeights // other files may have taken its place, such as shards
	}
	remote, err := r.describe(ctx, commit, name, true)
	switch {
	case err != nil:
		return false
	case remote.absent:
		r.folder.markAbsent(commit, name)
		return hasWeights
	case exists(r.folder.path("blobs", remote.etag)) || hasWeights && remote.size <= maxCarriedBytes:
		return r.fetch(ctx, commit, name, remote) == nil
	}
	return hasWeights
}
