package models_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa/models"
)

type sample struct {
	Name     string  `json:"name" maxLength:"30"`
	Kind     string  `json:"kind" enum:"igneous,sedimentary,metamorphic"`
	Found    string  `json:"found" format:"date"`
	Hardness float64 `json:"hardness" minimum:"1" maximum:"10"`
	Note     string  `json:"note"`
}

func gapsOf(b *testing.B, m *models.Decoder, options models.GenerateOptions) (gaps []time.Duration) {
	var last time.Time
	for _, err := range m.Generate(b.Context(), "Rocks, as JSON:", options) {
		if err != nil {
			b.Error(err)
		} else if !last.IsZero() {
			gaps = append(gaps, time.Since(last))
		}
		last = time.Now()
	}
	return gaps
}

// BenchmarkFormat decodes with and without a format by turns, and compares the median times between tokens. It does not
// speculate, since what that gains depends on the text.
func BenchmarkFormat(b *testing.B) {
	const tokens = 32
	m := benchDecoder(b)
	format := enginetest.Must(models.FormatFor[[50]sample]())
	for _, streams := range []int{1, 16} {
		for _, temperature := range []float32{0, 0.8} {
			b.Run(fmt.Sprintf("streams=%d/temperature=%v", streams, temperature), func(b *testing.B) {
				var times [2][]time.Duration
				for b.Loop() {
					for i, options := range []models.GenerateOptions{{IgnoreEnd: true, NoSpeculation: true}, {Format: format, NoSpeculation: true}} {
						var calls sync.WaitGroup
						for seed := range uint64(streams) {
							options := options
							options.MaxTokens, options.Temperature, options.Seed = tokens, temperature, seed
							calls.Go(func() {
								if gaps := gapsOf(b, m, options); seed == 0 {
									times[i] = append(times[i], gaps...)
								}
							})
						}
						calls.Wait()
					}
				}
				median := func(all []time.Duration) float64 { return slices.Sorted(slices.Values(all))[len(all)/2].Seconds() }
				b.ReportMetric(float64(streams)/median(times[0]), "free-tokens/s")
				b.ReportMetric(100*(median(times[1])/median(times[0])-1), "%slower")
			})
		}
	}
}
