package train

import (
	"cmp"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
)

// Model predicts each next byte of a text.
type Model struct {
	config    Config
	team      Team
	engine    *oa.Engine
	embedding *nn.Embedding
	blocks    []block
	norm      *nn.RMSNorm
	head      *nn.Linear
}

type block struct {
	attentionNorm, moeNorm *nn.RMSNorm
	attention              *nn.Attention
	moe                    *nn.MoE
	shard                  *expertShard // nil where the rank holds every expert
}

// newModel draws the weights from the config's seed.
func newModel(e *oa.Engine, c Config, team Team) (*Model, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	e.SetRNGSeed(c.Seed)
	rotary, err := nn.NewRotary(c.Width/c.Heads, ropeBase)
	if err != nil {
		return nil, err
	}
	m := &Model{config: c, team: team, engine: e, blocks: make([]block, c.Layers)}
	for i := range m.blocks {
		if m.blocks[i], err = newBlock(e, c, rotary); err == nil && team.spreadsExperts() {
			m.blocks[i].shard, err = newExpertShard(team, m.blocks[i].moe)
		}
		if err != nil {
			return nil, err
		}
	}
	var errs [3]error
	m.embedding, errs[0] = nn.NewEmbedding(e, vocabulary, c.Width)
	m.norm, errs[1] = nn.NewRMSNorm(e, c.Width, normEpsilon)
	m.head, errs[2] = newProjection(e, c.Width, vocabulary)
	return m, cmp.Or(errs[:]...)
}

func newBlock(e *oa.Engine, c Config, rotary *nn.Rotary) (b block, _ error) {
	var errs [5]error
	b.attention = &nn.Attention{Rotary: rotary, Heads: c.Heads, Names: nn.Names{"QKV": "qkv", "Out": "out"}}
	b.attentionNorm, errs[0] = nn.NewRMSNorm(e, c.Width, normEpsilon)
	b.attention.QKV, errs[1] = newProjection(e, c.Width, 3*c.Width)
	b.attention.Out, errs[2] = newProjection(e, c.Width, c.Width)
	b.moeNorm, errs[3] = nn.NewRMSNorm(e, c.Width, normEpsilon)
	b.moe, errs[4] = nn.NewMoE(e, c.Width, c.Hidden, c.Experts, c.TopK)
	return b, cmp.Or(errs[:]...)
}

func newProjection(e *oa.Engine, in, out int) (*nn.Linear, error) {
	return nn.NewLinear(e, in, out, nn.WithoutBias(), nn.WithNormalWeights(0.02))
}

// mixing is a block's experts as a layer, which notes where it sent its tokens.
type mixing struct {
	block
	routing *nn.Routing
}

func (l mixing) Forward(x *oa.Matrix) (y *oa.Matrix) {
	if l.shard == nil {
		y, *l.routing = l.moe.Forward(x)
	} else {
		y, *l.routing = l.moe.ForwardWith(x, l.shard.visit)
	}
	return y
}

func (l mixing) State() map[string]*oa.Matrix { return l.moe.State() }

// transformer joins the layers for one pass, under the names that checkpoints have. The pass fills in the routings.
func (m *Model) transformer(dropout float64) (*nn.Transformer, []nn.Routing) {
	var drop nn.Layer
	if dropout != 0 {
		drop = nn.Func(func(x *oa.Matrix) *oa.Matrix { return x.Dropout(float32(dropout), 0) })
	}
	whole := &nn.Transformer{
		Embedding: m.embedding, Norm: m.norm, Head: m.head,
		Names: nn.Names{"Embedding": "embedding", "Blocks": "blocks", "Norm": "norm", "Head": "head"},
	}
	routings := make([]nn.Routing, len(m.blocks))
	for i, b := range m.blocks {
		whole.Blocks = append(whole.Blocks, &nn.Block{
			AttentionNorm: b.attentionNorm, Attention: b.attention, AfterAttention: drop,
			FeedForwardNorm: b.moeNorm, FeedForward: mixing{b, &routings[i]}, AfterFeedForward: drop,
			Names: nn.Names{"AttentionNorm": "attention_norm", "Attention": "attention", "FeedForwardNorm": "moe_norm", "FeedForward": "moe"},
		})
	}
	return whole, routings
}

// State returns the weights and the routing biases.
func (m *Model) State() map[string]*oa.Matrix {
	whole, _ := m.transformer(0)
	return whole.State()
}

// Parameters returns the number of trained values, on all ranks together.
func (m *Model) Parameters() (count int) {
	for name, parameter := range nn.Parameters(m) {
		if m.team.spreads(name) {
			count += m.config.Experts * parameter.Size(1) * parameter.Size(2)
		} else {
			count += parameter.NumElements()
		}
	}
	return count
}

// forward maps bytes [batch, time] to logits [batch, time, 256], and gives each layer's routing.
func (m *Model) forward(tokens *oa.Matrix, dropout float64) (*oa.Matrix, []nn.Routing) {
	whole, routings := m.transformer(dropout)
	return whole.Forward(tokens, nn.Pass{}), routings
}

// loss scores windows [batch, context+1], in which each byte is the label of the one before.
func (m *Model) loss(windows *oa.Matrix, dropout float64) (*oa.Matrix, []nn.Routing) {
	context := m.config.Context
	logits, routings := m.forward(windows.Narrow(1, 0, context), dropout)
	return logits.CrossEntropy(windows.Narrow(1, 1, context+1)), routings
}

// windows uploads the context+1 bytes at each start.
func (m *Model) windows(data []byte, starts []int) (*oa.Matrix, error) {
	length := m.config.Context + 1
	rows := make([]byte, 0, len(starts)*length)
	for _, start := range starts {
		rows = append(rows, data[start:][:length]...)
	}
	return oa.FromSlice(m.engine, []int{len(starts), length}, rows)
}

// scoped frees every tensor that f makes.
func scoped(f func() error) error {
	_, err := oa.Scope(func() ([]*oa.Matrix, error) { return nil, f() })
	return err
}

// inference is scoped, without gradients.
func inference(f func() error) error { return oa.NoGrad(func() error { return scoped(f) }) }
