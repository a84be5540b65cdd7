package secrets

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/url"
	"slices"
	"strings"
	"sync"
)

// shortest keeps a stand-in key such as "x" from garbling every reply.
const shortest = 6

// Known scrubs credentials whose values are known, in any of their spellings. It writes an
// asterisk for each byte, so lengths stay true. It is safe for many goroutines, and a nil
// or zero Known changes nothing.
type Known struct {
	mu       sync.Mutex
	values   []string
	compiled *matcher // nil until needed
}

// Learn has a value scrubbed from now on, and what is inside it if it is a whole Authorization header.
// What is too short to be a credential is passed over.
func (k *Known) Learn(value string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, value := range append(InHeader(value), value) {
		if len(value) >= shortest && !slices.Contains(k.values, value) {
			k.values, k.compiled = append(k.values, value), nil
		}
	}
}

// matcher returns nil if there is nothing to scrub.
func (k *Known) matcher() *matcher {
	if k == nil {
		return nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.compiled == nil && len(k.values) > 0 {
		k.compiled = newMatcher(spellings(k.values...))
	}
	return k.compiled
}

// Mask scrubs text in place.
func (k *Known) Mask(text []byte) { overwrite(text, k.matcher().find(text)) }

// Scrub returns text scrubbed.
func (k *Known) Scrub(text string) string {
	masked := []byte(text)
	k.Mask(masked)
	return string(masked)
}

// Copy scrubs a stream, through buf. It passes on each piece as it arrives, less an end
// that could be the start of a credential. If src breaks, that end is dropped.
func (k *Known) Copy(dst io.Writer, src io.Reader, buf []byte) error {
	m := k.matcher()
	if m != nil && len(buf) < 2*m.longest {
		buf = make([]byte, 2*m.longest)
	}
	// The held bytes stay as they came, so that they can still match. The first
	// owed of them end a credential whose start has been passed on.
	for held, owed := 0, 0; ; {
		n, err := src.Read(buf[held:])
		text := buf[:held+n]
		if held = 0; !errors.Is(err, io.EOF) {
			held = m.undecided(text)
		}
		ready := text[:len(text)-held]
		owed = overwrite(ready, append(m.find(text), region{0, owed}))
		if _, failed := dst.Write(ready); failed != nil || errors.Is(err, io.EOF) {
			return failed
		}
		if err != nil {
			return err
		}
		copy(buf, text[len(ready):])
	}
}

// overwrite fills the parts of text with asterisks, and returns how far they reach past its end.
func overwrite(text []byte, parts []region) (beyond int) {
	for _, part := range parts {
		for i := part.start; i < min(part.end, len(text)); i++ {
			text[i] = '*'
		}
		if part.start <= len(text) {
			beyond = max(beyond, part.end-len(text))
		}
	}
	return beyond
}

// FindValues returns where values stand in text, in any of their spellings.
// Unlike a Known, it takes a value however short.
func FindValues(text string, values ...string) (matches []Match) {
	for _, form := range spellings(values...) {
		for end := 0; form != ""; {
			at := strings.Index(text[end:], form)
			if at < 0 {
				break
			}
			end += at + len(form)
			matches = append(matches, Match{Start: end - len(form), End: end})
		}
	}
	return matches
}

// Replace returns text with mark in place of each match. Matches that overlap get one mark.
func Replace(text string, matches []Match, mark string) string {
	var out strings.Builder
	done := 0
	for _, m := range slices.SortedFunc(slices.Values(matches), func(a, b Match) int { return a.Start - b.Start }) {
		if m.Start >= done {
			out.WriteString(text[done:m.Start] + mark)
		}
		done = max(done, m.End)
	}
	return out.String() + text[done:]
}

// spellings returns values as servers echo them: plain, in a URL, in JSON, and
// in base64 at each of the three places that they can start in a group.
func spellings(values ...string) (forms []string) {
	for _, value := range values {
		quoted, _ := json.Marshal(value)
		forms = append(forms, value, url.QueryEscape(value), strings.ReplaceAll(value, "/", `\/`), string(quoted[1:len(quoted)-1]))
		if len(value) < shortest { // So little base64 would match by chance.
			continue
		}
		for before := range 3 {
			encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, before), value...))
			// The characters at either end also depend on the neighbouring bytes.
			forms = append(forms, encoded[(before*8+5)/6:(before+len(value))*8/6])
		}
	}
	slices.Sort(forms)
	return slices.Compact(forms)
}
