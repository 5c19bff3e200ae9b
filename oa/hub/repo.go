package hub

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

// repo is a model of the Hub, and its folder in the cache:
//
//	refs/REVISION          holds a commit
//	blobs/ETAG             holds a file's contents
//	snapshots/COMMIT/NAME  links to a blob
//	.no_exist/COMMIT/NAME  records that the commit has no such file
type repo struct {
	settings
	name   string
	folder string

	mutex  sync.Mutex
	commit string // empty until the revision is resolved
}

var commitHash = regexp.MustCompile(`^[0-9a-f]{40}$`)

func newRepo(name string, s settings) *repo {
	r := &repo{settings: s, name: name, folder: filepath.Join(s.cache, "models--"+strings.ReplaceAll(name, "/", "--"))}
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
	path := r.snapshot(commit, name)
	if exists(path) {
		return path, nil
	}
	marker := filepath.Join(r.folder, ".no_exist", commit, name)
	switch {
	case exists(marker):
		return "", absentError("the model has no " + name)
	case r.offline:
		return "", r.notCached(name)
	case remote == nil:
		if remote, err = r.describe(ctx, commit, name); err != nil {
			return "", err
		}
	}
	if remote.absent {
		_ = writeRecord(marker, "") // it only saves a request, and the cache may be read-only
		return "", absentError("the model has no " + name)
	}
	if err := r.fetch(ctx, commit, name, remote); err != nil {
		return "", fmt.Errorf("downloading %s: %w", name, err)
	}
	return path, nil
}

// resolve returns the commit of the revision. The first call learns it by asking about a file, and returns that answer too.
func (r *repo) resolve(ctx context.Context, name string) (string, *remoteFile, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.commit != "" {
		return r.commit, nil, nil
	}
	ref := filepath.Join(r.folder, "refs", r.revision)
	recorded, _ := os.ReadFile(ref)
	cached := strings.TrimSpace(string(recorded))
	if r.offline {
		if !commitHash.MatchString(cached) {
			return "", nil, r.notCached(name)
		}
		r.commit = cached
		return cached, nil, nil
	}
	remote, err := r.describe(ctx, r.revision, name)
	if err != nil {
		if ctx.Err() != nil || errors.Is(err, os.ErrNotExist) || !commitHash.MatchString(cached) {
			return "", nil, err
		}
		r.commit = cached
		return cached, nil, nil
	}
	if remote.commit != cached {
		if err := writeRecord(ref, remote.commit); err != nil {
			return "", nil, err
		}
	}
	r.commit = remote.commit
	return r.commit, remote, nil
}

func (r *repo) snapshot(commit, name string) string {
	return filepath.Join(r.folder, "snapshots", commit, name)
}

func (r *repo) notCached(name string) error {
	return absentError(fmt.Sprintf("offline mode (HF_HUB_OFFLINE) is on, and the cache %s has no %s", r.cache, name))
}

// fetch downloads a blob unless the cache has it, and links it into the snapshot.
func (r *repo) fetch(ctx context.Context, commit, name string, remote *remoteFile) error {
	blob, link := filepath.Join(r.folder, "blobs", remote.etag), r.snapshot(commit, name)
	lock := flock.New(filepath.Join(r.cache, ".locks", filepath.Base(r.folder), remote.etag+".lock"), flock.SetPermissions(0o666))
	for _, path := range []string{blob, link, lock.Path()} {
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return cacheError(err)
		}
	}
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return fmt.Errorf("waiting for the cache's lock: %w", err)
	}
	defer lock.Close()
	if !exists(blob) {
		if err := r.download(ctx, commit, name, remote, blob); err != nil {
			return err
		}
	}
	target, err := filepath.Rel(filepath.Dir(link), blob)
	if err != nil {
		return err
	}
	if renameio.Symlink(target, link) != nil {
		return cacheError(os.Rename(blob, link)) // some file systems have no links
	}
	return nil
}

func writeRecord(path, contents string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return cacheError(err)
	}
	return cacheError(renameio.WriteFile(path, []byte(contents), 0o666, renameio.WithTempDir(filepath.Dir(path))))
}

// cacheError hides the kind of its cause, lest a missing folder pass for a file that the model lacks.
func cacheError(err error) error {
	if err == nil {
		return nil
	}
	return errors.New("cannot write to the cache (HF_HOME moves it): " + err.Error())
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
