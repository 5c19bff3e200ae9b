// Package text has ONNX's operators on strings and their n-grams. No device holds strings, so they run on the host.
package text

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/dev"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

// These bound what one node makes: the elements of a tensor, and the bytes of new strings.
const mostElements, mostBytes = 1 << 26, 1 << 30

func init() {
	one := run.Count{1, 1}
	run.Register(
		run.Op{Name: "StringConcat", Since: 20, Inputs: run.Count{2, 2}, Build: func(*run.Node) run.Kernel { return stringConcat }},
		run.Op{Name: "StringSplit", Since: 20, Inputs: one, Outputs: 2, Build: stringSplit},
		run.Op{Name: "StringNormalizer", Since: 10, Inputs: one, Build: stringNormalizer},
		run.Op{Name: "RegexFullMatch", Since: 20, Inputs: one, Build: regexFullMatch},
		// scikit-learn's vectorisers are exported with this.
		run.Op{Domain: "com.microsoft", Name: "Tokenizer", Since: 1, Inputs: one, Build: tokenizer},
	)
}

func stringsOf(c *run.Call, i int) *run.Value {
	v := c.Value(i)
	if v.Kind != run.Tensor || v.Elem != graph.String {
		c.Failf(oa.ErrDType, "input %d must be a tensor of strings", i)
	}
	return v
}

func needRoom(c *run.Call, rows, width int) {
	if width > 0 && rows > mostElements/width {
		c.Failf(oa.ErrArgument, "%d rows of %d are more than %d elements", rows, width, mostElements)
	}
}

func stringConcat(c *run.Call) {
	left, right := stringsOf(c, 0), stringsOf(c, 1)
	// Broadcasting their positions pairs them up.
	positions := func(v *run.Value) *oa.Matrix {
		return dev.Positions(c.Engine(), oa.I64, v.Count(), 0).Reshape(v.Shape()...)
	}
	pairs := c.Wrap(positions(left).Scale(float64(right.Count())).Add(positions(right)))
	needRoom(c, pairs.Count(), 1)
	joined, bytes := make([]string, pairs.Count()), 0
	for i, pair := range c.IntsOf(pairs) {
		joined[i] = left.Strings[pair/right.Count()] + right.Strings[pair%right.Count()]
		if bytes += len(joined[i]); bytes > mostBytes {
			c.Failf(oa.ErrArgument, "the strings would have more than %d bytes", mostBytes)
		}
	}
	c.SetValue(0, run.StringsOf(pairs.Shape(), joined))
}

// splitAll gives each string's pieces on a new last axis, and their numbers.
func splitAll(c *run.Call, padding string, split func(string) []string) (pieces, counts *run.Value) {
	x, width := stringsOf(c, 0), 0
	rows, lengths := make([][]string, x.Count()), make([]int64, x.Count())
	for i, text := range x.Strings {
		c.Check(c.Context().Err())
		rows[i] = split(text)
		lengths[i], width = int64(len(rows[i])), max(width, len(rows[i]))
		needRoom(c, len(rows), width)
	}
	all := slices.Repeat([]string{padding}, len(rows)*width)
	for i, row := range rows {
		copy(all[i*width:], row)
	}
	return run.StringsOf(append(x.Shape(), width), all), run.Known(x.Shape(), lengths)
}

// words cuts at the first runs of white space, or at all if the limit is negative.
func words(text string, limit int) (pieces []string) {
	for text = strings.TrimSpace(text); text != ""; limit-- {
		end := strings.IndexFunc(text, unicode.IsSpace)
		if end < 0 || limit == 0 {
			return append(pieces, text)
		}
		pieces, text = append(pieces, text[:end]), strings.TrimLeftFunc(text[end:], unicode.IsSpace)
	}
	return pieces
}

func stringSplit(n *run.Node) run.Kernel {
	delimiter, limit := n.String("delimiter", ""), max(min(n.Int("maxsplit", -1), mostBytes), -1)
	split := func(text string) []string {
		switch {
		case delimiter == "":
			return words(text, limit)
		case limit < 0:
			return strings.Split(text, delimiter)
		}
		return strings.SplitN(text, delimiter, limit+1)
	}
	return func(c *run.Call) {
		pieces, counts := splitAll(c, "", split)
		c.SetValue(0, pieces)
		c.SetValue(1, counts)
	}
}

func stringNormalizer(n *run.Node) run.Kernel {
	same := func(text string) string { return text }
	change := map[string]func(string) string{"NONE": same, "LOWER": strings.ToLower, "UPPER": strings.ToUpper}[n.Choice("case_change_action", "NONE", "LOWER", "UPPER")]
	// Only these languages have cases of their own.
	if locale := n.String("locale", ""); strings.HasPrefix(locale, "tr") || strings.HasPrefix(locale, "az") {
		n.Unsupported("locale %.80q", locale)
	}
	fold, stops := strings.ToLower, map[string]bool{}
	if n.Bool("is_case_sensitive", false) {
		fold = same
	}
	for _, word := range n.Strings("stopwords") {
		stops[fold(word)] = true
	}
	return func(c *run.Call) {
		x := stringsOf(c, 0)
		shape := x.Shape()
		if len(shape) != 1 && (len(shape) != 2 || shape[0] != 1) {
			c.Failf(oa.ErrShape, "the input must be [n] or [1, n], got %v", shape)
		}
		var kept []string
		for _, text := range x.Strings {
			if len(stops) == 0 || !stops[fold(text)] {
				kept = append(kept, change(text))
			}
		}
		if len(kept) == 0 {
			kept = []string{""}
		}
		shape[len(shape)-1] = len(kept)
		c.SetValue(0, run.StringsOf(shape, kept))
	}
}

// longest compiles a pattern that prefers the longest of its leftmost matches.
func longest(n *run.Node, pattern string) *regexp.Regexp {
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		n.Invalid("its pattern is not valid: %.300v", err)
	}
	compiled.Longest()
	return compiled
}

func regexFullMatch(n *run.Node) run.Kernel {
	pattern := longest(n, n.String("pattern", ""))
	return func(c *run.Call) {
		x := stringsOf(c, 0)
		matches := make([]bool, x.Count())
		for i, text := range x.Strings {
			matches[i] = slices.Equal(pattern.FindStringIndex(text), []int{0, len(text)})
		}
		c.SetValue(0, run.Known(x.Shape(), matches))
	}
}

func tokenizer(n *run.Node) run.Kernel {
	padding, shortest, marks := n.String("pad_value", ""), max(n.Int("mincharnum", 1), 1), n.Bool("mark", false)
	expression, separators := n.String("tokenexp", ""), n.Strings("separators")
	if (expression == "") == (len(separators) == 0) || marks {
		n.Unsupported("marks, or anything but one of tokenexp and separators")
	}
	var stages []func(string, int) []string
	if expression != "" {
		stages = append(stages, longest(n, expression).FindAllString)
	}
	for _, separator := range separators {
		stages = append(stages, longest(n, separator).Split)
	}
	split := func(text string) []string {
		tokens := []string{text}
		for _, stage := range stages {
			var finer []string
			for _, token := range tokens {
				finer = append(finer, stage(token, -1)...)
			}
			tokens = slices.DeleteFunc(finer, func(token string) bool { return len([]rune(token)) < shortest })
		}
		return tokens
	}
	return func(c *run.Call) {
		pieces, _ := splitAll(c, padding, split)
		c.SetValue(0, pieces)
	}
}
