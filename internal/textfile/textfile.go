// Package textfile reads the lines of a user's text, however an editor saved it.
package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxLineBytes is the longest line that Lines takes, in UTF-8. It keeps an input without line ends from filling the memory.
const MaxLineBytes = 64 << 20

var (
	errEncoding = errors.New("it is not UTF-8, or UTF-16 with a byte order mark: save the input as UTF-8")
	errNUL      = errors.New("it has a NUL byte, which no text has: save the input as UTF-8")
	errTooLong  = fmt.Errorf("it is over the limit of %d MiB", MaxLineBytes>>20)
)

// Line is the start of a line.
type Line struct {
	Text string
	Cut  bool // the line goes on after Text
}

// Lines yields each line as soon as it has arrived, in UTF-8 and without its end, which may be LF, CRLF, CR or the end of
// the input. Empty lines count. The input is UTF-8, or UTF-16 with a byte order mark. Anything else ends the sequence
// with an error that names the line.
func Lines(r io.Reader) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for line, err := range read(r, MaxLineBytes, errTooLong) {
			if !yield(line.Text, err) {
				return
			}
		}
	}
}

// Starts is Lines for lines of any length. Of each it keeps the whole characters within limit bytes, and skips the rest.
func Starts(r io.Reader, limit int) iter.Seq2[Line, error] { return read(r, limit, nil) }

// read fails with tooLong at a line over the limit, or cuts the line if tooLong is nil.
func read(r io.Reader, limit int, tooLong error) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		decoded := transform.NewReader(r, transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator))
		lines := lineReader{text: bufio.NewReader(decoded), limit: limit, tooLong: tooLong}
		for number := 1; ; number++ {
			line, err := lines.next()
			if errors.Is(err, encoding.ErrInvalidUTF8) {
				err = errEncoding
			}
			if err != nil && !errors.Is(err, io.EOF) {
				yield(Line{}, fmt.Errorf("line %d: %w", number, err))
			}
			if err != nil || !yield(line, nil) {
				return
			}
		}
	}
}

type lineReader struct {
	text    *bufio.Reader
	limit   int
	tooLong error
	kept    []byte
	afterCR bool // waiting to see whether LF follows would hold the line back
}

func (r *lineReader) next() (Line, error) {
	r.kept = r.kept[:0]
	for {
		if _, err := r.text.Peek(1); errors.Is(err, io.EOF) && len(r.kept) > 0 {
			return r.line(), nil
		} else if err != nil {
			return Line{}, err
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
				return Line{}, errNUL
			}
			chunk, r.afterCR = chunk[:end], chunk[end] == '\r'
		}
		// One byte past the limit shows that the line is longer, and whether a character starts there.
		r.kept = append(r.kept, chunk[:min(len(chunk), r.limit+1-len(r.kept))]...)
		if len(r.kept) > r.limit && r.tooLong != nil {
			return Line{}, r.tooLong
		}
		if _, _ = r.text.Discard(max(len(chunk), end+1)); end >= 0 {
			return r.line(), nil
		}
	}
}

func (r *lineReader) line() Line {
	end := min(len(r.kept), r.limit)
	for end < len(r.kept) && !utf8.RuneStart(r.kept[end]) {
		end--
	}
	// Files that were joined keep their byte order marks.
	return Line{strings.TrimPrefix(string(r.kept[:end]), "\uFEFF"), end < len(r.kept)}
}
