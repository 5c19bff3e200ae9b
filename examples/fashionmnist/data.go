package main

import (
	"bufio"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/tenzr"
)

const (
	side       = 28
	classes    = 10
	mostImages = 1 << 20
)

// set is labelled images on the device, as U8 [count, 1, side, side] and U8 [count].
type set struct{ images, labels *tenzr.Array }

func (s set) count() int { return s.labels.Shape()[0] }

func loadSet(e *oa.Engine, folder, name string) (set, error) {
	pixels, err := readFile(filepath.Join(folder, name+"-images-idx3-ubyte"), side, side)
	if err != nil {
		return set{}, err
	}
	labels, err := readFile(filepath.Join(folder, name+"-labels-idx1-ubyte"))
	if err != nil {
		return set{}, err
	}
	count := len(pixels) / (side * side)
	if count != len(labels) {
		return set{}, fmt.Errorf("the %s set has %d images but %d labels", name, count, len(labels))
	}
	if label := slices.Max(labels); label >= classes {
		return set{}, fmt.Errorf("the %s set has label %d, but classes go from 0 to %d", name, label, classes-1)
	}
	s := set{tenzr.FromSlice(e, []int{count, 1, side, side}, pixels), tenzr.FromSlice(e, []int{count}, labels)}
	return s, errors.Join(s.images.Err(), s.labels.Err())
}

// readFile reads the IDX file at the path, with or without ".gz", whose items have that shape.
func readFile(path string, itemShape ...uint32) ([]byte, error) {
	file, err := os.Open(path + ".gz")
	if errors.Is(err, fs.ErrNotExist) {
		file, err = os.Open(path)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; install dataset-fashion-mnist, or name a folder with -data", err)
	}
	defer file.Close()
	data, err := readIDX(bufio.NewReader(file), itemShape)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name(), err)
	}
	return data, nil
}

func readIDX(file *bufio.Reader, itemShape []uint32) (data []byte, err error) {
	var r io.Reader = file
	// Browsers unpack some downloads and keep the name, so the content decides.
	if start, _ := file.Peek(2); string(start) == "\x1f\x8b" {
		if r, err = gzip.NewReader(file); err != nil {
			return nil, err
		}
	}
	header := make([]uint32, 2+len(itemShape))
	if err := binary.Read(r, binary.BigEndian, header); err != nil {
		return nil, fmt.Errorf("reading the header: %w", err)
	}
	const unsignedBytes = 0x800
	if header[0] != unsignedBytes+uint32(1+len(itemShape)) || !slices.Equal(header[2:], itemShape) {
		return nil, fmt.Errorf("not an IDX file of bytes whose items have shape %v", itemShape)
	}
	size := int64(header[1])
	if size < 1 || size > mostImages {
		return nil, fmt.Errorf("it must have 1 to %d items, not %d", mostImages, size)
	}
	for _, extent := range itemShape {
		size *= int64(extent)
	}
	// Asking for a byte more reaches gzip's checksum.
	if data, err = io.ReadAll(io.LimitReader(r, size+1)); err == nil && int64(len(data)) != size {
		err = fmt.Errorf("its length does not match the %d items of its header", header[1])
	}
	return data, err
}
