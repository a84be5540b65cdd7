package origin

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"porta/internal/phrase"
)

// Limits on what is looked for.
const (
	maxValues = 32 // Of one argument.
	maxArgs   = 16
	maxScan   = 64 << 10 // Of a value, in which links and addresses are sought.
	shortest  = 3        // A shorter value stands in any text by chance,
	telling   = 8        // and one of this length does not, even inside a word.
)

// A Search is for values, folded, in what a conversation has read.
type Search struct {
	Conversation string
	Values       []string
}

// A Sighting is where a value first appeared. The zero Sighting is nowhere.
type Sighting struct {
	// Said is set if the person wrote it, at any time.
	Said    bool
	Source  string
	Trusted bool
	At      time.Time
}

// or returns the one that counts.
func (s Sighting) or(other Sighting) Sighting {
	if other.Said || !s.Said && other.Source != "" && (s.Source == "" || other.At.Before(s.At)) {
		return other
	}
	return s
}

// Find returns a sighting for each value.
func (m *Memory) Find(search Search) []Sighting {
	said, texts := m.recall(search.Conversation)
	sources := make([]source, len(texts))
	for i, text := range texts {
		sources[i] = newSource(text)
	}
	sightings := make([]Sighting, len(search.Values))
	for i, value := range search.Values {
		if said.Hold(key(), value) {
			sightings[i].Said = true
		} else if first := slices.IndexFunc(sources, func(s source) bool { return s.holds(value) }); first >= 0 {
			sightings[i] = Sighting{Source: texts[first].Source, Trusted: texts[first].Trusted, At: texts[first].at}
		}
	}
	return sightings
}

// Note says, in a sentence or none, which arguments hold a value, a link or a mail address that the
// person did not write and that first appeared in untrusted text. It quotes none of them.
func (m *Memory) Note(conversation string, args map[string]any) string {
	search := Search{Conversation: conversation}
	var names, found, sentences []string // A name for each value.
	for _, name := range slices.Sorted(maps.Keys(args))[:min(len(args), maxArgs)] {
		for _, value := range valuesIn(args[name], nil) {
			names, search.Values = append(names, name), append(search.Values, value)
		}
	}
	sightings, err := m.findAnywhere(search)
	last := -1
	for i, s := range sightings {
		if s.Source != "" && !s.Trusted && (last < 0 || names[last] != names[i]) {
			found, last = append(found, fmt.Sprintf("%.64q (%s)", names[i], s.Source)), i
		}
	}
	if found != nil {
		sentences = append(sentences, "These arguments hold something that first appeared in untrusted text: "+strings.Join(found, ", ")+".")
	}
	if err != nil {
		sentences = append(sentences, "Not every server could be asked where the arguments came from.")
	}
	return strings.Join(sentences, " ")
}

func (m *Memory) findAnywhere(search Search) ([]Sighting, error) {
	sightings := m.Find(search)
	if m.Elsewhere == nil || len(sightings) == 0 {
		return sightings, nil
	}
	others, err := m.Elsewhere(search)
	for _, theirs := range others {
		for i := range min(len(sightings), len(theirs)) {
			sightings[i] = sightings[i].or(theirs[i])
		}
	}
	return sightings, err
}

type source struct {
	entry
	folded func() string
	words  func() phrase.Digests
}

func newSource(text entry) source {
	folded := sync.OnceValue(func() string { return phrase.Fold(unescaped(text.Content)) })
	return source{text, folded, sync.OnceValue(func() phrase.Digests { return phrase.Digest(key(), folded()) })}
}

// holds errs towards warning: trusted text must have the value whole.
func (s source) holds(value string) bool {
	return strings.Contains(s.folded(), value) && (!s.Trusted && len(value) >= telling || s.words().Hold(key(), value))
}

// unescaped returns the strings and numbers of a JSON text, and then whatever is cut short or is not JSON.
func unescaped(content []byte) string {
	var text strings.Builder
	dec := jsontext.NewDecoder(bytes.NewBuffer(content), jsontext.AllowDuplicateNames(true))
	for {
		read := dec.InputOffset()
		token, err := dec.ReadToken()
		if err != nil {
			text.Write(content[read:])
			return text.String()
		}
		kind, value := token.Kind(), token.String()
		if container, at := dec.StackIndex(dec.StackDepth()); kind == '0' || kind == '"' && (container != '{' || at%2 == 0) {
			text.WriteString(value + "\n")
		}
	}
}

// valuesIn adds, folded, what is worth looking for in an argument.
func valuesIn(arg any, values []string) []string {
	add := func(value string) {
		if len(values) < maxValues && len(value) >= shortest && len(value) <= maxScan {
			values = append(values, phrase.Fold(value))
		}
	}
	switch arg := arg.(type) {
	case int64:
		add(strconv.FormatInt(arg, 10))
	case float64:
		add(strconv.FormatFloat(arg, 'f', -1, 64))
	case string:
		add(strings.TrimSpace(arg))
		start := arg[:min(len(arg), maxScan)]
		for _, link := range phrase.Links(start) {
			add(link)
		}
		for word := range strings.FieldsSeq(start) {
			if strings.Contains(word, "@") {
				add(strings.Trim(word, `.,;:!?()<>"'`))
			}
		}
	case []any:
		for _, item := range arg {
			values = valuesIn(item, values)
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(arg)) {
			values = valuesIn(arg[name], values)
		}
	}
	return values
}
