// Package textfile reads the lines of a user's text, however an editor saved it.
package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxLineBytes is the longest line that Lines takes, in UTF-8. It keeps an input without line ends from filling the memory.
const MaxLineBytes = 64 << 20

// A line past this length gets room for the longest, which costs only the pages that it fills. Growing by steps would leave
// copies of several times its size.
const longLine = 4 << 20

var (
	errEncoding = errors.New("it is not UTF-8, or UTF-16 with a byte order mark: save the input as UTF-8")
	errNUL      = errors.New("it has a NUL byte, which no text has: save the input as UTF-8")
	errTooLong  = fmt.Errorf("it is over the limit of %d MiB", MaxLineBytes>>20)
)

// Lines yields each line as soon as it has arrived, in UTF-8 and without its end, which may be LF, CRLF, CR or the end of
// the input. Empty lines count. The input is UTF-8, or UTF-16 with a byte order mark. Anything else ends the sequence
// with an error that names the line.
func Lines(r io.Reader) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		decoded := transform.NewReader(r, transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator))
		lines := lineReader{text: bufio.NewReader(decoded)}
		for number := 1; ; number++ {
			line, err := lines.next()
			if errors.Is(err, encoding.ErrInvalidUTF8) {
				err = errEncoding
			}
			if err != nil && !errors.Is(err, io.EOF) {
				yield("", fmt.Errorf("line %d: %w", number, err))
			}
			// Files that were joined keep their byte order marks.
			if err != nil || !yield(strings.TrimPrefix(line, "\uFEFF"), nil) {
				return
			}
		}
	}
}

type lineReader struct {
	text    *bufio.Reader
	afterCR bool // waiting to see whether LF follows would hold the line back
}

func (r *lineReader) next() (string, error) {
	var line strings.Builder
	for {
		if _, err := r.text.Peek(1); errors.Is(err, io.EOF) && line.Len() > 0 {
			return line.String(), nil
		} else if err != nil {
			return "", err
		}
		chunk, _ := r.text.Peek(r.text.Buffered())
		if r.afterCR {
			if r.afterCR = false; chunk[0] == '\n' {
				_, _ = r.text.Discard(1)
				continue
			}
		}
		end := bytes.IndexAny(chunk, "\n\r\x00")
		if end >= 0 {
			if chunk[end] == 0 {
				return "", errNUL
			}
			chunk, r.afterCR = chunk[:end], chunk[end] == '\r'
		}
		if line.Len()+len(chunk) > MaxLineBytes {
			return "", errTooLong
		}
		if line.Len() > longLine {
			line.Grow(MaxLineBytes - line.Len())
		}
		line.Write(chunk)
		if _, _ = r.text.Discard(max(len(chunk), end+1)); end >= 0 {
			return line.String(), nil
		}
	}
}

// ReadAll returns a file of at most limit bytes. One with a byte order mark is converted to plain UTF-8, and any other is
// taken byte for byte.
func ReadAll(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	tooLong := fmt.Errorf("%s is larger than the limit of %d MiB", path, limit>>20)
	if info, err := file.Stat(); err == nil && info.Size() > limit {
		return nil, tooLong
	}
	// A pipe has no size to check beforehand.
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), limit+1))
	if int64(len(data)) > limit {
		return nil, tooLong
	}
	return data, err
}
