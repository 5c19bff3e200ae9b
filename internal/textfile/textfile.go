// Package textfile reads the lines of a user's text, however an editor saved it.
package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxLineBytes is the longest line, in UTF-8. It keeps an input without line ends from filling the memory.
const MaxLineBytes = 64 << 20

// Lines yields each line as soon as it has arrived, in UTF-8 and without its end, which may be LF, CRLF, CR or the end of
// the input. Empty lines count. The input is UTF-8, or UTF-16 with a byte order mark. Anything else ends the sequence
// with an error that names the line.
func Lines(r io.Reader) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		scanner := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
		scanner.Buffer(nil, MaxLineBytes+len("\r\n"))
		scanner.Split(new(splitter).split)
		number := 1
		// After a failure to read, the scanner still hands over the part of a line that it has.
		for ; scanner.Scan() && scanner.Err() == nil; number++ {
			// Files that were joined keep their marks.
			if !yield(string(bytes.TrimPrefix(scanner.Bytes(), []byte("\uFEFF"))), nil) {
				return
			}
		}
		if err := scanner.Err(); err != nil {
			yield("", fmt.Errorf("line %d: %w", number, err))
		}
	}
}

type splitter struct {
	searched int  // the bytes of this line that are known to hold no end, so that a long line is searched once
	afterCR  bool // waiting to see whether LF follows would hold the line back
}

func (s *splitter) split(data []byte, atEOF bool) (advance int, line []byte, err error) {
	start := 0
	if s.afterCR && len(data) > 0 && data[0] == '\n' {
		start = 1
	}
	end := max(start, s.searched)
	for end < len(data) && data[end] != '\n' && data[end] != '\r' && data[end] != 0 {
		end++
	}
	line = data[start:end]
	switch {
	case end < len(data) && data[end] == 0:
		return 0, nil, errors.New("it has a NUL byte, so the input is binary, UTF-32, or UTF-16 without a byte order mark: save it as UTF-8")
	case len(line) > MaxLineBytes:
		return 0, nil, fmt.Errorf("it is over the limit of %d MiB", MaxLineBytes>>20)
	case end == len(data) && (!atEOF || len(line) == 0):
		s.searched = end
		return 0, nil, nil
	case !utf8.Valid(line):
		return 0, nil, errors.New("it is not UTF-8, but perhaps Windows-1252 or another older encoding: save the input as UTF-8")
	}
	s.searched, s.afterCR = 0, end < len(data) && data[end] == '\r'
	return min(end+1, len(data)), line, nil
}
