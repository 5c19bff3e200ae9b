package main

import (
	"image/color"
	"io"
	"path/filepath"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
)

// savePlot draws each step's loss, and any losses on held-out data, in a run's folder.
func savePlot(dir, unit string, losses []float32, heldOut plotter.XYs) error {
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
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = "Training loss", "step", unit
	p.Add(plotter.NewGrid(), line)
	if len(heldOut) > 0 {
		held, marks, err := plotter.NewLinePoints(heldOut)
		if err != nil {
			return err
		}
		held.Color = color.RGBA{R: 0x20, G: 0x60, B: 0xc0, A: 0xff}
		marks.Color = held.Color
		p.Add(held, marks)
		p.Title.Text, p.Legend.Top = "Loss", true
		p.Legend.Add("training", line)
		p.Legend.Add("validation", held, marks)
	}
	picture, err := p.WriterTo(8*vg.Inch, 4.5*vg.Inch, "png")
	if err != nil {
		return err
	}
	return writeFile(filepath.Join(dir, plotName), func(w io.Writer) error {
		_, err := picture.WriteTo(w)
		return err
	})
}
