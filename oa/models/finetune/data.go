package finetune

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/scoria-ml/scoria/internal/textfile"
	"github.com/scoria-ml/scoria/oa/models/internal/chat"
	"golang.org/x/text/unicode/norm"
)

const (
	formatJSON = "jsonl"
	formatText = "text"
	formatCSV  = "csv"

	maxDataBytes = 1 << 30
)

// record is a conversation, a text, or a text with a label.
type record struct {
	line        int
	chat        *chat.Conversation
	text, label string
	pair        *string
}

// data is a file that has been read and checked, as far as that needs no model.
type data struct {
	path    string
	records []record
	labels  []string // nil unless it trains a classifier
	digest  string   // of its lines, however they were encoded and ended
}

// lineError is the fault of one line of the data.
type lineError struct {
	line int
	error
}

func (e lineError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.error) }
func (e lineError) Unwrap() error { return e.error }

func readData(ctx context.Context, path string, c config) (*data, error) {
	lines, err := readLines(ctx, path)
	if err != nil {
		return nil, err
	}
	d, hash := &data{path: path}, sha256.New()
	for _, line := range lines {
		fmt.Fprintln(hash, line)
	}
	d.digest = fmt.Sprintf("%x", hash.Sum(nil))
	switch cmp.Or(c.DataFormat, formatOf(path, lines)) {
	case formatJSON:
		d.records, err = readJSON(ctx, lines, c)
	case formatCSV:
		d.records, err = readTable(lines, c)
	default:
		d.records = []record{{line: 1, text: strings.Join(lines, "\n")}}
	}
	if err == nil {
		err = d.findLabels()
	}
	switch {
	case err != nil:
		return nil, cmp.Or(ctx.Err(), refuse("%s: %w", path, err))
	case d.labels == nil && c.TextColumn+c.LabelColumn != "":
		return nil, refuse("%s has no labels, so text-column and label-column do not apply", path)
	case c.ChatTemplate != "" && d.labels != nil:
		return nil, refuse("%s trains a classifier, which has no chat template", path)
	}
	return d, nil
}

// readLines leaves out the blank ones at the end, and returns at least one.
func readLines(ctx context.Context, path string) (lines []string, _ error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the data: %w", err)
	}
	defer file.Close()
	tooLarge := refuse("%s is larger than the limit of %d MiB", path, maxDataBytes>>20)
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return nil, refuse("%s is a folder, and the data must be one file", path)
	} else if err == nil && info.Size() > maxDataBytes {
		return nil, tooLarge
	}
	limited := &io.LimitedReader{R: file, N: maxDataBytes + 1} // a pipe has no size to check beforehand
	for line, err := range textfile.Lines(limited) {
		switch {
		case limited.N == 0:
			return nil, tooLarge
		case err != nil:
			return nil, refuse("%s: %w", path, err)
		case ctx.Err() != nil:
			return nil, ctx.Err()
		}
		lines = append(lines, line)
	}
	for len(lines) > 0 && isBlank(lines[len(lines)-1]) {
		lines = lines[:len(lines)-1]
	}
	if len(lines) == 0 {
		return nil, refuse("%s is empty", path)
	}
	return lines, nil
}

func isBlank(s string) bool { return strings.TrimSpace(s) == "" }

func formatOf(path string, lines []string) string {
	first := strings.TrimSpace(lines[slices.IndexFunc(lines, func(line string) bool { return !isBlank(line) })])
	switch ending := strings.ToLower(filepath.Ext(path)); {
	case ending == ".csv" || ending == ".tsv":
		return formatCSV
	case ending == ".jsonl" || ending == ".ndjson" || ending == ".json":
		return formatJSON
	case first[0] == '{' && (json.Valid([]byte(first)) || strings.Contains(first, `"messages"`)):
		return formatJSON
	case findHeader([]string{first}, config{}) != nil:
		return formatCSV
	}
	return formatText
}

// findLabels puts numbers in their order, so that the labels 0, 1, 2... are their own ids.
func (d *data) findLabels() error {
	first := d.records[0]
	seen := map[string]record{}
	for _, r := range d.records {
		if (r.label == "") != (first.label == "") || (r.pair == nil) != (first.pair == nil) {
			return lineError{r.line, fmt.Errorf("it must have a label and a text_pair if line %d does, and only then", first.line)}
		}
		key := strings.TrimSuffix(strings.ToLower(norm.NFKC.String(r.label)), ".")
		if number, err := strconv.ParseFloat(r.label, 64); err == nil {
			key = fmt.Sprint(number)
		}
		if other, known := seen[key]; !known {
			seen[key] = r
		} else if other.label != r.label {
			return lineError{r.line, fmt.Errorf("the label %+.60q is %+.60q on line %d: spell it one way", r.label, other.label, other.line)}
		}
	}
	if first.label == "" {
		return nil
	} else if len(seen) < 2 {
		return fmt.Errorf("every label is %.60q, and a classifier needs two or more", first.label)
	}
	for r := range maps.Values(seen) {
		d.labels = append(d.labels, r.label)
	}
	slices.SortFunc(d.labels, func(a, b string) int {
		x, _ := strconv.Atoi(a) // words count as 0
		y, _ := strconv.Atoi(b)
		return cmp.Or(cmp.Compare(x, y), cmp.Compare(a, b))
	})
	return nil
}
