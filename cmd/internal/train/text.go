package train

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"go/build"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/scoria-ml/scoria/internal/runfolder"
	"github.com/scoria-ml/scoria/internal/textfile"
)

// maxTextBytes bounds a text, which is held in memory.
const maxTextBytes = 1 << 30

// Text is what a model learns from. Its last tenth is held out for validation.
type Text struct {
	name        string // for messages
	source      runfolder.Source
	train, held []byte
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
	data, err := textfile.ReadAll(text.name, maxTextBytes)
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

// fits checks that both parts hold a window: the context and one more byte.
func (t *Text) fits(context int) error {
	if len(t.held) <= context {
		return fmt.Errorf("the text %s is too short: it has %d bytes, and --context %d needs at least %d",
			t.name, len(t.train)+len(t.held), context, 10*context+1)
	}
	return nil
}
