package oa

import (
	"slices"
	"strings"
)

// An axis of an equation has a label. Those under an ellipsis come first, aligned at the end as in broadcasting, and then
// the letters in the order of an implicit result.
const (
	einsumLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	firstLetter   = 8
	labelCount    = firstLetter + len(einsumLetters)
)

// labelSet has a bit for each label.
type labelSet uint64

func setOf(labels []int) (set labelSet) {
	for _, label := range labels {
		set |= 1 << label
	}
	return set
}

func (s labelSet) has(label int) bool { return s>>label&1 != 0 }

type equation struct {
	operands [][]int
	result   []int
	extents  [labelCount]int
}

// parseEquation returns a refusal unless the text fits the operands.
func parseEquation(text string, operands []*Matrix) (q equation, refusal *Matrix) {
	left, right, explicit := strings.Cut(strings.Join(strings.Fields(text), ""), "->")
	if count := strings.Count(left, ",") + 1; count != len(operands) {
		return q, refuse(ErrArgument, "the equation is for %d operands, got %d", count, len(operands))
	}
	var uses [labelCount]int
	widest := 0
	for i, term := range strings.Split(left, ",") {
		shape := operands[i].Shape()
		hidden := max(len(shape)-(len(term)-len("...")), 0)
		labels, valid := parseLabels(term, hidden)
		if !valid {
			return q, refuse(ErrArgument, "an operand's term must be letters and at most one ellipsis, got %.40q", term)
		}
		if len(labels) != len(shape) {
			return q, refuse(ErrShape, "the term %.40q does not fit operand %d, of shape %v", term, i, shape)
		}
		if strings.Contains(term, "...") {
			widest = max(widest, hidden)
		}
		for axis, label := range labels {
			known, extent := q.extents[label], shape[axis]
			if shape[slices.Index(labels, label)] != extent || uses[label] > 0 && extent != known && extent != 1 && known != 1 {
				return q, refuse(ErrShape, "axis %d of operand %d, %q of shape %v, differs from another of its label", axis, i, term, shape)
			}
			if uses[label] == 0 || known == 1 {
				q.extents[label] = extent
			}
			uses[label]++
		}
		q.operands = append(q.operands, labels)
	}
	if !explicit {
		right = "..."
		for i, letter := range einsumLetters {
			if uses[firstLetter+i] == 1 {
				right += string(letter)
			}
		}
	}
	result, valid := parseLabels(right, widest)
	for axis, label := range result {
		valid = valid && uses[label] > 0 && slices.Index(result, label) == axis
	}
	if q.result = result; !valid {
		return q, refuse(ErrArgument, "the result's term must be distinct letters of the operands and at most one ellipsis, got %.40q", right)
	}
	return q, nil
}

// parseLabels reads a term, whose ellipsis stands for that many axes.
func parseLabels(term string, hidden int) (labels []int, valid bool) {
	ellipsis := strings.Index(term, "...")
	for i := 0; i < len(term); i++ {
		if i == ellipsis {
			for label := firstLetter - hidden; label < firstLetter; label++ {
				labels = append(labels, label)
			}
			i += len("...") - 1
			continue
		}
		letter := strings.IndexByte(einsumLetters, term[i])
		if letter < 0 {
			return nil, false
		}
		labels = append(labels, firstLetter+letter)
	}
	return labels, true
}
