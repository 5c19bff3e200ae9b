// Package runfolder keeps the checkpoint of a training run, so that wherever the process dies its folder has either the
// old checkpoint or the new one, whole.
//
// A checkpoint is a manifest and a file of tensors that is named after its contents. Renaming a new manifest into place
// therefore replaces the whole checkpoint at once.
package runfolder

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/scoria-ml/scoria/internal/textfile"
)

// The files of a folder that have fixed names. Commands draw the plot.
const (
	ManifestName = "checkpoint.json"
	PlotName     = "loss.png"
)

const maxManifestBytes = 16 << 20

var hexDigest = regexp.MustCompile(`^[0-9a-f]{64}$`)

// ErrOtherFormat is the error of a manifest that another command or program wrote.
var ErrOtherFormat = errors.New("was not written by")

// Format is one kind of checkpoint, at the version that is written.
type Format struct {
	Name    string
	Version int
	Writer  string // as messages name it
}

// Config is the settings of one kind of run. If its versions differ, its pointer also has Upgrade(version int).
type Config interface {
	comparable
	Format() Format
	Check() error
}

// Source identifies what a run learns from.
type Source struct {
	Path   string `json:"path"` // absolute, or empty for a default
	SHA256 string `json:"sha256"`
}

// Manifest is the JSON part of a checkpoint. Its checksum depends on these fields, so a change needs a new version.
type Manifest[C Config] struct {
	Format        string `json:"format"`
	Version       int    `json:"version"`
	Config        C      `json:"config"`
	Step          int    `json:"step"` // the number of steps done
	Text          Source `json:"text"`
	TensorsSHA256 string `json:"tensors_sha256"`
	Checksum      string `json:"checksum"`
}

// checksum covers the manifest's values, however the file lays them out.
func (m Manifest[C]) checksum() string {
	m.Checksum = ""
	compact, _ := json.Marshal(m) // fails only for NaN and Inf, which neither JSON nor a checked Config holds
	return fmt.Sprintf("%x", sha256.Sum256(compact))
}

// TensorsName returns the name of the file of tensors.
func (m Manifest[C]) TensorsName() string {
	return "checkpoint-" + m.TensorsSHA256[:16] + ".safetensors"
}

// IsCheckpoint reports whether the folder has a checkpoint's manifest, whole or not.
func IsCheckpoint(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, ManifestName))
	return err == nil
}

// Open returns the manifest of the checkpoint in a folder, if both its checksums hold.
func Open[C Config](dir string) (Manifest[C], error) {
	manifest, err := readManifest[C](dir)
	if err != nil {
		return manifest, err
	}
	digest, err := hashFile(filepath.Join(dir, manifest.TensorsName()))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if newer, err := readManifest[C](dir); err == nil && newer != manifest { // a run has just saved there
			return Open[C](dir)
		}
		return manifest, Damaged(dir, "%s is missing", manifest.TensorsName())
	case err != nil:
		return manifest, fmt.Errorf("cannot read the checkpoint: %w", err)
	case digest != manifest.TensorsSHA256:
		return manifest, Damaged(dir, "%s does not match its checksum", manifest.TensorsName())
	}
	return manifest, nil
}

// Damaged returns the error of a checkpoint that cannot be used.
func Damaged(dir, format string, args ...any) error {
	return fmt.Errorf("the checkpoint in %s is damaged: %w", dir, fmt.Errorf(format, args...))
}

func readManifest[C Config](dir string) (m Manifest[C], _ error) {
	path, format := filepath.Join(dir, ManifestName), m.Config.Format()
	data, err := textfile.ReadAll(path, maxManifestBytes)
	if err != nil {
		return m, fmt.Errorf("there is no readable checkpoint in %s: %w", dir, err)
	}
	// A later version or another format may not fit the struct, and is reported as that.
	err = json.Unmarshal(data, &m)
	switch {
	case m.Format == format.Name && m.Version > format.Version:
		return m, fmt.Errorf("the checkpoint in %s has version %d, and this scoria reads up to %d", dir, m.Version, format.Version)
	case m.Format != format.Name && (err == nil || m.Format != ""):
		return m, fmt.Errorf("%s %w %s", path, ErrOtherFormat, format.Writer)
	case err != nil:
		return m, Damaged(dir, "%s: %w", ManifestName, err)
	case m.Checksum != m.checksum() || !hexDigest.MatchString(m.TensorsSHA256):
		return m, Damaged(dir, "%s does not match its checksum", ManifestName)
	case m.Step < 1:
		return m, Damaged(dir, "it is at step %d", m.Step)
	}
	if old, changes := any(&m.Config).(interface{ Upgrade(version int) }); changes {
		old.Upgrade(m.Version)
	}
	if err := m.Config.Check(); err != nil {
		return m, Damaged(dir, "%w", err)
	}
	return m, nil
}

func hashFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}
