package tokenizer

import (
	"errors"
	"fmt"
	"slices"
)

type postProcessorConfig struct {
	Type          string                 `json:"type"`
	Processors    []*postProcessorConfig `json:"processors"`
	First         []any                  `json:"cls"` // the token and its id
	Last          []any                  `json:"sep"`
	TrimOffsets   *bool                  `json:"trim_offsets"`
	PrefixSpace   *bool                  `json:"add_prefix_space"`
	Template      template               `json:"single"`
	PairTemplate  template               `json:"pair"`
	SpecialTokens map[string]struct {
		IDs []int32 `json:"ids"`
	} `json:"special_tokens"`
}

type template []struct {
	SpecialToken, Sequence *struct {
		ID   string `json:"id"`
		Type int32  `json:"type_id"`
	}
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
	pieces, err := c.piecesOf(c.Template)
	if err != nil {
		return frame{}, err
	}
	var f frame
	side, texts := &f.before, 0
	for _, piece := range pieces {
		if *side = append(*side, piece.ids...); piece.text > 0 {
			side = &f.after
			texts++
		}
	}
	if texts != 1 {
		return frame{}, unsupported("a post_processor template that holds the text %d times", texts)
	}
	return f, nil
}

func (c *postProcessorConfig) piecesOf(t template) (pieces pairFrame, err error) {
	for _, piece := range t {
		switch {
		case piece.Sequence != nil && piece.Sequence.ID == "B":
			pieces = append(pieces, pairPiece{text: 2, kind: piece.Sequence.Type})
		case piece.Sequence != nil:
			pieces = append(pieces, pairPiece{text: 1, kind: piece.Sequence.Type})
		case piece.SpecialToken != nil:
			token, defined := c.SpecialTokens[piece.SpecialToken.ID]
			if !defined {
				return nil, fmt.Errorf("the post_processor's template uses %q without defining it", piece.SpecialToken.ID)
			}
			pieces = append(pieces, pairPiece{ids: token.IDs, kind: piece.SpecialToken.Type})
		default:
			return nil, errors.New("the post_processor's template has a piece that is neither a Sequence nor a SpecialToken")
		}
	}
	return pieces, nil
}

// buildPair follows [postProcessorConfig.build], which has checked the steps.
func (c *postProcessorConfig) buildPair() (pair pairFrame, err error) {
	if c == nil {
		return nil, nil
	}
	single, _ := c.build()
	switch c.Type {
	case "BertProcessing":
		return single.bertPair(), nil
	case "RobertaProcessing":
		return single.robertaPair(), nil
	case "TemplateProcessing":
		return c.piecesOf(c.PairTemplate)
	}
	for _, member := range c.Processors {
		outer, err := member.buildPair()
		if err != nil {
			return nil, err
		}
		if pair != nil && outer != nil { // it frames what the earlier steps made
			around, _ := member.build()
			outer = slices.Concat(pairFrame{{ids: around.before}}, pair, pairFrame{{ids: around.after, kind: pair[len(pair)-1].kind}})
		}
		if outer != nil {
			pair = outer
		}
	}
	return pair, nil
}

func (c *postProcessorConfig) trimming() trimming {
	if c == nil {
		return trimming{}
	}
	if c.Type == "ByteLevel" || c.Type == "RobertaProcessing" {
		return trimming{orElse(c.TrimOffsets, true), orElse(c.PrefixSpace, true)}
	}
	for _, member := range c.Processors {
		if found := member.trimming(); found.on {
			return found
		}
	}
	return trimming{}
}
