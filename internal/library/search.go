package library

import (
	"cmp"
	"context"
	"errors"

	"porta/internal/store"
	"porta/internal/words"
)

const (
	maxResults  = 5
	maxKeywords = 32
)

// Result is a passage that answers a query.
type Result struct {
	Title      string `json:"title"`
	Heading    string `json:"heading,omitempty" jsonschema:"That of the passage's section, if it is not the title."`
	Collection string `json:"collection"`
	Source     string `json:"source" jsonschema:"The document's name."`
	Text       string `json:"text"`
}

var errOverdue = errors.New("a document has expired")

// Search returns the best passages of some collections, best first. They and
// their order follow from the query and those collections' unexpired documents alone.
func (l *Library) Search(ctx context.Context, collections []string, query string) (results []Result, err error) {
	for {
		err = l.db.ReadShelves(ctx, l.config.Place.Root, collections, func(shelves []*store.Shelf) (err error) {
			for i, shelf := range shelves {
				if due, err := l.due(ctx, collections[i], shelf, lapsing()); err != nil || len(due) > 0 {
					return cmp.Or(err, errOverdue)
				}
			}
			results, err = l.search(ctx, collections, shelves, query)
			return err
		})
		if !errors.Is(err, errOverdue) {
			return results, err
		}
		for _, collection := range collections {
			if err := l.advance(ctx, collection, lapsing()); err != nil {
				return nil, err
			}
		}
	}
}

func (l *Library) search(ctx context.Context, collections []string, shelves []*store.Shelf, query string) ([]Result, error) {
	terms := termsOf(query)
	var tokens []string
	for _, t := range terms {
		for _, f := range t {
			tokens = append(tokens, f.token)
		}
	}
	r := ranking{holders: make([]map[string][]store.PassageID, len(shelves))}
	for i, shelf := range shelves {
		if shelf.Passages == 0 {
			continue
		}
		var err error
		if r.holders[i], err = l.holders(ctx, collections[i], shelf, tokens); err != nil {
			return nil, err
		}
		r.passages, r.words = r.passages+float64(shelf.Passages), r.words+float64(shelf.Words)
	}
	results := []Result{}
	for _, h := range r.best(terms) {
		p, err := shelves[h.shelf].Passage(ctx, h.id)
		if err != nil {
			return nil, err
		}
		if p.Heading == p.Title {
			p.Heading = ""
		}
		results = append(results, Result{p.Title, p.Heading, collections[h.shelf], p.Document, p.Text})
	}
	return results, nil
}

// A term is a keyword, in each form that the index may hold. A passage holds at most one.
type term []form

type form struct {
	token string
	times float64
}

// termsOf stems each keyword in every language, since a query is too short to be sure of its own.
func termsOf(query string) (terms []term) {
	for _, keyword := range words.Keywords(query, maxKeywords) {
		var t term
		for _, language := range words.Languages() {
			stem := language.Stem(keyword)
			for _, times := range counts {
				t = append(t, form{token(stem, language, times), float64(times)})
			}
		}
		terms = append(terms, t)
	}
	return terms
}
