package runfolder

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strconv"

	"github.com/scoria-ml/scoria/internal/system"
	"github.com/scoria-ml/scoria/internal/tensorfile"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/safetensors"
)

// ErrNotSaved says that the files could not be written. The run can go on.
var ErrNotSaved = errors.New("cannot save the checkpoint")

// Save replaces the folder's checkpoint. Of the manifest it takes Config, Step and Text.
func Save[C Config](dir string, m Manifest[C], tensors map[string]*oa.Matrix) error {
	previous, err := present[C](dir)
	if err != nil {
		return err
	}
	staged := filepath.Join(dir, stagedName)
	defer os.Remove(staged) // the next Claim removes a leftover
	current, err := write(dir, staged, m, tensors)
	if err == nil && previous.Step > 0 && previous.TensorsName() != current {
		_ = os.Remove(filepath.Join(dir, previous.TensorsName())) // and this one
	}
	return err
}

// write returns the name of the new tensors.
func write[C Config](dir, staged string, m Manifest[C], tensors map[string]*oa.Matrix) (string, error) {
	m.Format, m.Version = m.Config.Format().Name, m.Config.Format().Version
	err := safetensors.Save(staged, tensors, map[string]string{m.Format: strconv.Itoa(m.Version)})
	if err != nil {
		return "", err
	}
	if m.TensorsSHA256, err = hashFile(staged); err != nil {
		return "", err
	}
	m.Checksum = m.checksum()
	data, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return "", err
	}
	if err := system.Rename(staged, filepath.Join(dir, m.TensorsName())); err != nil {
		return "", err
	}
	// After a power cut, each rename must be on the disk if the step after it is.
	if err := syncDir(dir); err != nil {
		return "", err
	}
	if err := tensorfile.WriteFile(filepath.Join(dir, ManifestName), append(data, '\n')); err != nil {
		return "", err
	}
	return m.TensorsName(), syncDir(dir)
}

func syncDir(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	_ = folder.Sync() // some file systems cannot sync a folder
	return folder.Close()
}
