package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"golang.org/x/term"

	"github.com/scoria-ml/scoria/internal/system"
)

const aboutTerminal = `In a terminal, a line that ends in \ goes on, Ctrl-C stops an answer, /clear starts anew, and Ctrl-D or /exit leaves.`

func isTerminal(stream any) bool {
	file, isFile := stream.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

// harmless shows the control characters by which a model's text could drive a terminal.
func harmless(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n' || r == '\t' || !unicode.IsControl(r):
			return r
		case r == '\r':
			return -1
		case r < ' ':
			return '␀' + r
		}
		return unicode.ReplacementChar
	}, text)
}

// editor reads messages from the terminal, with the arrow keys and a history of lines.
type editor struct {
	*term.Terminal
	keyboard *keyboard
}

func newEditor() editor {
	k := &keyboard{Writer: os.Stderr}
	return editor{term.NewTerminal(k, ""), k}
}

// keyboard knows whether the last line break was pasted. The terminal tells that only of lines with nothing typed.
type keyboard struct {
	io.Writer
	recent  string
	pasting bool
}

func (k *keyboard) Read(p []byte) (int, error) {
	const pasteStart, pasteEnd = "\x1b[200~", "\x1b[201~"
	n, err := os.Stdin.Read(p[:min(len(p), 1)])
	k.recent = k.recent[max(0, len(k.recent)+n-len(pasteStart)):] + string(p[:n])
	k.pasting = k.recent == pasteStart || k.pasting && k.recent != pasteEnd
	return n, err
}

// read leaves the terminal as it found it, so that Ctrl-C is a signal while the model answers.
func (e editor) read() (_ string, err error) {
	in := int(os.Stdin.Fd())
	state, err := term.MakeRaw(in)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, term.Restore(in, state)) }()
	defer system.ObeyEscapes(os.Stderr)()
	if width, height, err := term.GetSize(int(os.Stderr.Fd())); err == nil && width > 0 {
		_ = e.SetSize(width, height) // it fails only if writing does, and then so does reading a line
	}
	e.SetBracketedPasteMode(true)
	defer e.SetBracketedPasteMode(false)
	var message strings.Builder
	for e.SetPrompt("> "); ; e.SetPrompt("… ") {
		line, err := e.ReadLine()
		typed, goesOn := strings.CutSuffix(line, `\`)
		switch {
		case err != nil && !errors.Is(err, term.ErrPasteIndicator):
			fmt.Fprint(os.Stderr, "\r\n")
			return "", err
		case e.keyboard.pasting:
			message.WriteString(line + "\n")
		case goesOn:
			message.WriteString(typed + "\n")
		default:
			return strings.TrimSuffix(message.String()+line, "\n"), nil
		}
	}
}
