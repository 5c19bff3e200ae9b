package jinja

import (
	"sort"
	"strings"
)

// Text is a string that knows which of its bytes came from outside the template.
type Text struct {
	String string
	Quoted [][2]int // their ranges, in order, none empty or touching another
}

// Own is text that counts as the template's.
func Own(s string) Text { return Text{String: s} }

// Quote is text from outside.
func Quote(s string) Text {
	if s == "" {
		return Text{}
	}
	return Text{s, [][2]int{{0, len(s)}}}
}

// Join puts texts end to end.
func Join(texts ...Text) Text {
	var b builder
	for _, t := range texts {
		b.append(t)
	}
	return b.text()
}

// Slice returns the bytes from start up to end.
func (t Text) Slice(start, end int) Text {
	part := Own(t.String[start:end])
	if start == end {
		return part
	}
	for _, span := range t.Quoted[sort.Search(len(t.Quoted), func(i int) bool { return t.Quoted[i][1] > start }):] {
		if span[0] >= end {
			break
		}
		part.Quoted = append(part.Quoted, [2]int{max(span[0], start) - start, min(span[1], end) - start})
	}
	return part
}

// derive is for a string made from t in a way that loses the place of its bytes. If any was quoted, all are.
func (t Text) derive(s string) Text {
	if len(t.Quoted) > 0 {
		return Quote(s)
	}
	return Own(s)
}

type builder struct {
	run    *run
	bytes  strings.Builder
	quoted [][2]int
}

func (r *run) builder() *builder { return &builder{run: r} }

func checkLength(n int) {
	if n > MaxTextBytes {
		fail("a text is %w of %d bytes", ErrLimit, MaxTextBytes)
	}
}

func (b *builder) write(t Text) {
	checkLength(b.bytes.Len() + len(t.String))
	b.run.spend(1 + len(t.Quoted) + len(t.String)/bytesPerStep)
	b.append(t)
}

func (b *builder) own(s string) { b.write(Own(s)) }

func (b *builder) append(t Text) {
	at := b.bytes.Len()
	b.bytes.WriteString(t.String)
	for _, span := range t.Quoted {
		if last := len(b.quoted) - 1; last >= 0 && b.quoted[last][1] == at+span[0] {
			b.quoted[last][1] = at + span[1]
		} else {
			b.quoted = append(b.quoted, [2]int{at + span[0], at + span[1]})
		}
	}
}

func (b *builder) text() Text { return Text{b.bytes.String(), b.quoted} }

func (r *run) concat(left, right Text) Text {
	b := r.builder()
	b.bytes.Grow(min(len(left.String)+len(right.String), MaxTextBytes))
	b.write(left)
	b.write(right)
	return b.text()
}
