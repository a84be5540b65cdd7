//go:build bench

package mask_test

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode"

	"porta/internal/mask"
	"porta/test/rig"
)

// sample is a text, and the spans that its set's authors labelled. A label for which porta has no kind is "".
type sample struct {
	text   string
	labels []mask.Span
}

func read(tb testing.TB, name string) []byte {
	tb.Helper()
	data, err := os.ReadFile(rig.Shared(tb, "testsets/"+name))
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

func english(tb testing.TB) (samples []sample) {
	tb.Helper()
	var set []struct {
		Text  string `json:"full_text"`
		Spans []struct {
			Type  string `json:"entity_type"`
			Start int    `json:"start_position"`
			End   int    `json:"end_position"`
		}
	}
	if err := json.Unmarshal(read(tb, "pii-en-presidio.json"), &set); err != nil {
		tb.Fatal(err)
	}
	kinds := map[string]mask.Kind{
		"PERSON": mask.Name, "STREET_ADDRESS": mask.Address, "EMAIL_ADDRESS": mask.Email,
		"PHONE_NUMBER": mask.Phone, "CREDIT_CARD": mask.Card, "IBAN_CODE": mask.Bank,
	}
	for _, entry := range set {
		s, runes := sample{text: entry.Text}, []rune(entry.Text)
		for _, span := range entry.Spans {
			s.labels = append(s.labels, mask.Span{Kind: kinds[span.Type], Start: len(string(runes[:span.Start])), End: len(string(runes[:span.End]))})
		}
		samples = append(samples, s)
	}
	return samples
}

// portuguese joins each sentence's tokens with spaces, but for those before closing punctuation.
func portuguese(tb testing.TB) (samples []sample) {
	tb.Helper()
	for sentence := range strings.SplitSeq(strings.ReplaceAll(string(read(tb, "ner-pt-lener-br.conll")), "\r", ""), "\n\n") {
		var s sample
		for line := range strings.Lines(sentence) {
			token, tag, _ := strings.Cut(strings.TrimSpace(line), " ")
			if strings.Trim(token, ".,;:)") != "" || len(token) > 1 {
				s.text += " "
			}
			s.text += token
			if entity, begins := strings.CutPrefix(tag, "B-"); begins {
				s.labels = append(s.labels, mask.Span{Kind: map[string]mask.Kind{"PESSOA": mask.Name}[entity], Start: len(s.text) - len(token)})
			}
			if tag != "O" && s.labels != nil {
				s.labels[len(s.labels)-1].End = len(s.text)
			}
		}
		samples = append(samples, s)
	}
	return samples
}

func overlaps(a mask.Span) func(mask.Span) bool {
	return func(b mask.Span) bool { return a.Start < b.End && b.Start < a.End }
}

// hidden reports whether no letter or digit of a label is left.
func (s sample) hidden(label mask.Span, masked []mask.Span) bool {
	for i, r := range s.text[label.Start:label.End] {
		at := mask.Span{Start: label.Start + i, End: label.Start + i + 1}
		if (unicode.IsLetter(r) || unicode.IsDigit(r)) && !slices.ContainsFunc(masked, overlaps(at)) {
			return false
		}
	}
	return true
}

// known returns the sample's labelled values, as an application would list them.
func (s sample) known() *mask.Known {
	var values []string
	for _, label := range s.labels {
		values = append(values, s.text[label.Start:label.End])
	}
	return mask.Know(values...)
}

func TestEveryLabelledValueIsMaskedOnceKnown(t *testing.T) {
	for _, s := range append(english(t), portuguese(t)...) {
		masked := s.known().Find(s.text)
		for _, label := range s.labels {
			if label.Kind != "" && !s.hidden(label, masked) {
				t.Errorf("%q is left in %q", s.text[label.Start:label.End], s.text)
			}
		}
	}
}

// BenchmarkAccuracy measures the patterns alone. Recall counts the labels of which nothing is left, and
// touched those of which something is masked. Precision counts the masked spans of a kind that meet a label of that kind.
func BenchmarkAccuracy(b *testing.B) {
	en := english(b)
	for _, c := range []struct {
		language string
		samples  []sample
		kinds    []mask.Kind
	}{
		{"en", en, []mask.Kind{mask.Name, mask.Address, mask.Email, mask.Phone, mask.Card, mask.Bank}},
		{"pt", portuguese(b), []mask.Kind{mask.Name}},
	} {
		for _, kind := range c.kinds {
			b.Run(c.language+"/"+string(kind), func(b *testing.B) {
				var t tally
				for b.Loop() {
					t = tally{}
					for _, s := range c.samples {
						t.add(s, kind)
					}
				}
				b.ReportMetric(t.labels, "labels")
				b.ReportMetric(t.hidden/t.labels, "recall")
				b.ReportMetric(t.touched/t.labels, "touched")
				b.ReportMetric(t.right/t.masked, "precision")
			})
		}
	}
}

type tally struct{ labels, hidden, touched, masked, right float64 }

func (t *tally) add(s sample, kind mask.Kind) {
	count := func(n *float64, holds bool) {
		if holds {
			*n++
		}
	}
	masked := (*mask.Known)(nil).Find(s.text)
	labels := slices.DeleteFunc(slices.Clone(s.labels), func(label mask.Span) bool { return label.Kind != kind })
	for _, label := range labels {
		t.labels++
		count(&t.hidden, s.hidden(label, masked))
		count(&t.touched, slices.ContainsFunc(masked, overlaps(label)))
	}
	for _, span := range masked {
		count(&t.masked, span.Kind == kind)
		count(&t.right, span.Kind == kind && slices.ContainsFunc(labels, overlaps(span)))
	}
}
