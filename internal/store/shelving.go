package store

import (
	"context"
	"crypto/rand"
	"time"
)

// Shelving is a Shelf that one transaction has locked, to change it.
type Shelving struct {
	*Shelf
	Tx *Tx
}

// ChangeShelf is Update for one collection. Changes to one collection take turns.
func (db *DB) ChangeShelf(ctx context.Context, workspace, collection string, change func(Shelving) error) error {
	return db.Update(ctx, func(tx *Tx) error {
		s := Shelving{db.shelf(workspace, collection, tx.Queries), tx}
		if err := s.lock(ctx); err != nil {
			return err
		}
		if err := change(s); err != nil {
			return err
		}
		_, err := tx.exec(ctx, `UPDATE shelves SET version = $2, passages = $3, words = $4, numbered = $5 WHERE id = $1`,
			s.id, rand.Text(), s.Passages, s.Words, s.numbered)
		return err
	})
}

func (s Shelving) lock(ctx context.Context) error {
	err := s.Tx.one(ctx, s.counts(), `INSERT INTO shelves VALUES ($1, '', 0, 0, 0)
		ON CONFLICT (id) DO UPDATE SET version = shelves.version RETURNING version, passages, words, numbered`, s.id)
	if err != nil || s.Version != "" {
		return err
	}
	return s.createIndex(ctx)
}

func (s Shelving) createIndex(ctx context.Context) error {
	for _, statement := range s.dialect.create {
		if _, err := s.Tx.exec(ctx, s.onIndex(statement)); err != nil {
			return err
		}
	}
	return nil
}

// Edition is a document that is ready for search.
type Edition struct {
	Name, Title, Digest, Text string
	Passages                  []IndexedPassage
}

// IndexedPassage is a passage with the tokens that find it, parted by spaces.
type IndexedPassage struct {
	Heading, Text, Tokens string
	Words                 int64
}

// Publish puts documents in search, in place of any of their names.
func (s Shelving) Publish(ctx context.Context, editions []Edition, now time.Time) error {
	for _, e := range editions {
		if err := s.Remove(ctx, e.Name); err != nil {
			return err
		}
	}
	var ids []PassageID
	var tokens []string
	for _, e := range editions {
		_, err := s.Tx.exec(ctx, `INSERT INTO documents VALUES ($1, $2, $3, $4, $5, $6, $7)`, s.id, e.Name, e.Title, e.Digest, now.UnixMicro(), Fresh, e.Text)
		if err != nil {
			return err
		}
		for _, p := range e.Passages {
			s.numbered++
			id := PassageID(s.numbered<<lengthBits | min(p.Words, 1<<lengthBits-1))
			if _, err := s.Tx.exec(ctx, `INSERT INTO passages VALUES ($1, $2, $3, $4, $5)`, s.id, id, e.Name, p.Heading, p.Text); err != nil {
				return err
			}
			s.Passages, s.Words = s.Passages+1, s.Words+id.Words()
			ids, tokens = append(ids, id), append(tokens, p.Tokens)
		}
	}
	// The index is written in one run, since FTS5 may start a segment at any other statement.
	insert := s.onIndex(s.dialect.insert)
	for i, id := range ids {
		if _, err := s.Tx.exec(ctx, insert, id, tokens[i]); err != nil {
			return err
		}
	}
	return nil
}

// Remove deletes a document, if it is there.
func (s Shelving) Remove(ctx context.Context, name string) error {
	removed, err := s.Tx.exec(ctx, `DELETE FROM documents WHERE shelf = $1 AND name = $2`, s.id, name)
	if !removed {
		return err
	}
	return s.unindex(ctx, name)
}

// SetStanding moves a document on in its life. One that lapses leaves no trace in search.
func (s Shelving) SetStanding(ctx context.Context, name string, to Standing) error {
	_, err := s.Tx.exec(ctx, `UPDATE documents SET standing = $3 WHERE shelf = $1 AND name = $2`, s.id, name, to)
	if err != nil || to != Lapsed {
		return err
	}
	return s.unindex(ctx, name)
}

func (s Shelving) unindex(ctx context.Context, name string) error {
	ids, err := Collect(each(ctx, s.in, column[PassageID], `DELETE FROM passages WHERE shelf = $1 AND document = $2 RETURNING id`, s.id, name))
	if err != nil {
		return err
	}
	for _, id := range ids {
		if _, err := s.Tx.exec(ctx, s.onIndex(`DELETE FROM %[1]s WHERE rowid = $1`), id); err != nil {
			return err
		}
		s.Passages, s.Words = s.Passages-1, s.Words-id.Words()
	}
	return nil
}
