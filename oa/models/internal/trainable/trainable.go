// Package trainable is how package finetune gets a model from package models, with more of its insides than the public
// API shows.
package trainable

import (
	"context"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/hub"
	"github.com/scoria-ml/scoria/oa/models/internal/chat"
	"github.com/scoria-ml/scoria/oa/models/internal/peft"
	"github.com/scoria-ml/scoria/oa/nn"
	"github.com/scoria-ml/scoria/oa/tokenizer"
)

// Load is set by package models, which imports this one.
var Load func(ctx context.Context, e *oa.Engine, r Request) (*Model, error)

// Request names a model, and says what it is to become.
type Request struct {
	Name, Quantization, ChatTemplate string
	Hub                              []hub.Option
	// Labels, if any, make it a classifier, whose new weights follow from the Seed.
	Labels []string
	Seed   uint64
	// Whole refuses a model that Save could not write.
	Whole bool
	// Read is called before any weight is downloaded, and its error ends the loading.
	Read func(Reader) error
}

// Reader is how a model reads.
type Reader struct {
	Tokenizer           *tokenizer.Tokenizer
	Context, Vocabulary int

	// Those of a language model.
	Ends    []int32 // of a text, with the usual one first
	Dialect func(withTools bool) (*chat.Dialect, error)

	// Those of a classifier.
	Labels  []string // by id
	Padding *int32   // that is not read at the end of a text
}

// Model is a model with frozen weights.
type Model struct {
	Whole nn.Module
	Body  nn.SequenceLayer // to logits, or in a classifier to hidden states
	Head  nn.Layer         // a classifier's: from the hidden states of one text to its logits

	// Save writes the model with its LoRA layers merged, and SaveAdapter only those. The folder exists.
	Save        func(ctx context.Context, dir string) error
	SaveAdapter func(dir string, d peft.Description) error
	Close       func()
}
