package main

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A longer paragraph is divided, since an encoder reads only a text's start.
const passageWords = 150

type passage struct{ file, text string }

var blankLine = regexp.MustCompile(`\n\s*\n`)

// readPassages returns the paragraphs of the .txt and .md files in a folder, and in those inside it.
func readPassages(folder fs.FS) (passages []passage, err error) {
	err = fs.WalkDir(folder, ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !slices.Contains([]string{".txt", ".md"}, strings.ToLower(path.Ext(file))) {
			return err
		}
		data, err := fs.ReadFile(folder, file)
		if err != nil {
			return err
		}
		if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil || !utf8.Valid(data) {
			return fmt.Errorf("%s is neither UTF-8 nor UTF-16", file)
		}
		for _, paragraph := range blankLine.Split(string(data), -1) {
			for words := range slices.Chunk(strings.Fields(paragraph), passageWords) {
				passages = append(passages, passage{file, strings.Join(words, " ")})
			}
		}
		return nil
	})
	if err == nil && len(passages) == 0 {
		return nil, errors.New("there is no .txt or .md file with any text")
	}
	return passages, err
}

func textsOf(passages []passage) []string {
	texts := make([]string, len(passages))
	for i, p := range passages {
		texts[i] = p.text
	}
	return texts
}
