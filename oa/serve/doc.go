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
//
// # Errors
//
// An error has OpenAI's form, with one of these codes:
//
//	400  invalid_json, invalid_body, invalid_value, missing_required_parameter, unsupported_parameter, context_length_exceeded
//	401  invalid_api_key
//	404  model_not_found, unknown_url
//	405  method_not_allowed
//	408  timeout: the body came too slowly
//	413  body_too_large
//	415  unsupported_encoding, for a compressed body
//	429  queue_full, with Retry-After
//	500  internal_error, as when logits or a vector are not finite
//	503  out_of_memory, model_unavailable, or timeout when the host's deadline on the request passes
//
// If a batch of embeddings fails, each request's part runs alone, and only the request at fault gets the error.
//
// # Metrics
//
// These come with the Go and process collectors. No label comes from a request.
//
//	scoria_requests_total{route,code}       finished requests; 499 is a client that left
//	scoria_request_duration_seconds{route}  a histogram, of successful requests
//	scoria_queue_requests{route}            requests that are waiting or running
//	scoria_tokens_total{model,kind}         tokens read (input) and drawn (output)
//	scoria_batch_texts{model}               a histogram of the texts in a batch
//	scoria_truncated_texts_total{model}     texts that lost their end
//	scoria_engine_live_bytes                the engine's memory in use
//	scoria_engine_cached_bytes              and in its cache
package serve
