//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

const (
	streamedShare = 0.7
	// These streams are dropped after a few events.
	droppedShare = 0.25
	mostEvents   = 12
)

func soakChat(ctx context.Context, o options, out io.Writer) (passed bool, err error) {
	chats := newChats(o.chats)
	if err := answerQuietly(ctx, o, chats); err != nil {
		return false, err
	}
	s, err := startServer(ctx, o)
	if err != nil {
		return false, err
	}
	defer s.kill()
	r := &report{title: fmt.Sprintf("%s, %d clients", o.model, clients)}
	loading, endLoad := context.WithCancel(ctx)
	defer endLoad()
	var running sync.WaitGroup
	start := s.now()
	for i := range clients {
		running.Go(func() { r.repeat(loading, newChatter(i, s, chats).send) })
	}
	if err := r.watchMemory(ctx, s, start+o.duration); err != nil {
		return false, err
	}
	endLoad()
	running.Wait()
	r.served = s.now() - start
	held, err := s.awaitIdle()
	if err != nil {
		return false, err
	}
	return r.printChat(out, held), s.drain()
}

func (r *report) printChat(out io.Writer, heldBytes float64) bool {
	if !r.printRequests(out) {
		return false
	}
	fmt.Fprintf(out, "served: %.1f requests/s, and %.0f tokens/s in their answers\n", rate(r.counts[answered], r.served), rate(r.tokens, r.served))
	v := verdict{out: out}
	r.checkMemory(&v)
	v.check(r.counts[failed] == 0, "answers: %d failed or differ from the quiet run's", r.counts[failed])
	v.check(heldBytes == 0, "cache: texts hold %.0f bytes after the last client has left", heldBytes)
	return !v.failed
}

// awaitIdle returns the bytes of the KV cache that are in use, once there are none or the server has had time enough.
func (s *server) awaitIdle() (bytes float64, err error) {
	for range 20 {
		if bytes, err = s.gauge("scoria_kv_cache_used_bytes"); err != nil || bytes == 0 {
			break
		}
		time.Sleep(memoryPause)
	}
	return bytes, err
}

func (s *server) gauge(name string) (float64, error) {
	request, err := http.NewRequest(http.MethodGet, s.url+"/metrics", nil)
	if err != nil {
		return 0, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	if series := families[name].GetMetric(); len(series) > 0 {
		return series[0].GetGauge().GetValue(), err
	}
	return 0, errors.Join(err, fmt.Errorf("there is no metric %s", name))
}

// chatter is a client with a connection of its own.
type chatter struct {
	random *rand.Rand
	api    openai.ChatCompletionService
	chats  []chat
}

func newChatter(number int, s *server, chats []chat) *chatter {
	return &chatter{rand.New(rand.NewPCG(4, uint64(number))), openai.NewChatCompletionService(
		option.WithBaseURL(s.url+"/v1"), option.WithAPIKey(token), option.WithMaxRetries(0),
		option.WithHTTPClient(&http.Client{Transport: &http.Transport{}, Timeout: hung}),
	), chats}
}

func (c *chatter) send() outcome {
	chosen := c.chats[c.random.IntN(len(c.chats))]
	ctx, leave := context.WithCancel(context.Background())
	defer leave()
	ask := c.askWhole
	if c.random.Float64() < streamedShare {
		ask = func(ctx context.Context, request openai.ChatCompletionNewParams) (string, int, error) {
			return c.askStream(ctx, request, leave)
		}
	}
	if c.random.Float64() < impatientShare {
		defer time.AfterFunc(time.Duration(c.random.Int64N(int64(longestPatience))), leave).Stop()
	}
	start := time.Now()
	text, tokens, err := ask(ctx, chosen.request)
	refusal, _ := errors.AsType[*openai.Error](err)
	switch left := ctx.Err() != nil; {
	case left && strings.HasPrefix(chosen.quiet, text):
		return outcome{kind: cancelled}
	case refusal != nil && refusal.StatusCode == http.StatusTooManyRequests:
		return outcome{kind: busy}
	case err != nil && !left:
		return *failure(err)
	case text != chosen.quiet:
		return *failure(fmt.Errorf("got %q, and in the quiet run %q", text, chosen.quiet))
	}
	return outcome{kind: answered, texts: 1, tokens: tokens, latency: time.Since(start)}
}

func (c *chatter) askWhole(ctx context.Context, request openai.ChatCompletionNewParams) (text string, tokens int, err error) {
	answer, err := c.api.New(ctx, request)
	if err != nil {
		return "", 0, err
	}
	for _, choice := range answer.Choices {
		text += choice.Message.Content
	}
	return text, int(answer.Usage.CompletionTokens), nil
}

// askStream returns the text so far, even with an error.
func (c *chatter) askStream(ctx context.Context, request openai.ChatCompletionNewParams, leave func()) (text string, tokens int, err error) {
	lastEvent := -1
	if c.random.Float64() < droppedShare {
		lastEvent = c.random.IntN(mostEvents)
	}
	request.StreamOptions.IncludeUsage = openai.Bool(true)
	stream := c.api.NewStreaming(ctx, request)
	defer stream.Close()
	for event := 0; stream.Next(); event++ {
		for _, choice := range stream.Current().Choices {
			text += choice.Delta.Content
		}
		if tokens += int(stream.Current().Usage.CompletionTokens); event == lastEvent {
			leave()
		}
	}
	return text, tokens, stream.Err()
}
