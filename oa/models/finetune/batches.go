package finetune

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
)

const (
	usualEpochs  = 3
	usualHeldOut = 0.05
	mostHeldOut  = 200 // by default
)

// Each use of the seed has a stream of its own. Those from firstEpoch on are the epochs'.
const (
	streamOfWeights = iota
	streamOfSplit
	firstEpoch
)

// shuffled is written out, since a run must resume in the same order under any version of Go.
func shuffled[T any](items []T, seed, stream uint64) []T {
	items = slices.Clone(items)
	random := rand.NewPCG(seed, stream)
	for i := len(items) - 1; i > 0; i-- {
		j := random.Uint64() % uint64(i+1)
		items[i], items[j] = items[j], items[i]
	}
	return items
}

// course is the examples in the order of training. A step's follow from the seed and its number alone.
type course struct {
	train, held []example
	perStep     int
	seed        uint64
	epoch       int
	order       []example // of that epoch
}

// newCourse also decides the settings that depend on the number of examples.
func newCourse(groups [][]example, c *config, epochs float64) (*course, error) {
	count := float64(len(groups))
	if c.Validation == undecided {
		c.Validation = min(math.Floor(usualHeldOut*count), mostHeldOut) / count
	}
	held := 0
	if c.Validation > 0 {
		held = max(int(math.Round(c.Validation*count)), 1)
	}
	if held >= len(groups) {
		return nil, refuse("a validation of %v leaves none of the %d examples to train on", c.Validation, len(groups))
	}
	groups = shuffled(groups, c.Seed, streamOfSplit)
	k := &course{train: slices.Concat(groups[held:]...), held: slices.Concat(groups[:held]...), seed: c.Seed}
	k.perStep = min(c.Batch*c.Accumulate, len(k.train))
	if c.Steps == 0 {
		c.Steps = int(min(math.Ceil(cmp.Or(epochs, usualEpochs)*float64(len(k.train))/float64(k.perStep)), maxSteps+1))
	}
	return k, c.Check()
}

func (k *course) examplesOf(step int) []example {
	examples := make([]example, k.perStep)
	for i := range examples {
		at := step*k.perStep + i
		if epoch := at / len(k.train); k.order == nil || epoch != k.epoch {
			k.epoch, k.order = epoch, shuffled(k.train, k.seed, firstEpoch+uint64(epoch))
		}
		examples[i] = k.order[at%len(k.train)]
	}
	return examples
}

func count(examples []example) (tokens, learned int) {
	for _, x := range examples {
		tokens, learned = tokens+len(x.ids), learned+x.learned
	}
	return tokens, learned
}

// pack divides examples into rows of at most room tokens, but for one that is longer by itself. The rows are about
// equally full, so that they share a plan and none is too short to be efficient.
func pack(examples []example, room int) (rows [][]example) {
	examples = slices.SortedStableFunc(slices.Values(examples), func(a, b example) int { return cmp.Compare(len(b.ids), len(a.ids)) })
	for len(examples) > 0 && len(examples[0].ids) >= room {
		rows, examples = append(rows, examples[:1]), examples[1:]
	}
	tokens, _ := count(examples)
	filled := make([]int, (tokens+room-1)/room)
	shared := make([][]example, len(filled))
	for _, x := range examples {
		emptiest := slices.Index(filled, slices.Min(filled))
		if filled[emptiest]+len(x.ids) > room {
			emptiest, filled, shared = len(filled), append(filled, 0), append(shared, nil)
		}
		filled[emptiest] += len(x.ids)
		shared[emptiest] = append(shared[emptiest], x)
	}
	return append(rows, shared...)
}

// rateAt is a linear warm-up over a twentieth of the run, under a cosine to a tenth of the peak.
func (c config) rateAt(step int) float64 {
	warmUp := math.Ceil(float64(c.Steps) / 20)
	return c.Rate * min(float64(step+1)/warmUp, 0.55+0.45*math.Cos(math.Pi*float64(step)/float64(c.Steps)))
}
