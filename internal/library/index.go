package library

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"porta/internal/document"
	"porta/internal/request"
	"porta/internal/store"
	"porta/internal/words"
)

// A token is a stem, a letter for its language, and a digit for how often its passage has it.
// That is all that ranking needs, so no database's own scoring or stemming comes into it.
func token(stem string, language words.Language, times int) string {
	return stem + string([]byte{byte(language), '0' + byte(times)})
}

// counts are the numbers of times that tokens tell apart. Any other is rounded down.
var counts = [...]int{1, 2, 3, 5, 8}

func roundCount(times int) int {
	i, exact := slices.BinarySearch(counts[:], times)
	if !exact {
		i--
	}
	return counts[i]
}

// An indexer makes editions, and stems each word once.
type indexer map[spelling]string

type spelling struct {
	language words.Language
	word     string
}

func (stems indexer) edition(name string, text []byte) store.Edition {
	e := store.Edition{Name: name, Digest: request.Digest(text), Text: string(text)}
	var passages []document.Passage
	e.Title, passages = document.Split(name, e.Text)
	usual := words.Detect(e.Text, words.English)
	for _, p := range passages {
		language := words.Detect(p.Text, usual)
		indexed := store.IndexedPassage{Heading: p.Heading, Text: p.Text}
		times := map[string]int{}
		for word := range words.Split(e.Title + " " + p.Heading + " " + p.Text) {
			key := spelling{language, word}
			if _, known := stems[key]; !known {
				stems[key] = language.Stem(word)
			}
			times[stems[key]]++
			indexed.Words++
		}
		tokens := make([]string, 0, len(times))
		for stem, n := range times {
			tokens = append(tokens, token(stem, language, roundCount(n)))
		}
		indexed.Tokens = strings.Join(tokens, " ")
		e.Passages = append(e.Passages, indexed)
	}
	return e
}

// commonTokens remembers which passages hold the commonest tokens of one version of a shelf. They are the
// slowest to look up and the most often asked for, and being part of the index they cannot outgrow it.
type commonTokens struct {
	version string
	holders sync.Map // A []store.PassageID for each token.
}

const commonFrom = 256

// holders returns the passages that hold each token.
func (l *Library) holders(ctx context.Context, collection string, shelf *store.Shelf, tokens []string) (map[string][]store.PassageID, error) {
	last, _ := l.common.Load(collection)
	common, _ := last.(*commonTokens)
	if common == nil || common.version != shelf.Version {
		common = &commonTokens{version: shelf.Version}
		l.common.Store(collection, common)
	}
	known, unknown := map[string][]store.PassageID{}, []string{}
	for _, token := range tokens {
		if ids, ok := common.holders.Load(token); ok {
			known[token] = ids.([]store.PassageID)
		} else {
			unknown = append(unknown, token)
		}
	}
	found, err := shelf.Holders(ctx, unknown)
	if err != nil {
		return nil, err
	}
	for token, ids := range found {
		if len(ids) >= commonFrom {
			common.holders.Store(token, ids)
		}
	}
	maps.Copy(known, found)
	return known, nil
}
