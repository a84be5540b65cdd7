package secrets

import (
	"bytes"
	"encoding/binary"
)

const gramSize = 4

// A matcher finds a few fixed strings at the speed of a download. The nil matcher finds none.
//
// Any needle in a text covers one of the four-byte grams that lie a stride
// apart, so only those are looked at, and most text is skipped unread.
type matcher struct {
	needles         [][]byte
	grams           [1 << 16 / 64]uint64 // a Bloom filter of the needles' grams
	stride, longest int
}

// newMatcher takes at least one needle, and none shorter than a gram.
func newMatcher(needles []string) *matcher {
	m := &matcher{stride: len(needles[0])}
	for _, text := range needles {
		needle := []byte(text)
		m.needles = append(m.needles, needle)
		m.stride, m.longest = min(m.stride, len(needle)-gramSize+1), max(m.longest, len(needle))
		for i := range len(needle) - gramSize + 1 {
			word, bit := gramBit(needle[i:])
			m.grams[word] |= bit
		}
	}
	return m
}

func gramBit(text []byte) (word uint32, bit uint64) {
	hash := binary.LittleEndian.Uint32(text) * 0x9E3779B1 >> 16
	return hash / 64, 1 << (hash % 64)
}

// find returns the parts of text that needles cover, in order and apart. It changes nothing,
// since overwriting one needle would hide a longer one that holds it.
func (m *matcher) find(text []byte) (found []region) {
	if m == nil {
		return nil
	}
	for at := 0; at+gramSize <= len(text); at += m.stride {
		if word, bit := gramBit(text[at:]); m.grams[word]&bit == 0 {
			continue
		}
		part := m.around(text, at)
		if part.start == part.end {
			continue
		}
		for last := len(found) - 1; last >= 0 && found[last].end >= part.start; last-- {
			part, found = region{min(found[last].start, part.start), max(found[last].end, part.end)}, found[:last]
		}
		found = append(found, part)
	}
	return found
}

// around returns the extent of the needles that cover the gram at an offset, which is empty if none does.
func (m *matcher) around(text []byte, at int) region {
	part := region{at, at}
	for _, needle := range m.needles {
		from := max(at+gramSize-len(needle), 0)
		nearby := text[from:min(at+len(needle), len(text))]
		if first := bytes.Index(nearby, needle); first >= 0 {
			part = region{min(part.start, from+first), max(part.end, from+bytes.LastIndex(nearby, needle)+len(needle))}
		}
	}
	return part
}

// undecided returns the length of the longest end of text that could be the start of a needle.
func (m *matcher) undecided(text []byte) int {
	if m == nil {
		return 0
	}
	longest := 0
	for _, needle := range m.needles {
		for tail := text[max(len(text)-len(needle)+1, 0):]; len(tail) > longest; tail = tail[1:] {
			if tail[0] == needle[0] && bytes.HasPrefix(needle, tail) {
				longest = len(tail)
				break
			}
		}
	}
	return longest
}
