package train

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/comm"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// Team is the ranks that train one model, each on its share of every batch. They all make the same calls on their
// trainers. The zero value is a lone process.
type Team struct {
	Comm comm.Comm
	// ExpertParallel gives each rank a share of the experts, where otherwise each has a copy of all.
	ExpertParallel bool
}

// Size returns the number of ranks.
func (team Team) Size() int {
	if team.Comm == nil {
		return 1
	}
	return team.Comm.Size()
}

func (team Team) rank() int {
	if team.Comm == nil {
		return 0
	}
	return team.Comm.Rank()
}

// Leads reports whether this is the rank that prints and writes files.
func (team Team) Leads() bool { return team.rank() == 0 }

// shareOf returns a rank's range of that many things. The ranges differ in length by one at most, and may be empty.
func (team Team) shareOf(rank, count int) (first, end int) {
	return rank * count / team.Size(), (rank + 1) * count / team.Size()
}

func (team Team) share(count int) (first, end int) { return team.shareOf(team.rank(), count) }

func (team Team) spreadsExperts() bool { return team.ExpertParallel && team.Size() > 1 }

// spreads reports whether each rank holds only its experts' part of the weights, or optimiser state, of that name.
func (team Team) spreads(name string) bool {
	return team.spreadsExperts() && !strings.HasPrefix(name, "optimizer.steps.") &&
		(strings.HasSuffix(name, ".moe.up") || strings.HasSuffix(name, ".moe.down"))
}

// LeastBytes returns a lower bound on the memory that this rank needs.
func (team Team) LeastBytes(c Config) float64 {
	c.Batch /= team.Size()
	if team.spreadsExperts() {
		c.Experts /= team.Size()
	}
	return c.LeastBytes()
}

// Any reports whether the condition holds on any rank.
func (team Team) Any(condition bool) (bool, error) {
	holds, err := team.AnyOfEach(condition)
	return holds[0], err
}

// AnyOfEach is Any for several conditions, in one meeting.
func (team Team) AnyOfEach(conditions ...bool) ([]bool, error) {
	votes, holds := make([]float64, len(conditions)), make([]bool, len(conditions))
	for i, condition := range conditions {
		votes[i] = float64(tensor.Flag(condition))
	}
	err := team.add("deciding whether to go on", votes)
	for i, count := range votes {
		holds[i] = count > 0
	}
	return holds, err
}

// add replaces the values with their sums over the ranks.
func (team Team) add(doing string, values []float64) error {
	if team.Size() == 1 {
		return nil
	}
	data := tensor.AsBytes(values)
	return team.addBytes(doing, data, data, abi.F64)
}

func (team Team) addBytes(doing string, dst, src []byte, dtype abi.DType) error {
	if err := comm.Agree(team.Comm, comm.Call{Name: doing, DType: dtype, Shape: []int{len(src) / dtype.Size()}}); err != nil {
		return err
	}
	return team.Comm.AllReduce(dst, src, dtype, abi.Add)
}

// agreeOn waits for the other ranks, and checks that they are doing the same with the same settings.
func (team Team) agreeOn(doing string, settings ...string) error {
	if team.Size() == 1 {
		return nil
	}
	return comm.Agree(team.Comm, comm.Call{Name: doing, Settings: strings.Join(settings, " ")})
}

// agreeOnJob compares one setting at a time, so that an error names the one that differs.
func (team Team) agreeOnJob(c Config, text *Text) error {
	if err := c.Check(); err != nil {
		return err
	}
	settings := map[string]json.RawMessage{}
	encoded, err := json.Marshal(struct {
		Config
		ExpertParallel bool   `json:"expert-parallel"`
		Text           string `json:"text"`
	}{c, team.ExpertParallel, "with SHA-256 " + text.source.SHA256[:16]})
	if err != nil {
		return err
	}
	if err := json.Unmarshal(encoded, &settings); err != nil {
		return err
	}
	for _, flag := range slices.Sorted(maps.Keys(settings)) {
		if err := team.agreeOn("starting", "--"+flag, strings.Trim(string(settings[flag]), `"`)); err != nil {
			return err
		}
	}
	return nil
}
