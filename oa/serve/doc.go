// Package serve answers OpenAI-style HTTP requests with the models of package models. [NewHandler] returns an
// [net/http.Handler] for these routes, to mount in any server:
//
//	POST /v1/chat/completions  replies to conversations, whole or as server-sent events
//	POST /v1/responses         the same, in the form of the Responses API
//	POST /v1/completions       continuations of prompts
//	POST /v1/embeddings        vectors for texts and images
//	POST /v1/classify          labels for texts, pairs and images, or the entities in texts
//	POST /v1/rerank            documents in the order of their relevance to a query; also /v2/rerank
//	GET  /v1/models            the names of the models, and /v1/models/NAME for one
//	GET  /healthz              200 while the engines work
//	GET  /metrics              Prometheus metrics, from a registry of the handler's own
//
// Concurrent requests share batches. docs/serving.md describes their parameters.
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
// A prompt that the whole KV cache could not hold gets context_length_exceeded. If a batch fails for an encoder or a
// classifier, each request's part runs alone, and only the request at fault gets the error.
//
// # Metrics
//
// These come with the Go and process collectors. No label comes from a request.
//
//	scoria_requests_total{route,code}          finished requests; 499 is a client that left
//	scoria_request_duration_seconds{route}     a histogram, of successful requests
//	scoria_queue_requests{route}               requests that are waiting or running
//	scoria_tokens_total{model,kind}            tokens read (input) and drawn (output)
//	scoria_time_to_first_token_seconds{model}  a histogram, from a request's arrival, for each text
//	scoria_time_between_tokens_seconds{model}  a histogram
//	scoria_generations_running{model}          texts in the batch
//	scoria_generations_waiting{model}          and those that wait for a place in it, or for the cache
//	scoria_kv_cache_used_bytes{model}          the KV cache that running texts hold
//	scoria_kv_cache_reusable_bytes{model}      and that is kept for later prompts
//	scoria_kv_cache_budget_bytes{model}        the most that it may take
//	scoria_reused_tokens_total{model}          tokens of prompts that were found in it
//	scoria_drafted_tokens_total{model}         tokens that were guessed ahead
//	scoria_accepted_tokens_total{model}        and those that were right
//	scoria_batch_texts{model}                  a histogram of the texts or images in a batch
//	scoria_truncated_texts_total{model}        texts that lost their end
//	scoria_engine_live_bytes                   the engine's memory in use
//	scoria_engine_cached_bytes                 and in its cache
package serve
