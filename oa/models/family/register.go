// Package family holds the architectures that package models can load, and lets a program add its own.
//
// A family is a function from the settings in config.json to modules of package nn. It names no tensor: each matrix
// that the [Builder] hands out is later loaded from the tensor that has its name in the model's State. So settings are
// checked before any weight is downloaded, and a model is listed, trained and saved under the checkpoint's own names.
package family

import (
	"github.com/scoria-ml/scoria/oa/models/internal/causal"
	"github.com/scoria-ml/scoria/oa/models/internal/checkpoint"
	"github.com/scoria-ml/scoria/oa/models/internal/packed"
	"github.com/scoria-ml/scoria/oa/nn"
)

// Decoder describes a language model.
type Decoder struct {
	// Model maps tokens [batch, time] to logits [batch, time, Vocabulary], as an [nn.Transformer] does. Its layers may
	// look at other positions only through [nn.Pass.Attend].
	Model      nn.SequenceLayer
	Vocabulary int
	// Context is the most tokens that the model reads.
	Context int
	// Begin and End are the tokens that begin and end a text, where the model's files name none.
	Begin, End []int32
}

// RegisterDecoder makes models.LoadDecoder call build for a config.json with that model_type, in place of any family
// that it had for it. Call it from an init function. A nil build does nothing.
func RegisterDecoder(modelType string, build func(*Builder) Decoder) {
	if build != nil {
		causal.Families.Register(modelType, func(b *checkpoint.Blueprint) causal.Description {
			return causal.Description(build(&Builder{b}))
		})
	}
}

// Encoder describes a model that reads a whole text at once.
type Encoder struct {
	// Model maps tokens [batch, time] to hidden states [batch, time, width]. Several texts may share a row, so its layers
	// must take positions from [nn.Pass.Positions], and may look at other positions only through [nn.Pass.Attend].
	Model      nn.SequenceLayer
	Vocabulary int
	// Context is the most tokens that the model reads.
	Context int

	// Name is that of the Model within one that has a head, such as "bert".
	Name string
	// Classifier and Tagger, where they are not nil, make the heads of a checkpoint for sequence or token classification.
	// Those map the hidden states of whole texts [batch, time, width] to [batch, labels], or to [batch, time, labels].
	Classifier, Tagger func(labels int) nn.Layer
	// Summary, unless it is nil, finds the token of a causal model's text whose state stands for the whole. Without a
	// modules.json the text's vector is that state, scaled to a length of one.
	Summary func(ids []int32) int
}

// RegisterEncoder is [RegisterDecoder] for models.LoadEncoder, and for the models that put a head on an encoder.
func RegisterEncoder(modelType string, build func(*Builder) Encoder) {
	if build != nil {
		packed.Families.Register(modelType, func(b *checkpoint.Blueprint) packed.Description {
			return packed.Description(build(&Builder{b}))
		})
	}
}
