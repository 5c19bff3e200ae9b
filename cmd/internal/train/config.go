// Package train is the job behind `scoria train`: a byte-level mixture-of-experts transformer, its training loop and its
// checkpoints. One process needs only Scoria's public API, and a Team of several adds host steps and a comm.Comm.
package train

import (
	"errors"
	"fmt"
	"math"
)

// The parts of the recipe that have no flag.
const (
	vocabulary   = 256
	normEpsilon  = 1e-5
	ropeBase     = 10000
	balanceGamma = 1e-3
	warmUpSteps  = 30
	clipLimit    = 1
)

// Config is all that decides a run, beside its text. A checkpoint stores it, and its JSON names are those of the flags.
type Config struct {
	Layers  int     `json:"layers"`
	Width   int     `json:"width"`
	Heads   int     `json:"heads"`
	Context int     `json:"context"`
	Experts int     `json:"experts"`
	TopK    int     `json:"top-k"`
	Hidden  int     `json:"hidden"`
	Batch   int     `json:"batch"`
	Steps   int     `json:"steps"`
	Dropout float64 `json:"dropout"`
	Rate    float64 `json:"rate"`
	Seed    uint64  `json:"seed"`
	// Checkpoints before version 3 have none, and their checksums must still hold.
	Precision Precision `json:"precision,omitempty"`
}

// DefaultConfig returns the job that `scoria train` runs without flags.
func DefaultConfig() Config {
	return Config{
		Layers: 4, Width: 128, Heads: 4, Context: 128, Experts: 8, TopK: 2, Hidden: 256,
		Batch: 16, Steps: 300, Dropout: 0.1, Rate: 3e-3, Seed: 1, Precision: F32,
	}
}

// Check returns an error that names the first flag with a meaningless value.
func (c Config) Check() error {
	for _, size := range []struct {
		flag        string
		value, most int
	}{
		{"layers", c.Layers, 1 << 10}, {"width", c.Width, 1 << 16}, {"heads", c.Heads, 1 << 15},
		{"context", c.Context, 1 << 20}, {"experts", c.Experts, 1 << 16}, {"top-k", c.TopK, c.Experts},
		{"hidden", c.Hidden, 1 << 20}, {"batch", c.Batch, 1 << 20}, {"steps", c.Steps, 1e8},
	} {
		if size.value < 1 || size.value > size.most {
			return fmt.Errorf("--%s must lie in 1..%d, got %d", size.flag, size.most, size.value)
		}
	}
	switch {
	case c.Width%(2*c.Heads) != 0:
		return fmt.Errorf("--width %d must be a multiple of twice --heads %d, since RoPE pairs a head's features", c.Width, c.Heads)
	case !(c.Dropout >= 0 && float32(c.Dropout) < 1):
		return fmt.Errorf("--dropout must lie in [0, 1), got %v", c.Dropout)
	case !(c.Rate > 0 && c.Rate < math.MaxFloat32):
		return fmt.Errorf("--rate must be positive and finite, got %v", c.Rate)
	case c.largestTensor() > math.MaxInt32:
		return errors.New("these sizes need a tensor of more than 2^31-1 elements: lower --batch, --context, --width, --hidden or --experts")
	}
	return c.Precision.check()
}

// Tokens returns the number of tokens in one step.
func (c Config) Tokens() int { return c.Batch * c.Context }

// Sizes are multiplied as floats, which cannot overflow.
func product(sizes ...int) float64 {
	total := 1.0
	for _, size := range sizes {
		total *= float64(size)
	}
	return total
}

func (c Config) largestTensor() float64 {
	return max(product(3, c.Width, c.Width), product(2, c.Experts, c.Hidden, c.Width),
		product(c.Tokens(), max(3*c.Width, vocabulary, c.Experts, c.TopK*c.Width, 2*c.TopK*c.Hidden)))
}

// LeastBytes returns a lower bound on the memory that training needs: four floats for each weight, and the largest of
// the values that backward reads.
func (c Config) LeastBytes() float64 {
	weights := product(4, c.Width, c.Width) + product(3, c.Experts, c.Hidden, c.Width)
	saved := product(c.Tokens(), 6*c.Width+c.TopK*(c.Width+2*c.Hidden))
	return 4 * (float64(c.Layers)*(4*weights+saved) + product(c.Tokens(), vocabulary))
}

// rateAt returns the learning rate of a step, counted from 0: the lower of a linear warm-up and a cosine to a tenth.
func (c Config) rateAt(step int) float64 {
	return c.Rate * min(float64(step+1)/warmUpSteps, 0.55+0.45*math.Cos(math.Pi*float64(step)/float64(c.Steps)))
}
