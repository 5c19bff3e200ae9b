package serve

import (
	"context"
	"unicode/utf8"

	"github.com/scoria-ml/scoria/oa/models"
	"github.com/scoria-ml/scoria/oa/tokenizer"
)

// logprobs has an entry in each list for each token.
type logprobs struct {
	Tokens   []string             `json:"tokens"`
	LogProbs []*float32           `json:"token_logprobs"`
	Top      []map[string]float32 `json:"top_logprobs"`
	Offsets  []int                `json:"text_offset"`
}

type placedScore struct {
	id     int32
	score  *models.Score // nil for a prompt's first token
	offset int           // in characters from the prompt's start
	echoed bool
}

// echoedScores scores a prompt, if the request wants that.
func (r *completionRequest) echoedScores(ctx context.Context, ids []int32) ([]placedScore, error) {
	if !r.echo || !r.logprobs || len(ids) == 0 {
		return nil, nil
	}
	if err := r.model.enter(ctx); err != nil {
		return nil, err
	}
	defer r.model.running.leave()
	r.model.read.Add(float64(len(ids)))
	scores, err := r.model.Score(ctx, ids, r.sampling.Alternatives)
	if err != nil {
		return nil, err
	}
	placed := make([]placedScore, len(ids))
	text, offset := r.model.Tokenizer().NewStream(false), 0
	added, _ := r.model.Tokenizer().EncodeTruncated("", 0)
	for i, id := range ids {
		if placed[i] = (placedScore{id: id, offset: offset, echoed: true}); i > 0 {
			placed[i].score = &scores[i-1]
		}
		if i >= len(added) || id != added[i] { // a begin token is no part of the text
			offset += utf8.RuneCountInString(text.Next(id))
		}
	}
	return placed, nil
}

func newLogprobs(t *tokenizer.Tokenizer, scores []placedScore) *logprobs {
	n := len(scores)
	l := &logprobs{make([]string, n), make([]*float32, n), make([]map[string]float32, n), make([]int, n)}
	for i, s := range scores {
		if l.Tokens[i], l.Offsets[i] = spell(t, s.id), s.offset; s.score == nil {
			continue
		}
		l.LogProbs[i], l.Top[i] = &s.score.LogProb, map[string]float32{l.Tokens[i]: s.score.LogProb}
		for _, other := range s.score.Alternatives {
			// Tokens with part of a character are all spelled alike, and the first one keeps the key.
			spelling := spell(t, other.ID)
			if _, taken := l.Top[i][spelling]; !taken {
				l.Top[i][spelling] = other.LogProb
			}
		}
	}
	return l
}

// spell returns a token's text as it is after another, where it keeps its leading space.
func spell(t *tokenizer.Tokenizer, id int32) string {
	text := t.NewStream(false)
	text.Next(id)
	text.Flush()
	return text.Next(id) + text.Flush()
}

// likelyToken is a token in the logprobs of a chat. Its bytes are exact even where it holds only part of a character.
type likelyToken struct {
	Token   string  `json:"token"`
	Bytes   []int   `json:"bytes"`
	LogProb float32 `json:"logprob"`
}

type scoredToken struct {
	likelyToken
	Top []likelyToken `json:"top_logprobs"`
}

func scoredTokens(t *tokenizer.Tokenizer, tokens []models.Token) []scoredToken {
	likely := func(id int32, logProb float32) likelyToken {
		l := likelyToken{Token: spell(t, id), Bytes: []int{}, LogProb: logProb}
		for _, b := range t.Bytes(id, false) {
			l.Bytes = append(l.Bytes, int(b))
		}
		return l
	}
	scored := make([]scoredToken, len(tokens))
	for i, token := range tokens {
		scored[i] = scoredToken{likely(token.ID, token.Score.LogProb), []likelyToken{}}
		for _, other := range token.Score.Alternatives {
			scored[i].Top = append(scored[i].Top, likely(other.ID, other.LogProb))
		}
	}
	return scored
}
