package serve

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
)

// A padded event's size is a multiple of this.
const paddedBytes = 128

// sendEvent sends an object as a server-sent event, whose name may be empty. The stream starts with the first, so that
// an earlier error gets its own status.
func (x *exchange) sendEvent(name string, object any) error {
	data, err := json.Marshal(object)
	if err != nil {
		return err
	}
	if x.padded {
		data = pad(data)
	}
	if !x.started {
		x.Header().Set("Cache-Control", "no-cache")
		x.Header().Set("X-Accel-Buffering", "no") // for nginx
		x.start(http.StatusOK, "text/event-stream")
		x.streaming = true
	}
	if name != "" {
		name = "event: " + name + "\n"
	}
	x.limitWrites()
	defer x.awaitModel()
	if _, err := fmt.Fprintf(x, "%sdata: %s\n\n", name, data); err != nil {
		return errClientLeft
	}
	if err := x.control.Flush(); err != nil && !errors.Is(err, http.ErrNotSupported) {
		return errClientLeft
	}
	return nil
}

// pad adds OpenAI's field obfuscation to an object.
func pad(object []byte) []byte {
	const before, after = `,"obfuscation":"`, `"}`
	object = append(object[:len(object)-1], before...)
	size := ((len(object)+len(after))/paddedBytes + 1) * paddedBytes
	for len(object) < size {
		object = append(object, rand.Text()...)
	}
	return append(object[:size-len(after)], after...)
}

func (x *exchange) endStream() {
	x.limitWrites()
	_, _ = io.WriteString(x, "data: [DONE]\n\n") // the client has had all of its answer
}
