package main

import (
	"bytes"
	"errors"
	"fmt"
	"image/color"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/scoria-ml/scoria/cmd/internal/train"
	"github.com/scoria-ml/scoria/internal/tensorfile"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
)

const plotName = "loss.png"

// claimOut finds out before training whether a checkpoint can be saved. It gives no folder if this rank will save none.
func (o *trainOptions) claimOut(resumed *train.Checkpoint) (*train.Folder, error) {
	if o.out == "" || !o.team.Leads() {
		return nil, nil
	}
	plotPath := filepath.Join(o.out, plotName)
	if _, err := os.Lstat(plotPath); err == nil && !train.IsCheckpoint(o.out) {
		return nil, fmt.Errorf("%s belongs to no checkpoint and would be replaced; move it away or choose another --out", plotPath)
	}
	return train.Claim(o.out, resumed)
}

// checkProfile finds out before training whether the trace can be written, and over nothing but an earlier trace.
func (o *trainOptions) checkProfile() error {
	if !o.team.Leads() {
		o.profile = ""
	}
	if o.profile == "" {
		return nil
	}
	if name := filepath.Base(o.profile); train.IsCheckpointName(name) || strings.EqualFold(name, plotName) {
		return fmt.Errorf("--profile would replace %s, which is a name of a checkpoint's: choose another", name)
	}
	existing, _ := os.Stat(o.profile)
	if text, err := os.Stat(o.text); err == nil && os.SameFile(existing, text) {
		return errors.New("--profile would replace the text")
	}
	if file, size, err := tensorfile.Open(o.profile); err == nil {
		defer file.Close()
		if start, _ := io.ReadAll(io.LimitReader(file, 256)); size > 0 && !bytes.Contains(start, []byte(`"traceEvents"`)) {
			return fmt.Errorf("--profile would replace %s, which is not a trace", o.profile)
		}
	}
	trial := errors.New("only a trial")
	if err := writeFile(o.profile, func(io.Writer) error { return trial }); !errors.Is(err, trial) {
		return err
	}
	return nil
}

func writeFile(path string, write func(io.Writer) error) error {
	if err := tensorfile.Replace(path, write); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
}

// saveCheckpoint saves the state if it has not diverged. Without --out it only checks.
func (r *trainRun) saveCheckpoint() error {
	defer func() { r.lastSave = time.Now() }()
	switch err := r.guard.Check(); {
	case err != nil || r.out == "":
		return err
	case r.folder == nil:
		return r.trainer.Save(r.out) // this rank's part
	}
	if err := r.folder.Save(r.trainer); err != nil {
		return err
	}
	if err := writeFile(filepath.Join(r.out, plotName), func(w io.Writer) error { return plotLosses(w, r.trainer.Losses()) }); err != nil {
		r.warn(err) // the checkpoint holds the losses
	}
	return nil
}

// saveOnTheWay lets the run go on after a failure that the next save may not meet, since to stop would lose its steps.
func (r *trainRun) saveOnTheWay() error {
	err := r.saveCheckpoint()
	if errors.Is(err, train.ErrWorse) || errors.Is(err, train.ErrNotSaved) {
		r.warn(fmt.Errorf("step %d is not saved: %w", r.done(), err))
		return nil
	}
	return err
}

func (r *trainRun) warn(err error) {
	if r.team.Leads() {
		printError(fmt.Errorf("warning: %w", err))
	}
}

func (r *trainRun) saveProfile() error {
	if r.profile == "" {
		return nil
	}
	fmt.Fprintln(os.Stderr, r.kernels)
	return writeFile(r.profile, r.kernels.WriteChromeTrace)
}

func plotLosses(w io.Writer, losses []float32) error {
	// A long run has more steps than the picture has pixels.
	const mostPoints = 2000
	var points plotter.XYs
	for i := 0; i < len(losses); i += len(losses)/mostPoints + 1 {
		points = append(points, plotter.XY{X: float64(i + 1), Y: float64(losses[i])})
	}
	line, err := plotter.NewLine(points)
	if err != nil {
		return err
	}
	line.Color = color.RGBA{R: 0xc0, G: 0x40, B: 0x20, A: 0xff}
	p := plot.New()
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = "Training loss", "step", "nats a byte"
	p.Add(plotter.NewGrid(), line)
	picture, err := p.WriterTo(8*vg.Inch, 4.5*vg.Inch, "png")
	if err != nil {
		return err
	}
	_, err = picture.WriteTo(w)
	return err
}
