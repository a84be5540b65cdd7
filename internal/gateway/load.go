package gateway

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"sync/atomic"

	"porta/internal/httpguard"
	"porta/internal/token"
)

// A request in hand counts as its body and requestCost. Past maxLoad, or a token's share of it, the next is refused at once.
const (
	requestCost = 32 << 10
	maxLoad     = 256 << 20
	tokenShare  = maxLoad / 4

	overloaded = "The server has too much in hand; see Retry-After."
)

// load keeps a server's memory from growing when its callers are faster than its tools or its database.
type load struct {
	total atomic.Int64
	// Tokens whose hashes start alike share a counter, so that counting takes no lock.
	byToken [1 << 12]atomic.Int64
}

// A burden is one request's part of a load.
type burden struct {
	load  *load
	share *atomic.Int64 // Nil until its token is known.
	bytes int64
}

func (b *burden) add(bytes int64) error {
	b.bytes += bytes
	full := b.load.total.Add(bytes) > maxLoad
	// A token's only request is bounded by its route alone.
	if b.share != nil && b.share.Add(bytes) > max(tokenShare, b.bytes) || full {
		return httpguard.Busy("the server, or this token's share of it, has too much in hand; nothing was done")
	}
	return nil
}

func (b *burden) release() { _ = b.add(-b.bytes) }

// addBody counts a request against its token, with its body. One of unknown length is read here.
func (b *burden) addBody(hash token.Hash, r *http.Request) error {
	b.share = &b.load.byToken[int(binary.BigEndian.Uint16(hash[:]))%len(b.load.byToken)]
	b.share.Add(b.bytes)
	if r.ContentLength >= 0 {
		return b.add(r.ContentLength)
	}
	var body bytes.Buffer
	for {
		n, err := io.CopyN(&body, r.Body, requestCost)
		switch busy := b.add(n); {
		case busy != nil:
			return busy
		case errors.Is(err, io.EOF):
			r.Body, r.ContentLength = io.NopCloser(&body), int64(body.Len())
			return nil
		case err != nil:
			return httpguard.BodyFault(err)
		}
	}
}
