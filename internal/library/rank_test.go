package library

import (
	"maps"
	"math/rand/v2"
	"testing"

	"porta/internal/store"
)

func TestScoresAreTheSumsOfEachPostingsOwn(t *testing.T) {
	random, r := rand.New(rand.NewPCG(1, 2)), ranking{passages: 10, words: 500}
	var postings []posting
	want := map[store.PassageID]float64{}
	for _, stride := range []int{1, 3, 100, 5000} {
		p := posting{times: 2, rarity: random.Float64()}
		for n := 1; n < 20_000; n += 1 + random.IntN(stride) {
			p.ids = append(p.ids, store.PassageID(n<<10|n%100))
		}
		for _, id := range p.ids {
			for _, alone := range r.scores([]posting{{[]store.PassageID{id}, p.times, p.rarity}}) {
				want[id] += alone
			}
		}
		postings = append(postings, p)
	}
	if got := maps.Collect(r.scores(postings)); len(want) < 19_999 || !maps.Equal(got, want) {
		t.Errorf("%d scores differ from the %d sums", len(got), len(want))
	}
}
