package train

import (
	"cmp"
	"fmt"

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
	attention              *nn.CausalAttention
	moe                    *nn.MoE
	shard                  *expertShard // nil where the rank holds every expert
}

// newModel draws the weights from the config's seed.
func newModel(e *oa.Engine, c Config, team Team) (*Model, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	e.SetRNGSeed(c.Seed)
	rope, err := nn.NewRoPE(e, c.Context, c.Width/c.Heads, ropeBase)
	if err != nil {
		return nil, err
	}
	m := &Model{config: c, team: team, engine: e, blocks: make([]block, c.Layers)}
	for i := range m.blocks {
		if m.blocks[i], err = newBlock(e, c, rope); err == nil && team.spreadsExperts() {
			m.blocks[i].shard, err = newExpertShard(team, m.blocks[i].moe)
		}
		if err != nil {
			return nil, err
		}
	}
	var errs [3]error
	m.embedding, errs[0] = nn.NewEmbedding(e, vocabulary, c.Width)
	m.norm, errs[1] = nn.NewRMSNorm(e, c.Width, normEpsilon)
	m.head, errs[2] = nn.NewLinear(e, c.Width, vocabulary, nn.WithoutBias(), nn.WithNormalWeights(0.02))
	return m, cmp.Or(errs[:]...)
}

func newBlock(e *oa.Engine, c Config, rope *nn.RoPE) (b block, _ error) {
	var errs [4]error
	b.attentionNorm, errs[0] = nn.NewRMSNorm(e, c.Width, normEpsilon)
	b.attention, errs[1] = nn.NewCausalAttention(e, c.Width, c.Heads, rope)
	b.moeNorm, errs[2] = nn.NewRMSNorm(e, c.Width, normEpsilon)
	b.moe, errs[3] = nn.NewMoE(e, c.Width, c.Hidden, c.Experts, c.TopK)
	return b, cmp.Or(errs[:]...)
}

func (b block) mix(x *oa.Matrix) (*oa.Matrix, nn.Routing) {
	if b.shard == nil {
		return b.moe.Forward(x)
	}
	return b.moe.ForwardWith(x, b.shard.visit)
}

// State returns the weights and the routing biases.
func (m *Model) State() map[string]*oa.Matrix {
	parts := nn.Group{"embedding": m.embedding, "norm": m.norm, "head": m.head}
	for i, b := range m.blocks {
		parts[fmt.Sprint("blocks.", i)] = nn.Group{
			"attention_norm": b.attentionNorm, "attention": b.attention, "moe_norm": b.moeNorm, "moe": b.moe,
		}
	}
	return parts.State()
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
	drop := func(branch *oa.Matrix) *oa.Matrix {
		if dropout == 0 {
			return branch
		}
		return branch.Dropout(float32(dropout), 0)
	}
	routings := make([]nn.Routing, len(m.blocks))
	x := m.embedding.Forward(tokens)
	for i, b := range m.blocks {
		x = x.Add(drop(b.attention.Forward(b.attentionNorm.Forward(x))))
		var mixed *oa.Matrix
		mixed, routings[i] = b.mix(b.moeNorm.Forward(x))
		x = x.Add(drop(mixed))
	}
	return m.head.Forward(m.norm.Forward(x)), routings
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
