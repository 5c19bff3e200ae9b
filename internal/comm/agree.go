package comm

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/scoria-ml/scoria/internal/abi"
)

// Call is what the ranks must agree on before they exchange data.
type Call struct {
	Name     string // "plax.AllReduce"
	DType    abi.DType
	Shape    []int
	Settings string // all else, as the user would say it: "combiner add, groups [[0 1] [2 3]]"
}

// A note is what a rank tells the others in Agree. It has a slot for each aspect of a call, and one for a failure.
const (
	slotBytes   = 80
	failureSlot = len(aspects)
	NoteBytes   = (failureSlot + 4) * slotBytes // what each rank sends
)

var aspects = [...]struct {
	name string
	kind error
}{{"collective", abi.ErrArgument}, {"dtype", abi.ErrDType}, {"shape", abi.ErrShape}, {"settings", abi.ErrArgument}}

// Agree waits until every rank has called it or [Settle]. If the ranks' calls differ, each gets the same error, which
// says who differs in what. The ranks are then still in step, so the group stays usable.
func Agree(c Comm, call Call) error { return meet(c, call, nil) }

// Settle ends a stretch of work of that name, in which this rank may have failed by itself. It returns the failure if
// there is one. The other ranks get [Aborted] of it from their next Agree or Settle, wherever they are, and the ranks are
// then in step again. So a rank that got an error from Agree must not go on to Settle.
func Settle(c Comm, name string, failure error) error {
	err := meet(c, Call{Name: name}, failure)
	if failure != nil {
		return failure
	}
	return err
}

// Aborted returns the error that the other ranks get when one fails.
func Aborted(rank int, cause string) error {
	return fmt.Errorf("%w: replica %d: %s", ErrAborted, rank, cause)
}

func meet(c Comm, call Call, failure error) error {
	mine, all := make([]byte, NoteBytes), make([]byte, c.Size()*NoteBytes)
	for slot, text := range [...]string{call.Name, call.DType.String(), fmt.Sprint(call.Shape), call.Settings} {
		fill(mine[slot*slotBytes:][:slotBytes], text)
	}
	if failure != nil {
		fill(mine[failureSlot*slotBytes:], "!"+failure.Error())
	}
	if err := c.AllGather(all, mine); err != nil {
		return fmt.Errorf("%s: %w", call.Name, err)
	}
	if failure == nil && bytes.Equal(all[NoteBytes:], all[:len(all)-NoteBytes]) {
		return nil
	}
	notes := slices.Collect(slices.Chunk(all, NoteBytes))
	for rank, note := range notes {
		if cause, failed := strings.CutPrefix(abi.Text(note[failureSlot*slotBytes:]), "!"); failed {
			return fmt.Errorf("%s: %w", call.Name, Aborted(rank, cause))
		}
	}
	for slot, aspect := range aspects {
		if views := differing(notes, slot); views != "" {
			return disagreement{fmt.Sprintf("%s: the replicas disagree on the %s: %s", call.Name, aspect.name, views), aspect.kind}
		}
	}
	return nil
}

// fill writes a text into a slot. One that is too long ends in a hash of the whole, so that a difference still shows.
func fill(slot []byte, text string) {
	if len(text) > len(slot) {
		digest := sha256.Sum256([]byte(text))
		tail := fmt.Sprintf("... (%x)", digest[:8])
		text = strings.ToValidUTF8(text[:len(slot)-len(tail)], "") + tail
	}
	copy(slot, text)
}

// differing says which ranks hold what in a slot, or nothing if all hold the same.
func differing(notes [][]byte, slot int) string {
	var values []string
	holders := map[string][]int{}
	for rank, note := range notes {
		value := abi.Text(note[slot*slotBytes:][:slotBytes])
		if holders[value] == nil {
			values = append(values, value)
		}
		holders[value] = append(holders[value], rank)
	}
	if len(values) == 1 {
		return ""
	}
	for i, value := range values {
		if ranks := holders[value]; len(ranks) == 1 {
			values[i] = fmt.Sprintf("replica %d has %s", ranks[0], value)
		} else {
			values[i] = fmt.Sprintf("replicas %v have %s", ranks, value)
		}
	}
	return strings.Join(values, "; ")
}

type disagreement struct {
	message string
	kind    error
}

func (d disagreement) Error() string { return d.message }
func (d disagreement) Unwrap() error { return d.kind }
