package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/serve"
	"github.com/spf13/cobra"
)

const (
	// Longer than the 90 seconds of common clients, so that they never send on a connection that is being closed.
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 64 << 10
	// Enough for a full batch and for one that is not. Blocks of rarer shapes go back to the system.
	cacheBytesPerThread = 12 << 20
)

type serveOptions struct {
	models            servedModels
	tlsCert, tlsKey   string
	listen, tokenFile string
	drainTimeout      time.Duration
	config            serve.Config
	openEngine        func(...oa.Option) (*oa.Engine, error)
}

func serveCommand() *cobra.Command {
	var o serveOptions
	command := &cobra.Command{
		Use:   "serve --model NAME",
		Short: "Serve models over an OpenAI-style HTTP API",
		Long: "Serve each model on the routes of its kind: /v1/chat/completions, /v1/responses and /v1/completions,\n" +
			"/v1/embeddings, /v1/classify or /v1/rerank. There are also /v1/models, /healthz and /metrics.\n" +
			"To require a bearer token, put it in $" + tokenVariable + " or in the file that --token-file names.\n" +
			"SIGTERM or Ctrl-C lets the requests in progress finish; a second one stops at once.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := o.check(); err != nil {
				return err
			}
			return o.run(command)
		},
	}
	flags := command.Flags()
	o.models.addFlags(command)
	flags.StringVar(&o.listen, "listen", "127.0.0.1:8080", "the `HOST:PORT` to listen on; port 0 takes a free one")
	flags.StringVar(&o.tokenFile, "token-file", "", "a `FILE` with the bearer token that requests need (default $"+tokenVariable+", else none)")
	flags.StringVar(&o.tlsCert, "tls-cert", "", "serve HTTPS, with the certificate and its chain in this PEM `FILE`")
	flags.StringVar(&o.tlsKey, "tls-key", "", "the PEM `FILE` with the certificate's private key")
	flags.IntVar(&o.config.MaxQueue, "max-queue", 128, "the most requests that a route holds; more get 429")
	flags.IntVar(&o.config.MaxGenerations, "max-generations", 32, "the most texts in a language model's batch; more wait")
	flags.Int64Var(&o.config.MaxBodyBytes, "max-body-bytes", 4<<20, "the largest request; a larger one gets 413")
	flags.DurationVar(&o.config.ClientTimeout, "client-timeout", 30*time.Second, "how long a client may take to send or to receive")
	flags.DurationVar(&o.drainTimeout, "drain-timeout", 25*time.Second, "how long requests get to finish after SIGTERM")
	o.openEngine = deviceFlag(command)
	return command
}

func (o *serveOptions) check() error {
	switch c := o.config; {
	case len(o.models.names) == 0:
		return errors.New("name a model with --model")
	case o.listen == "": // which would mean every interface
		return errors.New("--listen needs HOST:PORT")
	case c.MaxQueue < 1:
		return fmt.Errorf("--max-queue must be at least 1, got %d", c.MaxQueue)
	case c.MaxGenerations < 1:
		return fmt.Errorf("--max-generations must be at least 1, got %d", c.MaxGenerations)
	case c.MaxBodyBytes < 1:
		return fmt.Errorf("--max-body-bytes must be at least 1, got %d", c.MaxBodyBytes)
	case c.ClientTimeout <= 0:
		return fmt.Errorf("--client-timeout must be positive, got %v", c.ClientTimeout)
	case o.drainTimeout <= 0:
		return fmt.Errorf("--drain-timeout must be positive, got %v", o.drainTimeout)
	}
	return nil
}

func (o *serveOptions) run(command *cobra.Command) (err error) {
	logFrom := func(least slog.Level) *slog.Logger {
		return slog.New(slog.NewTextHandler(command.ErrOrStderr(), &slog.HandlerOptions{Level: least}))
	}
	log := logFrom(slog.LevelInfo)
	o.config.Logger = log
	if o.config.Token, err = bearerToken(o.tokenFile, command.Flags().Changed("token-file")); err != nil {
		return err
	}
	secure, err := tlsConfig(command, o.tlsCert, o.tlsKey)
	if err != nil {
		return err
	}
	// Before any download, so that a port in use is reported at once.
	listener, err := net.Listen("tcp", o.listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	defer listener.Close()
	engine, err := o.openServingEngine(oa.WithLogger(logFrom(slog.LevelWarn)))
	if err != nil {
		return err
	}
	defer engine.Close()
	if o.config.Models, err = o.models.load(command, engine, o.config.MaxGenerations); err != nil {
		return err
	}
	handler, err := serve.NewHandler(o.config)
	if err != nil {
		return err
	}
	log.Info("loaded", "models", o.models.names, "device", engine.Device())
	if o.config.Token == "" && !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		log.Warn("other machines can call without a token; set $" + tokenVariable + " or --token-file")
	}
	return o.serveUntilSignal(command.Context(), listener, &http.Server{
		Handler:           handler,
		TLSConfig:         secure,
		ReadHeaderTimeout: o.config.ClientTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	})
}

// openServingEngine limits the cache only on the CPU, since a GPU is slow to allocate.
func (o *serveOptions) openServingEngine(logger oa.Option) (*oa.Engine, error) {
	probe, err := o.openEngine(logger)
	if err != nil || probe.Device().IsGPU() {
		return probe, err
	}
	defer probe.Close()
	return o.openEngine(logger, oa.WithCacheLimit(int64(probe.Threads())*cacheBytesPerThread))
}

func (o *serveOptions) serveUntilSignal(ctx context.Context, listener net.Listener, server *http.Server) error {
	signalled, restoreSignals := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer restoreSignals()
	failed := make(chan error, 1)
	scheme, accept := "http://", server.Serve
	if server.TLSConfig != nil {
		scheme, accept = "https://", func(listener net.Listener) error { return server.ServeTLS(listener, "", "") }
	}
	go func() { failed <- accept(listener) }()
	o.config.Logger.Info("listening", "url", scheme+listener.Addr().String())
	select {
	case err := <-failed:
		return err
	case <-signalled.Done():
	}
	restoreSignals()
	o.config.Logger.Info("draining", "timeout", o.drainTimeout)
	patience, cancel := context.WithTimeout(ctx, o.drainTimeout)
	defer cancel()
	if server.Shutdown(patience) != nil {
		return errors.Join(fmt.Errorf("requests were cut off after the --drain-timeout of %v", o.drainTimeout), server.Close())
	}
	return nil
}
