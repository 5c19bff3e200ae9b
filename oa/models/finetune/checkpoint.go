package finetune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/scoria-ml/scoria/internal/runfolder"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models/internal/peft"
	"github.com/scoria-ml/scoria/oa/nn"
	"github.com/scoria-ml/scoria/oa/safetensors"
)

const (
	lossesName      = "losses"
	validationsName = "validations" // [count, 3]: the step, the loss and the accuracy
)

// modelFile matches the names that a save may write or remove, and those that would be read as part of its model.
var modelFile = regexp.MustCompile(`(?i)^(.*\.(safetensors(\.index\.json)?|gguf)|pytorch_model.*|adapter_model\..*|(.*_)?config\.json|` +
	`(tokenizer|special_tokens_map|added_tokens|vocab|modules)\.json|(vocab|merges)\.txt|chat_template\.jinja|additional_chat_templates|loss\.png)$`)

// claim finds out before training whether the run can be saved. A folder that it has made goes again if nothing is.
func (r *run) claim() (release func(), err error) {
	if !r.group.Leads() {
		return func() {}, nil
	}
	_, absent := os.Stat(r.Out)
	if r.folder, err = runfolder.Claim(r.Out, r.resumed); err != nil {
		return nil, err
	}
	release = func() {
		if r.folder.Release(); errors.Is(absent, fs.ErrNotExist) {
			_ = os.Remove(r.Out) // which fails unless it is empty
		}
	}
	entries, err := os.ReadDir(r.Out)
	// The checkpoint is the first thing that a run writes, so without one nothing there is its own.
	if i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return modelFile.MatchString(e.Name()) }); i >= 0 && r.folder.Step() == 0 {
		err = refuse("%s holds %s, which is no part of this run: choose another folder", r.Out, entries[i].Name())
	}
	if err != nil {
		release()
		return nil, err
	}
	r.status.Saved = r.folder.Step()
	return release, nil
}

// tensors is a Module of loose matrices.
type tensors map[string]*oa.Matrix

func (t tensors) State() map[string]*oa.Matrix { return t }

// learned returns all that training changes on the device.
func (r *run) learned() map[string]*oa.Matrix {
	return nn.Group{"model": tensors(r.trainer.parameters), "optimizer": r.trainer.optimizer}.State()
}

// save replaces the checkpoint, and then the model that other programs open, unless training has diverged.
func (r *run) save(ctx context.Context) error {
	defer func() { r.lastSave = time.Now() }()
	if err := r.checkFit(); err != nil || r.folder == nil {
		return err
	}
	err := scoped(r.saveCheckpoint)
	if r.status.Saved = r.folder.Step(); err == nil {
		err = r.saveModel(context.WithoutCancel(ctx))
	}
	if err != nil {
		return fmt.Errorf("%w in %s: %w", runfolder.ErrNotSaved, r.Out, err)
	}
	return nil
}

func (r *run) saveCheckpoint() error {
	state, s := r.learned(), r.status
	var scores []float32
	for _, v := range s.Validations {
		scores = append(scores, float32(v.Step), float32(v.Loss), float32(v.Accuracy))
	}
	state[lossesName] = oa.Chain(oa.FromF32On(r.engine, []int{len(s.Losses)}, s.Losses))
	state[validationsName] = oa.Chain(oa.FromF32On(r.engine, []int{len(s.Validations), 3}, scores))
	return r.folder.Save(manifest{Config: r.config, Step: s.Step, Text: r.source}, state)
}

func (r *run) saveModel(ctx context.Context) error {
	model, c := r.trainer.model, r.config
	if c.Full || model.Head != nil {
		return model.Save(ctx, r.Out)
	}
	return model.SaveAdapter(r.Out, peft.Description{Base: c.Model, Revision: c.Revision, Rank: c.Rank, Alpha: c.Alpha, Targets: r.targets})
}

// restore reads one tensor at a time, so that the state is never held twice.
func (r *run) restore() error {
	if r.resumed.Step == 0 {
		return nil
	}
	file, err := safetensors.Open(filepath.Join(r.Resume, r.resumed.TensorsName()))
	if err != nil {
		return runfolder.Damaged(r.Resume, "%w", err)
	}
	defer file.Close()
	use := func(name string, f func(saved *oa.Matrix) error) {
		err = cmp.Or(err, scoped(func() error { return f(oa.Chain(file.Load(r.engine, name))) }))
	}
	for name, target := range r.learned() {
		use(name, func(saved *oa.Matrix) error { return nn.Restore(tensors{name: target}, tensors{name: saved}) })
	}
	var losses, scores []float32
	for name, into := range map[string]*[]float32{lossesName: &losses, validationsName: &scores} {
		use(name, func(saved *oa.Matrix) (err error) {
			*into, err = saved.ReadF32()
			return err
		})
	}
	if err != nil {
		return fmt.Errorf("cannot load the checkpoint in %s: %w", r.Resume, err)
	} else if len(losses) != r.resumed.Step || len(scores)%3 != 0 {
		return runfolder.Damaged(r.Resume, "its losses are not those of %d steps", r.resumed.Step)
	}
	r.status.Step, r.status.Losses = r.resumed.Step, losses
	for v := range slices.Chunk(scores, 3) {
		r.status.Validations = append(r.status.Validations, Validation{int(v[0]), float64(v[1]), float64(v[2])})
	}
	return nil
}
