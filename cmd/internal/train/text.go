package train

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"go/build"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxTextBytes bounds a text, which is held in memory.
const maxTextBytes = 1 << 30

// Text is what a model learns from. Its last tenth is held out for validation.
type Text struct {
	name        string // for messages
	source      Source
	train, held []byte
}

// Source identifies a text in a checkpoint.
type Source struct {
	Path   string `json:"path"` // absolute, or empty for the default text
	SHA256 string `json:"sha256"`
}

// ReadText reads a file, or with an empty path Newton's Opticks from the Go installation. A file with a byte order mark
// is converted to plain UTF-8, and any other is taken byte for byte.
func ReadText(path string) (text *Text, err error) {
	text = &Text{name: path}
	if path == "" {
		text.name = filepath.Join(goRoot(), "src", "testdata", "Isaac.Newton-Opticks.txt")
	} else if text.source.Path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	data, err := readText(text.name, maxTextBytes)
	switch {
	case path == "" && errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("the default text is not in the Go installation (%s): name a file with --text", text.name)
	case err != nil:
		return nil, fmt.Errorf("cannot read the text: %w", err)
	case len(data) == 0:
		return nil, fmt.Errorf("the text %s is empty", text.name)
	}
	// JSON holds only UTF-8, and the manifest's checksum must survive the trip.
	text.source.Path = strings.ToValidUTF8(text.source.Path, "?")
	split := len(data) * 9 / 10
	text.train, text.held = data[:split], data[split:]
	text.source.SHA256 = fmt.Sprintf("%x", sha256.Sum256(data))
	return text, nil
}

// goRoot asks the installed go command, unless GOROOT is set, since this program may have been built elsewhere.
func goRoot() string {
	if root := os.Getenv("GOROOT"); root != "" {
		return root
	}
	if root, err := exec.Command("go", "env", "GOROOT").Output(); err == nil {
		return strings.TrimSpace(string(root))
	}
	return build.Default.GOROOT
}

func readText(path string, limit int64) ([]byte, error) {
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

// fits checks that both parts hold a window: the context and one more byte.
func (t *Text) fits(context int) error {
	if len(t.held) <= context {
		return fmt.Errorf("the text %s is too short: it has %d bytes, and --context %d needs at least %d",
			t.name, len(t.train)+len(t.held), context, 10*context+1)
	}
	return nil
}
