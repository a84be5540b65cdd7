package egress

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"

	"porta/internal/meter"
	"porta/internal/secrets"
)

// askForReadable asks for a reply that can be scrubbed: whole, and in an encoding that porta reads.
func askForReadable(header http.Header) {
	header.Del("Range")
	header.Del("Request-Range")
	if strings.Contains(header.Get("Accept-Encoding"), "gzip") {
		header.Set("Accept-Encoding", "gzip")
	} else {
		header.Set("Accept-Encoding", "identity")
	}
}

// readable returns a reply's body decoded, and scrubs header and makes it fit.
func (n *Network) readable(reply *http.Response, header http.Header) (io.ReadCloser, error) {
	for _, values := range header {
		for i, value := range values {
			values[i] = n.secrets.Scrub(value)
		}
	}
	header.Del("Accept-Ranges")
	encoding := encodingOf(reply.Header)
	if encoding != "" {
		header.Del("Content-Encoding")
		header.Del("Content-Length")
	}
	if reply.Body == http.NoBody {
		return reply.Body, nil
	}
	return decoded(reply.Body, encoding)
}

// withhold returns a JSON object without the named members.
func withhold(body io.Reader, names []string) (io.ReadCloser, error) {
	var object map[string]json.RawMessage
	if err := json.NewDecoder(io.LimitReader(body, maxReply)).Decode(&object); err != nil {
		return nil, fmt.Errorf("the reply is not the JSON object that was expected: %w", err)
	}
	for _, name := range names {
		delete(object, name)
	}
	rest, err := json.Marshal(object)
	return io.NopCloser(bytes.NewReader(rest)), err
}

// A few long replies at a time get a buffer large enough for full speed; the rest get one TLS record's worth.
const (
	smallBuffer  = 16 << 10
	largeBuffer  = 256 << 10
	largeBuffers = 8
)

func (x *exchange) relay(status int, header http.Header, body io.Reader, known *secrets.Known, metered *meter.Exchange) (err error) {
	x.w.Header()["Content-Type"] = nil // none is guessed
	maps.Copy(x.w.Header(), header)
	x.w.WriteHeader(status)
	agent := flushing{x.w, http.NewResponseController(x.w)}
	if header.Get("Content-Length") == "" { // a stream, whose first byte may be long in coming
		if err := agent.controller.Flush(); err != nil {
			return err
		}
	}
	dst := io.Writer(agent)
	if metered != nil {
		counting := metered.Relay(agent, status, header)
		defer func() { err = errors.Join(err, counting.Close()) }()
		dst = counting
	}
	size := smallBuffer
	if length, err := strconv.Atoi(header.Get("Content-Length")); metered == nil && (err != nil || length > largeBuffer) && x.large.TryAcquire(1) {
		defer x.large.Release(1)
		size = largeBuffer
	}
	return known.Copy(dst, body, make([]byte, size))
}

// flushing sends each write at once.
type flushing struct {
	w          io.Writer
	controller *http.ResponseController
}

func (f flushing) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	n, err := f.w.Write(p)
	if err == nil {
		err = f.controller.Flush()
	}
	return n, err
}
