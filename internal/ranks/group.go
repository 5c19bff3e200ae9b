// Package ranks is what the processes of a data-parallel run do together.
package ranks

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/comm"
	"github.com/scoria-ml/scoria/internal/tensor"
)

// Group is ranks that all make the same calls on it. The zero value is a lone process.
type Group struct{ Comm comm.Comm }

// Size returns the number of ranks.
func (g Group) Size() int {
	if g.Comm == nil {
		return 1
	}
	return g.Comm.Size()
}

// Rank returns this one's number.
func (g Group) Rank() int {
	if g.Comm == nil {
		return 0
	}
	return g.Comm.Rank()
}

// Leads reports whether this is the rank that prints and writes files.
func (g Group) Leads() bool { return g.Rank() == 0 }

// ShareOf returns a rank's range of that many things. The ranges differ in length by one at most, and may be empty.
func (g Group) ShareOf(rank, count int) (first, end int) {
	return rank * count / g.Size(), (rank + 1) * count / g.Size()
}

// AnyOfEach reports, for each condition, whether it holds on any rank.
func (g Group) AnyOfEach(conditions ...bool) ([]bool, error) {
	votes, holds := make([]float64, len(conditions)), make([]bool, len(conditions))
	for i, condition := range conditions {
		votes[i] = float64(tensor.Flag(condition))
	}
	err := g.Add("deciding whether to go on", votes)
	for i, count := range votes {
		holds[i] = count > 0
	}
	return holds, err
}

// Add replaces the values with their sums over the ranks.
func (g Group) Add(doing string, values []float64) error {
	if g.Size() == 1 {
		return nil
	}
	data := tensor.AsBytes(values)
	return g.addBytes(doing, data, data, abi.F64)
}

func (g Group) addBytes(doing string, dst, src []byte, dtype abi.DType) error {
	if err := comm.Agree(g.Comm, comm.Call{Name: doing, DType: dtype, Shape: []int{len(src) / dtype.Size()}}); err != nil {
		return err
	}
	return g.Comm.AllReduce(dst, src, dtype, abi.Add)
}

// AgreeOn waits for the other ranks, and checks that they are doing the same with the same settings.
func (g Group) AgreeOn(doing string, settings ...string) error {
	if g.Size() == 1 {
		return nil
	}
	return comm.Agree(g.Comm, comm.Call{Name: doing, Settings: strings.Join(settings, " ")})
}

// AgreeOnJob takes a struct whose JSON names are those of flags. It compares one at a time, so that an error names the one
// that differs.
func (g Group) AgreeOnJob(job any) error {
	settings := map[string]json.RawMessage{}
	encoded, err := json.Marshal(job)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(encoded, &settings); err != nil {
		return err
	}
	for _, flag := range slices.Sorted(maps.Keys(settings)) {
		if err := g.AgreeOn("starting", "--"+flag, strings.Trim(string(settings[flag]), `"`)); err != nil {
			return err
		}
	}
	return nil
}
