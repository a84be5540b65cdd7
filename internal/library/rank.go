package library

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"porta/internal/store"
)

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
		for id, score := range r.scores(r.postings(shelf, terms)) {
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

// A posting is the passages, in order, that hold one form of a term.
type posting struct {
	ids           []store.PassageID
	times, rarity float64
}

func (r ranking) postings(shelf int, terms []term) (postings []posting) {
	for _, t := range terms {
		var holding float64
		for _, holders := range r.holders {
			for _, f := range t {
				holding += float64(len(holders[f.token]))
			}
		}
		rarity := math.Log(1 + (r.passages-holding+0.5)/(holding+0.5))
		for _, f := range t {
			if ids := r.holders[shelf][f.token]; len(ids) > 0 {
				postings = append(postings, posting{ids, f.times, rarity})
			}
		}
	}
	return postings
}

// scores yields the score of every passage in the postings, which it uses up. It adds them
// a window of passages at a time, in an array that stays in the processor's cache.
func (r ranking) scores(postings []posting) iter.Seq2[store.PassageID, float64] {
	const window = 2048
	meanWords := r.words / r.passages
	return func(yield func(store.PassageID, float64) bool) {
		var sums [window]float64
		var seen []store.PassageID
		for len(postings) > 0 {
			start := slices.MinFunc(postings, func(a, b posting) int { return cmp.Compare(a.ids[0], b.ids[0]) }).ids[0].Number()
			for i := range postings {
				for p := &postings[i]; len(p.ids) > 0 && p.ids[0].Number() < start+window; p.ids = p.ids[1:] {
					id := p.ids[0]
					sum := &sums[id.Number()-start]
					if *sum == 0 {
						seen = append(seen, id)
					}
					length := 1 - lengthWeight + lengthWeight*float64(id.Words())/meanWords
					*sum += p.rarity * p.times / (p.times + saturation*length)
				}
			}
			for _, id := range seen {
				if !yield(id, sums[id.Number()-start]) {
					return
				}
				sums[id.Number()-start] = 0
			}
			seen = seen[:0]
			postings = slices.DeleteFunc(postings, func(p posting) bool { return len(p.ids) == 0 })
		}
	}
}
