//go:build linux

// Command soak loads a real `scoria serve` process with embedding requests, and checks its answers, its memory and its
// throughput.
//
// Each of 64 clients sends one request after another, of 1 to 32 texts. One in twenty is malformed, and one in twenty is
// given up within 2 s. The queue holds 56, so some get 429. The soak fails unless:
//
//   - every other valid request gets, within 1e-5, the vectors that its texts get alone, and a malformed one its own status;
//   - after the first fifth of the run, resident memory spans at most 5%, without mapped files, which the kernel may drop;
//   - the answers' tokens a second are 0.9 of the rate of one Embed call on all the texts;
//   - the server exits with 0 on SIGTERM.
//
// A machine's speed drifts, so every 15 seconds the server is stopped for one such call. Those pauses count in neither the
// duration nor the latencies. The clients share the server's cores.
//
// With -chats, the clients chat with a language model instead. Most answers are streamed, and a quarter of those are
// dropped after a few events. Each answer, or what came of it, must be the text that a quiet server gave for the same
// seed. Memory is judged as above, and no page of the KV cache may stay in use.
//
// Arguments after -- go to the server.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/models"
)

const (
	clients = 64
	// The server is stopped for an offline slice at least this often, and at least so many times.
	longestTurn = 15 * time.Second
	leastTurns  = 8
	memoryPause = 250 * time.Millisecond
)

type options struct {
	scoria, model string
	duration      time.Duration
	texts, chats  int
	serverFlags   []string
}

func main() {
	log.SetFlags(0)
	var o options
	flag.StringVar(&o.scoria, "scoria", "scoria", "the command to test")
	flag.StringVar(&o.model, "model", "sentence-transformers/all-MiniLM-L6-v2", "the encoder, or with -chats the language model")
	flag.DurationVar(&o.duration, "duration", 10*time.Minute, "the time under load, without the offline slices")
	flag.IntVar(&o.texts, "texts", 512, "how many texts there are to draw from; an offline slice embeds them all")
	flag.IntVar(&o.chats, "chats", 0, "send chats in place of texts to embed, drawn from so many")
	flag.Parse()
	o.serverFlags = flag.Args()
	if o.duration < leastTurns*memoryPause || o.texts < 1 {
		log.Fatalf("soak: it needs a duration of at least %v, and a text", leastTurns*memoryPause)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	passed, err := run(ctx, o)
	if err != nil {
		log.Fatal("soak: ", err)
	}
	if !passed {
		os.Exit(1)
	}
}

func run(ctx context.Context, o options) (passed bool, err error) {
	if o.chats > 0 {
		return soakChat(ctx, o, os.Stdout)
	}
	r, err := soakEmbeddings(ctx, o)
	return err == nil && r.print(os.Stdout), err
}

func soakEmbeddings(ctx context.Context, o options) (*report, error) {
	engine, err := oa.NewEngine()
	if err != nil {
		return nil, err
	}
	defer engine.Close()
	encoder, err := models.LoadEncoder(ctx, engine, o.model)
	if err != nil {
		return nil, err
	}
	c, err := newCorpus(ctx, encoder, o.texts)
	if err != nil {
		return nil, err
	}
	s, err := startServer(ctx, o)
	if err != nil {
		return nil, err
	}
	defer s.kill()

	r := &report{title: fmt.Sprintf("%s on %v, %d threads, %d clients", o.model, engine.Device(), engine.Threads(), clients)}
	loading, endLoad := context.WithCancel(ctx)
	defer endLoad()
	var running sync.WaitGroup
	start := s.now()
	for i := range clients {
		running.Go(func() { r.repeat(loading, newClient(i, s, c).send) })
	}
	// A machine's speed drifts, so the two rates are measured in turns: a slice in the middle of each stretch of load.
	turns := max(leastTurns, int(o.duration/longestTurn))
	half := o.duration / time.Duration(2*turns)
	for turn := range 2 * turns {
		if err := r.watchMemory(ctx, s, start+time.Duration(turn+1)*half); err != nil {
			return nil, err
		}
		if turn%2 == 0 {
			if err := s.whileStopped(func() error { return r.timeOffline(ctx, c) }); err != nil {
				return nil, err
			}
		}
	}
	endLoad()
	running.Wait()
	r.served = s.now() - start
	return r, s.drain()
}
