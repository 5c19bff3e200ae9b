package family

import (
	"cmp"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
)

func init() { RegisterEncoder("mpnet", mpnet) }

// bucketStarts has the least distance of each of the 16 buckets on either side of a query: one each up to 8, and then
// 8*16^(i/8). transformers uses these whatever relative_attention_num_buckets says.
var bucketStarts = []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 23, 32, 46, 64, 91}

// mpnet is RoBERTa without token types, and with a bias on attention's scores for each distance.
func mpnet(b *Builder) Encoder {
	c := struct {
		bertSettings
		Buckets int `json:"relative_attention_num_buckets" check:"positive"`
	}{bertDefaults(), 32}
	c.Vocabulary = 30527
	b.Settings(&c)
	b.Require(c.Buckets >= 2*len(bucketStarts), "relative_attention_num_buckets must be at least 32, got %d", c.Buckets)
	body := c.transformer(b, "mpnet", b.Activation("hidden_act", c.Activation), blockNames{
		nn.Names{"Attention": "attention", "AttentionNorm": "attention.LayerNorm", "FeedForward": "", "FeedForwardNorm": "output.LayerNorm"},
		nn.Names{"Q": "attn.q", "K": "attn.k", "V": "attn.v", "Out": "attn.o"},
		bertNames.mlp,
	})
	biased := &distanceBias{Body: body, Table: &nn.Embedding{Weight: b.Vector(c.Buckets, c.Heads)}}
	return c.afterPadding(b, "mpnet", &afterPadding{Body: biased, Padding: 1})
}

// distanceBias adds to each head's scores a learned number for the distance from the query to the key.
type distanceBias struct {
	Body  nn.SequenceLayer `nn:""`
	Table nn.Layer         `nn:"encoder.relative_attention_bias"`
}

func (l *distanceBias) Forward(tokens *oa.Matrix, pass nn.Pass) *oa.Matrix {
	if tokens.Err() != nil || tokens.Rank() != 2 || tokens.IsEmpty() {
		return l.Body.Forward(tokens, pass)
	}
	e, n := tokens.Engine(), cmp.Or(pass.Longest, tokens.Size(1))
	buckets := make([]int32, 2*n-1) // for keys from n-1 places before the query to n-1 after it
	for distance := range n {
		next, _ := slices.BinarySearch(bucketStarts, distance+1)
		buckets[n-1+distance] = int32(len(bucketStarts) + next - 1)
		buckets[n-1-distance] = int32(next - 1)
	}
	byDistance := l.Table.Forward(oa.Chain(oa.FromSlice(e, []int{len(buckets)}, buckets))).Transpose(0, 1)
	places := oa.Chain(oa.Arange(e, oa.I32, n))
	distances := places.Unsqueeze(0).Sub(places.Unsqueeze(1)).AddScalar(float64(n - 1))
	bias := byDistance.IndexSelect(distances.Flatten(), 1).Reshape(1, byDistance.Size(0), n, n)
	if pass.Bias != nil {
		bias = bias.Add(pass.Bias)
	}
	pass.Bias = bias
	return l.Body.Forward(tokens, pass)
}

func (l *distanceBias) State() map[string]*oa.Matrix { return nn.TaggedState(l) }
