// Package safety tests the promises of docs/safety.md. make/safety.mk also runs it under the sanitizers.
package safety

//go:generate go run ./internal/catalogue
