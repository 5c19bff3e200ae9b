package text

import (
	"maps"
	"slices"
	"strconv"

	"github.com/scoria-ml/scoria/internal/abi"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx/internal/dev"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
	"github.com/scoria-ml/scoria/oa/onnx/internal/run"
)

func init() {
	run.Register(run.Op{Name: "TfIdfVectorizer", Since: 9, Inputs: run.Count{1, 1}, Build: tfIdfVectorizer})
}

// edge leads from the beginning of some n-grams, by number, to a longer one. The empty beginning is 0.
type edge struct {
	from  int
	token string
}

type grams struct {
	edges                     map[edge]int
	columns                   map[int]int // of the beginnings that are whole n-grams
	shortest, longest, widest int         // lengths, and the stride between tokens
}

func spelled(numbers []int) []string {
	tokens := make([]string, len(numbers))
	for i, number := range numbers {
		tokens[i] = strconv.Itoa(number)
	}
	return tokens
}

func gramsOf(n *run.Node, pool []string, columns []int) grams {
	g := grams{map[edge]int{}, map[int]int{}, n.Int("min_gram_length", 0), n.Int("max_gram_length", 0), n.Int("max_skip_count", -1)}
	starts := append(n.Ints("ngram_counts"), len(pool))
	if g.shortest < 1 || g.longest < g.shortest || g.widest < 0 || starts[0] < 0 || !slices.IsSorted(starts) {
		n.Invalid("its lengths, max_skip_count or ngram_counts are out of range")
	}
	g.widest = min(g.widest, mostElements) + 1
	for length := 1; length < len(starts); length++ {
		for gram := range slices.Chunk(pool[starts[length-1]:starts[length]], length) {
			if len(gram) < length || len(columns) == 0 {
				n.Invalid("its pool does not fit ngram_counts and ngram_indexes")
			}
			at := 0
			for _, token := range gram {
				step := edge{at, token}
				if at = g.edges[step]; at == 0 {
					at = len(g.edges) + 1
					g.edges[step] = at
				}
			}
			g.columns[at], columns = columns[0], columns[1:]
		}
	}
	return g
}

// count calls found with the column of each n-gram in a row.
func (g grams) count(c *run.Call, row []string, found func(column int)) {
	for stride := 1; stride <= min(g.widest, len(row)); stride++ {
		c.Check(c.Context().Err())
		for start := range row {
			for at, length, i := 0, 1, start; length <= g.longest && i < len(row); length, i = length+1, i+stride {
				if at = g.edges[edge{at, row[i]}]; at == 0 {
					break
				}
				if column, whole := g.columns[at]; whole && length >= g.shortest && (length > 1 || stride == 1) {
					found(column)
				}
			}
		}
	}
}

func tfIdfVectorizer(n *run.Node) run.Kernel {
	n.Need("mode")
	mode, columns, weights := n.Choice("mode", "TF", "IDF", "TFIDF"), n.Ints("ngram_indexes"), n.Floats("weights")
	words, numbers := n.Strings("pool_strings"), n.Ints("pool_int64s")
	if len(columns) == 0 || slices.Min(columns) < 0 || slices.Max(columns) >= mostElements || (len(words) == 0) == (len(numbers) == 0) {
		n.Invalid("it needs one pool, and ngram_indexes from 0 to %d", mostElements)
	}
	g, width := gramsOf(n, append(words, spelled(numbers)...), columns), slices.Max(columns)+1
	// Exporters and ONNX Runtime list the weights by column, and not in the pool's order.
	if len(weights) > 0 && len(weights) < width {
		n.Invalid("it has %d weights for %d columns", len(weights), width)
	}
	return func(c *run.Call) {
		x := c.Value(0)
		tokens, shape := x.Strings, x.Shape()
		if len(shape) < 1 || len(shape) > 2 || (x.Elem == graph.String) != (len(words) > 0) {
			c.Failf(oa.ErrShape, "the input must have one or two axes and the pool's type, got %v %v", x.Elem, shape)
		}
		if len(words) == 0 {
			tokens = spelled(c.Ints(0))
		}
		length := shape[len(shape)-1]
		shape[len(shape)-1] = width
		blank := dev.Expand(c.Must(oa.Zeros(c.Engine(), nil)), shape...)
		c.Check(blank.Err())
		// Few columns of a row are in use, so only those travel to the device.
		counts := map[int32]float64{}
		for start := 0; start < len(tokens); start += length {
			g.count(c, tokens[start:start+length], func(column int) { counts[int32(start/length*width+column)]++ })
		}
		places := slices.Sorted(maps.Keys(counts))
		values := make([]float64, len(places))
		for i, place := range places {
			if values[i] = counts[place]; mode == "IDF" {
				values[i] = 1
			}
			if mode != "TF" && len(weights) > 0 {
				values[i] *= weights[int(place)%width]
			}
		}
		c.Return(dev.Apply("TfIdfVectorizer", abi.OpScatterAxis, tensor.Ints(0, int(abi.Set)), blank.Flatten(),
			c.Must(oa.FromSlice(c.Engine(), []int{len(places)}, places)), dev.Floats(c.Engine(), oa.F32, []int{len(places)}, values)).Reshape(shape...))
	}
}
