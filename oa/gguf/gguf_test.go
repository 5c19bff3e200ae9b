package gguf_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/gguf"
)

const first, second = "split-00001-of-00002.gguf", "split-00002-of-00002.gguf"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func fixture(name string) []byte { return must(os.ReadFile(filepath.Join("testdata", name))) }

func open(t *testing.T, path string) *gguf.File {
	f := must(gguf.Open(path))
	t.Cleanup(func() { f.Close() })
	return f
}

func save(dir, name string, data []byte) string {
	return must(filepath.Join(dir, name), os.WriteFile(filepath.Join(dir, name), data, 0o600))
}

func tensorsOf(f *gguf.File) (tensors []gguf.Tensor) {
	for _, name := range f.Names() {
		tensors = append(tensors, gguf.Tensor{Info: must(f.Info(name)), Write: func(w io.Writer) error {
			_, err := io.Copy(w, must(f.Data(name)))
			return err
		}})
	}
	return tensors
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestFilesOfPythonAndOurCopiesHoldTheSame(t *testing.T) {
	want := map[string]any{"general.architecture": "test"}
	for _, value := range []any{uint8(7), int8(7), uint16(7), int16(7), uint32(7), int32(7), uint64(7), int64(7), float32(0.5), 0.25, true, "é"} {
		v := reflect.ValueOf(value)
		want["one."+v.Type().Name()] = value
		want["two."+v.Type().Name()] = reflect.Append(reflect.Zero(reflect.SliceOf(v.Type())), v, v).Interface()
	}
	whole, copied := open(t, "testdata/whole.gguf"), filepath.Join(t.TempDir(), "copy.gguf")
	must(0, gguf.Write(copied, whole.Metadata(), tensorsOf(whole)))
	for _, path := range []string{"testdata/whole.gguf", "testdata/" + first, "testdata/" + second, copied} {
		f := open(t, path)
		if !reflect.DeepEqual(f.Metadata(), want) {
			t.Errorf("%s has the metadata %v", path, f.Metadata())
		}
		if !slices.Equal(f.Names(), []string{"f32", "f16", "bf16", "q8_0"}) {
			t.Fatalf("%s has the tensors %v", path, f.Names())
		}
		if info := must(f.Info("q8_0")); info.Format.String() != "Q8_0" || !slices.Equal(info.Shape, []int{2, 32}) {
			t.Errorf("%s has %v", path, info)
		}
		if data := must(io.ReadAll(must(f.Data("q8_0")))); len(data) != 68 || !bytes.HasPrefix(data[34:], []byte{0, 0x3c, 127, 2, 3}) {
			t.Errorf("%s has the blocks %v", path, data)
		}
	}
}

func TestTensorsLoadAndOutliveTheFile(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		f, loaded := open(t, "testdata/"+first), map[string]*oa.Matrix{}
		for _, name := range f.Names() {
			loaded[name] = must(f.Load(e, name))
		}
		f.Close()
		for name, m := range loaded {
			for i, got := range must(m.ReadF32()) {
				if want := []float32{127, float32(i - 31)}[min(i%32, 1)]; got != want {
					t.Errorf("element %d of %s is %v, want %v", i, name, got, want)
				}
			}
		}
		if loaded["f16"].DType() != oa.F16 || loaded["q8_0"].Format() != oa.FormatQ8_0 {
			t.Errorf("got %v and %v", loaded["f16"].DType(), loaded["q8_0"].Format())
		}
		if _, err := f.Load(e, "f32"); !errors.Is(err, oa.ErrClosed) {
			t.Errorf("a closed file gives %v", err)
		}
	})
}

func TestEveryTruncationIsRefused(t *testing.T) {
	whole := fixture("whole.gguf")
	path := save(t.TempDir(), "cut.gguf", whole)
	const padding = 28
	for size := len(whole) - padding - 1; size >= 0; size-- {
		must(0, os.Truncate(path, int64(size)))
		_, err := gguf.Open(path)
		wantError(t, err, "truncated")
	}
}

func TestDamageIsNamedInBoundedMemory(t *testing.T) {
	const huge = uint64(1) << 62
	for _, c := range []struct {
		after string // the value is written this many bytes after the text
		skip  int
		value any
		want  string
	}{
		{"", 0, []byte("vers"), "not a GGUF file"},
		{"GGUF", 0, uint32(1), "version 1 is"},
		{"GGUF", 0, uint32(3 << 24), "big-endian"},
		{"GGUF", 4, huge, "the limit of each"},
		{"GGUF", 20, huge, "the name at byte 32"},
		{"one.string", 4, huge, `key "one.string": the file is truncated`},
		{"two.string", 8, uint64(1 << 22), `key "two.string": the file is truncated`},
		{"two.int64", 8, huge, `key "two.int64": the file is truncated`},
		{"two.int64", 4, uint32(9), "arrays of arrays"},
		{"one.bool", 0, uint32(13), "no type of value 13"},
		{"two.bool", -8, []byte("one"), `key "one.bool": it appears twice`},
		{"f32", -3, []byte("f16"), `tensor "f16" appears twice`},
		{"q8_0", 0, uint32(5), "5 axes"},
		{"q8_0", 4, uint64(33), "do not fill blocks of Q8_0"},
		{"q8_0", 12, huge, "too large"},
		{"q8_0", 20, uint32(17), `tensor "q8_0": its format IQ2_XS is`},
		{"q8_0", 20, uint32(256), "type 256"},
		{"q8_0", 24, uint64(0), "overlaps"},
		{"q8_0", 24, uint64(289), "not aligned"},
		{"q8_0", 24, ^uint64(0), "ends at byte"},
	} {
		data := fixture("whole.gguf")
		must(binary.Encode(data[bytes.Index(data, []byte(c.after))+len(c.after)+c.skip:], binary.LittleEndian, c.value))
		path := save(t.TempDir(), "damaged.gguf", data)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := gguf.Open(path)
		runtime.ReadMemStats(&after)
		if wantError(t, err, c.want); after.TotalAlloc-before.TotalAlloc > 1<<20 {
			t.Errorf("%s: took %d bytes", c.want, after.TotalAlloc-before.TotalAlloc)
		}
	}
}

func TestSplitFilesNeedTheirOwnParts(t *testing.T) {
	dir := t.TempDir()
	_, err := gguf.Open(save(dir, "renamed.gguf", fixture(first)))
	wantError(t, err, "must end in -00001-of-00002.gguf")
	path := save(dir, first, fixture(first))
	_, err = gguf.Open(path)
	if wantError(t, err, second); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a missing part gives %v", err)
	}
	for _, other := range []string{first, "whole.gguf"} {
		save(dir, second, fixture(other))
		_, err = gguf.Open(path)
		wantError(t, err, "it is not part 2 of 2")
	}
}

func TestAFailedWriteLeavesTheOldFile(t *testing.T) {
	dir := t.TempDir()
	path, good := save(dir, "old.gguf", []byte("old")), tensorsOf(open(t, "testdata/whole.gguf"))[0]
	short := gguf.Tensor{Info: good.Info, Write: func(io.Writer) error { return nil }}
	for want, err := range map[string]error{
		"no type for int":    gguf.Write(path, map[string]any{"count": 1}, nil),
		"a power of two":     gguf.Write(path, map[string]any{"general.alignment": uint32(48)}, nil),
		"a name of its own":  gguf.Write(path, nil, []gguf.Tensor{good, good}),
		"has no Write":       gguf.Write(path, nil, []gguf.Tensor{{Info: good.Info}}),
		"and 0 were written": gguf.Write(path, nil, []gguf.Tensor{short}),
	} {
		if wantError(t, err, want); !errors.Is(err, oa.ErrArgument) {
			t.Errorf("%v is not ErrArgument", err)
		}
	}
	if string(must(os.ReadFile(path))) != "old" || len(must(os.ReadDir(dir))) != 1 {
		t.Error("the folder has changed")
	}
}

// Whatever opens must have all the bytes of its tensors.
func FuzzOpen(f *testing.F) {
	f.Add(fixture("whole.gguf"))
	f.Add(fixture(second))
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := gguf.Open(save(dir, "fuzzed.gguf", data))
		if err != nil {
			return
		}
		defer file.Close()
		for _, name := range file.Names() {
			r := must(file.Data(name))
			if n := must(io.Copy(io.Discard, r)); n != r.Size() {
				t.Errorf("tensor %q has %d of %d bytes", name, n, r.Size())
			}
		}
	})
}
