package textfile

import (
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
)

func collect(r io.Reader) (lines []string, err error) {
	for line, err := range Lines(r) {
		if err != nil {
			return lines, err
		}
		lines = append(lines, line)
	}
	return lines, nil
}

func utf16(text string, order unicode.Endianness, mark unicode.BOMPolicy) string {
	encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(text)
	return encoded
}

func TestEverySavedFormGivesTheSameLines(t *testing.T) {
	want := []string{"", "café 😀", "", "", strings.Repeat("long ", 20_000), " 上\tlast "}
	for _, end := range []string{"\n", "\r\n", "\r"} {
		for _, text := range []string{strings.Join(want, end), strings.Join(want, end) + end} {
			for name, saved := range map[string]string{
				"UTF-8":             text,
				"UTF-8 with a mark": "\uFEFF" + text,
				"joined files":      strings.Replace(text, "long", "\uFEFFlong", 1),
				"UTF-16LE":          utf16(text, unicode.LittleEndian, unicode.UseBOM),
				"UTF-16BE":          utf16(text, unicode.BigEndian, unicode.UseBOM),
			} {
				for _, r := range []io.Reader{strings.NewReader(saved), iotest.OneByteReader(strings.NewReader(saved))} {
					if got, err := collect(r); err != nil || !slices.Equal(got, want) {
						t.Errorf("%s, %q: got %.10q, %v", name, end, got, err)
					}
				}
			}
		}
	}
}

func TestShortInputs(t *testing.T) {
	for text, want := range map[string][]string{"": nil, "\uFEFF": nil, "\xff\xfe": nil, "a": {"a"}, "\n": {""}, "\r\n": {""}} {
		if got, err := collect(strings.NewReader(text)); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q: got %q, %v", text, got, err)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, strings.Repeat("a", len(p))), nil }

func TestErrorsNameTheLineAndTheCause(t *testing.T) {
	for cause, r := range map[string]io.Reader{
		"line 2: it is not UTF-8":      strings.NewReader("whole\ncaf\xe9\n"),
		"line 1: it has a NUL":         strings.NewReader(utf16("whole\n", unicode.LittleEndian, unicode.IgnoreBOM)),
		"save the input as UTF-8":      strings.NewReader("\xff\xfe\x00\x00a\x00\x00\x00"),
		"line 1: it is over the limit": endless{},
		"line 2: unplugged":            io.MultiReader(strings.NewReader("whole\nhal"), iotest.ErrReader(errors.New("unplugged"))),
	} {
		got, err := collect(r)
		if err == nil || !strings.Contains(err.Error(), cause) || len(got) != strings.Count(cause, "line 2") {
			t.Errorf("got %q and %v, want %q", got, err, cause)
		}
	}
}

func TestALongLineIsHeldOnce(t *testing.T) {
	long := strings.Repeat("a", MaxLineBytes)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	lines, err := collect(strings.NewReader(long))
	runtime.ReadMemStats(&after)
	if err != nil || len(lines) != 1 || lines[0] != long {
		t.Fatalf("got %d lines, %v", len(lines), err)
	}
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 2*MaxLineBytes {
		t.Errorf("it allocated %d bytes", allocated)
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestALineDoesNotWaitForTheNext(t *testing.T) {
	later := readerFunc(func([]byte) (int, error) {
		t.Error("it read past the first line")
		return 0, io.EOF
	})
	for line := range Lines(io.MultiReader(strings.NewReader("first\r"), later)) {
		if line != "first" {
			t.Errorf("got %q", line)
		}
		break
	}
}

func FuzzLines(f *testing.F) {
	f.Add("a\r\n\r\rb\n\n\uFEFFc")
	f.Add("\xff\xfea\x00\r\x00\n\x00")
	f.Fuzz(func(t *testing.T, text string) {
		whole, wholeErr := collect(strings.NewReader(text))
		trickled, trickledErr := collect(iotest.OneByteReader(strings.NewReader(text)))
		if !slices.Equal(whole, trickled) || (wholeErr == nil) != (trickledErr == nil) {
			t.Fatalf("at once %q, %v; byte by byte %q, %v", whole, wholeErr, trickled, trickledErr)
		}
	})
}
