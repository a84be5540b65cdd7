package library

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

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

// ranking is Okapi BM25, with its usual constants, over the shelves that are searched and no others.
type ranking struct {
	holders         []map[string][]store.PassageID // For each shelf, by token.
	passages, words float64
}

const (
	saturation   = 1.2
	lengthWeight = 0.75
)

type hit struct {
	shelf int
	id    store.PassageID
	score float64
}

// byRank puts the earlier collection first among equals, and then the earlier passage.
func byRank(a, b hit) int {
	return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(a.shelf, b.shelf), cmp.Compare(a.id, b.id))
}

func (r ranking) best(terms []term) (best []hit) {
	for shelf := range r.holders {
		for id, score := range r.scores(shelf, terms) {
			if len(best) == maxResults && score < best[maxResults-1].score {
				continue
			}
			h := hit{shelf, id, score}
			i, _ := slices.BinarySearchFunc(best, h, byRank)
			best = slices.Insert(best, i, h)
			best = best[:min(len(best), maxResults)]
		}
	}
	return best
}

func (r ranking) scores(shelf int, terms []term) map[store.PassageID]float64 {
	commonest := 0
	for _, t := range terms {
		commonest = max(commonest, r.holding(t))
	}
	scores := make(map[store.PassageID]float64, commonest)
	meanWords := r.words / r.passages
	for _, t := range terms {
		holding := float64(r.holding(t))
		rarity := math.Log(1 + (r.passages-holding+0.5)/(holding+0.5))
		for _, f := range t {
			for _, id := range r.holders[shelf][f.token] {
				length := 1 - lengthWeight + lengthWeight*float64(id.Words())/meanWords
				scores[id] += rarity * f.times / (f.times + saturation*length)
			}
		}
	}
	return scores
}

// holding counts the passages that hold a term.
func (r ranking) holding(t term) (n int) {
	for _, holders := range r.holders {
		for _, f := range t {
			n += len(holders[f.token])
		}
	}
	return n
}
