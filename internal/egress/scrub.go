package egress

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net/url"
	"slices"
	"strings"
	"sync"
)

const (
	// shortestSecret keeps a stand-in key such as "x" from garbling every reply.
	shortestSecret = 6
	gramSize       = 4
)

// secrets is every real value that a Network knows of.
type secrets struct {
	mu       sync.Mutex
	known    []string
	compiled *scrubber // nil until needed
}

func (s *secrets) learn(secret string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(secret) >= shortestSecret && !slices.Contains(s.known, secret) {
		s.known, s.compiled = append(s.known, secret), nil
	}
}

// scrubber returns nil if there is nothing to scrub.
func (s *secrets) scrubber() *scrubber {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.compiled == nil && len(s.known) > 0 {
		s.compiled = newScrubber(s.known)
	}
	return s.compiled
}

func (s *secrets) scrub(text string) string {
	masked := []byte(text)
	s.scrubber().mask(masked)
	return string(masked)
}

// A scrubber overwrites secrets with as many asterisks, so lengths stay true.
// The nil scrubber changes nothing.
//
// Any secret in a text covers one of the four-byte grams that lie a stride
// apart, so only those are looked at, and most text is skipped unread.
type scrubber struct {
	needles         [][]byte
	grams           [1 << 16 / 64]uint64 // a Bloom filter of the needles' grams
	stride, longest int
}

func newScrubber(secrets []string) *scrubber {
	var forms []string
	for _, secret := range secrets {
		forms = append(forms, spellings(secret)...)
	}
	slices.Sort(forms)
	s := &scrubber{stride: len(forms[0])}
	for _, form := range slices.Compact(forms) {
		needle := []byte(form)
		s.needles = append(s.needles, needle)
		s.stride, s.longest = min(s.stride, len(needle)-gramSize+1), max(s.longest, len(needle))
		for i := range len(needle) - gramSize + 1 {
			word, bit := gramBit(needle[i:])
			s.grams[word] |= bit
		}
	}
	return s
}

// spellings returns a secret as servers echo it: plain, in a URL, in JSON, and
// in base64 at each of the three places that it can start in a group.
func spellings(secret string) []string {
	forms := []string{secret, url.QueryEscape(secret), strings.ReplaceAll(secret, "/", `\/`)}
	quoted, _ := json.Marshal(secret)
	forms = append(forms, string(quoted[1:len(quoted)-1]))
	for before := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, before), secret...))
		// The characters at either end also depend on the neighbouring bytes.
		forms = append(forms, encoded[(before*8+5)/6:(before+len(secret))*8/6])
	}
	return forms
}

func gramBit(text []byte) (word uint32, bit uint64) {
	hash := binary.LittleEndian.Uint32(text) * 0x9E3779B1 >> 16
	return hash / 64, 1 << (hash % 64)
}

func (s *scrubber) mask(text []byte) {
	if s == nil {
		return
	}
	for at := 0; at+gramSize <= len(text); at += s.stride {
		if word, bit := gramBit(text[at:]); s.grams[word]&bit != 0 {
			s.maskAround(text, at)
		}
	}
}

func (s *scrubber) maskAround(text []byte, at int) {
	for _, needle := range s.needles {
		window := text[max(at+gramSize-len(needle), 0):min(at+len(needle), len(text))]
		for i := bytes.Index(window, needle); i >= 0; i = bytes.Index(window, needle) {
			copy(window[i:], strings.Repeat("*", len(needle)))
			window = window[i+len(needle):]
		}
	}
}

// undecided returns the length of the longest end of text that could be the start of a secret.
func (s *scrubber) undecided(text []byte) int {
	if s == nil {
		return 0
	}
	longest := 0
	for _, needle := range s.needles {
		for tail := text[max(len(text)-len(needle)+1, 0):]; len(tail) > longest; tail = tail[1:] {
			if tail[0] == needle[0] && bytes.HasPrefix(needle, tail) {
				longest = len(tail)
				break
			}
		}
	}
	return longest
}

// copy passes on each piece as it arrives, less an end that could be the start of a secret.
func (s *scrubber) copy(dst io.Writer, src io.Reader, buf []byte) error {
	if s != nil && len(buf) < 2*s.longest {
		buf = make([]byte, 2*s.longest)
	}
	for held := 0; ; {
		n, err := src.Read(buf[held:])
		text := buf[:held+n]
		s.mask(text)
		if held = s.undecided(text); errors.Is(err, io.EOF) {
			_, err = dst.Write(text)
			return err
		}
		if _, err := dst.Write(text[:len(text)-held]); err != nil {
			return err
		}
		if err != nil {
			return err
		}
		copy(buf, text[len(text)-held:])
	}
}
