package secrets

import "bytes"

const (
	window = 512 << 10
	// longest is the most that a match may span for a Scanner to be sure of finding it.
	longest = 16 << 10
)

// Finding is a secret in a stream. Lines count from 1.
type Finding struct {
	Rule           string
	Line, LastLine int
	Secret         string // "" if the file's name alone gave it away
}

// Scanner is Find for text of any length, in constant memory.
type Scanner struct {
	path   string
	report func(Finding)
	text   []byte
	line   int // of text[0]
	done   int // matches that start before text[done] have been reported
}

// NewScanner returns a Scanner for the text of the file at path, or "", that begins at the given line.
func NewScanner(path string, line int, report func(Finding)) *Scanner {
	return &Scanner{path: path, line: line, report: report}
}

// Write scans more text. It never fails.
func (s *Scanner) Write(p []byte) (int, error) {
	s.text = append(s.text, p...)
	if len(s.text) >= window {
		// Keep what a match may yet run on from, and what a later one may look back to.
		s.scan(len(s.text) - longest)
		cut := len(s.text) - 2*longest
		s.line += lines(s.text[:cut])
		s.text, s.done = append(s.text[:0], s.text[cut:]...), longest
	}
	return len(p), nil
}

// Flush reports what is left, and ends the scan.
func (s *Scanner) Flush() { s.scan(len(s.text) + 1) }

func (s *Scanner) scan(limit int) {
	at, line := 0, s.line
	for _, m := range Find(s.path, s.text) {
		if m.Start < s.done || m.Start >= limit {
			continue
		}
		line, at = line+lines(s.text[at:m.Start]), m.Start
		secret := s.text[m.Start:m.End]
		s.report(Finding{m.Rule, line, line + lines(secret), string(secret)})
	}
}

func lines(text []byte) int { return bytes.Count(text, []byte{'\n'}) }
