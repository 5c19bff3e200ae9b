// Package stoptext finds stop strings in a text that is still growing.
package stoptext

import (
	"slices"
	"strings"
)

// Stopper ends a growing text before its first stop string. It holds back what may turn out to be the start of one.
//
// A special token adds nothing to the text, yet a stop string may spell it. Such a token is held as a mark of bytes that
// no UTF-8 has, so that only a whole one matches.
type Stopper struct {
	stops []string // each twice: as it is given, and then with marks
	marks map[string]string
	held  string
}

// New starts a text.
func New(stops []string) *Stopper {
	return &Stopper{stops: slices.Concat(stops, stops), marks: map[string]string{}}
}

// Mark returns what stands for a special token in the text, which is nothing unless a stop string spells it.
func (s *Stopper) Mark(spelling string) string {
	marked := s.stops[len(s.stops)/2:]
	for i, stop := range marked {
		if spelling != "" && strings.Contains(stop, spelling) {
			if s.marks[spelling] == "" {
				s.marks[spelling] = "\xfd" + strings.Repeat("\xfe", len(s.marks)) + "\xff"
			}
			marked[i] = strings.ReplaceAll(stop, spelling, s.marks[spelling])
		}
	}
	return s.marks[spelling]
}

func withoutMarks(text string) string { return strings.ToValidUTF8(text, "") }

// Next takes more text, and returns what is now certain to come before any stop string.
func (s *Stopper) Next(text string, last bool) (certain string, stopped bool) {
	text = s.held + text
	end := len(text)
	for _, stop := range s.stops {
		if at := strings.Index(text, stop); at >= 0 {
			end, stopped = min(end, at), true
		}
	}
	if stopped || last {
		s.held = ""
		return withoutMarks(text[:end]), stopped
	}
	for _, stop := range s.stops {
		for at := max(0, len(text)-len(stop)); at < end; at++ {
			if strings.HasPrefix(stop, text[at:]) {
				end = at
			}
		}
	}
	s.held = text[end:]
	return withoutMarks(text[:end]), false
}
