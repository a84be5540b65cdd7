package gitrepo

import (
	"bytes"
	"crypto/sha1" //nolint:gosec // Only its size is used.
	"encoding/binary"
	"slices"
	"testing"
)

func TestASmallIndexCannotSpellOutEndlessPaths(t *testing.T) {
	const pathLength, beforePath = 4096, 40 + sha1.Size + 2
	// Each entry after the first strips nothing from the path before it, and adds nothing.
	index := func(entries int) []byte {
		return slices.Concat(binary.BigEndian.AppendUint32([]byte("DIRC\x00\x00\x00\x04"), uint32(entries)),
			make([]byte, beforePath+1), bytes.Repeat([]byte("p"), pathLength), []byte{0},
			make([]byte, (entries-1)*(beforePath+2)+sha1.Size))
	}
	for entries, want := range map[int]bool{maxSpelled / pathLength: true, maxSpelled/pathLength + 1: false} {
		if _, ok := parseIndex(index(entries), sha1.Size, func(string, []byte, []byte) {}); ok != want {
			t.Errorf("an index of %d entries is read: %t", entries, ok)
		}
	}
}
