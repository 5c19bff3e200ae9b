package tokenizer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"unicode"
)

// readConfig reads tokenizer.json. An older model has only its vocabulary, and leaves the steps to its class.
func (m *modelFiles) readConfig() error {
	path, absent := m.files.File(m.ctx, "tokenizer.json")
	if errors.Is(absent, fs.ErrNotExist) {
		if err := m.readVocabulary(); err != nil || m.config != nil {
			return err
		}
	}
	if absent != nil {
		return absent
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	m.origin = "tokenizer.json"
	if m.config, err = decodeConfig(data); err != nil {
		return fmt.Errorf("tokenizer.json: %w", err)
	}
	return nil
}

// readVocabulary reads WordPiece's vocab.txt, or byte-level BPE's vocab.json and merges.txt, if the model has them.
func (m *modelFiles) readVocabulary() error {
	if list, err := m.readOptional("vocab.txt"); err != nil || list != nil {
		ids := map[string]int{}
		for id, token := range linesOf(list) {
			ids[token] = id
		}
		vocab, _ := json.Marshal(ids) // of strings and numbers
		m.origin, m.config = "vocab.txt", &config{Model: &modelConfig{Type: "WordPiece", Vocab: vocab}}
		return err
	}
	vocab, err := m.readOptional("vocab.json")
	list, other := m.readOptional("merges.txt")
	if vocab != nil && list != nil {
		merges, _ := json.Marshal(linesOf(list)) // of strings
		m.origin, m.config = "vocab.json and merges.txt", &config{
			Model: &modelConfig{Type: "BPE", Vocab: vocab, Merges: merges}, PreTokenizer: &preTokenizerConfig{Type: "ByteLevel"},
		}
	}
	return cmp.Or(err, other)
}

// linesOf leaves out the blank lines at a file's end.
func linesOf(text []byte) (lines []string) {
	for line := range strings.Lines(strings.TrimRightFunc(string(text), unicode.IsSpace)) {
		lines = append(lines, strings.TrimRightFunc(line, unicode.IsSpace))
	}
	return lines
}
