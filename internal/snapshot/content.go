package snapshot

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
)

// Content of up to chunkSize is one object. Longer content is a list of the IDs
// of its chunks, so a log that grows or a database edited in place costs only
// the chunks that changed. A whole chunk of zeros is the zero ID and is not stored.
const chunkSize = 1 << 20

var (
	buffers = sync.Pool{New: func() any { return new([]byte) }}
	zeros   [chunkSize]byte
)

// borrow returns a buffer of the given size, which the caller puts back in buffers.
func borrow(size int) *[]byte {
	buf := buffers.Get().(*[]byte)
	*buf = slices.Grow((*buf)[:0], size)[:size]
	return buf
}

// A source is content to be read.
type source interface {
	io.ReaderAt
	// isHole reports whether the chunk at offset is known, without reading it, to be all zeros.
	isHole(offset int64) bool
}

type inMemory struct{ *bytes.Reader }

func (inMemory) isHole(int64) bool { return false }

func digestBytes(data []byte, into *batch) (ID, int64, error) {
	return digest(inMemory{bytes.NewReader(data)}, int64(len(data)), into)
}

// digest reads up to limit bytes and returns their ID and number. With a batch, it also stores them.
func digest(from source, limit int64, into *batch) (id ID, size int64, err error) {
	buf := borrow(int(min(limit, chunkSize)))
	defer buffers.Put(buf)
	var list []byte
	for ended := false; !ended; {
		chunk := zeros[:]
		if limit-size < chunkSize || !from.isHole(size) {
			n, err := from.ReadAt((*buf)[:min(limit-size, chunkSize)], size)
			if ended = errors.Is(err, io.EOF); err != nil && !ended {
				return id, 0, err
			}
			if chunk = (*buf)[:n]; n == 0 && size > 0 {
				break
			}
		}
		if id, err = digestChunk(chunk, into); err != nil {
			return id, 0, err
		}
		if size += int64(len(chunk)); limit > chunkSize {
			list = append(list, id[:]...)
		}
		ended = ended || size == limit
	}
	switch {
	case size <= chunkSize:
	case into == nil:
		id = sha256.Sum256(list)
	default:
		id, err = into.put(list)
	}
	return id, size, err
}

func digestChunk(chunk []byte, into *batch) (ID, error) {
	if bytes.Equal(chunk, zeros[:]) {
		return ID{}, nil
	}
	id := ID(sha256.Sum256(chunk))
	if into == nil {
		return id, nil
	}
	return id, into.putChunk(id, chunk)
}

// chunks returns the pieces of a file or of a symlink's target, in order.
func (s *Store) chunks(e Entry) ([]ID, error) {
	if !e.HasContent() {
		return nil, fmt.Errorf("the checkpoint holds no content for %q", e.Name)
	}
	if e.Size <= chunkSize {
		return []ID{e.Content}, nil
	}
	list, err := s.get(e.Content)
	var ids []ID
	for id := range slices.Chunk(list, len(ID{})) {
		ids = append(ids, ID(id))
	}
	return ids, err
}

// Reader returns the bytes of a file, or the target of a symlink. It holds a megabyte at a time.
func (s *Store) Reader(e Entry) (io.Reader, error) {
	ids, err := s.chunks(e)
	if err != nil {
		return nil, err
	}
	return &contentReader{store: s, next: ids}, nil
}

// Read is all of [Store.Reader] at once. The caller checks e.Size first.
func (s *Store) Read(e Entry) ([]byte, error) {
	r, err := s.Reader(e)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

type contentReader struct {
	store  *Store
	next   []ID
	unread []byte
}

func (r *contentReader) Read(p []byte) (n int, err error) {
	for len(r.unread) == 0 {
		if len(r.next) == 0 {
			return 0, io.EOF
		}
		if r.next[0].IsZero() {
			r.unread = zeros[:]
		} else if r.unread, err = r.store.get(r.next[0]); err != nil {
			return 0, err
		}
		r.next = r.next[1:]
	}
	n = copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
