package main

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/internal/enginetest"
)

func idx(data []byte, shape ...uint32) []byte {
	header := append([]uint32{0x800 + uint32(len(shape))}, shape...)
	return append(enginetest.Must(binary.Append(nil, binary.BigEndian, header)), data...)
}

func gzipped(data []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	enginetest.Must(w.Write(data))
	_ = w.Close()
	return packed.Bytes()
}

// stripes returns the files of a set of noisy images, in which the class is the place of a bright stripe.
func stripes(count uint32) (images, labels []byte) {
	random := rand.New(rand.NewPCG(uint64(count), 0))
	for range count {
		label := random.IntN(classes)
		labels = append(labels, byte(label))
		for pixel := range side * side {
			images = append(images, byte(random.IntN(128)))
			if pixel/side/2 == label {
				images[len(images)-1] += 128
			}
		}
	}
	return idx(images, count, side, side), idx(labels, count)
}

func save(t *testing.T, folder, name string, data []byte) {
	if err := os.WriteFile(filepath.Join(folder, name), data, 0o600); err != nil {
		t.Fatal(err)
	}
}

// newFolder stores each file in a different way. Neither count is a multiple of the batch size.
func newFolder(t *testing.T) string {
	folder := t.TempDir()
	images, labels := stripes(450)
	save(t, folder, "train-images-idx3-ubyte.gz", gzipped(images))
	save(t, folder, "train-labels-idx1-ubyte", labels)
	images, labels = stripes(130)
	save(t, folder, "t10k-images-idx3-ubyte.gz", images)
	save(t, folder, "t10k-labels-idx1-ubyte", gzipped(labels))
	return folder
}

func TestItLearns(t *testing.T) {
	accuracy, err := run(t.Context(), io.Discard, enginetest.Open(t, "cpu"), newFolder(t), 3)
	if err != nil || accuracy < 0.95 {
		t.Fatalf("accuracy %v, error %v", accuracy, err)
	}
}

func TestBadFilesAreRefused(t *testing.T) {
	e := enginetest.Open(t, "cpu")
	for want, labels := range map[string][]byte{
		"reading the header":        nil,
		"not an IDX file":           []byte("label,pixel1,pixel2\n"),
		"does not match the 450":    idx(make([]byte, 449), 450),
		"1 to 1048576 items":        idx(nil, 1<<31),
		"450 images but 2 labels":   idx([]byte{0, 1}, 2),
		"has label 10":              idx(bytes.Repeat([]byte{10}, 450), 450),
		io.ErrUnexpectedEOF.Error(): gzipped(idx(make([]byte, 450), 450))[:24],
	} {
		folder := newFolder(t)
		save(t, folder, "train-labels-idx1-ubyte", labels)
		if _, err := run(t.Context(), io.Discard, e, folder, 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	if _, err := run(t.Context(), io.Discard, e, t.TempDir(), 1); err == nil || !strings.Contains(err.Error(), "-data") {
		t.Errorf("an empty folder gave %v", err)
	}
}
