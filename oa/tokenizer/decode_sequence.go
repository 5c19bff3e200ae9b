package tokenizer

import (
	"encoding/hex"
	"slices"
	"strings"
)

// In this order the steps of a Sequence can decode one token at a time. Llama 2 and Mixtral have all four.
var decoderOrder = []string{"Replace", "ByteFallback", "Fuse", "Strip"}

func buildDecoderSequence(members []decoderConfig) (decoder, error) {
	var steps []decoder
	reached := 0
	for i, c := range members {
		place := slices.Index(decoderOrder, c.Type)
		if place < reached || c.Type == "Strip" && (i == 0 || members[i-1].Type != "Fuse") {
			return nil, unsupported("decoder %q as step %d of a Sequence", c.Type, i)
		}
		switch reached = place; c.Type {
		case "Replace":
			find, err := c.Pattern.build()
			if err != nil {
				return nil, err
			}
			replace := replacing(find, c.Content)
			steps = append(steps, func(token string, _ bool) string { return replace(token) })
		case "ByteFallback":
			steps = append(steps, decodeFallbackByte)
		case "Strip":
			if c.Start != 1 || c.Stop != 0 {
				return nil, unsupported("a Strip decoder with start %d and stop %d", c.Start, c.Stop)
			}
			steps = append(steps, c.stripStart)
		}
	}
	return func(token string, first bool) string {
		for _, step := range steps {
			token = step(token, first)
		}
		return token
	}, nil
}

// decodeFallbackByte turns <0x0A> into that byte.
func decodeFallbackByte(token string, _ bool) string {
	if len(token) == len("<0x0A>") && strings.HasPrefix(token, "<0x") && strings.HasSuffix(token, ">") {
		if raw, err := hex.DecodeString(token[3:5]); err == nil {
			return string(raw)
		}
	}
	return token
}

func (c *decoderConfig) stripStart(token string, first bool) string {
	if first {
		return strings.TrimPrefix(token, c.Content)
	}
	return token
}
