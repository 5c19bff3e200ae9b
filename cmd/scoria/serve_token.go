package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/scoria-ml/scoria/internal/textfile"
)

// No flag takes the token itself, which ps would show to every user.
const tokenVariable = "SCORIA_SERVE_TOKEN"

// bearerToken refuses a source that is given but empty, so that a secret that failed to arrive leaves no open server.
func bearerToken(path string, fromFile bool) (string, error) {
	source := "$" + tokenVariable
	text, given := os.LookupEnv(tokenVariable)
	if fromFile {
		var err error
		source = "--token-file"
		if text, err = readSmallText(path, maxHeaderBytes); err != nil {
			return "", fmt.Errorf("%s: %w", source, err)
		}
	} else if !given {
		return "", nil
	}
	words := strings.Fields(text)
	if len(words) != 1 {
		return "", fmt.Errorf("%s must hold one token, and has %d words", source, len(words))
	}
	return words[0], nil
}

// readSmallText returns a file in UTF-8, however an editor has saved it.
func readSmallText(path string, limit int64) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	var text strings.Builder
	limited := &io.LimitedReader{R: file, N: limit}
	for line, err := range textfile.Lines(limited) {
		if err != nil {
			return "", err
		}
		text.WriteString(line + "\n")
	}
	if limited.N == 0 {
		return "", fmt.Errorf("%s is too large, with %d bytes or more", path, limit)
	}
	return text.String(), nil
}
