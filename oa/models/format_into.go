package models

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/scoria-ml/scoria/oa"
)

// ErrIncomplete is the error of a value that the model had not finished when its tokens ran out.
var ErrIncomplete = errors.New("the answer is incomplete")

// GenerateInto continues a prompt with JSON, and stores that in what target points to. The format is that of [FormatFor] for
// the target's type, unless the options have one. After an error, such as [ErrIncomplete], the target is as it was.
//
// The format only rules out tokens. It is for the prompt to say what is wanted.
func (m *Decoder) GenerateInto(ctx context.Context, prompt string, options GenerateOptions, target any) error {
	return into("GenerateInto", target, options.Format, func(f *Format) (string, error) {
		var text strings.Builder
		options.Format = f
		for token, err := range m.Generate(ctx, prompt, options) {
			if err != nil {
				return "", err
			}
			if text.WriteString(token.Text); token.Stop != "" && token.Stop != StopEnd {
				return "", fmt.Errorf("%w: it stopped with %q after %d bytes", ErrIncomplete, token.Stop, text.Len())
			}
		}
		return text.String(), nil
	})
}

// ChatInto is [Decoder.GenerateInto] for the answer in a chat. It also returns the reply, for its reasoning, its usage and the
// next turn. A reply that calls tools has no answer yet: the target stays as it was, and the error is [ErrIncomplete].
func (m *Decoder) ChatInto(ctx context.Context, messages []Message, options ChatOptions, target any) (reply Reply, err error) {
	err = into("ChatInto", target, options.Format, func(f *Format) (string, error) {
		options.Format = f
		prompt, err := m.prepareChat(ctx, messages, options)
		if err == nil {
			err = prompt.stream(ctx, options.Seed, func(piece ReplyPiece, _ error) bool {
				reply.Add(piece)
				return true
			})
		}
		if err == nil && reply.Finish != FinishStop {
			err = fmt.Errorf("%w: the reply finished with %q after %d bytes", ErrIncomplete, reply.Finish, len(reply.Content))
		}
		return reply.Content, err
	})
	return reply, err
}

// into stores an answer in the target. The format is the caller's own, or nil.
func into(method string, target any, f *Format, answer func(*Format) (string, error)) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("models.Decoder.%s: %w", method, err)
		}
	}()
	pointer := reflect.ValueOf(target)
	if pointer.Kind() != reflect.Pointer || pointer.IsNil() {
		return fmt.Errorf("%w: the target must be a pointer other than nil, got %T", oa.ErrArgument, target)
	}
	if f == nil {
		if f, err = typeFormat(pointer.Type().Elem()); err != nil {
			return err
		}
	}
	text, err := answer(f)
	if err != nil {
		return err
	}
	fresh := reflect.New(pointer.Type().Elem())
	if err := json.Unmarshal([]byte(text), fresh.Interface()); err != nil {
		return err
	}
	pointer.Elem().Set(fresh.Elem())
	return nil
}
