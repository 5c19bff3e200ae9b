package nn

import (
	"slices"

	"github.com/scoria-ml/scoria/oa"
)

// Block adds to its input what Attention makes of it, and then what FeedForward makes of the sum. The layers before and
// after those two may be nil.
type Block struct {
	AttentionNorm    Layer         `nn:"input_layernorm"`
	Attention        SequenceLayer `nn:"self_attn"`
	AfterAttention   Layer         `nn:"after_attention"` // such as a norm, a Scale or a Dropout, before the sum
	FeedForwardNorm  Layer         `nn:"post_attention_layernorm"`
	FeedForward      Layer         `nn:"mlp"`
	AfterFeedForward Layer         `nn:"after_mlp"`
	Names            Names
}

// Forward maps [batch, time, width] to the same shape.
func (l *Block) Forward(x *oa.Matrix, pass Pass) *oa.Matrix { return l.forwardAt(x, pass, nil) }

// forwardAt leaves out the unwanted positions as soon as no other depends on them.
func (l *Block) forwardAt(x *oa.Matrix, pass Pass, wanted *oa.Matrix) *oa.Matrix {
	if l = guarded(l); l.Attention == nil || l.FeedForward == nil {
		return missing("nn.Block", "Attention and FeedForward")
	}
	x = pick(x.Add(optional(l.AfterAttention, l.Attention.Forward(optional(l.AttentionNorm, x), pass))), wanted)
	return x.Add(optional(l.AfterFeedForward, l.FeedForward.Forward(optional(l.FeedForwardNorm, x))))
}

// State returns the matrices of its parts.
func (l *Block) State() map[string]*oa.Matrix { return TaggedState(l) }

// Transformer is a language model: it embeds tokens, passes them through its blocks, and scores the next token at each
// position. Only Embedding must be set.
type Transformer struct {
	Embedding      Layer           `nn:"model.embed_tokens"`
	Positions      Layer           `nn:"model.embed_positions"` // learned, and added to the tokens' embeddings
	Types          Layer           `nn:"model.embed_types"`     // likewise, of the pass's Types
	EmbeddingNorm  Layer           `nn:"model.embed_norm"`
	AfterEmbedding Layer           `nn:"model.after_embedding"`
	Blocks         []SequenceLayer `nn:"model.layers"`
	Norm           Layer           `nn:"model.norm"`
	Head           Layer           `nn:"lm_head"`
	AfterHead      Layer           `nn:"after_head"`
	Names          Names
}

// Forward maps integers [batch, time] to logits [batch, time, vocabulary], or without a Head to the last hidden states.
// Time shrinks to the pass's Wanted. It computes in F32 where the weights are narrower. With a cache, each block
// runs in an oa.Scope.
func (l *Transformer) Forward(tokens *oa.Matrix, pass Pass) *oa.Matrix {
	l = guarded(l)
	return l.hidden("nn.Transformer", tokens, pass, l.score)
}

func (l *Transformer) score(hidden *oa.Matrix) *oa.Matrix {
	return optional(l.AfterHead, optional(l.Head, hidden))
}

// hidden returns what finish makes of the last hidden states.
func (l *Transformer) hidden(call string, tokens *oa.Matrix, pass Pass, finish func(*oa.Matrix) *oa.Matrix) *oa.Matrix {
	switch {
	case l.Embedding == nil || slices.Contains(l.Blocks, nil):
		return missing(call, "an Embedding, and no nil among its Blocks")
	case tokens.Rank() != 2:
		return wrongShape(call, tokens, "[batch, time]")
	}
	pass.turns = map[*Rotary]turn{}
	wanted := pass.Wanted
	pass.Wanted = nil
	return pass.scoped(func() []*oa.Matrix {
		x := l.after(len(l.Blocks), tokens, pass, wanted)
		return []*oa.Matrix{finish(optional(l.Norm, x))}
	})
}

func (l *Transformer) embed(tokens *oa.Matrix, pass Pass) *oa.Matrix {
	x := widened(l.Embedding.Forward(tokens))
	if l.Types != nil {
		types := pass.Types
		if types == nil {
			types = oa.Chain(oa.FullOf(tokens.Engine(), oa.I32, []int{1, 1}, 0))
		}
		x = x.Add(widened(l.Types.Forward(types)))
	}
	if l.Positions != nil {
		x = x.Add(widened(l.Positions.Forward(pass.positionsOf(tokens))))
	}
	return optional(l.AfterEmbedding, optional(l.EmbeddingNorm, x))
}

// after returns the hidden states that follow so many blocks. The nested scopes free a block's input and its work before
// the next one starts, so that eager code too stays in the same few buffers.
func (l *Transformer) after(blocks int, tokens *oa.Matrix, pass Pass, wanted *oa.Matrix) *oa.Matrix {
	return pass.scoped(func() []*oa.Matrix {
		if blocks == 0 {
			return []*oa.Matrix{pick(l.embed(tokens, pass), wanted)}
		}
		forward := func(x *oa.Matrix) *oa.Matrix {
			if block, ours := l.Blocks[blocks-1].(*Block); ours {
				return block.forwardAt(x, pass, wanted)
			}
			return pick(l.Blocks[blocks-1].Forward(x, pass), wanted)
		}
		x := l.after(blocks-1, tokens, pass, nil)
		if pass.Recompute {
			x = recomputed(forward, x)
		} else {
			x = forward(x)
		}
		lasting := []*oa.Matrix{x}
		for _, t := range pass.turns {
			lasting = append(lasting, t.cos, t.sin)
		}
		return lasting
	})
}

// State returns the matrices of its parts.
func (l *Transformer) State() map[string]*oa.Matrix { return TaggedState(l) }

// scoped returns the first of f's results. With a cache it frees what else f made. In training a layer may hand out
// more than its result, such as a routing or a loss of its own.
func (p Pass) scoped(f func() []*oa.Matrix) (first *oa.Matrix) {
	if p.Cache == nil {
		return f()[0]
	}
	_, _ = oa.Scope(func() ([]*oa.Matrix, error) { // the matrices carry any error
		lasting := f()
		first = lasting[0]
		return lasting, nil
	})
	return first
}

func pick(x, wanted *oa.Matrix) *oa.Matrix {
	if wanted == nil {
		return x
	}
	return x.IndexSelect(wanted, 1)
}

func widened(x *oa.Matrix) *oa.Matrix {
	if isNarrow(x) {
		return x.Cast(oa.F32)
	}
	return x
}
