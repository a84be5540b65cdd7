package logindex

import (
	"iter"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"porta/internal/audit"
	"porta/internal/library"
	"porta/internal/policy"
	"porta/internal/words"
)

// A term is something that a line can be found by.
type term struct {
	field field
	value string
}

type field int

const (
	inText field = iota
	account
	tool
	// The rest are facets: they have few values, none of an agent's choosing.
	kind
	decision
	workspace
	atDesk
)

func (t term) isFacet() bool { return t.field >= kind }

// termsOf yields a line's terms, some more than once, and the cheap ones first.
func termsOf(e *audit.Event) iter.Seq[term] {
	return func(yield func(term) bool) {
		for _, t := range [...]term{{account, e.Account}, {tool, e.Tool}, {kind, string(e.Kind)}, {decision, string(e.Decision)}, {workspace, e.Workspace}} {
			if !yield(t) {
				return
			}
		}
		if belongsAtDesk(e) && !yield(term{field: atDesk}) {
			return
		}
		var call audit.Call
		if e.Call != "" {
			_ = json.Unmarshal([]byte(e.Call), &call) // A damaged line is still found by the rest.
		}
		for _, text := range [...]string{
			e.TraceID, e.Request, e.Run, e.Account, e.Tool, string(e.Kind), string(e.Decision), e.Rule, e.By, e.Subject, e.Detail, e.Hint,
			call.Profile, call.Actor, call.Conversation, unescaped(call.Excerpt),
		} {
			if !yieldWords(text, yield) {
				return
			}
		}
	}
}

// unescaped reads the escapes in an excerpt of JSON, which may end anywhere, so that none joins the word after it.
func unescaped(excerpt string) string {
	var text []byte
	for {
		plain, _, escapes := strings.Cut(excerpt, `\`)
		if !escapes {
			return string(text) + plain
		}
		r, _, rest, err := strconv.UnquoteChar(excerpt[len(plain):], '"')
		if err != nil {
			r, rest = ' ', excerpt[len(plain)+1:]
		}
		text, excerpt = utf8.AppendRune(append(text, plain...), r), rest
	}
}

// yieldWords yields each compound and its parts, so that reboot_router is found by "reboot", and A-12 is not by "A-1".
func yieldWords(text string, yield func(term) bool) bool {
	for compound := range compounds(text) {
		if !yield(term{inText, compound}) {
			return false
		}
		if !strings.ContainsFunc(compound, isJoint) {
			continue
		}
		for part := range strings.FieldsFuncSeq(compound, isJoint) {
			if !yield(term{inText, part}) {
				return false
			}
		}
	}
	return true
}

func isJoint(r rune) bool { return r == '-' || r == '_' || r == '.' }

// compounds yields the folded words of text, joined as they are in names and ids.
func compounds(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for run := range strings.FieldsFuncSeq(words.Fold(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !isJoint(r) }) {
			if run = strings.TrimFunc(run, isJoint); run != "" && !yield(run) {
				return
			}
		}
	}
}

func belongsAtDesk(e *audit.Event) bool {
	topic, _, _ := strings.Cut(string(e.Kind), ".")
	return e.Run == "" && e.Account != string(policy.Owner) && !library.Owns(e.Tool) &&
		(topic == "call" || topic == "request" || topic == "conversation" || e.Kind == audit.AlertFired)
}
