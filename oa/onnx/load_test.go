package onnx_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/internal/system/systemtest"
	"github.com/scoria-ml/scoria/internal/tensor"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/onnx"
	"github.com/scoria-ml/scoria/oa/onnx/internal/graph"
)

var x2 = input("x", graph.Float, 2)

func branches(body string) []string {
	return []string{attribute("then_branch", body), attribute("else_branch", output("x"))}
}

// badFiles are keyed by what their error must say.
func badFiles() map[string][]byte {
	deep := output("x")
	for range 200 {
		deep = node("If", "x", "y", branches(deep)...) + output("y")
	}
	one := constant("a", []int{1}, float32(1))
	return map[string][]byte{
		"not ONNX":                    []byte("version https://git-lfs.github.com/spec/v1\n"),
		"lacks a graph":               nil,
		"a cycle through":             file(17, x2, node("Add", "x b", "a"), node("Relu", "a", "b"), output("b")),
		"a cycle through the If":      file(17, x2, node("If", "x", "y", branches(output("y"))...), output("y")),
		`uses "ghost"`:                file(17, x2, node("Add", "x ghost", "y"), output("y")),
		`uses "y"`:                    file(17, x2, output("y")),
		`"y" is empty, or is given`:   file(17, x2, node("Relu", "x", "y"), node("Neg", "x", "y"), output("y")),
		`"x" is empty, or is given`:   file(17, x2, x2, output("x")),
		"nested too deeply":           file(17, x2, deep),
		"more than 2^31-1":            file(17, part(5, header("w", graph.Float, 1<<40, 1<<40)), output("w")),
		"negative extent":             file(17, part(5, header("w", graph.Float, -1)), output("w")),
		"needs 4294967296 bytes":      file(17, part(5, header("w", graph.Float, 1<<30)), output("w")),
		"sparse tensors would take":   file(17, part(15, part(1, header("w", graph.Float, 0))+part(2, header("", graph.Int64, 0))+number(3, 1<<30)), output("w")),
		"needs its first 2 inputs":    file(17, x2, node("Add", "x", "y"), output("y")),
		"too many":                    file(17, x2, node("Relu", "x x", "y"), output("y")),
		"axis has the wrong type":     file(17, x2, node("Softmax", "x", "y", attribute("axis", 1.0)), output("y")),
		`"axis" twice`:                file(17, x2, node("Softmax", "x", "y", attribute("axis", 0), attribute("axis", 0)), output("y")),
		`the Reshape that makes "y"`:  file(17, one, constant("s", []int{1}, int64(2)), node("Reshape", "a s", "y"), output("y")),
		`the MatMul that makes "y"`:   file(17, x2, constant("w", []int{3}, float32(1), 2, 3), node("MatMul", "x w", "y"), output("y")),
		"loaded from a path can read": file(17, external("w.bin", "0"), output("w")),
	}
}

func TestBadFilesGetClearErrors(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	for want, data := range badFiles() {
		if _, err := onnx.LoadBytes(e, data); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	whole := enginetest.Must(os.ReadFile(filepath.Join("testdata", "exports", "gpt2", "model.onnx")))
	for size := 0; size < len(whole); size += 97 {
		if _, err := onnx.LoadBytes(e, whole[:size]); !errors.Is(err, oa.ErrArgument) || !strings.Contains(err.Error(), "truncated") {
			t.Fatalf("with %d bytes: %v", size, err)
		}
	}
	if live := e.Stats().LiveBytes; live != 0 {
		t.Errorf("%d bytes are left", live)
	}
}

func TestRefusalNamesAllThatIsMissing(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	_, err := onnx.LoadBytes(e, file(17, x2, input("z", graph.Complex64), node("Fold", "x", "a"), node("Spindle", "a", "b", part(7, "org.example")),
		node("Relu", "b", "c", attribute("leak", 0.5)), node("If", "c", "d", branches(node("Mutilate", "x", "m")+output("m"))...), output("d")))
	for _, want := range []string{"operator Fold", "org.example.Spindle", "Relu with attribute leak", "Mutilate", "complex64"} {
		if !errors.Is(err, oa.ErrUnsupported) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := onnx.LoadBytes(e, file(1000, x2, node("Relu", "x", "y"), output("y"))); !strings.Contains(fmt.Sprint(err), "Relu at opset 1000") {
		t.Errorf("got %v", err)
	}
}

func TestNodesMayComeInAnyOrder(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	body := []string{x2, output("v2001"), node("Neg", "x", "v1")}
	for i := 1; i <= 2000; i++ {
		body = append(body, node("Neg", fmt.Sprint("v", i), fmt.Sprint("v", i+1)))
	}
	slices.Reverse(body)
	expect(t, run(t, load(t, e, body...), tensors{"x": matrix(e, []int{2}, float32(1), 2)})["v2001"], -1, -2)
}

func TestFoldingHasABudget(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	load(t, e, constant("s", []int{2}, int64(1<<15), 1<<15), node("ConstantOfShape", "s", "a"), node("Exp", "a", "y"), output("y"))
	if peak := e.Stats().PeakBytes; peak > 1<<20 {
		t.Errorf("the load took %d bytes", peak)
	}
}

func TestWeightsAreHeldOnce(t *testing.T) {
	const side = 256
	e := enginetest.Open(t, "cpu")
	m := load(t, e, input("x", graph.Float, 1, side), constant("w", []int{side, side}, make([]float32, side*side)...), node("Transpose", "w", "t"),
		node("Identity", "t", "u"), node("MatMul", "x t", "a"), node("MatMul", "a u", "y"), output("y"))
	if live := e.Stats().LiveBytes; live != 4*side*side {
		t.Errorf("%d bytes are live", live)
	}
	if _ = m.Close(); e.Stats().LiveBytes != 0 {
		t.Errorf("%d bytes are left", e.Stats().LiveBytes)
	}
}

func external(location, offset string) string {
	entry := func(key, value string) string { return part(13, part(1, key)+part(2, value)) }
	return part(5, header("w", graph.Float, 2)+entry("location", location)+entry("offset", offset)+number(14, 1))
}

func TestExternalDataStaysInTheFolder(t *testing.T) {
	e, top := enginetest.Open(t, "cpu"), t.TempDir()
	place := func(name string) string {
		path := filepath.Join(top, filepath.FromSlash(name))
		_ = os.MkdirAll(filepath.Dir(path), 0o700)
		return path
	}
	write := func(name string, data []byte) string {
		if err := os.WriteFile(place(name), data, 0o600); err != nil {
			t.Fatal(err)
		}
		return place(name)
	}
	check := func(path string, allowed bool) {
		t.Helper()
		m, err := onnx.Load(e, path)
		if (err == nil) != allowed {
			t.Fatalf("got %v", err)
		} else if allowed {
			expect(t, run(t, m, nil)["w"], 1, 2)
		}
		_ = m.Close()
	}
	naming := func(location, offset string) string {
		return write("model/m.onnx", file(17, external(location, offset), output("w")))
	}
	weights := append([]byte{9}, tensor.AsBytes([]float32{1, 2})...)
	write("model/sub/w.bin", weights)
	check(naming("sub/w.bin", "1"), true)
	for _, location := range []string{"../other.bin", write("other.bin", weights), "sub", "", "absent.bin"} {
		check(naming(location, "1"), false)
	}
	for _, offset := range []string{"2", "-1", "9223372036854775807", "one"} {
		check(naming("sub/w.bin", offset), false)
	}

	systemtest.NeedLinks(t)
	link := func(name, target string) string {
		enginetest.Must(0, os.Symlink(filepath.FromSlash(target), place(name)))
		return place(name)
	}
	link("model/link.bin", "../other.bin")
	check(naming("link.bin", "1"), false)
	write("repo/blobs/a", file(17, external("w.bin", "1"), output("w")))
	write("repo/blobs/b", weights)
	link("repo/snapshots/good/w.bin", "../../blobs/b")
	check(link("repo/snapshots/good/m.onnx", "../../blobs/a"), true)
	link("repo/snapshots/bad/w.bin", "../../../other.bin")
	check(link("repo/snapshots/bad/m.onnx", "../../blobs/a"), false)
}

// FuzzLoad also runs what loads, on small inputs of the declared types.
func FuzzLoad(f *testing.F) {
	for _, data := range badFiles() {
		f.Add(data)
	}
	for _, path := range enginetest.Must(filepath.Glob(filepath.Join("testdata", "exports", "*", "model.onnx"))) {
		f.Add(enginetest.Must(os.ReadFile(path)))
	}
	f.Add(file(17, x2, node("NonZero", "x", "a"), node("Shape", "a", "s"), node("ConstantOfShape", "s", "y"), output("y")))
	e := enginetest.Open(f, "cpu", oa.WithThreads(1), oa.WithMemoryLimit(64<<20))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := onnx.LoadBytes(e, data)
		if err != nil {
			return
		}
		defer m.Close()
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		_, _ = oa.Scope(func() ([]*oa.Matrix, error) {
			inputs := tensors{}
			for _, info := range m.Inputs() {
				shape := make([]int, len(info.Shape))
				for i, dim := range info.Shape {
					shape[i] = min(max(dim.Size, -3*dim.Size), 16)
				}
				inputs[info.Name] = oa.Chain(oa.FullOf(e, info.DType, shape, 1))
			}
			_, err := m.Run(ctx, inputs)
			return nil, err
		})
	})
}
