//go:build linux

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/shared"
)

// chat is a request, with the answer that it gets from a quiet server.
type chat struct {
	request openai.ChatCompletionNewParams
	quiet   string
}

var rockFormat = openai.ChatCompletionNewParamsResponseFormatUnion{OfJSONSchema: &shared.ResponseFormatJSONSchemaParam{
	JSONSchema: shared.ResponseFormatJSONSchemaJSONSchemaParam{Name: "rock", Schema: map[string]any{
		"type": "object", "required": []string{"name", "weight"}, "properties": map[string]any{
			"name": map[string]any{"type": "string", "maxLength": 24}, "weight": map[string]any{"type": "integer", "minimum": 1, "maximum": 99},
		},
	}},
}}

// newChats draws conversations that share a few system messages, and so parts of their prompts. Some have a schema.
func newChats(count int) []chat {
	random := rand.New(rand.NewPCG(3, 3))
	passage := func(length int) string {
		start := random.IntN(len(words) - length)
		return strings.Join(words[start:start+length], " ")
	}
	systems := []string{passage(5), passage(35), passage(50)}
	chats := make([]chat, count)
	for i := range chats {
		r := &chats[i].request
		r.Messages = append(r.Messages, openai.SystemMessage(systems[random.IntN(len(systems))]))
		if i%3 == 0 {
			r.Messages = append(r.Messages, openai.UserMessage(passage(6)), openai.AssistantMessage(passage(10)))
		}
		r.Messages = append(r.Messages, openai.UserMessage("Go on with this story: "+passage(3+random.IntN(20))))
		r.Seed, r.MaxCompletionTokens = openai.Int(random.Int64()), openai.Int(4+random.Int64N(36))
		r.Temperature, r.TopP = openai.Float(0.5*float64(i%3)), openai.Float(0.95)
		if i%5 == 0 {
			r.ResponseFormat = rockFormat
		}
	}
	return chats
}

// answerQuietly asks a server of its own one chat at a time, so that the one under load starts with an empty cache.
func answerQuietly(ctx context.Context, o options, chats []chat) error {
	s, err := startServer(ctx, o)
	if err != nil {
		return err
	}
	defer s.kill()
	c := newChatter(0, s, chats)
	for i := range chats {
		if chats[i].quiet, _, err = c.askWhole(ctx, chats[i].request); err != nil {
			return fmt.Errorf("the quiet run: %w", err)
		}
	}
	return s.drain()
}
