package safetensors_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/internal/system/systemtest"
	"github.com/scoria-ml/scoria/internal/tensorfile"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/safetensors"
)

type tensors = map[string]*oa.Matrix

func must[T any](value T, err error) T { return enginetest.Must(value, err) }

func encoded(header string, data ...byte) []byte {
	return slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), []byte(header), data)
}

func written(t *testing.T, name string, contents []byte) string {
	path := filepath.Join(t.TempDir(), name)
	must(0, os.WriteFile(path, contents, 0o600))
	return path
}

func wantValues(t *testing.T, m *oa.Matrix, shape []int, values ...float32) {
	t.Helper()
	if got, err := m.ReadF32(); err != nil || !slices.Equal(got, values) || !slices.Equal(m.Shape(), shape) {
		t.Errorf("got %v %v %v (%v), want %v %v", m.DType(), m.Shape(), got, err, shape, values)
	}
}

func wantError(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, want an error with %q", err, cause)
	}
}

func TestEveryDTypeFromHuggingFaceAndBack(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		f := must(safetensors.Open("testdata/dtypes.safetensors"))
		defer f.Close()
		first := tensors{}
		for _, name := range f.Names() {
			m, err := f.Load(e, name)
			if name != "F64" || !errors.Is(err, oa.ErrUnsupported) || strings.HasSuffix(t.Name(), "cpu") {
				first[name] = must(m, err)
			}
		}
		path := filepath.Join(t.TempDir(), "copy.safetensors")
		must(0, safetensors.Save(path, first, f.Metadata()))
		for _, loaded := range []tensors{first, must(safetensors.Load(e, path))} {
			wantValues(t, loaded["scalar"], nil, 2.5)
			wantValues(t, loaded["empty"], []int{0, 3})
			wantValues(t, loaded["Bool"], []int{2, 3}, 0, 1, 1, 1, 1, 1)
			for dtype := oa.U8; dtype <= oa.F64; dtype++ {
				if m := loaded[dtype.String()]; first[dtype.String()] != nil {
					wantValues(t, m, []int{2, 3}, 0, 1, 2, 3, 4, 5)
					if m.DType() != dtype {
						t.Errorf("%v became %v", dtype, m.DType())
					}
				}
			}
		}
		again := must(safetensors.Open(path))
		defer again.Close()
		if got := again.Metadata(); !maps.Equal(got, map[string]string{"format": "pt"}) {
			t.Errorf("the metadata is %v", got)
		}
	})
}

func TestUnalignedData(t *testing.T) {
	const header = `{"a":{"dtype":"U8","shape":[],"data_offsets":[0,1]},"b":{"dtype":"F32","shape":[1],"data_offsets":[1,5]}}`
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		loaded := must(safetensors.Load(e, written(t, "x", encoded(header, 7, 0, 0, 0xc0, 0x3f))))
		wantValues(t, loaded["b"], []int{1}, 1.5)
	})
}

func TestLargeTensorKeepsItsBitsAndIsHeldOnce(t *testing.T) {
	shape := []int{3, 1_000_001} // pieces end within rows, and the last one within a 32-bit word
	data := make([]byte, 2*shape[0]*shape[1])
	must(rand.NewChaCha8([32]byte{1}).Read(data))
	path := filepath.Join(t.TempDir(), "large.safetensors")
	must(0, safetensors.Save(path, tensors{"x": must(oa.FromBytes(enginetest.Open(t, "cpu"), oa.F16, shape, data))}, nil))
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		x := must(safetensors.Load(e, path))["x"]
		if stats := e.Stats(); stats.PeakBytes > stats.LiveBytes+tensorfile.PieceBytes {
			t.Errorf("the peak was %d bytes, for a tensor of %d", stats.PeakBytes, stats.LiveBytes)
		}
		if !bytes.Equal(must(x.Bytes()), data) || !slices.Equal(x.Shape(), shape) {
			t.Error("the tensor changed")
		}
	})
}

func TestSaveTakesViewsAndParameters(t *testing.T) {
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		x := must(oa.FromF32On(e, []int{2, 3}, []float32{1, 2, 3, 4, 5, 6}))
		must(0, x.SetRequiresGrad(true))
		path := filepath.Join(t.TempDir(), "views.safetensors")
		must(0, safetensors.Save(path, tensors{"turned": x.Permute(1, 0), `"é" <part>`: x.Narrow(1, 1, 3)}, nil))
		loaded := must(safetensors.Load(e, path))
		wantValues(t, loaded["turned"], []int{3, 2}, 1, 4, 2, 5, 3, 6)
		wantValues(t, loaded[`"é" <part>`], []int{2, 2}, 2, 3, 5, 6)
	})
}

func TestFailedSaveLosesNothing(t *testing.T) {
	e, gone := enginetest.Open(t, "cpu"), enginetest.Open(t, "cpu")
	good, orphan := must(oa.Ones(e, []int{2})), must(oa.Ones(gone, []int{2}))
	must(0, gone.Close())
	path := written(t, "kept", []byte("before"))
	for cause, bad := range map[string]tensors{
		`tensor "nil"`:    {"good": good, "nil": nil},
		`tensor "orphan"`: {"good": good, "orphan": orphan},
		"__metadata__":    {"__metadata__": good},
		`"\xff"`:          {"\xff": good},
	} {
		wantError(t, safetensors.Save(path, bad, nil), cause)
	}
	if string(must(os.ReadFile(path))) != "before" || len(must(os.ReadDir(filepath.Dir(path)))) != 1 {
		t.Error("the folder changed")
	}
	if err := safetensors.Save(filepath.Join(t.TempDir(), "absent", "x"), nil, nil); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing folder: %v", err)
	}
}

func one(shape, offsets string) string {
	return `"x":{"dtype":"F32","shape":` + shape + `,"data_offsets":` + offsets + `}`
}

var damaged = map[string][]byte{
	"too few for a header":  {1, 2},
	"header alone needs":    encoded("{}")[:9],
	"over the limit":        []byte("<!DOCTYPE html>"),
	"Git LFS":               []byte("version https://git-lfs.github.com/spec/v1\n"),
	"zip archive":           []byte("PK\x03\x04\x00\x00\x08\x08"),
	"not JSON":              encoded("{} {}"),
	"not a JSON object":     encoded("null"),
	"text to text":          encoded(`{"__metadata__":{"step":1}}`),
	"needs a dtype":         encoded(`{"x":{}}`),
	"takes 256 bytes":       encoded("{"+one("[8,8]", "[0,4]")+"}", 0, 0, 0, 0),
	"shape [-1 -1]":         encoded("{"+one("[-1,-1]", "[0,4]")+"}", 0, 0, 0, 0),
	"shape [4294967296":     encoded("{" + one("[4294967296,4294967296]", "[0,0]") + "}"),
	"data_offsets [-4 0]":   encoded("{" + one("[1]", "[-4,0]") + "}"),
	`truncated: tensor "x"`: encoded("{" + one("[1000000000]", "[0,4000000000]") + "}"),
	"appears twice":         encoded("{" + one("[0]", "[0,0]") + "," + one("[0]", "[0,0]") + "}"),
	"overlaps":              encoded("{"+one("[]", "[0,4]")+`,"y":{"dtype":"U8","shape":[],"data_offsets":[3,4]}}`, 0, 0, 0, 0),
	"1 bytes before":        encoded("{"+one("[]", "[1,5]")+"}", 0, 0, 0, 0, 0),
	"last 2 bytes":          encoded("{}", 0, 0),
}

func TestDamagedFilesAreRefusedBeforeAllocating(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	for cause, contents := range damaged {
		_, err := safetensors.Load(e, written(t, "x", contents))
		wantError(t, err, cause)
	}
	_, err := safetensors.Load(e, t.TempDir())
	wantError(t, err, "is a folder")
	if peak := e.Stats().PeakBytes; peak != 0 {
		t.Errorf("%d bytes were allocated", peak)
	}
}

func TestFileThatShrinksOrIsClosed(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	path := filepath.Join(t.TempDir(), "x")
	x := must(oa.Ones(e, []int{tensorfile.PieceBytes}))
	must(0, safetensors.Save(path, tensors{"x": x}, nil))
	must(0, x.Close())
	f := must(safetensors.Open(path))
	must(0, os.Truncate(path, 2*tensorfile.PieceBytes))
	if _, err := f.Load(e, "x"); !errors.Is(err, io.ErrUnexpectedEOF) || e.Stats().LiveBytes != 0 {
		t.Errorf("got %v, and %d bytes stay", err, e.Stats().LiveBytes)
	}
	must(0, errors.Join(f.Close(), f.Close()))
	if _, err := f.Load(e, "x"); !errors.Is(err, oa.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestShardsBehindLinks(t *testing.T) {
	systemtest.NeedLinks(t)
	e, snapshot := enginetest.Open(t, "cpu"), t.TempDir()
	for _, name := range []string{"model.safetensors.index.json", "model-1.safetensors", "model-2.safetensors"} {
		blob := written(t, "blob", must(os.ReadFile(filepath.Join("testdata", name))))
		must(0, os.Symlink(blob, filepath.Join(snapshot, name)))
	}
	f := must(safetensors.Open(filepath.Join(snapshot, "model.safetensors.index.json")))
	defer f.Close()
	if got := f.Names(); !slices.Equal(got, []string{"a", "b", "eight"}) {
		t.Errorf("the names are %v", got)
	}
	wantValues(t, must(f.Load(e, "a")), []int{2, 3}, 0, 1, 2, 3, 4, 5)
	wantValues(t, must(f.Load(e, "b")), []int{2, 3}, 0, -1, -2, -3, -4, -5)
	for name, kind := range map[string]error{"eight": oa.ErrUnsupported, "absent": oa.ErrArgument} {
		if _, err := f.Load(e, name); !errors.Is(err, kind) || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v, want %v", name, err, kind)
		}
	}
}

func TestBadIndexes(t *testing.T) {
	outside := written(t, "outside", encoded("{"+one("[0]", "[0,0]")+"}"))
	folder := filepath.Join(filepath.Dir(outside), "model")
	must(0, os.Mkdir(folder, 0o700))
	must(0, os.WriteFile(filepath.Join(folder, "empty"), encoded("{}"), 0o600))
	for file, cause := range map[string]string{
		"../outside": "not a file inside", "a/../../outside": "not a file inside", outside: "not a file inside",
		"": "not a file inside", "absent": "shard absent", "./empty": "lacks it", `"`: "damaged",
	} {
		index := filepath.Join(folder, "index.json")
		must(0, os.WriteFile(index, []byte(`{"weight_map":{"x":"`+filepath.ToSlash(file)+`"}}`), 0o600))
		_, err := safetensors.Open(index)
		wantError(t, err, cause)
	}
}

func FuzzLoad(f *testing.F) {
	e, path := enginetest.Open(f, "cpu"), filepath.Join(f.TempDir(), "x")
	f.Add(must(os.ReadFile("testdata/dtypes.safetensors")))
	for _, contents := range damaged {
		f.Add(contents)
	}
	f.Fuzz(func(t *testing.T, contents []byte) {
		must(0, os.WriteFile(path, contents, 0o600))
		loaded, _ := safetensors.Load(e, path)
		total := 0
		for _, m := range loaded {
			total += len(must(m.Bytes()))
			must(0, m.Close())
		}
		if total > len(contents) {
			t.Fatalf("%d bytes came from a file of %d", total, len(contents))
		}
	})
}
