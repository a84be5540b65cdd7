package gitrepo

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash"
	"path/filepath"
	"slices"

	"porta/internal/hint"
)

const maxIndex = 1 << 30

// Paths is a sorted set of slash-separated paths, relative to a work tree.
type Paths []string

// Has reports whether path is in the set.
func (p Paths) Has(path string) bool {
	_, found := slices.BinarySearch(p, path)
	return found
}

// Tracked returns the paths in the index, of any version and either hash, split or whole.
// A submodule is one path. An unverified repository tracks nothing.
func (r Repo) Tracked() (Paths, error) {
	if !r.Verified() {
		return nil, nil
	}
	hashSize := r.newHash().Size()
	paths, link, err := readIndex(filepath.Join(r.GitDir, "index"), hashSize)
	if err != nil || len(link) <= hashSize {
		return paths, err
	}
	shared, _, err := readIndex(filepath.Join(r.GitDir, "sharedindex."+hex.EncodeToString(link[:hashSize])), hashSize)
	blankDeleted(shared, link[hashSize:])
	paths = slices.DeleteFunc(append(paths, shared...), func(path string) bool { return path == "" })
	slices.Sort(paths)
	return paths, err
}

// newHash returns the hash by which the repository names its objects.
func (r Repo) newHash() hash.Hash {
	if config, _ := ReadConfig(filepath.Join(r.CommonDir, "config")); config.Get("extensions.objectformat") == "sha256" {
		return sha256.New()
	}
	return sha1.New()
}

// readIndex returns the paths in an index file, and its link to a shared index if it is split.
func readIndex(file string, hashSize int) (paths Paths, link []byte, err error) {
	data, err := ReadFile(file, maxIndex)
	if Missing(err) {
		return nil, nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	const statSize, extendedFlag, maxPath = 40, 0x4000, 4096
	in := cursor{data: data}
	magic, version, count := string(in.take(4)), in.number(4), in.number(4)
	in.short = in.short || magic != "DIRC" || version < 2 || version > 4
	for previous := ""; count > 0 && !in.short; count-- {
		before := len(in.data)
		in.take(statSize + hashSize)
		if in.number(2)&extendedFlag != 0 {
			in.take(2)
		}
		if version == 4 {
			previous = previous[:max(0, len(previous)-in.varint())] + in.text()
		} else {
			previous = in.text()
			in.take((len(in.data) - before) & 7) // Entries are padded to eight bytes.
		}
		in.short = in.short || len(previous) > maxPath
		paths = append(paths, previous)
	}
	for len(in.data) > hashSize && !in.short {
		if name, body := string(in.take(4)), in.take(int(in.number(4))); name == "link" {
			link = body
		}
	}
	if in.short {
		return nil, nil, hint.With(fmt.Errorf("%s is damaged", file), "delete it, then rebuild it with `git reset`")
	}
	return paths, link, nil
}

// blankDeleted empties the paths whose bits are set in an EWAH bitmap.
func blankDeleted(paths Paths, bitmap []byte) {
	in := cursor{data: bitmap}
	in.take(4)
	in.data = in.take(8 * int(in.number(4)))
	for len(in.data) > 0 {
		marker := in.number(8)
		run := min(64*(marker>>1&0xffffffff), uint64(len(paths)))
		if marker&1 != 0 {
			clear(paths[:run])
		}
		paths = paths[run:]
		for literals := marker >> 33; literals > 0 && len(in.data) > 0; literals-- {
			word, covered := in.number(8), min(64, len(paths))
			for bit := range covered {
				if word>>bit&1 != 0 {
					paths[bit] = ""
				}
			}
			paths = paths[covered:]
		}
	}
}

// cursor reads binary data. Past the end it returns nothing and sets short.
type cursor struct {
	data  []byte
	short bool
}

func (c *cursor) take(n int) []byte {
	if n < 0 || n > len(c.data) {
		c.data, c.short = nil, true
		return nil
	}
	taken := c.data[:n]
	c.data = c.data[n:]
	return taken
}

func (c *cursor) number(size int) uint64 {
	var padded [8]byte
	copy(padded[8-size:], c.take(size))
	return binary.BigEndian.Uint64(padded[:])
}

// varint reads a length of up to two bytes, which is enough for any path.
func (c *cursor) varint() int {
	n := int(c.number(1))
	if n&0x80 != 0 {
		n = (n&0x7f+1)<<7 | int(c.number(1))
	}
	return n
}

func (c *cursor) text() string {
	text := c.take(bytes.IndexByte(c.data, 0))
	c.take(1)
	return string(text)
}
