package train

import (
	"context"
	"io"
	"unicode"

	"github.com/scoria-ml/scoria/oa"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

// Sampling says how to draw a passage. Temperature, TopK and TopP are those of oa.SampleLogits.
type Sampling struct {
	Tokens      int
	Temperature float32
	TopK        int
	TopP        float32
	Seed        uint64
}

// DefaultSampling returns the settings of the passage that ends a run.
func DefaultSampling() Sampling { return Sampling{Tokens: 256, Temperature: 0.8, TopP: 1, Seed: 1} }

// Sample writes a continuation of the prompt as it is drawn. An empty prompt stands for the start of a line.
func (m *Model) Sample(ctx context.Context, out io.Writer, prompt string, s Sampling) error {
	history := []byte(prompt)
	if prompt == "" {
		history = []byte{'\n'}
	}
	m.engine.SetRNGSeed(s.Seed)
	text := transform.NewWriter(out, runes.Map(printable))
	for range s.Tokens {
		if err := ctx.Err(); err != nil {
			return err
		}
		history = history[max(len(history)-m.config.Context, 0):]
		next, err := m.draw(history, s)
		if err != nil {
			return err
		}
		history = append(history, next)
		if _, err := text.Write([]byte{next}); err != nil {
			return err
		}
	}
	return text.Close()
}

// printable replaces what could drive a terminal, since a young model draws any byte. runes.Map replaces bad UTF-8.
func printable(r rune) rune {
	if unicode.IsControl(r) && r != '\n' && r != '\r' && r != '\t' {
		return unicode.ReplacementChar
	}
	return r
}

func (m *Model) draw(history []byte, s Sampling) (byte, error) {
	var next float64
	err := inference(func() error {
		tokens, err := oa.FromSlice(m.engine, []int{1, len(history)}, history)
		if err != nil {
			return err
		}
		logits, _ := m.forward(tokens, 0)
		last := logits.Narrow(1, len(history)-1, len(history)).Reshape(vocabulary)
		next, err = last.SampleLogits(s.Temperature, s.TopK, s.TopP, 0).Item()
		return err
	})
	return byte(next), err
}
