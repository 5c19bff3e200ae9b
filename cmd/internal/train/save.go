package train

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/google/renameio/v2"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/safetensors"
)

// PrepareDir makes the folder, and checks that Save can write there without replacing anything but a checkpoint.
func PrepareDir(dir string) error {
	if _, err := replaceable(dir); err != nil {
		return err
	}
	staging, err := stagingDir(dir)
	if err != nil {
		return err
	}
	return os.Remove(staging)
}

// replaceable returns the name of the tensors that the folder's present checkpoint has, if there is one.
func replaceable(dir string) (string, error) {
	if !IsCheckpoint(dir) {
		return "", nil
	}
	manifest, err := readManifest(dir)
	if err != nil {
		return "", fmt.Errorf("%w; move it away or choose another --out", err)
	}
	return manifest.tensorsName(), nil
}

func stagingDir(dir string) (staging string, err error) {
	if err = os.MkdirAll(dir, 0o777); err == nil {
		staging, err = os.MkdirTemp(dir, ".checkpoint-")
	}
	if err != nil {
		return "", fmt.Errorf("cannot write a checkpoint in %s: %w", dir, err)
	}
	return staging, nil
}

// Save replaces the folder's checkpoint, after at least one step. Wherever the process dies, the folder has either the
// old checkpoint or the new one, whole. Every rank of a team calls it, and the leader writes.
func (t *Trainer) Save(dir string) error {
	return scoped(func() error {
		losses, err := oa.FromF32On(t.engine, []int{len(t.losses)}, t.losses)
		if err != nil {
			return err
		}
		state := t.stateWith(losses)
		if t.team.spreadsExperts() {
			// All the experts may not fit on one device.
			host, err := oa.NewEngine(oa.WithDevice("cpu"), oa.WithThreads(1))
			if err != nil {
				return err
			}
			defer host.Close()
			if err := t.collectExperts(host, state); err != nil {
				return err
			}
		}
		if !t.team.Leads() {
			return nil
		}
		return t.replace(dir, state)
	})
}

func (t *Trainer) replace(dir string, state tensors) error {
	previous, err := replaceable(dir)
	if err != nil {
		return err
	}
	staging, err := stagingDir(dir)
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging) // a leftover does no harm
	current, err := t.write(dir, filepath.Join(staging, "tensors"), state)
	if err != nil {
		return fmt.Errorf("cannot save the checkpoint in %s: %w", dir, err)
	}
	if previous != "" && previous != current {
		_ = os.Remove(filepath.Join(dir, previous)) // nor does this one
	}
	return nil
}

// write returns the name of the new tensors.
func (t *Trainer) write(dir, staged string, state tensors) (string, error) {
	err := safetensors.Save(staged, state, map[string]string{formatName: strconv.Itoa(formatVersion)})
	if err != nil {
		return "", err
	}
	m := Manifest{Format: formatName, Version: formatVersion, Config: t.config, Step: len(t.losses), Text: t.text.source}
	if m.TensorsSHA256, err = hashFile(staged); err != nil {
		return "", err
	}
	m.Checksum = m.checksum()
	data, err := json.MarshalIndent(m, "", "  ")
	if err != nil {
		return "", err
	}
	if err := os.Rename(staged, filepath.Join(dir, m.tensorsName())); err != nil {
		return "", err
	}
	// After a power cut, each rename must be on the disk if the step after it is.
	if err := syncDir(dir); err != nil {
		return "", err
	}
	if err := renameio.WriteFile(filepath.Join(dir, manifestName), append(data, '\n'), 0o666, renameio.WithTempDir(dir)); err != nil {
		return "", err
	}
	return m.tensorsName(), syncDir(dir)
}

func syncDir(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	_ = folder.Sync() // some file systems cannot sync a folder
	return folder.Close()
}
