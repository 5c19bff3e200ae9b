package train

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/scoria-ml/scoria/internal/migrate"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
	"github.com/scoria-ml/scoria/oa/safetensors"
)

// A checkpoint is a manifest and a file of tensors that is named after its contents. Renaming a new manifest into place
// therefore replaces the whole checkpoint at once.
const (
	manifestName     = "checkpoint.json"
	formatName       = "scoria-train"
	formatVersion    = 3
	maxManifestBytes = 1 << 20
	lossesName       = "losses"
)

var hexDigest = regexp.MustCompile(`^[0-9a-f]{64}$`)

// Manifest is the JSON part of a checkpoint. Its checksum depends on these fields, so a change needs a new version.
type Manifest struct {
	Format        string `json:"format"`
	Version       int    `json:"version"`
	Config        Config `json:"config"`
	Step          int    `json:"step"` // the number of steps done
	Text          Source `json:"text"`
	TensorsSHA256 string `json:"tensors_sha256"`
	Checksum      string `json:"checksum"`
}

// checksum covers the manifest's values, however the file lays them out.
func (m Manifest) checksum() string {
	m.Checksum = ""
	compact, _ := json.Marshal(m) // fails only for NaN and Inf, which neither JSON nor a checked Config holds
	return fmt.Sprintf("%x", sha256.Sum256(compact))
}

func (m Manifest) tensorsName() string { return "checkpoint-" + m.TensorsSHA256[:16] + ".safetensors" }

// IsCheckpoint reports whether the folder has a checkpoint's manifest, whole or not.
func IsCheckpoint(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, manifestName))
	return err == nil
}

// Checkpoint is a saved run whose checksums hold.
type Checkpoint struct {
	Manifest
	dir string
}

// Open checks the checkpoint in a folder.
func Open(dir string) (*Checkpoint, error) {
	manifest, err := readManifest(dir)
	if err != nil {
		return nil, err
	}
	digest, err := hashFile(filepath.Join(dir, manifest.tensorsName()))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		if newer, err := readManifest(dir); err == nil && newer != manifest { // a run has just saved there
			return Open(dir)
		}
		return nil, damaged(dir, "%s is missing", manifest.tensorsName())
	case err != nil:
		return nil, fmt.Errorf("cannot read the checkpoint: %w", err)
	case digest != manifest.TensorsSHA256:
		return nil, damaged(dir, "%s does not match its checksum", manifest.tensorsName())
	}
	return &Checkpoint{manifest, dir}, nil
}

func damaged(dir, format string, args ...any) error {
	return fmt.Errorf("the checkpoint in %s is damaged: %w", dir, fmt.Errorf(format, args...))
}

func readManifest(dir string) (m Manifest, _ error) {
	data, err := readText(filepath.Join(dir, manifestName), maxManifestBytes)
	if err != nil {
		return m, fmt.Errorf("there is no readable checkpoint in %s: %w", dir, err)
	}
	// A later version may not fit the struct, and is reported as that.
	err = json.Unmarshal(data, &m)
	switch {
	case m.Format == formatName && m.Version > formatVersion:
		return m, fmt.Errorf("the checkpoint in %s has version %d, and this scoria reads up to %d", dir, m.Version, formatVersion)
	case err != nil:
		return m, damaged(dir, "%s: %w", manifestName, err)
	case m.Format != formatName:
		return m, fmt.Errorf("%s was not written by scoria train", filepath.Join(dir, manifestName))
	case m.Checksum != m.checksum() || !hexDigest.MatchString(m.TensorsSHA256):
		return m, damaged(dir, "%s does not match its checksum", manifestName)
	case m.Step < 1:
		return m, damaged(dir, "it is at step %d", m.Step)
	}
	if m.Version < 3 {
		m.Config.Precision = F32
	}
	if err := m.Config.Check(); err != nil {
		return m, damaged(dir, "%w", err)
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

// Model loads the weights onto an engine.
func (c *Checkpoint) Model(e *oa.Engine) (*Model, error) {
	model, err := newModel(e, c.Config, Team{})
	if err != nil {
		return nil, err
	}
	return model, c.restore(model, nn.Group{"model": model})
}

// WithRate returns the checkpoint with another peak rate for the steps to come.
func (c Checkpoint) WithRate(rate float64) *Checkpoint {
	c.Config.Rate = rate
	return &c
}

// Resume returns a trainer that goes on to that many steps in all. With the checkpoint's own number, it gives the same
// bits as a run that never stopped.
func (c *Checkpoint) Resume(e *oa.Engine, steps int, text *Text) (*Trainer, error) {
	return Team{}.Resume(e, c, steps, text)
}

// Resume returns this rank's trainer. A checkpoint holds the whole state, so any team can go on from it.
func (team Team) Resume(e *oa.Engine, c *Checkpoint, steps int, text *Text) (*Trainer, error) {
	if text.source.SHA256 != c.Text.SHA256 {
		return nil, fmt.Errorf("%s is not the text that the checkpoint in %s was trained on", text.name, c.dir)
	}
	if steps < c.Step {
		return nil, fmt.Errorf("--steps %d is the total, and the checkpoint in %s has already done %d", steps, c.dir, c.Step)
	}
	config := c.Config
	config.Steps = steps
	t, err := team.New(e, config, text)
	if err == nil {
		err = team.agreeOn("resuming", "the checkpoint "+c.Checksum[:16])
	}
	if err != nil {
		return nil, err
	}
	return t, scoped(func() error {
		losses, err := oa.Zeros(e, []int{c.Step})
		if err == nil {
			err = c.restore(t.Model, t.stateWith(losses))
		}
		if err == nil {
			t.losses, err = losses.ReadF32()
		}
		return err
	})
}

// tensors is a Module of loose matrices.
type tensors map[string]*oa.Matrix

func (t tensors) State() map[string]*oa.Matrix { return t }

// stateWith returns all that a checkpoint's file of tensors holds.
func (t *Trainer) stateWith(losses *oa.Matrix) tensors {
	state := nn.Group{"model": t.Model, "optimizer": t.optimizer}.State()
	state[lossesName] = losses
	return state
}

// restore reads one tensor at a time, so that the state is never held twice.
func (c *Checkpoint) restore(m *Model, into nn.Module) error {
	file, err := safetensors.Open(filepath.Join(c.dir, c.tensorsName()))
	if err != nil {
		return damaged(c.dir, "%w", err)
	}
	defer file.Close()
	for name, target := range into.State() {
		err = cmp.Or(err, scoped(func() error {
			saved, err := loadTensor(file, m.engine, name)
			if err != nil {
				return err
			}
			if m.team.spreads(name) {
				first, end := m.team.share(c.Config.Experts)
				saved = saved.Narrow(0, first, end)
			}
			return nn.Restore(tensors{name: target}, tensors{name: saved})
		}))
	}
	if err != nil {
		return fmt.Errorf("cannot load the checkpoint in %s: %w", c.dir, err)
	}
	return nil
}

// loadTensor reads a tensor, or makes one that version 1 did not have.
func loadTensor(file *safetensors.File, e *oa.Engine, name string) (*oa.Matrix, error) {
	names := file.Names()
	has := func(name string) bool { return slices.Contains(names, name) }
	if steps, square, counts := migrate.SourcesOfCount(name, has); counts && !has(name) {
		count := migrate.Count(oa.Chain(file.Load(e, steps)), oa.Chain(file.Load(e, square)))
		return count, count.Err()
	}
	return file.Load(e, name)
}
