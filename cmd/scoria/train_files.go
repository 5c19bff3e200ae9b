package main

import (
	"errors"
	"fmt"
	"image/color"
	"io"
	"os"
	"path/filepath"

	"github.com/scoria-ml/scoria/cmd/internal/train"
	"github.com/scoria-ml/scoria/internal/tensorfile"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
)

const plotName = "loss.png"

// prepareOutputs finds out before training whether its results can be written.
func (o *trainOptions) prepareOutputs() error {
	if !o.team.Leads() {
		o.profile = ""
		return nil
	}
	if o.out != "" {
		plotPath := filepath.Join(o.out, plotName)
		if _, err := os.Lstat(plotPath); err == nil && !train.IsCheckpoint(o.out) {
			return fmt.Errorf("%s belongs to no checkpoint and would be replaced; move it away or choose another --out", plotPath)
		}
		if err := train.PrepareDir(o.out); err != nil {
			return err
		}
	}
	if o.profile == "" {
		return nil
	}
	existing, _ := os.Stat(o.profile)
	if text, err := os.Stat(o.text); err == nil && os.SameFile(existing, text) {
		return errors.New("--profile would replace the text")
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

func (r *trainRun) saveCheckpoint() error {
	if r.out == "" {
		return nil
	}
	if err := r.trainer.Save(r.out); err != nil || !r.team.Leads() {
		return err
	}
	return writeFile(filepath.Join(r.out, plotName), func(w io.Writer) error { return plotLosses(w, r.trainer.Losses()) })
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
