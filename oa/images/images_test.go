package images_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"flag"
	"hash/crc32"
	"image"
	"image/color"
	"image/jpeg"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/scoria-ml/scoria/oa"
	"github.com/scoria-ml/scoria/oa/images"
)

var answers = flag.String("answers", "testdata", "a folder that scripts/models/image_files.py wrote")

var damages = flag.Int("damages", 100, "how many damaged copies of each file to decode")

type file struct {
	Name         string
	File, Pixels []byte
	Width        int
}

func recorded[T any](t *testing.T, folder, name string) (records []T) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(folder, name))
	if err == nil {
		err = json.Unmarshal(text, &records)
	}
	if err != nil || len(records) == 0 {
		t.Fatal(name, err)
	}
	return records
}

func sample(t *testing.T, name string) []byte {
	files := recorded[file](t, "testdata", "files.json")
	return files[slices.IndexFunc(files, func(f file) bool { return f.Name == name })].File
}

func TestPixelsArePILs(t *testing.T) {
	for _, f := range recorded[file](t, *answers, "files.json") {
		decoded, err := images.Decode(f.File)
		if err != nil {
			t.Errorf("%s: %v", f.Name, err)
			continue
		}
		img, want := decoded.(*image.RGBA), image.Pt(f.Width, len(f.Pixels)/3/f.Width)
		if width, height, err := images.Size(f.File); img.Rect.Size() != want || image.Pt(width, height) != want || !img.Opaque() {
			t.Errorf("%s: the size is %v, or %d by %d (%v), want %v and opaque", f.Name, img.Rect, width, height, err, want)
			continue
		}
		for i, level := range f.Pixels {
			if got := img.Pix[i/3*4+i%3]; got != level {
				t.Errorf("%s: level %d is %d, want %d", f.Name, i, got, level)
				break
			}
		}
	}
}

func TestGosOwnJPEGsComeClose(t *testing.T) {
	data := sample(t, "420.jpg")
	own, _ := jpeg.Decode(bytes.NewReader(data))
	want, _ := images.Decode(data)
	got, err := images.Resize(own, own.Bounds().Size(), images.Box)
	// A level of luma, and one of blue chroma, which counts 1.77 times.
	if err != nil || !slices.EqualFunc(got.Pix, want.(*image.RGBA).Pix, func(a, b byte) bool { return max(a, b)-min(a, b) <= 3 }) {
		t.Error("the chroma was not enlarged as libjpeg does", err)
	}
}

func pattern(width, height int) *image.RGBA {
	img := image.NewRGBA(image.Rect(0, 0, width, height))
	for i := range uint64(width * height * 3) {
		img.Pix[i/3*4+i%3], img.Pix[i/3*4+3] = uint8(i*i*2654435761>>13), 255
	}
	return img
}

func TestResizingsArePILs(t *testing.T) {
	for _, r := range recorded[struct {
		Sizes     [4]int
		Checksums []uint32
	}](t, *answers, "resizings.json") {
		source := pattern(r.Sizes[0], r.Sizes[1])
		for filter, want := range r.Checksums {
			got, err := images.Resize(source, image.Pt(r.Sizes[2], r.Sizes[3]), images.Filter(filter))
			if err != nil || crc32.ChecksumIEEE(got.Pix) != want {
				t.Errorf("sizes %v, filter %d: the pixels differ (%v)", r.Sizes, filter, err)
			}
		}
	}
}

func TestCropIsPartOfTheResizing(t *testing.T) {
	source := pattern(40, 30).SubImage(image.Rect(3, 2, 38, 29))
	for filter := range images.Hamming + 1 {
		for _, part := range []image.Rectangle{image.Rect(4, 9, 11, 40), image.Rect(-2, -3, 20, 60), image.Rect(90, 0, 92, 2)} {
			whole, _ := images.Resize(source, image.Pt(16, 50), filter)
			got, err := images.ResizeAndCrop(source, image.Pt(16, 50), part, filter)
			if err != nil {
				t.Fatal(err)
			}
			for i := range part.Dx() * part.Dy() {
				at := image.Pt(i%part.Dx(), i/part.Dx())
				want := whole.RGBAAt(part.Min.X+at.X, part.Min.Y+at.Y)
				if want.A = 255; got.RGBAAt(at.X, at.Y) != want {
					t.Fatalf("filter %d, part %v: pixel %v is %v, want %v", filter, part, at, got.At(at.X, at.Y), want)
				}
			}
		}
	}
}

func TestPremultipliedColoursLoseTheirAlpha(t *testing.T) {
	img := image.NewRGBA(image.Rect(5, 5, 6, 6))
	img.SetRGBA(5, 5, color.RGBA{51, 0, 17, 51})
	if got, err := images.Resize(img, image.Pt(1, 1), images.Box); err != nil || got.RGBAAt(0, 0) != (color.RGBA{255, 0, 85, 255}) {
		t.Error(got, err)
	}
}

func TestRefusalsCostNoMemory(t *testing.T) {
	photo, png := sample(t, "progressive.jpg"), sample(t, "RGB.png")
	sizedJPEG := func(side uint16) []byte {
		data := slices.Clone(photo)
		binary.BigEndian.PutUint32(data[bytes.Index(data, []byte{0xff, 0xc2})+5:], uint32(side)<<16|uint32(side))
		return data
	}
	sizedPNG := func(side uint32) []byte {
		data := slices.Clone(png)
		binary.BigEndian.PutUint64(data[16:], uint64(side)<<32|uint64(side))
		binary.BigEndian.PutUint32(data[29:], crc32.ChecksumIEEE(data[12:29]))
		return data
	}
	lastScan := bytes.LastIndex(photo, []byte{0xff, 0xda})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for cause, files := range map[string][][]byte{
		"empty":                    {nil},
		"neither a JPEG nor a PNG": {[]byte("GIF89a"), []byte("some text")},
		"cut short":                {photo[:len(photo)-9], photo[:30], png[:len(png)-15], png[:8]},
		"too large":                {sizedJPEG(65535), sizedPNG(10000), sizedPNG(1<<32 - 1), sizedPNG(30000)[:40]},
		"cannot hold":              {sizedJPEG(9000), sizedPNG(9000)},
		"no pixels":                {sizedJPEG(0), sizedPNG(0)},
		"arithmetic":               {bytes.Replace(photo, []byte{0xff, 0xc2}, []byte{0xff, 0xca}, 1)},
		"scans":                    {slices.Concat(photo[:lastScan], bytes.Repeat(photo[lastScan:len(photo)-2], 200), photo[len(photo)-2:])},
	} {
		for i, data := range files {
			if img, err := images.Decode(data); img != nil || !errors.Is(err, oa.ErrArgument) || !strings.Contains(err.Error(), cause) {
				t.Errorf("%s %d: got %v", cause, i, err)
			}
		}
	}
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 1<<20 {
		t.Errorf("the refusals took %d bytes", after.TotalAlloc-before.TotalAlloc)
	}
}

func TestDamagedFilesNeverPanic(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, f := range recorded[file](t, "testdata", "files.json") {
		for range *damages {
			data := slices.Clone(f.File)
			data[random.IntN(len(data))] = byte(random.Uint32())
			if _, err := images.Decode(data); err != nil && !errors.Is(err, oa.ErrArgument) {
				t.Fatal(f.Name, err)
			}
		}
	}
}

func TestOpen(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.png")
	if _, err := images.Open(path); !errors.Is(err, os.ErrNotExist) {
		t.Error("an absent file:", err)
	}
	if err := os.WriteFile(path, sample(t, "exif.jpg"), 0o600); err != nil {
		t.Fatal(err)
	}
	if img, err := images.Open(path); err != nil || img.Bounds().Dx() != 13 {
		t.Error("a JPEG under another name:", err)
	}
	if err := os.Truncate(path, images.MaxFileBytes+1); err != nil {
		t.Fatal(err)
	}
	if _, err := images.Open(path); !errors.Is(err, oa.ErrArgument) || !strings.Contains(err.Error(), path) {
		t.Error("a huge file:", err)
	}
}

func TestBadResizings(t *testing.T) {
	one, img := image.Pt(1, 1), pattern(2, 2)
	for i, err := range []error{
		second(images.Resize(nil, one, 0)), second(images.Resize((*image.Gray)(nil), one, 0)), second(images.Resize(&image.Gray{}, one, 0)),
		second(images.Resize(image.Black, one, 0)), second(images.Resize(img, one, 6)), second(images.Resize(img, image.Pt(0, 1), 0)),
		second(images.Resize(img, image.Pt(1<<20, 1<<20), 0)), second(images.Resize(img, image.Pt(images.MaxSide+1, 1), 0)),
		second(images.ResizeAndCrop(img, one, image.Rectangle{}, 0)),
	} {
		if !errors.Is(err, oa.ErrArgument) {
			t.Errorf("case %d: %v", i, err)
		}
	}
}

func second(_ *image.RGBA, err error) error { return err }
