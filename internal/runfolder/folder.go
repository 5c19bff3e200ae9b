package runfolder

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/scoria-ml/scoria/internal/filelock"
	"github.com/scoria-ml/scoria/oa"
)

const (
	lockName   = ".checkpoint-lock"
	stagedName = ".checkpoint-staged"
)

var (
	tensorsFile = regexp.MustCompile(`^checkpoint-([0-9a-f]{16})\.safetensors$`)
	// The numbered ones are in folders that earlier releases wrote.
	temporaryFile = regexp.MustCompile(`^\.(checkpoint-staged|(checkpoint-|checkpoint\.json|loss\.png)\d+)$`)
)

// IsCheckpointName reports whether a checkpoint's folder has a use for a file of that name.
func IsCheckpointName(name string) bool {
	name = strings.ToLower(name) // as some file systems do
	return name == ManifestName || tensorsFile.MatchString(name) || strings.HasPrefix(name, ".checkpoint-")
}

// Folder is where one run, and no other, saves. Only a team's leader has one.
type Folder[C Config] struct {
	dir      string
	lock     *filelock.Lock
	manifest Manifest[C] // of the run's checkpoint there, or zero
}

// Claim makes the folder and keeps other runs out of it until Release. The only checkpoint that it may hold is the one
// that the run resumes, which is zero for a new run. What a killed run has left is removed.
func Claim[C Config](dir string, resumed Manifest[C]) (_ *Folder[C], err error) {
	f := &Folder[C]{dir: dir}
	if err = os.MkdirAll(dir, 0o777); err == nil {
		f.lock, err = filelock.Try(filepath.Join(dir, lockName))
	}
	if errors.Is(err, filelock.ErrHeld) {
		return nil, fmt.Errorf("another run is training in %s: choose another --out, or --resume when it has ended", dir)
	} else if err != nil {
		return nil, fmt.Errorf("cannot write a checkpoint in %s: %w", dir, err)
	}
	if f.manifest, err = present[C](dir); err == nil && f.Step() > 0 && f.manifest != resumed {
		err = fmt.Errorf("%s holds another run's checkpoint, at step %d: go on from it with --resume %q, or choose another --out",
			dir, f.Step(), dir)
	}
	if err == nil {
		f.sweep()
		err = f.checkWritable()
	}
	if err != nil {
		f.Release()
		return nil, err
	}
	return f, nil
}

// Release lets another run use the folder.
func (f *Folder[C]) Release() { f.lock.Remove() }

// Step returns the step of the folder's checkpoint, or 0 if it has none.
func (f *Folder[C]) Step() int { return f.manifest.Step }

// Save is the package's Save, but leaves a checkpoint that is not this run's, as a lock may not reach other machines.
func (f *Folder[C]) Save(m Manifest[C], tensors map[string]*oa.Matrix) error {
	found, err := present[C](f.dir)
	if err == nil && found.Step > 0 && found != f.manifest {
		err = errors.New("another run has saved there meanwhile")
	}
	if err != nil {
		return err
	}
	err = Save(f.dir, m, tensors)
	f.manifest, _ = present[C](f.dir) // even a failure may have come after the renaming
	return err
}

// present returns the manifest of the folder's checkpoint, which is zero if there is none.
func present[C Config](dir string) (Manifest[C], error) {
	if !IsCheckpoint(dir) {
		return Manifest[C]{}, nil
	}
	manifest, err := readManifest[C](dir)
	if err != nil {
		return Manifest[C]{}, fmt.Errorf("%w; move it away or choose another --out", err)
	}
	return manifest, nil
}

func (f *Folder[C]) checkWritable() error {
	staged := filepath.Join(f.dir, stagedName)
	if err := os.WriteFile(staged, nil, 0o666); err != nil {
		return fmt.Errorf("cannot write a checkpoint in %s: %w", f.dir, err)
	}
	return os.Remove(staged)
}

func (f *Folder[C]) sweep() {
	entries, _ := os.ReadDir(f.dir)
	for _, entry := range entries {
		if temporaryFile.MatchString(entry.Name()) || f.isStrayTensors(entry.Name()) {
			_ = os.RemoveAll(filepath.Join(f.dir, entry.Name())) // one that stays does no harm to this run
		}
	}
}

// isStrayTensors reports whether the file is named after its contents, as only Save does, and no manifest names it.
func (f *Folder[C]) isStrayTensors(name string) bool {
	match := tensorsFile.FindStringSubmatch(name)
	if match == nil || f.Step() > 0 && name == f.manifest.TensorsName() {
		return false
	}
	digest, err := hashFile(filepath.Join(f.dir, name))
	return err == nil && strings.HasPrefix(digest, match[1])
}
