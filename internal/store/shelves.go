package store

import (
	"context"
	"database/sql"
	"errors"
	"iter"
	"time"

	"porta/internal/request"
)

// Shelf is one collection's documents, as one transaction sees them.
type Shelf struct {
	// Version differs after any change.
	Version string
	// Passages and Words count what is in search.
	Passages, Words int64

	id       string
	numbered int64
	in       Queries
	dialect  fullText
}

// Standing is where a document is in its life.
type Standing string

// A document is Fresh when approved, Warned once its owners know that it will expire, and then Lapsed, out of search.
const (
	Fresh  Standing = "fresh"
	Warned Standing = "warned"
	Lapsed Standing = "lapsed"
)

// Document is a published document, without its text.
type Document struct {
	Name, Title string
	Digest      string // Of its text.
	Approved    time.Time
	Standing    Standing
}

// PassageID rises in the order of publishing. Its low bits are the passage's length, so that the index alone can rank.
type PassageID int64

const lengthBits = 10

// Number returns the passage's place in the order of publishing.
func (id PassageID) Number() int64 { return int64(id) >> lengthBits }

// Words returns the length of the passage.
func (id PassageID) Words() int64 { return int64(id) & (1<<lengthBits - 1) }

// Passage is what search returns.
type Passage struct{ Document, Title, Heading, Text string }

func (db *DB) shelf(workspace, collection string, in Queries) *Shelf {
	if db.Shared() { // Replicas need not keep their porta.toml at one path.
		workspace = ""
	}
	return &Shelf{id: request.Digest([]byte(workspace + "\x00" + collection))[:24], in: in, dialect: db.fullText()}
}

func (s *Shelf) counts() []any { return []any{&s.Version, &s.Passages, &s.Words, &s.numbered} }

// ReadShelves calls read with some collections as they all were at one moment. One that never had a document is empty.
func (db *DB) ReadShelves(ctx context.Context, workspace string, collections []string, read func([]*Shelf) error) error {
	return db.inSnapshot(ctx, func(q Queries) error {
		shelves := make([]*Shelf, len(collections))
		for i, collection := range collections {
			s := db.shelf(workspace, collection, q)
			err := s.in.one(ctx, s.counts(), `SELECT version, passages, words, numbered FROM shelves WHERE id = $1`, s.id)
			if err != nil && !errors.Is(err, ErrNotFound) {
				return err
			}
			shelves[i] = s
		}
		return read(shelves)
	})
}

const selectDocuments = `SELECT name, title, digest, approved, standing FROM documents WHERE shelf = $1`

func scanDocument(rows *sql.Rows) (d Document, err error) {
	err = rows.Scan(&d.Name, &d.Title, &d.Digest, instant{&d.Approved}, &d.Standing)
	return d, err
}

// Documents streams the shelf's documents, in no order.
func (s *Shelf) Documents(ctx context.Context) iter.Seq2[Document, error] {
	return each(ctx, s.in, scanDocument, selectDocuments, s.id)
}

// Document returns one document, or ErrNotFound.
func (s *Shelf) Document(ctx context.Context, name string) (Document, error) {
	return first(each(ctx, s.in, scanDocument, selectDocuments+` AND name = $2`, s.id, name))
}

// ApprovedBy returns the documents of some standings that were approved no later than a time.
func (s *Shelf) ApprovedBy(ctx context.Context, t time.Time, standings []Standing) ([]Document, error) {
	w := where{args: []any{s.id, t.UnixMicro()}}
	among := list(&w, standings)
	return Collect(each(ctx, s.in, scanDocument, selectDocuments+` AND approved <= $2 AND standing IN `+among, w.args...))
}

// Nearest counts the documents that were approved no later than by, and returns up to limit of them: those approved nearest to a time.
func (s *Shelf) Nearest(ctx context.Context, by, to time.Time, limit int) (documents []Document, total int64, err error) {
	const approved = ` AND standing IN ('fresh', 'warned', 'lapsed') AND approved <= $2` // Naming each standing lets the index serve.
	if err := s.in.one(ctx, []any{&total}, `SELECT COUNT(*) FROM documents WHERE shelf = $1`+approved, s.id, by.UnixMicro()); err != nil {
		return nil, 0, err
	}
	documents, err = Collect(each(ctx, s.in, scanDocument, selectDocuments+approved+` ORDER BY ABS(approved - $3) LIMIT $4`,
		s.id, by.UnixMicro(), to.UnixMicro(), limit))
	return documents, total, err
}

// Text returns a document's text.
func (s *Shelf) Text(ctx context.Context, name string) (text []byte, err error) {
	err = s.in.one(ctx, []any{&text}, `SELECT text FROM documents WHERE shelf = $1 AND name = $2`, s.id, name)
	return text, err
}

// Passage returns one passage.
func (s *Shelf) Passage(ctx context.Context, id PassageID) (p Passage, err error) {
	err = s.in.one(ctx, []any{&p.Document, &p.Title, &p.Heading, &p.Text}, `SELECT d.name, d.title, p.heading, p.text
		FROM passages p JOIN documents d ON d.shelf = p.shelf AND d.name = p.document WHERE p.shelf = $1 AND p.id = $2`, s.id, id)
	return p, err
}
