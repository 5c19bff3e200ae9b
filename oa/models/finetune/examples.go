package finetune

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa/models/internal/trainable"
	"github.com/scoria-ml/scoria/oa/tokenizer"
	"golang.org/x/sync/errgroup"
)

const (
	usualPiece = 512
	// Encoding needs many times a text's size, so a long one is encoded in blocks of about this many bytes.
	blockBytes = 1 << 20
	// A target that adds nothing to the loss.
	ignored = -1
)

// example is tokens that the model reads together.
type example struct {
	ids, types []int32
	// A language model's has the token to predict after each of ids, or ignored. A classifier's has the label's id.
	targets []int32
	learned int // how many targets count
}

// predicting returns the example in which each token that is learned follows from those before it. Nil learns all.
func predicting(ids []int32, learned []bool) example {
	e := example{ids: ids[:len(ids)-1], targets: slices.Clone(ids[1:])}
	for i := range e.targets {
		if learned == nil || learned[i+1] {
			e.learned++
		} else {
			e.targets[i] = ignored
		}
	}
	return e
}

// encoder makes examples of records. Those of one group are held out together, as they have text in common.
type encoder struct {
	trainable.Reader
	context  int // as it was given
	date     time.Time
	asText   *tokenizer.ChatEncoder
	labelIDs map[string]int32
}

type encoded struct {
	groups [][]example
	cut    bool
	err    error
}

// encode returns the groups, and the lines whose examples were cut.
func (d *data) encode(ctx context.Context, r trainable.Reader, c config) (groups [][]example, cut []int, _ error) {
	if c.Context > r.Context {
		return nil, nil, refuse("context is %d, and the model reads %d tokens", c.Context, r.Context)
	}
	e := &encoder{Reader: r, context: c.Context, asText: r.Tokenizer.NewChatEncoder(""), labelIDs: map[string]int32{}}
	e.date, _ = time.Parse(time.DateOnly, c.Date) // it was written so
	for id, label := range r.Labels {
		e.labelIDs[label] = int32(id)
	}
	results := make([]encoded, len(d.records))
	var workers errgroup.Group
	var failed atomic.Bool
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i := 0; i < len(results) && !failed.Load() && ctx.Err() == nil; i++ { // all before a failure finish, so the first is found
		workers.Go(func() error {
			if results[i] = e.encode(ctx, d.records[i]); results[i].err != nil {
				failed.Store(true)
			}
			return nil
		})
	}
	if err := cmp.Or(workers.Wait(), ctx.Err()); err != nil {
		return nil, nil, err
	}
	for i, result := range results {
		if result.err != nil {
			return nil, nil, refuse("%s: %w", d.path, lineError{d.records[i].line, result.err})
		}
		if groups = append(groups, result.groups...); result.cut {
			cut = append(cut, d.records[i].line)
		}
	}
	if len(groups) == 0 {
		return nil, nil, refuse("%s has nothing to learn within %d tokens", d.path, e.limit())
	}
	return groups, cut, nil
}

func (e *encoder) limit() int { return cmp.Or(e.context, e.Context) }

func (e *encoder) encode(ctx context.Context, r record) (result encoded) {
	switch {
	case r.chat != nil:
		result = e.conversation(ctx, r)
	case r.label != "":
		result = e.labelled(r)
	default:
		result = e.document(ctx, r.text)
	}
	for _, x := range slices.Concat(result.groups...) {
		if len(x.ids) == 0 {
			return encoded{err: fmt.Errorf("the model's tokenizer makes no token of %.40q", r.text)}
		}
		largest := slices.Max(x.ids)
		if r.label == "" {
			largest = max(largest, slices.Max(x.targets))
		}
		if int(largest) >= e.Vocabulary {
			return encoded{err: fmt.Errorf("token id %d is outside the model's vocabulary of %d", largest, e.Vocabulary)}
		}
	}
	return result
}

func (e *encoder) conversation(ctx context.Context, r record) (result encoded) {
	c := *r.chat
	c.Now = e.date
	dialect, err := e.Dialect(len(c.Tools) > 0)
	if err != nil {
		return encoded{err: err}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Variables)) {
		if !dialect.Reads(name) {
			return encoded{err: fmt.Errorf("the chat template does not read the variable %.60q", name)}
		}
	}
	most := e.limit() + 1 // the last token is not read
	lessons, err := dialect.Lessons(ctx, c, e.Ends, most)
	if err != nil {
		return encoded{err: fmt.Errorf("the chat template: %w", err)}
	}
	var group []example
	for _, lesson := range lessons {
		if result.cut = len(lesson.IDs) > most; result.cut && e.context == 0 {
			return encoded{err: fmt.Errorf("it has more than the %d tokens that the model reads: shorten it, or set context to cut it", e.Context)}
		}
		end := min(len(lesson.IDs), most)
		for end > 0 && !lesson.Learned[end-1] {
			end--
		}
		if end > 0 {
			group = append(group, predicting(slices.Clone(lesson.IDs[:end]), lesson.Learned))
		}
	}
	if group != nil {
		result.groups = [][]example{group}
	}
	return result
}

// labelled reads a text as models.Classifier does.
func (e *encoder) labelled(r record) encoded {
	var read tokenizer.Pair
	if r.pair != nil {
		read = e.Tokenizer.EncodePair(r.text, *r.pair, e.limit())
	} else {
		read.IDs, read.Dropped = e.Tokenizer.EncodeTruncated(r.text, e.limit())
	}
	length := len(read.IDs)
	for e.Padding != nil && length > 1 && read.IDs[length-1] == *e.Padding {
		length--
	}
	x := example{ids: read.IDs[:length], types: read.Types[:min(length, len(read.Types))], targets: []int32{e.labelIDs[r.label]}, learned: 1}
	return encoded{groups: [][]example{{x}}, cut: read.Dropped > 0}
}

// document divides a text so that each token is predicted once. Every piece begins as the tokenizer begins a text.
func (e *encoder) document(ctx context.Context, text string) (result encoded) {
	var ids []int32
	for text != "" && ctx.Err() == nil {
		end := len(text)
		if end > blockBytes {
			if at := strings.IndexAny(text[blockBytes:], " \n"); at >= 0 {
				end = blockBytes + at
			}
		}
		ids, text = append(ids, e.asText.Encode(text[:end], []tokenizer.Span{{End: end}})...), text[end:]
	}
	ids = append(ids, e.Ends[:min(len(e.Ends), 1)]...)
	begin, _ := e.Tokenizer.Surrounding()
	room := cmp.Or(e.context, min(usualPiece, e.Context)) + 1 - len(begin)
	overlap := tensor.Flag(len(begin) == 0) // a piece's first token has nothing to follow from
	if room <= overlap {
		return encoded{err: fmt.Errorf("a context of %d leaves no room for text", e.context)}
	}
	for at := 0; at+overlap < len(ids); at += room - overlap {
		result.groups = append(result.groups, []example{predicting(slices.Concat(begin, ids[at:min(at+room, len(ids))]), nil)})
	}
	return result
}

func digestOf(groups [][]example) string {
	hash := sha256.New()
	for _, group := range groups {
		for _, x := range group {
			for _, part := range [][]int32{{int32(len(x.ids))}, x.ids, x.types, x.targets} {
				hash.Write(tensor.AsBytes(part))
			}
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}
