//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"
)

const (
	malformedShare = 0.05
	// These requests are given up after a random time, unless they are answered first.
	impatientShare  = 0.05
	longestPatience = 2 * time.Second
	// Any other request that takes this long counts as hung.
	hung = 3 * time.Minute
)

var batchSizes = []int{1, 1, 1, 1, 2, 3, 4, 8, 16, 32}

var malformed = []struct {
	body   string
	status int
}{
	{`{"input": ["cut sho`, http.StatusBadRequest},
	{"\xff\xfe\x00", http.StatusBadRequest},
	{`{"input": []}`, http.StatusBadRequest},
	{`{"input": ["fine", 7]}`, http.StatusBadRequest},
	{`{"input": [[1, 2], [2000000000]]}`, http.StatusBadRequest},
	{`{"input": "fine", "pooling": "max"}`, http.StatusBadRequest},
	{`{"input": "fine", "model": "absent"}`, http.StatusNotFound},
	{`{"input": "` + strings.Repeat("a", maxBodyBytes) + `"}`, http.StatusRequestEntityTooLarge},
}

// client sends one request after another, on a connection of its own.
type client struct {
	random *rand.Rand
	http   http.Client
	server *server
	corpus *corpus
}

func newClient(number int, s *server, c *corpus) *client {
	return &client{rand.New(rand.NewPCG(2, uint64(number))), http.Client{Transport: &http.Transport{}, Timeout: hung}, s, c}
}

func (c *client) send() outcome {
	switch chance := c.random.Float64(); {
	case chance < malformedShare:
		return c.sendMalformed()
	case chance < malformedShare+impatientShare:
		return c.sendValid(time.Duration(c.random.Int64N(int64(longestPatience))))
	}
	return c.sendValid(0)
}

// post returns the body if the status is the one wanted, and otherwise the outcome.
func (c *client) post(ctx context.Context, body []byte, wanted int) ([]byte, *outcome) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.server.url+"/v1/embeddings", bytes.NewReader(body))
	if err != nil {
		return nil, failure(err)
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := c.http.Do(request)
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(response.Body)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, &outcome{kind: cancelled}
	case err != nil:
		return nil, failure(err)
	case response.StatusCode == http.StatusTooManyRequests:
		return nil, &outcome{kind: busy}
	case response.StatusCode != wanted:
		return nil, failure(fmt.Errorf("got %s, want %d: %.200s", response.Status, wanted, body))
	}
	return body, nil
}

func (c *client) sendMalformed() outcome {
	request := malformed[c.random.IntN(len(malformed))]
	if _, other := c.post(context.Background(), []byte(request.body), request.status); other != nil {
		return *other
	}
	return outcome{kind: refused}
}

// sendValid leaves once its patience is over, unless that is zero.
func (c *client) sendValid(patience time.Duration) outcome {
	chosen := make([]int, batchSizes[c.random.IntN(len(batchSizes))])
	texts := make([]string, len(chosen))
	for i := range chosen {
		chosen[i] = c.random.IntN(len(c.corpus.texts))
		texts[i] = c.corpus.texts[chosen[i]]
	}
	format := []string{"float", "base64"}[c.random.IntN(2)]
	body, _ := json.Marshal(map[string]any{"input": texts, "encoding_format": format}) // strings cannot fail
	start := c.server.now()
	ctx, leave := context.WithCancel(context.Background())
	defer leave()
	if patience > 0 {
		defer time.AfterFunc(patience, leave).Stop()
	}
	body, other := c.post(ctx, body, http.StatusOK)
	if other != nil {
		return *other
	}
	o := outcome{kind: answered, texts: len(chosen), latency: c.server.now() - start}
	if err := c.corpus.compare(body, chosen, &o); err != nil {
		return *failure(err)
	}
	return o
}

// compare finds an answer's tokens, and its largest difference from the vectors that its texts get alone.
func (c *corpus) compare(body []byte, chosen []int, o *outcome) error {
	var answer struct {
		Data []struct {
			Index     int
			Embedding vector
		}
	}
	if err := json.Unmarshal(body, &answer); err != nil {
		return err
	}
	if len(answer.Data) != len(chosen) {
		return fmt.Errorf("%d texts got %d vectors", len(chosen), len(answer.Data))
	}
	for i, item := range answer.Data {
		want := c.alone[chosen[i]]
		if item.Index != i || len(item.Embedding) != len(want.Vector) {
			return errors.New("a vector has the wrong index or length")
		}
		for j, value := range item.Embedding {
			o.difference = max(o.difference, math.Abs(float64(value-want.Vector[j])))
		}
		o.tokens += want.Tokens
	}
	return nil
}

// vector reads either encoding.
type vector []float32

func (v *vector) UnmarshalJSON(text []byte) error {
	if text[0] != '"' {
		return json.Unmarshal(text, (*[]float32)(v))
	}
	var raw []byte
	if err := json.Unmarshal(text, &raw); err != nil {
		return err
	}
	*v = make(vector, len(raw)/4)
	_, err := binary.Decode(raw, binary.LittleEndian, []float32(*v))
	return err
}
