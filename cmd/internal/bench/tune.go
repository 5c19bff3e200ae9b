package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"github.com/scoria-ml/scoria/oa"
)

const tuningVariable = "SCORIA_VULKAN_TUNING"

// Two answers may differ by a few roundings of their dtype.
const (
	f16Slack  = 2e-3
	bf16Slack = 8 * f16Slack
)

// A knob is one setting of the Vulkan back end, with the workloads that it bears on. Its first value is the plainest.
type knob struct {
	name      string
	values    []string
	slack     float64
	workloads []Workload
}

func knobs(side int) []knob {
	rows := []int{side, side}
	// The second has the other orientation and ragged edges, so that a variant shows its answers there too.
	narrow := func(dtype oa.DType) []Workload {
		return []Workload{narrowGemm(dtype, side, side, side, false), narrowGemm(dtype, side/2+8, side/2+8, side/2+3, true)}
	}
	return []knob{
		{
			"vectors", []string{"0", "1"}, f16Slack,
			[]Workload{gemm(side/2, side/2, side/2), gemm(1, side, side), softmax(-1, rows...), chain(side * side)},
		},
		{
			"tile", []string{"32x32x16", "64x64x16", "128x64x16", "128x128x8", "128x128x16"}, f16Slack,
			[]Workload{gemm(side, side, side), gemmStored(side, side, side/4, true, true)},
		},
		{"lean", []string{"0", "1"}, f16Slack, []Workload{gemm(side, side, side), gemm(side/8, side/8, side/2)}},
		{"matrices", []string{"off", "64x64x32", "128x128x32", "128x256x32"}, f16Slack, narrow(oa.F16)},
		{"coopmat2", []string{"off", "64x64x64", "128x128x64", "128x256x64"}, f16Slack, narrow(oa.F16)},
		{"bfloat16", []string{"0", "1"}, bf16Slack, narrow(oa.BF16)},
		{
			"split", []string{"16384", "1024", "256", "64"}, f16Slack,
			[]Workload{gemm(side/32, side/32, 2*side), gemm(32, side/2, side/4), gemmStored(1, side, side, false, true)},
		},
	}
}

// Tuner times the variants of the Vulkan back end on one device.
type Tuner struct {
	Open   func(...oa.Option) (*oa.Engine, error)
	Budget time.Duration // for one workload under one variant
	// Report gets each variant's geometric mean time, or the reason why it is out.
	Report func(setting string, seconds float64, err error)
}

// Run settles one setting after another, and returns the winners as SCORIA_VULKAN_TUNING would list them. It sets that
// variable as it goes, so nothing else in the process may open an engine meanwhile.
func (t Tuner) Run(ctx context.Context, device oa.Device) (settings string, err error) {
	side := 4096
	if !device.IsGPU() {
		side = 128 // a software driver would take hours
	}
	before := os.Getenv(tuningVariable)
	defer func() { err = errors.Join(err, os.Setenv(tuningVariable, before)) }()
	var winners []string
	for _, k := range knobs(side) {
		winner, err := t.settle(ctx, k, strings.Join(winners, ","))
		if err != nil {
			return "", err
		}
		winners = append(winners, winner)
	}
	return strings.Join(winners, ","), nil
}

// settle returns the fastest of the values that give the same answers as the first.
func (t Tuner) settle(ctx context.Context, k knob, settled string) (winner string, err error) {
	answers := make([][]float32, len(k.workloads))
	best := math.Inf(1)
	for i, value := range k.values {
		setting := k.name + "=" + value
		if err := os.Setenv(tuningVariable, settled+","+setting); err != nil {
			return "", err
		}
		seconds, err := t.try(ctx, k, answers)
		if err != nil && (i == 0 || ctx.Err() != nil) {
			return "", fmt.Errorf("%s: %w", setting, err)
		}
		t.Report(setting, seconds, err)
		if err == nil && seconds < best {
			winner, best = setting, seconds
		}
	}
	return winner, nil
}

// try fills in the answers that are missing, and checks the others.
func (t Tuner) try(ctx context.Context, k knob, answers [][]float32) (seconds float64, err error) {
	e, err := t.Open()
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, e.Close()) }()
	seconds = 1
	for i, w := range k.workloads {
		in, err := w.Open(ctx, e)
		if err != nil {
			return 0, err
		}
		answer, err := in.Answer()
		if err = errors.Join(err, in.Close()); err != nil {
			return 0, err
		}
		if answers[i] == nil {
			answers[i] = answer
		}
		if !agree(answer, answers[i], k.slack) {
			return 0, fmt.Errorf("its answer differs: %s", w.Summary)
		}
		r, err := w.Measure(ctx, e, t.Budget)
		if err != nil {
			return 0, err
		}
		seconds *= math.Pow(r.Seconds, 1/float64(len(k.workloads)))
	}
	return seconds, nil
}

// agree allows each value the slack, relative to itself and to the typical value.
func agree(got, want []float32, slack float64) bool {
	squares := 0.0
	for _, x := range want {
		squares += float64(x) * float64(x)
	}
	typical := math.Sqrt(squares / float64(len(want)))
	for i, x := range want {
		if near := math.Abs(float64(got[i]-x)) <= slack*(math.Abs(float64(x))+typical); !near {
			return false
		}
	}
	return true
}
