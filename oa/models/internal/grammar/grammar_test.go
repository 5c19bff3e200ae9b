package grammar

import (
	"errors"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
)

// The token of no bytes is special, and the last one ends a text.
var texts = []string{"a", "b", "<", ">", "ab", "aab", "<a>", "a>b", "b<", ">ab", "", "$"}

const marker, special, end = 6, 10, 11

func parserOf(r *Rule, notFirst ...int32) *Parser {
	return NewParser(r, NewVocabulary(slices.Clone(texts), []int32{end}, notFirst))
}

func allowedAfter(p *Parser, ids ...int32) (allowed []int32) {
	m := enginetest.Must(p.Start())
	for _, id := range ids {
		enginetest.Must(0, m.Advance(id))
	}
	bits := enginetest.Must(m.Allowed())[0]
	for id := range int32(len(texts)) {
		if bits>>id&1 != 0 {
			allowed = append(allowed, id)
		}
	}
	return allowed
}

func TestRulesMatchWhatTheirExpressionsDo(t *testing.T) {
	a, b := Literal("a"), Literal("b")
	for expression, rule := range map[string]*Rule{
		`(a|ab){2,3}b?`: Sequence(Repeat(Literals("a", "ab"), 2, 3), Optional(b)),
		`(a?b?)*<`:      Sequence(Repeat(Sequence(Optional(a), Optional(b)), 0, Unbounded), Literal("<")),
		`a{2,}|b`:       Choice(Repeat(a, 2, Unbounded), Sequence(a, Choice()), b),
		`[b<>]*a>`:      Sequence(TextWithout("a"), Literal("a>")),
	} {
		p, reference := parserOf(rule), regexp.MustCompile("^("+expression+")$")
		for all, i := []string{""}, 0; len(all[i]) < 6; i++ {
			m := enginetest.Must(p.Start())
			if got := m.AdvanceBytes(all[i]) == nil && m.Complete(); got != reference.MatchString(all[i]) {
				t.Fatalf("%s matches %q: %t", expression, all[i], got)
			}
			all = append(all, all[i]+"a", all[i]+"b", all[i]+"<", all[i]+">")
		}
	}
}

func TestFreeTextEndsAtItsFirstTrigger(t *testing.T) {
	p := parserOf(Sequence(TextWithout("<a>", "aaab"), Optional(Literal("<a>b"))))
	var walks sync.WaitGroup
	for seed := range uint64(4) {
		walks.Go(func() {
			random := rand.New(rand.NewPCG(seed, 1))
			for range 40 {
				var ids []int32
				for text := ""; len(ids) < 8; {
					var want []int32
					for id, bytes := range texts[:special] {
						if before, after, _ := strings.Cut(text+bytes, "<a>"); !strings.Contains(before, "aaab") && strings.HasPrefix("b", after) {
							want = append(want, int32(id))
						}
					}
					if got := slices.DeleteFunc(allowedAfter(p, ids...), func(id int32) bool { return id == end }); !slices.Equal(got, want) {
						t.Errorf("after %q: got %v, want %v", text, got, want)
					}
					if len(want) == 0 {
						break
					}
					ids = append(ids, want[random.IntN(len(want))])
					text += texts[ids[len(ids)-1]]
				}
			}
		})
	}
	walks.Wait()
}

func TestADecisiveLiteralEndsOtherReadings(t *testing.T) {
	const a, b, open, ab, aab, aCloseB = 0, 1, 2, 4, 5, 7
	p := parserOf(Choice(TextWithout(), Sequence(Decisive("<<<a"), Literal("b"))))
	if got := allowedAfter(p, open, open, open); !slices.Contains(got, ab) || !slices.Contains(got, b) || slices.Contains(got, aab) || slices.Contains(got, aCloseB) {
		t.Errorf("before its last byte: got %v", got)
	}
	if got := allowedAfter(p, open, open, open, a); !slices.Equal(got, []int32{b}) {
		t.Errorf("after it: got %v", got)
	}
}

func TestTokensThatARuleNames(t *testing.T) {
	p := parserOf(Sequence(TextWithout(), Token(special), Literal("<a>"), Optional(Token(marker))), 1)
	for _, c := range []struct{ after, want []int32 }{
		{nil, []int32{0, 2, 3, 4, 5, 7, 8, 9, special}},
		{[]int32{0}, []int32{0, 1, 2, 3, 4, 5, 7, 8, 9, special}},
		{[]int32{special}, []int32{2}},
		{[]int32{special, 2, 0, 3}, []int32{marker, end}},
		{[]int32{special, 2, 0, 3, marker}, []int32{end}},
	} {
		if got := allowedAfter(p, c.after...); !slices.Equal(got, c.want) {
			t.Errorf("after %v: got %v, want %v", c.after, got, c.want)
		}
	}
	for _, id := range []int32{marker, end, -1, 99} {
		if enginetest.Must(p.Start()).Advance(id) == nil {
			t.Errorf("%d is taken first", id)
		}
	}
}

func TestAVocabularyThatCannotSpellTheTextIsAnError(t *testing.T) {
	if _, err := enginetest.Must(parserOf(Literal("c")).Start()).Allowed(); !errors.Is(err, oa.ErrUnsupported) {
		t.Errorf("got %v", err)
	}
}

func TestWorkForATokenIsLimited(t *testing.T) {
	m := enginetest.Must(parserOf(Sequence(Literal("a"), Repeat(Optional(Literal("b")), 0, 1<<30))).Start())
	m.budget = stepsPerToken
	if err := m.Advance(0); !errors.Is(err, errComplex) {
		t.Errorf("got %v", err)
	}
}

func TestAParserForgetsWhenItIsFullAndItsMatchersGoOn(t *testing.T) {
	const count = 30000
	p := parserOf(Sequence(Repeat(Literal("b"), count, count), Literal("<")))
	m := enginetest.Must(p.Start())
	for range count {
		enginetest.Must(m.Allowed())
		enginetest.Must(0, m.Advance(1))
	}
	if allowed := enginetest.Must(m.Allowed())[0]; allowed != 1<<2 || p.Bytes() > mostParserBytes+8192 {
		t.Errorf("it allows %b and holds %d bytes", allowed, p.Bytes())
	}
}
