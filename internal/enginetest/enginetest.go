// Package enginetest opens engines for tests.
package enginetest

import (
	"errors"
	"os"
	"testing"

	"github.com/scoria-ml/scoria/oa"
)

// Open returns an engine that is closed with the test. Without a Vulkan driver the test is skipped, unless
// SCORIA_REQUIRE_VULKAN or CI is set.
func Open(t testing.TB, device string, opts ...oa.Option) *oa.Engine {
	t.Helper()
	e, err := oa.NewEngine(append([]oa.Option{oa.WithDevice(device)}, opts...)...)
	if errors.Is(err, oa.ErrNoDevice) && os.Getenv("SCORIA_REQUIRE_VULKAN") == "" && os.Getenv("CI") == "" {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = e.Close() })
	return e
}

// Each runs a subtest on each back end, with an engine of its own.
func Each(t *testing.T, test func(t *testing.T, e *oa.Engine)) {
	t.Helper()
	for _, device := range []string{"cpu", "vulkan"} {
		t.Run(device, func(t *testing.T) { test(t, Open(t, device)) })
	}
}

// Must returns the value, or panics with the error.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
