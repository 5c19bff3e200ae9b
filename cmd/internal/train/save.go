package train

import (
	"cmp"
	"fmt"

	"github.com/scoria-ml/scoria/internal/runfolder"
	"github.com/scoria-ml/scoria/oa"
)

// Folder is where one run, and no other, saves. Only a team's leader has one.
type Folder struct {
	*runfolder.Folder[Config]
	dir string
}

// Claim is runfolder.Claim. The checkpoint that the run resumes is nil for a new run.
func Claim(dir string, resumed *Checkpoint) (*Folder, error) {
	claimed, err := runfolder.Claim(dir, cmp.Or(resumed, &Checkpoint{}).Manifest)
	if err != nil {
		return nil, err
	}
	return &Folder{claimed, dir}, nil
}

// Save is Trainer.Save on the leader.
func (f *Folder) Save(t *Trainer) error {
	return t.save(func(state tensors) error { return f.Folder.Save(t.manifest(), state) }, f.dir)
}

func (t *Trainer) manifest() Manifest {
	return Manifest{Config: t.config, Step: len(t.losses), Text: t.text.source}
}

// Save replaces the folder's checkpoint, after at least one step. Wherever the process dies, the folder has either the
// old checkpoint or the new one, whole. Every rank of a team calls it, and the leader writes.
func (t *Trainer) Save(dir string) error {
	return t.save(func(state tensors) error { return runfolder.Save(dir, t.manifest(), state) }, dir)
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
			return fmt.Errorf("%w in %s: %w", runfolder.ErrNotSaved, dir, err)
		}
		return nil
	})
}
