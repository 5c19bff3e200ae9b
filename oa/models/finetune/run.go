package finetune

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/scoria-ml/scoria/internal/mpicomm"
	"github.com/scoria-ml/scoria/internal/ranks"
	"github.com/scoria-ml/scoria/internal/runfolder"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/hub"
	"github.com/scoria-ml/scoria/oa/models/internal/trainable"
)

// Run trains a model on the engine, saves it, and frees it. Every line of the data is checked before the weights are
// downloaded, and the error for a bad one has its number.
//
// When ctx ends, Run finishes its step, saves, and returns the context's error. A run that is resumed on the same device
// and ranks gives the same bits as one that never stopped. The Status is valid beside an error too.
func Run(ctx context.Context, e *oa.Engine, options Options) (Status, error) {
	const call = "finetune.Run"
	r := &run{Options: options, engine: e}
	if world := (*mpicomm.Shared)(options.World); world != nil {
		if err := world.Check(call); err != nil {
			return Status{}, err
		}
		r.group.Comm = world.World()
	}
	if err := r.complete(ctx); err != nil {
		return r.status, fmt.Errorf("%s: %w", call, err)
	}
	return r.status, nil
}

// run is one call's part of a run, on one rank.
type run struct {
	Options
	engine  *oa.Engine
	group   ranks.Group
	resumed manifest // zero in a new run
	config  config
	source  runfolder.Source
	folder  *runfolder.Folder[config] // nil where this rank saves nothing
	course  *course
	trainer *trainer
	targets []string
	status  Status

	bestProbe float64 // the lowest loss of a state that was fit to save
	lastSave  time.Time
	tokens    int // of this call's steps
	elapsed   time.Duration
	stopped   bool // some rank's context has ended, which all learn at once
	saveDue   bool // by some rank's clock
}

func (r *run) complete(ctx context.Context) error {
	if ctx == nil {
		return refuse("the context is nil")
	}
	if err := r.engine.Sync(ctx); err != nil { // a nil or closed engine
		return err
	}
	d, err := r.readInputs(ctx)
	if err != nil {
		return err
	}
	release, err := r.claim()
	if err != nil {
		return err
	}
	defer release()
	model, err := r.load(ctx, d)
	if err != nil {
		return err
	}
	defer model.Close()
	if err := r.prepare(model); err != nil {
		return err
	}
	r.trainer, err = newTrainer(r.engine, r.group, model, r.config)
	defer r.trainer.close()
	if err != nil {
		return err
	}
	for _, p := range r.trainer.parameters {
		r.status.Parameters += p.NumElements()
	}
	if err := r.restore(); err != nil {
		return err
	}
	return r.train(ctx)
}

func (r *run) readInputs(ctx context.Context) (d *data, err error) {
	if r.Resume != "" {
		if r.resumed, err = runfolder.Open[config](r.Resume); err != nil {
			return nil, err
		}
		r.Out = cmp.Or(r.Out, r.Resume)
	}
	if r.config, err = configOf(r.Options, r.resumed); err != nil {
		return nil, err
	}
	path := cmp.Or(r.Data, r.resumed.Text.Path)
	if d, err = readData(ctx, path, r.config); err != nil && r.Data == "" {
		return nil, fmt.Errorf("%w; if the run's data has moved, name it", err)
	} else if err != nil {
		return nil, err
	}
	if r.resumed.Step > 0 && d.digest != r.resumed.Text.SHA256 {
		return nil, refuse("%s is not the data that the checkpoint in %s was trained on", path, r.Resume)
	}
	path, err = filepath.Abs(path)
	// JSON holds only UTF-8, and the manifest's checksum must survive the trip.
	r.source = runfolder.Source{Path: strings.ToValidUTF8(path, "?"), SHA256: d.digest}
	return d, err
}

func (r *run) load(ctx context.Context, d *data) (*trainable.Model, error) {
	c := r.config
	var inData error
	model, err := trainable.Load(ctx, r.engine, trainable.Request{
		Name: c.Model, Quantization: c.Quantize, ChatTemplate: c.ChatTemplate, Labels: d.labels, Seed: c.Seed, Whole: c.Full || d.labels != nil,
		Hub: []hub.Option{hub.WithRevision(cmp.Or(c.Revision, "main")), hub.WithProgress(r.Downloading), hub.WithWaiting(r.Waiting)},
		Read: func(reader trainable.Reader) error {
			inData = r.plan(ctx, d, reader)
			return inData
		},
	})
	if err != nil {
		return nil, cmp.Or(inData, fmt.Errorf("%s: %w", c.Model, err))
	}
	return model, nil
}

// plan makes the examples, and puts them in order.
func (r *run) plan(ctx context.Context, d *data, reader trainable.Reader) error {
	groups, cut, err := d.encode(ctx, reader, r.config)
	if err != nil {
		return err
	}
	if len(d.labels) > max(len(groups)/2, 20) {
		r.warn(fmt.Errorf("%s: its %d examples have %d labels, and each is a class of its own", d.path, len(groups), len(d.labels)))
	}
	d.records = nil
	if len(cut) > 0 {
		r.warn(fmt.Errorf("%s: examples are cut at %d tokens, on %d of its lines from line %d on", d.path, cmp.Or(r.config.Context, reader.Context), len(cut), cut[0]))
	}
	if set("", &r.config.Tokens, digestOf(groups)) != nil && r.resumed.Step > 0 {
		return refuse("the model's tokenizer or chat template is not the one that the checkpoint in %s was trained with", r.Resume)
	}
	if r.course, err = newCourse(groups, &r.config, r.Epochs); err != nil {
		return err
	}
	if r.config.Steps < r.resumed.Step {
		return refuse("%d steps are the total, and the checkpoint in %s has already done %d", r.config.Steps, r.Resume, r.resumed.Step)
	}
	r.status.Steps, r.status.Examples, r.status.HeldOut, r.status.Labels = r.config.Steps, len(r.course.train), len(r.course.held), reader.Labels
	return nil
}

// prepare makes the model trainable, once all ranks have the same job.
func (r *run) prepare(model *trainable.Model) error {
	weights, err := fingerprint(model.Whole)
	if err != nil {
		return err
	}
	if set("", &r.config.Weights, weights) != nil && r.resumed.Step > 0 {
		return refuse("%s does not have the weights that the checkpoint in %s was trained over", r.config.Model, r.Resume)
	}
	r.config.Rate = cmp.Or(r.config.Rate, usualRate(model, r.config))
	job := struct {
		config
		Data   string `json:"data"`
		Resume string `json:"resume"`
	}{r.config, "with SHA-256 " + r.source.SHA256[:16], r.resumed.Checksum}
	job.Model, job.Date = "", "" // the digests stand for these
	if err := r.group.AgreeOnJob(job); err != nil {
		return err
	}
	r.targets, err = adapt(model, r.config)
	return err
}

func (r *run) warn(err error) {
	if r.Warn != nil {
		r.Warn(err)
	}
}
