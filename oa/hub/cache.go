package hub

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/internal/filelock"
	"github.com/scoria-ml/scoria/internal/system"
)

// cacheFolder is a model's folder in the cache:
//
//	refs/REVISION          holds a commit
//	blobs/ETAG             holds a file's contents
//	snapshots/COMMIT/NAME  links to a blob; without links, it is the blob itself, moved here
//	.no_exist/COMMIT/NAME  records that the commit has no such file
//	trees/COMMIT.json      lists the commit's files, if Python's client has asked for them
type cacheFolder string

// fileState is what the cache knows of a file.
type fileState int

const (
	unknown fileState = iota
	held
	listed // the commit has it, and the cache does not
	absent
)

var commitHash = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

func (f cacheFolder) path(parts ...string) string {
	return filepath.Join(string(f), filepath.Join(parts...))
}

func (f cacheFolder) snapshot(commit, name string) string { return f.path("snapshots", commit, name) }

// commitOf returns the commit that the cache has for a branch or a tag, or "".
func (f cacheFolder) commitOf(revision string) string {
	recorded, _ := os.ReadFile(f.path("refs", revision))
	return commitHash.FindString(strings.TrimSpace(string(recorded)))
}

func (f cacheFolder) stateOf(commit, name string) fileState {
	switch {
	case commit == "":
		return unknown
	case exists(f.snapshot(commit, name)):
		return held
	case exists(f.path(".no_exist", commit, name)):
		return absent
	}
	var tree struct {
		Version int                 `json:"format_version"`
		Files   map[string]struct{} `json:"files"`
	}
	if data, err := os.ReadFile(f.path("trees", commit+".json")); err != nil || json.Unmarshal(data, &tree) != nil || tree.Version != 1 {
		return unknown
	}
	if _, present := tree.Files[name]; present {
		return listed
	}
	return absent
}

// filesOf returns the names of the files that the cache holds of a commit.
func (f cacheFolder) filesOf(commit string) []string {
	if commit == "" {
		return nil
	}
	names, _ := listFolder(f.snapshot(commit, ""))
	return names
}

func (f cacheFolder) markAbsent(commit, name string) {
	writeRecord(f.path(".no_exist", commit, name), "")
}

// fetch downloads a blob unless the cache has it, and puts it into the snapshot.
func (r *repo) fetch(ctx context.Context, commit, name string, remote *remoteFile) error {
	blob, link := r.folder.path("blobs", remote.etag), r.folder.snapshot(commit, name)
	lockPath := filepath.Join(r.cache, ".locks", filepath.Base(string(r.folder)), remote.etag+".lock")
	for _, path := range []string{blob, link, lockPath} {
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return cacheError(err)
		}
	}
	if tag := filepath.Join(r.cache, "CACHEDIR.TAG"); !exists(tag) { // backup programs skip such a folder
		writeRecord(tag, "Signature: 8a477f597d28d172789f06886806bc55\n")
	}
	lock, err := filelock.Wait(ctx, lockPath)
	if err != nil {
		return cmp.Or(ctx.Err(), cacheError(err))
	}
	defer lock.Release()
	if exists(link) {
		return nil
	}
	isNew := !exists(blob)
	if isNew {
		if err := r.download(ctx, commit, name, remote, blob); err != nil {
			return err
		}
	}
	switch {
	case !r.noLinks && makeLink(blob, link) == nil:
		return nil
	case isNew:
		return cacheError(system.Rename(blob, link))
	}
	return cacheError(copyBlob(blob, link)) // another snapshot may link to it
}

// copyBlob goes through the partial file, which the next attempt reuses if this one is killed.
func copyBlob(blob, to string) error {
	source, err := os.Open(blob)
	if err != nil {
		return err
	}
	defer source.Close()
	partial, err := os.Create(partialPath(blob))
	if err != nil {
		return err
	}
	_, err = io.Copy(partial, source)
	if err := errors.Join(err, partial.Sync(), partial.Close()); err != nil {
		return err
	}
	return system.Rename(partial.Name(), to)
}

// writeRecord writes what the present call can do without, since the cache may be read-only.
func writeRecord(path, contents string) {
	_ = os.MkdirAll(filepath.Dir(path), 0o777)
	_ = replace(path, func(draft string) error { return os.WriteFile(draft, []byte(contents), 0o666) })
}

// makeLink fails on some file systems, and on Windows outside its developer mode.
func makeLink(blob, link string) error {
	target, err := filepath.Rel(filepath.Dir(link), blob)
	if err != nil {
		return err
	}
	return replace(link, func(draft string) error { return os.Symlink(target, draft) })
}

// replace moves to the path what create makes beside it.
func replace(path string, create func(draft string) error) error {
	draft := filepath.Join(filepath.Dir(path), "."+rand.Text())
	err := create(draft)
	if err == nil {
		err = system.Rename(draft, path)
	}
	if err != nil {
		_ = os.Remove(draft) // it may never have been made
	}
	return err
}

// listFolder returns the sorted names of the files below a folder, and of the links to files.
func listFolder(folder string) (names []string, err error) {
	err = fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (entry.Name() == ".git" || entry.Name() == ".cache") {
			return fs.SkipDir
		}
		if info, err := os.Stat(filepath.Join(folder, name)); err == nil && info.Mode().IsRegular() {
			names = append(names, name)
		}
		if name != "." {
			return nil // a folder that cannot be read, such as lost+found, holds nothing of use
		}
		return err
	})
	slices.Sort(names)
	return names, err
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
