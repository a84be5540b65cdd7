package ui

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// rowsPerPage is how many rows of a screen one page has.
	rowsPerPage = 1500
	// bytesPerRow is how much of a line counts as one row.
	bytesPerRow = 160
	// maxPiece is how much of a line must stay on one page.
	maxPiece = 16 << 10

	pageKey = "page"
)

// A Pager spreads texts of any length over numbered pages, and keeps only what
// is on the page that was asked for. Every byte is on one page. It is for the template "pager".
type Pager struct {
	Page int // From 1.
	// Path is where its links lead, if not to the path that was asked for.
	Path  string
	query url.Values
	rows  int // So far.
	last  int // The page of the latest row.
	files int
}

// NewPager returns a Pager for the page that a request's query names.
func NewPager(r *http.Request) *Pager {
	query := r.URL.Query()
	page, _ := strconv.Atoi(query.Get(pageKey))
	return &Pager{Page: max(page, 1), query: query, last: 1}
}

// Place makes room for something of size bytes, and reports whether it is on this page.
func (p *Pager) Place(size int) bool {
	p.last = p.next()
	p.rows += 1 + min(size, maxPiece)/bytesPerRow
	return p.last == p.Page
}

// PlaceOneOf is Place for something of which a page has n.
func (p *Pager) PlaceOneOf(n int) bool {
	p.last = p.next()
	p.rows += rowsPerPage / n
	return p.last == p.Page
}

func (p *Pager) next() int { return 1 + p.rows/rowsPerPage }

// Pages returns how many pages there are, once everything has been placed.
func (p *Pager) Pages() int { return p.last }

// Link returns the address of a page.
func (p *Pager) Link(page int) string {
	p.query.Set(pageKey, strconv.Itoa(page))
	return p.Path + "?" + p.query.Encode()
}

// Previous returns the address of the page before, or "".
func (p *Pager) Previous() string {
	if p.Page == 1 {
		return ""
	}
	return p.Link(min(p.Page-1, p.last))
}

// Next returns the address of the page after, or "".
func (p *Pager) Next() string {
	if p.Page >= p.last {
		return ""
	}
	return p.Link(p.Page + 1)
}

// Excerpt is the part of a text that is on one page, for the template "excerpt".
type Excerpt struct {
	Text string
	// Here says that the text, which may be empty, is on this page.
	Here bool
	// Before and After say that more of it is on other pages.
	Before, After bool
}

// Text places a text.
func (p *Pager) Text(r io.Reader) (Excerpt, error) {
	var kept strings.Builder
	e, empty := Excerpt{}, true
	err := eachPiece(r, func(piece []byte, _ bool) {
		switch empty = false; {
		case p.Place(len(piece)):
			kept.Write(piece)
		case p.last < p.Page:
			e.Before = true
		default:
			e.After = true
		}
	})
	e.Text, e.Here = kept.String(), kept.Len() > 0 || empty && p.Place(0)
	return e, err
}

// eachPiece gives take each line of r with its line feed, a long one in pieces of whole characters.
func eachPiece(r io.Reader, take func(piece []byte, continues bool)) error {
	lines := bufio.NewReaderSize(r, maxPiece)
	for continues := false; ; {
		piece, err := lines.ReadSlice('\n')
		long := errors.Is(err, bufio.ErrBufferFull)
		if long {
			piece = bytes.Clone(piece)
			rest, _ := lines.Peek(utf8.UTFMax - 1) // The next read meets any error again.
			n := 0
			for n < len(rest) && !utf8.RuneStart(rest[n]) {
				n++
			}
			piece = append(piece, rest[:n]...)
			_, _ = lines.Discard(n)
		}
		if len(piece) > 0 {
			take(piece, continues)
		}
		if continues = long; errors.Is(err, io.EOF) {
			return nil
		} else if err != nil && !long {
			return err
		}
	}
}
