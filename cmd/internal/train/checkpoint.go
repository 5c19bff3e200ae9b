package train

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/scoria-ml/scoria/internal/migrate"
	"github.com/scoria-ml/scoria/internal/runfolder"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
	"github.com/scoria-ml/scoria/oa/safetensors"
)

const lossesName = "losses"

// Format returns that of a run's checkpoints.
func (Config) Format() runfolder.Format {
	return runfolder.Format{Name: "scoria-train", Version: 3, Writer: "scoria train"}
}

// Upgrade fills in what a checkpoint of that version lacks.
func (c *Config) Upgrade(version int) {
	if version < 3 {
		c.Precision = F32
	}
}

// Manifest is the JSON part of a checkpoint.
type Manifest = runfolder.Manifest[Config]

// Checkpoint is a saved run whose checksums hold.
type Checkpoint struct {
	Manifest
	dir string
}

// Open checks the checkpoint in a folder.
func Open(dir string) (*Checkpoint, error) {
	manifest, err := runfolder.Open[Config](dir)
	if err != nil {
		return nil, err
	}
	return &Checkpoint{manifest, dir}, nil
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
	file, err := safetensors.Open(filepath.Join(c.dir, c.TensorsName()))
	if err != nil {
		return runfolder.Damaged(c.dir, "%w", err)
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
