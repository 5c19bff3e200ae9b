package tensor

import "testing"

func TestAutoTakesTheFasterDevice(t *testing.T) {
	for _, c := range []struct {
		isa             string
		threads, gflops int
		want            string
	}{
		{"avx512", 16, 192, "cpu"}, // a desktop processor's two compute units
		{"avx512", 2, 192, "cpu"},
		{"avx2", 8, 768, "vulkan:0"},
		{"neon", 4, 48, "cpu"},
		{"avx512", 128, 25344, "vulkan:0"},
		{"avx2", 1, 192, "vulkan:0"},
	} {
		got, reason := faster(Device{Spec: "cpu", Detail: c.isa}, Device{Spec: "vulkan:0", gflops: c.gflops}, c.threads)
		if got.Spec != c.want {
			t.Errorf("%+v: took %s, because %s", c, got.Spec, reason)
		}
	}
}
