package family

import (
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/nn"
)

func init() {
	RegisterEncoder("roberta", roberta(50265))
	RegisterEncoder("xlm-roberta", roberta(30522))
	RegisterEncoder("camembert", roberta(30522))
}

// roberta is BERT with other positions and another head. Its kin differ only in the default size of the vocabulary.
func roberta(vocabulary int) func(*Builder) Encoder {
	return func(b *Builder) Encoder {
		c := struct {
			bertSettings
			Padding int `json:"pad_token_id" check:"optional"`
		}{bertDefaults(), 1}
		c.Vocabulary = vocabulary
		b.Settings(&c)
		return c.afterPadding(b, "roberta", &afterPadding{Body: c.withTypes(b, "roberta"), Padding: c.Padding})
	}
}

// afterPadding describes a model whose positions start after the padding token's id, with RoBERTa's heads.
func (c *bertSettings) afterPadding(b *Builder, name string, model *afterPadding) Encoder {
	context := c.Positions - model.Padding - 1
	b.Require(context > 0, "max_position_embeddings %d leaves no position after the padding's, %d", c.Positions, model.Padding)
	b.Skip("lm_head.*")
	return Encoder{
		Model: model, Vocabulary: c.Vocabulary, Context: context, Name: name, Tagger: b.plainTagger(c.Width),
		Classifier: func(labels int) nn.Layer {
			return b.firstTokenHead(c.Width, labels, nn.Tanh(), nn.Names{
				"Dense": "classifier.dense", "Activation": "classifier.activation", "Out": "classifier.out_proj",
			})
		},
	}
}

// afterPadding numbers tokens from Padding+1. A padding token, which a text may spell out, has the position Padding and
// is not counted.
type afterPadding struct {
	Body    nn.SequenceLayer `nn:""`
	Padding int
}

func (l *afterPadding) Forward(tokens *oa.Matrix, pass nn.Pass) *oa.Matrix {
	if tokens.Err() != nil || tokens.Rank() != 2 {
		return l.Body.Forward(tokens, pass) // for its error
	}
	places := oa.Chain(oa.Arange(tokens.Engine(), oa.F32, tokens.Size(1))).Unsqueeze(0)
	counted := tokens.Ne(tokens.FullLike(float64(l.Padding))).Cast(oa.F32)
	count := counted.CumSum(1)
	if pass.Positions != nil { // texts may share a row, and each counts from its own start
		starts := places.Sub(pass.Positions.Cast(oa.F32)).Add(counted.FullLike(0))
		earlier := count.Sub(counted).GatherLastDim(starts.ClampMin(0).Cast(oa.I32))
		count = count.Sub(earlier).Sub(starts.ClampMax(0))
	}
	pass.Positions = count.Mul(counted).AddScalar(float64(l.Padding)).Cast(oa.I32)
	return l.Body.Forward(tokens, pass)
}

func (l *afterPadding) State() map[string]*oa.Matrix { return nn.TaggedState(l) }
