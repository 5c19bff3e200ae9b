package tokenizer

import (
	"errors"
	"fmt"
	"slices"
)

type postProcessorConfig struct {
	Type       string                 `json:"type"`
	Processors []*postProcessorConfig `json:"processors"`
	First      []any                  `json:"cls"` // the token and its id
	Last       []any                  `json:"sep"`
	Template   []struct {
		SpecialToken, Sequence *struct {
			ID string `json:"id"`
		}
	} `json:"single"`
	SpecialTokens map[string]struct {
		IDs []int32 `json:"ids"`
	} `json:"special_tokens"`
}

func (c *postProcessorConfig) build() (frame, error) {
	if c == nil {
		return frame{}, nil
	}
	switch c.Type {
	case "ByteLevel": // it changes only offsets
		return frame{}, nil
	case "BertProcessing", "RobertaProcessing":
		first, last := idOfPair(c.First), idOfPair(c.Last)
		if first == noToken || last == noToken {
			return frame{}, fmt.Errorf("post_processor %q needs cls and sep, each a token and its id", c.Type)
		}
		return frame{[]int32{first}, []int32{last}}, nil
	case "TemplateProcessing":
		return c.buildTemplate()
	case "Sequence":
		var whole frame
		for _, member := range c.Processors {
			outer, err := member.build()
			if err != nil {
				return frame{}, err
			}
			whole = frame{slices.Concat(outer.before, whole.before), slices.Concat(whole.after, outer.after)}
		}
		return whole, nil
	}
	return frame{}, unsupported("post_processor %q", c.Type)
}

func idOfPair(pair []any) int32 {
	if len(pair) == 2 {
		if id, ok := pair[1].(float64); ok && id == float64(int32(id)) {
			return int32(id)
		}
	}
	return noToken
}

func (c *postProcessorConfig) buildTemplate() (frame, error) {
	var f frame
	side, texts := &f.before, 0
	for _, piece := range c.Template {
		switch {
		case piece.Sequence != nil:
			side = &f.after
			texts++
		case piece.SpecialToken != nil:
			token, defined := c.SpecialTokens[piece.SpecialToken.ID]
			if !defined {
				return frame{}, fmt.Errorf("the post_processor's template uses %q without defining it", piece.SpecialToken.ID)
			}
			*side = append(*side, token.IDs...)
		default:
			return frame{}, errors.New("the post_processor's template has a piece that is neither a Sequence nor a SpecialToken")
		}
	}
	if texts != 1 {
		return frame{}, unsupported("a post_processor template that holds the text %d times", texts)
	}
	return f, nil
}
