package npy_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/npy"
)

func must[T any](value T, err error) T { return enginetest.Must(value, err) }

func fixture(name string) string { return filepath.Join("testdata", name+".npy") }

func encoded(header string, data ...byte) []byte {
	return slices.Concat([]byte("\x93NUMPY\x01\x00"), []byte{byte(len(header)), 0}, []byte(header), data)
}

func loadBytes(e *oa.Engine, folder string, contents []byte) (*oa.Matrix, error) {
	path := filepath.Join(folder, "x.npy")
	must(0, os.WriteFile(path, contents, 0o600))
	return npy.Load(e, path)
}

// Each of NumPy's files counts up from 0. Saving what was loaded must give the very bytes of NumPy's plain file.
func TestFromNumPyAndBack(t *testing.T) {
	plainForm := map[string]string{
		"scalar": "scalar", "vector": "vector", "empty": "empty", "version-2": "F32", "version-3": "F32",
		"fortran": "F32", "big-endian": "F16", "fortran-big-endian": "I64",
	}
	for dtype := oa.Bool; dtype <= oa.F64; dtype++ {
		if dtype != oa.BF16 {
			plainForm[dtype.String()] = dtype.String()
		}
	}
	enginetest.Each(t, func(t *testing.T, e *oa.Engine) {
		for name, plain := range plainForm {
			m, err := npy.Load(e, fixture(name))
			if name == "F64" && errors.Is(err, oa.ErrUnsupported) && strings.HasSuffix(t.Name(), "vulkan") {
				continue
			}
			for i, value := range must(must(m, err).ReadF32()) {
				if m.DType() == oa.Bool {
					i = min(i, 1)
				}
				if value != float32(i) {
					t.Fatalf("%s: got %v for %d", name, value, i)
				}
			}
			path := filepath.Join(t.TempDir(), "copy.npy")
			must(0, npy.Save(path, m))
			if got, want := must(os.ReadFile(path)), must(os.ReadFile(fixture(plain))); !bytes.Equal(got, want) {
				t.Errorf("%s was saved as\n%q, want\n%q", name, got, want)
			}
		}
	})
}

func TestHeadersOfOtherWriters(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	for _, header := range []string{
		`{"shape":(1,2),"fortran_order":False,"descr":"u1"}`,
		"{'descr' : '<u1', 'fortran_order': False, 'shape': ( 1L, 2L, )}\n",
	} {
		m := must(loadBytes(e, t.TempDir(), encoded(header, 7, 8)))
		if !slices.Equal(m.Shape(), []int{1, 2}) || !slices.Equal(must(oa.Read[uint8](m)), []uint8{7, 8}) {
			t.Errorf("%s gave %v", header, m)
		}
	}
}

func described(descr, shape string, data ...byte) []byte {
	return encoded("{'descr': '"+descr+"', 'fortran_order': False, 'shape': "+shape+", }\n", data...)
}

var refused = map[string][]byte{
	"within the header": described("<f4", "()")[:20],
	"not a .npy file":   []byte("1,2,3\n4,5,6\n"),
	".npz":              []byte("PK\x03\x04\x14\x00\x00\x00"),
	"version 4":         []byte("\x93NUMPY\x04\x00"),
	"over the limit":    []byte("\x93NUMPY\x02\x00\xff\xff\xff\xff"),
	"header is damaged": described("<f4", "(-1,)"),
	"takes 4000000000":  described("<f4", "(1000000000,)"),
	"impossible shape":  described("<f4", "(4294967296, 4294967296)"),
	"impossible extent": described("<f4", "(99999999999999999999,)"),
	"1 bytes follow":    described("|u1", "()", 1, 2),
	`dtype "|O"`:        described("|O", "()"),
	`dtype "<c8"`:       must(os.ReadFile(fixture("complex"))),
	"named fields":      must(os.ReadFile(fixture("fields"))),
}

func TestRefusals(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	for cause, contents := range refused {
		if _, err := loadBytes(e, t.TempDir(), contents); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error with %q", err, cause)
		}
	}
	if peak := e.Stats().PeakBytes; peak != 0 {
		t.Errorf("%d bytes were allocated", peak)
	}
	path := filepath.Join(t.TempDir(), "x.npy")
	if err := npy.Save(path, must(oa.FullOf(e, oa.BF16, []int{1}, 1))); !errors.Is(err, oa.ErrDType) {
		t.Errorf("BF16: %v", err)
	}
	if npy.Save(path, nil) == nil {
		t.Error("it saved nil")
	}
}

func FuzzLoad(f *testing.F) {
	e, folder := enginetest.Open(f, "cpu"), f.TempDir()
	f.Add(must(os.ReadFile(fixture("fortran-big-endian"))))
	f.Add(must(os.ReadFile(fixture("empty"))))
	for _, contents := range refused {
		f.Add(contents)
	}
	f.Fuzz(func(t *testing.T, contents []byte) {
		m, err := loadBytes(e, folder, contents)
		if err != nil {
			return
		}
		defer m.Close()
		if size := len(must(m.Bytes())); size > len(contents) {
			t.Fatalf("%d bytes came from a file of %d", size, len(contents))
		}
	})
}
