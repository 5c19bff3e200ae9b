package train

import (
	"context"
	"math"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/scoria-ml/scoria/internal/comm"
	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"gonum.org/v1/gonum/floats"
)

// inTeam gives each rank a goroutine and an engine, and returns their trainers.
func inTeam(t *testing.T, device string, ranks int, spread bool, work func(Team, *oa.Engine) *Trainer) []*Trainer {
	trainers := make([]*Trainer, ranks)
	var group sync.WaitGroup
	for rank, c := range comm.NewLocal(ranks, comm.DefaultTimeout) {
		e := enginetest.Open(t, device, oa.WithThreads(1))
		group.Go(func() { trainers[rank] = work(Team{c, spread}, e) })
	}
	group.Wait()
	return trainers
}

// uneven divides evenly over no team here. Its gradients are clipped, and its biases move.
var uneven = Config{
	Layers: 2, Width: 16, Heads: 2, Context: 12, Experts: 3, TopK: 2, Hidden: 8,
	Batch: 3, Steps: 20, Rate: 0.05, Seed: 7, Precision: F32,
}

func TestATeamFollowsOneProcess(t *testing.T) {
	text, alone := foxText(t), trained(t, enginetest.Open(t, "cpu"), uneven, false, uneven.Steps)
	want := must(alone.Validate(context.Background()))
	for name, c := range map[string]struct {
		device        string
		ranks         int
		spread, eager bool
	}{
		"data":                    {"cpu", 2, false, false},
		"data eagerly":            {"cpu", 2, false, true},
		"experts":                 {"cpu", 2, true, false},
		"experts eagerly":         {"cpu", 2, true, true},
		"more ranks than windows": {"cpu", 4, false, false},
		"more ranks than experts": {"cpu", 5, true, false},
		"vulkan":                  {"vulkan", 2, true, false},
	} {
		t.Run(name, func(t *testing.T) {
			trainers := inTeam(t, c.device, c.ranks, c.spread, func(team Team, e *oa.Engine) *Trainer {
				trainer := must(team.New(e, uneven, text))
				trainer.Eager = c.eager
				advance(trainer, uneven.Steps)
				got := must(trainer.Validate(context.Background()))
				if math.Abs(got.Loss-want.Loss) > 1e-3 || !floats.EqualApprox(slices.Concat(got.Load...), slices.Concat(want.Load...), 1e-2) {
					t.Errorf("validation gives %v, want %v", got, want)
				}
				return trainer
			})
			for _, trainer := range trainers {
				expectLosses(t, trainer, alone, 1e-3)
				for _, name := range []string{"head.weight", "blocks.1.moe.bias"} {
					if !slices.Equal(must(trainer.State()[name].Bytes()), must(trainers[0].State()[name].Bytes())) {
						t.Errorf("the ranks' %s differ", name)
					}
				}
			}
			if got, want := must(trainers[0].blocks[0].moe.Bias.ReadF32()), must(alone.blocks[0].moe.Bias.ReadF32()); !slices.Equal(got, want) {
				t.Errorf("the routing bias is %v, want %v", got, want)
			}
		})
	}
}

func TestATeamResumesToTheSameBits(t *testing.T) {
	// With these sizes, experts move within a few steps.
	text, c := foxText(t), small
	c.Experts, c.Batch = 7, 24
	for _, spread := range []bool{false, true} {
		dir := t.TempDir()
		straight := inTeam(t, "cpu", 3, spread, func(team Team, e *oa.Engine) *Trainer {
			trainer := must(team.New(e, c, text))
			advance(trainer, 4)
			if spread && slices.IsSorted(trainer.blocks[0].shard.traffic.placed) && slices.IsSorted(trainer.blocks[1].shard.traffic.placed) {
				t.Error("no expert has moved")
			}
			if err := trainer.Save(dir); err != nil {
				t.Error(err)
			}
			advance(trainer, 4)
			return trainer
		})
		resumed := inTeam(t, "cpu", 3, spread, func(team Team, e *oa.Engine) *Trainer {
			trainer := must(team.Resume(e, must(Open(dir)), c.Steps, text))
			advance(trainer, 4)
			return trainer
		})
		expectLosses(t, resumed[0], straight[0], 0)
	}
}

func TestTradesEvenOutTheRanks(t *testing.T) {
	for _, c := range []struct {
		ranks int
		loads []int
		want  []trade
	}{
		{2, []int{900, 1000, 50, 0}, []trade{{[2]int{0, 1}, [2]int{0, 3}}}},
		{2, []int{510, 500, 495, 495}, nil}, // noise
		{2, []int{2000, 0, 0, 0}, nil},      // nothing helps
		{4, []int{0, 0, 400, 400, 0, 10, 900, 900}, []trade{{[2]int{3, 0}, [2]int{6, 0}}, {[2]int{1, 2}, [2]int{2, 4}}}},
		{4, []int{900, 0}, nil},
	} {
		if got := (Team{Comm: comm.NewLocal(c.ranks, time.Second)[0]}).tradesFor(c.loads); !slices.Equal(got, c.want) {
			t.Errorf("loads %v give %v, want %v", c.loads, got, c.want)
		}
	}
}

func TestSpreadExpertsKeepNothingBetweenSteps(t *testing.T) {
	text := foxText(t)
	inTeam(t, "cpu", 2, true, func(team Team, e *oa.Engine) *Trainer {
		trainer := must(team.New(e, small, text))
		advance(trainer, 2)
		before := e.Stats().LiveBytes
		advance(trainer, 5)
		must(trainer.Validate(context.Background()))
		if after := e.Stats().LiveBytes; after > before {
			t.Errorf("the live bytes grew from %d to %d", before, after)
		}
		return trainer
	})
}
