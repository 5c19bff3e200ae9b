package serve

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/scoria-ml/scoria/oa/models"
)

// Config says what a handler serves, and within which limits. It needs one model; every other field may be zero.
type Config struct {
	// Models holds what [models.Load] returns, by the names that requests use. Each is served on the routes of its kind.
	// The models stay the caller's to use and to close.
	Models map[string]models.Model
	// Encoders and Decoders hold further models of those kinds.
	Encoders map[string]*models.Encoder
	Decoders map[string]*models.Decoder

	// Token is the bearer token that every route but /healthz requires. With none, anyone may call.
	Token string
	// MaxQueue is the most requests, running ones included, that each route of a model holds. More get 429.
	// Zero means 128.
	MaxQueue int
	// MaxGenerations is the most texts that the handler has in a decoder's batch; more wait in order. Zero means the
	// decoder's own bound, which [models.WithMaxGenerations] sets, and which holds in any case.
	MaxGenerations int
	// MaxBodyBytes is the largest body of a request. A larger one gets 413. Zero means 4 MiB.
	MaxBodyBytes int64
	// ClientTimeout is how long a client may take to send a body, or to receive an answer or one event of a stream. On
	// the handler's routes it replaces the server's ReadTimeout and WriteTimeout. Zero means 30 seconds.
	ClientTimeout time.Duration
	// Logger is told the cause of each 5xx answer, and never a request's text. Nil means [slog.Default].
	Logger *slog.Logger
}

func (c Config) withDefaults() Config {
	c.MaxQueue = cmp.Or(c.MaxQueue, 128)
	c.MaxBodyBytes = cmp.Or(c.MaxBodyBytes, 4<<20)
	c.ClientTimeout = cmp.Or(c.ClientTimeout, 30*time.Second)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	return c
}

func (c Config) check() error {
	switch {
	case len(c.Models)+len(c.Encoders)+len(c.Decoders) == 0:
		return errors.New("there is no model to serve")
	case c.MaxQueue < 0 || c.MaxGenerations < 0 || c.MaxBodyBytes < 0 || c.ClientTimeout < 0:
		return fmt.Errorf("no limit may be negative, got MaxQueue %d, MaxGenerations %d, MaxBodyBytes %d and ClientTimeout %v",
			c.MaxQueue, c.MaxGenerations, c.MaxBodyBytes, c.ClientTimeout)
	case strings.ContainsFunc(c.Token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return errors.New("the token must be printable ASCII without spaces")
	}
	return nil
}
