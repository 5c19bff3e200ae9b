package train

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/scoria-ml/scoria/internal/tensorfile"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/safetensors"
)

// ErrNotSaved says that the files could not be written. The trainer and its team can go on.
var ErrNotSaved = errors.New("cannot save the checkpoint")

// Save replaces the folder's checkpoint, after at least one step. Wherever the process dies, the folder has either the
// old checkpoint or the new one, whole. Every rank of a team calls it, and the leader writes.
func (t *Trainer) Save(dir string) error {
	return t.save(func(state tensors) error { return t.replace(dir, state) }, dir)
}

func (t *Trainer) save(write func(state tensors) error, dir string) error {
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
		if err := write(state); err != nil {
			return fmt.Errorf("%w in %s: %w", ErrNotSaved, dir, err)
		}
		return nil
	})
}

func (t *Trainer) replace(dir string, state tensors) error {
	previous, err := present(dir)
	if err != nil {
		return err
	}
	staged := filepath.Join(dir, stagedName)
	defer os.Remove(staged) // the next Claim removes a leftover
	current, err := t.write(dir, staged, state)
	if err == nil && previous.Step > 0 && previous.tensorsName() != current {
		_ = os.Remove(filepath.Join(dir, previous.tensorsName())) // and this one
	}
	return err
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
	if err := tensorfile.WriteFile(filepath.Join(dir, manifestName), append(data, '\n')); err != nil {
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
