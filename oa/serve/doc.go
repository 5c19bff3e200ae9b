// Package serve answers OpenAI-style HTTP requests with the models of package models. [NewHandler] returns an
// [net/http.Handler] for these routes, to mount in any server:
//
//	POST /v1/embeddings     vectors for texts; concurrent requests share batches
//	POST /v1/completions    continuations of prompts, whole or as server-sent events
//	GET  /v1/models         the names of the models, and /v1/models/NAME for one
//	GET  /healthz           200 while the engines work
//	GET  /metrics           Prometheus metrics, from a registry of the handler's own
//
// The handler bounds its queues, its bodies and its waits for a client, and stops a request's work when the client
// leaves. It has no goroutine while it is idle, and so needs no closing: shut the server down, then close the models.
package serve
