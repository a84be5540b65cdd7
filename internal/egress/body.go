package egress

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// smallBody is the size up to which a body is read before it is sent, so that it can be sent again.
const smallBody = 64 << 10

func encodingOf(header http.Header) string {
	encoding := strings.ToLower(strings.Join(header.Values("Content-Encoding"), ", "))
	if encoding == "identity" {
		return ""
	}
	return encoding
}

// decoded undoes a Content-Encoding, and fails on one that it does not know.
func decoded(body io.Reader, encoding string) (io.ReadCloser, error) {
	switch encoding {
	case "":
		return io.NopCloser(body), nil
	case "gzip", "x-gzip":
		return gzip.NewReader(body)
	case "deflate":
		return zlib.NewReader(body)
	case "zstd":
		const window = 8 << 20 // the most that RFC 9659 allows in HTTP
		decoder, err := zstd.NewReader(body, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(window))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return nil, fmt.Errorf("porta cannot read the encoding %q", encoding)
}

// readBody reads the request's whole body, decoded, once there is memory to spare for it.
func (x *exchange) readBody() ([]byte, error) {
	tooLarge := func() error {
		return refuse("porta has to read its body whole, and that is over %d MiB", maxBody>>20).withStatus(http.StatusRequestEntityTooLarge)
	}
	size, encoding := x.r.ContentLength, encodingOf(x.r.Header)
	if size > maxBody {
		return nil, tooLarge()
	}
	most := size
	if size < 0 || encoding != "" {
		most = maxBody
	}
	if err := x.buffered.Acquire(x.r.Context(), most); err != nil {
		return nil, err
	}
	x.held = most

	body := bytes.NewBuffer(make([]byte, 0, max(size, 0)+bytes.MinRead))
	plain, err := decoded(x.r.Body, encoding)
	if err == nil {
		defer plain.Close()
		_, err = body.ReadFrom(io.LimitReader(plain, maxBody+1))
	}
	if err != nil {
		return nil, refuse("its body cannot be read: %v", err).withStatus(http.StatusBadRequest)
	}
	if body.Len() > maxBody {
		return nil, tooLarge()
	}
	x.held = int64(body.Len())
	x.buffered.Release(most - x.held)
	return body.Bytes(), nil
}

// readJudgedBody is readBody for a request to an API.
func (x *exchange) readJudgedBody() ([]byte, error) {
	body, err := x.readBody()
	if err == nil && mayOverride(x.r) && new(overrideWatch).finds(body) {
		return nil, errOverride()
	}
	return body, err
}

// setBody gives out a body that was read whole, and is no longer encoded.
func setBody(out *http.Request, body []byte) {
	out.Header.Del("Content-Encoding")
	if out.ContentLength = int64(len(body)); len(body) > 0 {
		out.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		out.Body, _ = out.GetBody()
	}
}

// streamBody gives out the request's body as it arrives.
func (x *exchange) streamBody(out *http.Request, body io.Reader) error {
	if x.r.ContentLength == 0 {
		return nil
	}
	out.Body, out.ContentLength = io.NopCloser(body), x.r.ContentLength
	// The reply may begin, or end, while the transport still reads the body.
	x.w.Header().Set("Connection", "close")
	return http.NewResponseController(x.w).EnableFullDuplex()
}
