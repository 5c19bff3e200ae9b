package finetune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/scoria-ml/scoria/internal/runfolder"
)

const (
	usualSaveInterval = 10 * time.Minute
	// The training examples on which a state is scored before it is saved have about this many tokens.
	probeTokens = 1024
	// A model whose loss on those has risen by more nats than this has lost much of what it knew.
	toleratedRise = 1
)

var (
	// ErrDiverged says that training has ruined the model. Such a model is never saved, and the last checkpoint stays.
	ErrDiverged = errors.New("training diverged")
	// errWorse is the kind from which more steps may recover.
	errWorse = fmt.Errorf("%w", ErrDiverged)
)

// train takes the steps and saves. The context's error comes after the saving.
func (r *run) train(ctx context.Context) (err error) {
	s := &r.status
	if r.bestProbe, err = r.probe(); err != nil {
		return err
	}
	r.lastSave = time.Now()
	for from := s.Step; ; {
		if err := r.validate(ctx); err != nil {
			return err
		}
		if r.Progress != nil {
			r.Progress(*s)
		}
		if err := r.confer(ctx); err != nil {
			return err
		}
		if r.stopped || s.Step == s.Steps {
			return r.finish(ctx)
		}
		if r.saveDue && s.Step > from {
			if err := r.saveOnTheWay(ctx); err != nil {
				return err
			}
		}
		if err := r.step(); err != nil {
			return err
		}
	}
}

func (r *run) finish(ctx context.Context) (err error) {
	if r.status.Step > 0 {
		err = r.save(ctx)
	}
	if err == nil && r.stopped {
		return cmp.Or(ctx.Err(), context.Canceled) // it may be another rank's that ended
	}
	return err
}

func (r *run) step() error {
	s, start := &r.status, time.Now()
	examples := r.course.examplesOf(s.Step)
	loss, err := r.trainer.step(examples, r.config.rateAt(s.Step))
	if err != nil {
		return err
	}
	if math.IsNaN(loss) || math.IsInf(loss, 0) {
		return fmt.Errorf("%w: the loss is %v at step %d", ErrDiverged, loss, s.Step+1)
	}
	tokens, _ := count(examples)
	r.tokens, r.elapsed = r.tokens+tokens, r.elapsed+time.Since(start)
	s.Step, s.Losses, s.TokensPerSecond = s.Step+1, append(s.Losses, float32(loss)), float64(r.tokens)/max(r.elapsed.Seconds(), 1e-9)
	return nil
}

// confer has the ranks agree on whether to stop and whether to save.
func (r *run) confer(ctx context.Context) error {
	overdue := r.SaveInterval >= 0 && time.Since(r.lastSave) >= cmp.Or(r.SaveInterval, usualSaveInterval)
	votes, err := r.group.AnyOfEach(ctx.Err() != nil, overdue || r.SaveEvery > 0 && r.status.Step%r.SaveEvery == 0)
	r.stopped, r.saveDue = votes[0], votes[1]
	return err
}

// validate scores the held-out examples if that is due. One that is interrupted is made when the run resumes.
func (r *run) validate(ctx context.Context) error {
	s := &r.status
	due := s.Step%max(10, (s.Steps+9)/10) == 0 || s.Step == s.Steps
	if !due || s.HeldOut == 0 || slices.ContainsFunc(s.Validations, func(v Validation) bool { return v.Step == s.Step }) {
		return nil
	}
	v, finished, err := r.trainer.evaluate(r.course.held, func() (bool, error) {
		err := r.confer(ctx)
		return !r.stopped, err
	})
	if v.Step = s.Step; finished && err == nil {
		s.Validations = append(s.Validations, v)
	}
	return err
}

// probe scores the same training examples each time. Held-out ones would take overfitting for divergence.
func (r *run) probe() (float64, error) {
	end := 0
	for tokens := 0; end < len(r.course.train) && tokens < probeTokens; end++ {
		tokens += len(r.course.train[end].ids)
	}
	v, _, err := r.trainer.evaluate(r.course.train[:end], func() (bool, error) { return true, nil })
	return v.Loss, err
}

// checkFit tells whether the state may replace a checkpoint. A step's loss cannot: it comes before the step's update.
func (r *run) checkFit() error {
	for _, m := range r.learned() {
		values, err := m.ReadF32()
		if err != nil {
			return err
		}
		if slices.ContainsFunc(values, func(v float32) bool { return !(math.Abs(float64(v)) <= math.MaxFloat32) }) {
			return fmt.Errorf("%w: the weights or their gradients have blown up by step %d", ErrDiverged, r.status.Step)
		}
	}
	loss, err := r.probe()
	if err != nil {
		return err
	}
	if !(loss <= r.bestProbe+toleratedRise) {
		return fmt.Errorf("%w: the loss has risen from %.4g to %.4g by step %d", errWorse, r.bestProbe, loss, r.status.Step)
	}
	r.bestProbe = min(r.bestProbe, loss)
	return nil
}

// saveOnTheWay lets the run go on after a failure that the next save may not meet, since to stop would lose its steps.
func (r *run) saveOnTheWay(ctx context.Context) error {
	err := r.save(ctx)
	if errors.Is(err, errWorse) || errors.Is(err, runfolder.ErrNotSaved) {
		r.warn(fmt.Errorf("step %d is not saved: %w", r.status.Step, err))
		return nil
	}
	return err
}
