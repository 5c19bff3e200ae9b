package pattern

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/dlclark/regexp2"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa/models/internal/work"
)

func compile(source string, most int) (*Pattern, *Automaton, error) {
	budget := work.Budget(2 << 20)
	p, err := Parse(source, &budget)
	if err != nil {
		return nil, nil, err
	}
	a, err := Compile([]*Pattern{p}, most, &budget)
	return p, a, err
}

// No quantifier is lazy, since the reference never finishes one that matches nothing.
func randomExpression(random *rand.Rand, depth int) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var out strings.Builder
	for range 1 + random.IntN(3) {
		quantifier := pick("", "", "", "*", "+", "?", "{2}", "{1,2}", "{2,}", "{0,9}")
		switch kind := random.IntN(10); {
		case kind < 2 && depth > 0:
			fmt.Fprintf(&out, "(%s%s|%s)%s", pick("", "?:"), randomExpression(random, depth-1), randomExpression(random, depth-1), quantifier)
		case kind < 3 && depth > 0:
			fmt.Fprintf(&out, "(%s%s)", pick("?=", "?!"), randomExpression(random, depth-1))
		case kind < 5:
			out.WriteString(pick("^", "$", `\b`, `\B`, "(?<=a)", "(?<![a-])"))
		default:
			out.WriteString(pick("a", "b", "-", ".", "[ab]", "[^a]", `\w`, `\W`, `\x61`, `[\--a]`) + quantifier)
		}
	}
	return out.String()
}

func TestSameStringsAsABacktrackingEngine(t *testing.T) {
	const longest = 4
	texts := []string{""}
	for i := 0; len(texts[i]) < longest; i++ {
		texts = append(texts, texts[i]+"a", texts[i]+"b", texts[i]+"-")
	}
	random, compared := rand.New(rand.NewPCG(5, 6)), 0
	for i := range 400 {
		source := randomExpression(random, 2)
		if i%3 == 0 {
			source = "^" + source + "$"
		}
		p, a, err := compile(source, []int{longest, Unbounded}[i%2])
		if err != nil {
			continue
		}
		compared++
		budget, least := work.Budget(2<<20), i%longest
		reference, not := regexp2.MustCompile(source, regexp2.ECMAScript), enginetest.Must(Compile([]*Pattern{p.Not()}, longest, &budget))
		reference.MatchTimeout = 5 * time.Second
		some := false
		for _, text := range texts {
			want := enginetest.Must(reference.MatchString(text))
			if got := a.Matches(text) && p.Least <= len(text) && len(text) <= p.Most; got != want || not.Matches(text) == want {
				t.Fatalf("%s on %q gives %t and its negation %t, want %t", source, text, got, not.Matches(text), want)
			}
			some = some || len(text) >= least && a.Matches(text)
		}
		if fits := enginetest.Must(a.Lengths(least, longest, &budget)).Fits(a.Start, 0); some && !fits {
			t.Fatalf("%s is said to have no string of %d to %d characters", source, least, longest)
		}
	}
	if compared < 390 {
		t.Errorf("only %d expressions were taken", compared)
	}
}

func TestEscapes(t *testing.T) {
	for source, text := range map[string]string{
		`^\u00e9\u{1F600}\ud83d\ude00\cJ\0\/\-\.$`: "é😀😀\n\x00/-.", `^[\b\]+-\d]{4}$`: "\b]-7", `^a{b}]$`: "a{b}]", `^[^]$`: "\n", `^(\b|a)*?b+?$`: "aab",
		`^(?<name>\p{Lu})\P{L}\p{Script=Han}\p{Letter}$`: "É1字a",
	} {
		if _, a, err := compile(source, Unbounded); err != nil || !a.Matches(text) || a.Matches(text+"x") {
			t.Errorf("%s does not match just %q: %v", source, text, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	for source, cause := range map[string]string{
		`(a)\1`: "backreference", `(?<=ab)c`: "lookbehind", `(?i)a`: "(?i", `a**`: "nothing to repeat", `(a`: "not closed", `a)`: "closes nothing",
		`[a`: "not closed", `[z-a]`: "backwards", `a{3,2}`: "no count", `a{,2}`: "no count", `a\`: "ends with", `\p{Nope}`: "Nope", `\A`: `\A`,
		`[[:alpha:]]`: "[:alpha:]", `[a-\`: "ends with", strings.Repeat("(", 200): "nest",
		`^[ab]*a[ab]{30}$`: "too large", `((a{999}){999}){999}b`: "too large", `(){99999999999999999999}`: "too large",
	} {
		if _, _, err := compile(source, Unbounded); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.40s: got %v, want %q", source, err, cause)
		}
	}
}
