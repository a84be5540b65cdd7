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

const (
	maxIndex = 1 << 30
	// maxSpelled bounds an index's paths, spelled out. Version 4 can store one in a sixtieth of its length.
	maxSpelled = 512 << 20
)

// Paths is a sorted set of slash-separated paths, relative to a work tree.
type Paths []string

// Has reports whether path is in the set.
func (p Paths) Has(path string) bool {
	_, found := slices.BinarySearch(p, path)
	return found
}

// Under returns the paths in a folder, at any depth.
func (p Paths) Under(dir string) Paths {
	first, _ := slices.BinarySearch(p, dir+"/")
	end, _ := slices.BinarySearch(p, dir+"0") // The byte after a slash.
	return p[first:end]
}

// Tracked returns the paths in the index, of any version and either hash, split or whole.
// A submodule is one path. An unverified repository tracks nothing.
func (r Repo) Tracked() (Paths, error) {
	if !r.Verified() {
		return nil, nil
	}
	hashSize := r.hash()().Size()
	paths, link, err := readIndex(filepath.Join(r.GitDir, "index"), hashSize)
	if len(link) > hashSize {
		var shared Paths
		shared, _, err = readIndex(filepath.Join(r.GitDir, "sharedindex."+hex.EncodeToString(link[:hashSize])), hashSize)
		blankDeleted(shared, link[hashSize:])
		paths = slices.DeleteFunc(append(paths, shared...), func(path string) bool { return path == "" })
	}
	slices.Sort(paths) // git writes them in order, but so need not whoever else can write the file.
	return paths, err
}

// hash returns the hash by which the repository names its objects.
func (r Repo) hash() func() hash.Hash {
	if config, _ := ReadConfig(filepath.Join(r.CommonDir, "config")); config.Get("extensions.objectformat") == "sha256" {
		return sha256.New
	}
	return sha1.New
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
	link, ok := parseIndex(data, hashSize, func(path string, _, _ []byte) { paths = append(paths, path) })
	if !ok {
		return nil, nil, hint.With(fmt.Errorf("%s is damaged, or its paths come to over %d MiB", file, maxSpelled>>20), "delete it, then rebuild it with `git reset`")
	}
	return paths, link, nil
}

// SameStaged reports whether two index files stage the same things. They may
// differ in what "git status" refreshes: the files' times, and caches.
func SameStaged(a, b []byte) bool {
	staged := func(index []byte, hashSize int) (sum []byte, ok bool) {
		h := sha256.New()
		link, ok := parseIndex(index, hashSize, func(path string, mode, idAndFlags []byte) {
			h.Write(slices.Concat(mode, idAndFlags, []byte(path), []byte{0}))
		})
		return h.Sum(link[:len(link):len(link)]), ok
	}
	return slices.ContainsFunc([]int{sha1.Size, sha256.Size}, func(hashSize int) bool {
		one, oneOK := staged(a, hashSize)
		other, otherOK := staged(b, hashSize)
		return oneOK && otherOK && bytes.Equal(one, other)
	})
}

func parseIndex(data []byte, hashSize int, each func(path string, mode, idAndFlags []byte)) (link []byte, ok bool) {
	const beforeMode, afterMode, extendedFlag, maxPath = 24, 12, 0x4000, 4096
	in := cursor{data: data}
	magic, version, count := string(in.take(4)), in.number(4), in.number(4)
	in.short = in.short || magic != "DIRC" || version < 2 || version > 4
	for path, spelled := "", 0; count > 0 && !in.short; count-- {
		start := len(in.data)
		_, mode, _ := in.take(beforeMode), in.take(4), in.take(afterMode)
		rest := in.data
		if in.take(hashSize); in.number(2)&extendedFlag != 0 {
			in.take(2)
		}
		idAndFlags := rest[:len(rest)-len(in.data)]
		if version == 4 {
			path = path[:max(0, len(path)-in.varint())] + in.text()
		} else {
			path = in.text()
			in.take((len(in.data) - start) & 7) // Entries are padded to eight bytes.
		}
		spelled += len(path)
		in.short = in.short || len(path) > maxPath || spelled > maxSpelled
		each(path, mode, idAndFlags)
	}
	for len(in.data) > hashSize && !in.short {
		if name, body := string(in.take(4)), in.take(int(in.number(4))); name == "link" {
			link = body
		}
	}
	return link, !in.short && len(in.data) == hashSize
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
