package hub

import (
	"compress/gzip"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/scoria-ml/scoria/internal/system"
)

var errChecksum = errors.New("the bytes that arrived do not match the file's checksum")

// transfer fills a blob's partial file, which outlives a failure so that the next attempt can resume.
type transfer struct {
	*repo
	commit, file string
	remote       *remoteFile
	partial      *os.File
	done         int64
}

const partialInfix = ".scoria-"

// partialPath names a file that neither Python's client nor another machine writes, since a lock may not hold them back.
// Hugging Face's tools know its ending, and prune it.
func partialPath(blob string) string {
	host, _ := os.Hostname()
	return fmt.Sprintf("%s%s%.4x.incomplete", blob, partialInfix, sha256.Sum256([]byte(host)))
}

// removePartials removes what other machines, or containers that are gone, have left of a blob that is now whole.
func removePartials(blob string) {
	entries, _ := os.ReadDir(filepath.Dir(blob))
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), filepath.Base(blob)+partialInfix) {
			_ = os.Remove(filepath.Join(filepath.Dir(blob), entry.Name())) // it may be another user's
		}
	}
}

func (r *repo) download(ctx context.Context, commit, name string, remote *remoteFile, blob string) error {
	partial, err := os.OpenFile(partialPath(blob), os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return cacheError(err)
	}
	defer partial.Close()
	t := &transfer{repo: r, commit: commit, file: name, remote: remote, partial: partial}
	if t.done, err = partial.Seek(0, io.SeekEnd); err != nil {
		return cacheError(err)
	}
	resumed := t.done > 0
	if err = t.complete(ctx); errors.Is(err, errChecksum) && resumed { // the fault may lie in the earlier part
		err = t.complete(ctx)
	}
	if err != nil {
		return err
	}
	if err := errors.Join(partial.Sync(), partial.Close()); err != nil {
		return cacheError(err)
	}
	if err := system.Rename(partial.Name(), blob); err != nil && !exists(blob) {
		return cacheError(err)
	}
	removePartials(blob)
	return nil
}

// complete fetches the missing bytes and checks the whole. It empties a file that fails the check.
func (t *transfer) complete(ctx context.Context) error {
	if t.done > t.remote.size { // or the size is unknown
		if err := t.restart(); err != nil {
			return err
		}
	}
	furthest := t.done
	err := t.retry(ctx, t.transferring, func(ctx context.Context, alive func()) (bool, error) {
		err := t.resume(ctx, alive)
		advanced := t.done > furthest
		furthest = max(furthest, t.done)
		return advanced, err
	})
	if err != nil {
		return err
	}
	if err = t.verify(); errors.Is(err, errChecksum) {
		return errors.Join(err, t.restart())
	}
	return err
}

func (t *transfer) restart() error {
	t.done = 0
	return cacheError(t.partial.Truncate(0))
}

func (t *transfer) resume(ctx context.Context, alive func()) error {
	if t.done == t.remote.size {
		return nil
	}
	response, err := t.send(ctx, http.MethodGet, t.fileAddress(t.commit, t.file), t.done)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusOK: // the whole file, whatever range was asked for
		if err := t.restart(); err != nil {
			return err
		}
	case http.StatusPartialContent, http.StatusRequestedRangeNotSatisfiable:
		if isCompressed(response) || !strings.HasPrefix(response.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", t.done)) {
			return passingError{error: errors.Join(errors.New("the server sent another range than was asked for"), t.restart())}
		}
	default:
		return t.refusal(response)
	}
	if !isCompressed(response) {
		return t.receive(response.Body, alive)
	}
	plain, err := gzip.NewReader(response.Body)
	if err != nil {
		return passingError{error: err}
	}
	return t.receive(plain, alive)
}

func (t *transfer) receive(body io.Reader, alive func()) error {
	size, buffer := t.remote.size, make([]byte, 256<<10)
	t.progress(Progress{t.file, t.done, size})
	for {
		alive()
		n, readErr := body.Read(buffer)
		if size >= 0 && t.done+int64(n) > size {
			return errors.Join(fmt.Errorf("the server sent more than the %d bytes that it announced", size), t.restart())
		}
		if _, err := t.partial.WriteAt(buffer[:n], t.done); err != nil {
			return cacheError(err)
		}
		if t.done += int64(n); n > 0 {
			t.progress(Progress{t.file, t.done, size})
		}
		if errors.Is(readErr, io.EOF) && t.done >= size {
			return nil
		}
		if readErr != nil {
			return passingError{error: fmt.Errorf("the connection broke after %d bytes, where a new try will resume: %w", t.done, readErr)}
		}
	}
}

// verify checks the file against an ETag that is a checksum: SHA-256 for a large file, and for a small one SHA-1, which
// the Hub takes as Git does and some mirrors of the contents alone.
func (t *transfer) verify() error {
	var sums []hash.Hash
	switch digest, err := hex.DecodeString(t.remote.etag); {
	case err == nil && len(digest) == sha256.Size:
		sums = []hash.Hash{sha256.New()}
	case err == nil && len(digest) == sha1.Size:
		sums = []hash.Hash{sha1.New(), sha1.New()}
		sums[0].Write(fmt.Appendf(nil, "blob %d\x00", t.done))
	default:
		return nil
	}
	for _, sum := range sums {
		if _, err := io.Copy(sum, io.NewSectionReader(t.partial, 0, t.done)); err != nil {
			return err
		}
		if strings.EqualFold(hex.EncodeToString(sum.Sum(nil)), t.remote.etag) {
			return nil
		}
	}
	return errChecksum
}
