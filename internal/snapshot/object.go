package snapshot

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// An ID is the SHA-256 of an object. A checkpoint is known by the ID of its
// topmost object; the zero ID is the checkpoint of nothing.
type ID [sha256.Size]byte

// IsZero reports whether id names nothing.
func (id ID) IsZero() bool { return id == ID{} }

func (id ID) String() string { return hex.EncodeToString(id[:]) }

// MarshalText implements [encoding.TextMarshaler].
func (id ID) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, id[:]), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (id *ID) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(id)) {
		return fmt.Errorf("%q is not the ID of a checkpoint", text)
	}
	_, err := hex.Decode(id[:], text)
	return err
}

// An encoding is the first byte of a stored object.
type encoding byte

const (
	plain encoding = iota
	compressed
)

// The constructors fail only on a bad option, and these are constant.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderCRC(false),
			zstd.WithWindowSize(chunkSize), zstd.WithEncoderConcurrency(workers()))
		return e
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(2*chunkSize))
		return d
	})
)

var errMissing = errors.New("it is missing")

// get returns an object, checked against its ID.
func (s *Store) get(id ID) ([]byte, error) {
	stored, err := s.stored(id)
	if errors.Is(err, errMissing) { // Another process may have added it.
		if err := s.refresh(); err != nil {
			return nil, err
		}
		stored, err = s.stored(id)
	}
	var data []byte
	if err == nil {
		if data = stored[1:]; encoding(stored[0]) == compressed {
			data, err = decompressor().DecodeAll(data, nil)
		}
	}
	if err == nil && sha256.Sum256(data) != id {
		err = errors.New("its content has changed")
	}
	if err != nil {
		return nil, s.damaged(fmt.Errorf("object %.12s: %w", id, err))
	}
	return data, nil
}

func (s *Store) stored(id ID) ([]byte, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	p, i := locate(s.packs, id)
	if p == nil {
		return nil, errMissing
	}
	return p.read(i)
}

func (s *Store) has(id ID) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	p, _ := locate(s.packs, id)
	return p != nil
}
