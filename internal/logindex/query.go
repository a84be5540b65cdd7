package logindex

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"porta/internal/audit"
	"porta/internal/policy"
)

// Query selects lines of the log. What is left unset selects all.
type Query struct {
	Scope
	// Text is words and ids, each of which must stand whole in the line, in any case and with any accents.
	Text          string
	Account, Tool string
	Decision      policy.Verdict
	Kinds         []audit.Kind
	// Since is inclusive, and Until is not.
	Since, Until time.Time
}

// Scope is the part of the log that someone may read.
type Scope struct {
	Workspace string
	// Desk keeps to calls, requests, conversations and alerts, and leaves out those of runs, of documents and of the owner.
	Desk bool
}

// clauses is a query as terms: a line must have one of each clause.
type clauses [][]term

func (q Query) clauses() (all clauses) {
	add := func(f field, values ...string) {
		var clause []term
		for _, value := range values {
			clause = append(clause, term{f, value})
		}
		if len(clause) > 0 {
			all = append(all, clause)
		}
	}
	for word := range compounds(q.Text) {
		add(inText, word)
	}
	if len(all) == 0 && strings.TrimSpace(q.Text) != "" {
		add(inText, "") // No line has it, and so mere punctuation finds nothing.
	}
	for _, t := range []term{{account, q.Account}, {tool, q.Tool}, {decision, string(q.Decision)}, {workspace, q.Workspace}} {
		if t.value != "" {
			add(t.field, t.value)
		}
	}
	var kinds []string
	for _, k := range q.Kinds {
		kinds = append(kinds, string(k))
	}
	add(kind, kinds...)
	if q.Desk {
		add(atDesk, "")
	}
	return all
}

func (all clauses) match(e *audit.Event) bool {
	unmet := slices.Clone(all)
	for t := range termsOf(e) {
		if len(unmet) == 0 {
			break
		}
		unmet = slices.DeleteFunc(unmet, func(clause []term) bool { return slices.Contains(clause, t) })
	}
	return len(unmet) == 0
}

// span returns the first and the last microsecond that the query covers.
func (q Query) span() (first, last int64) {
	last = math.MaxInt64
	if !q.Since.IsZero() {
		first = q.Since.UnixMicro()
	}
	if !q.Until.IsZero() {
		last = q.Until.UnixMicro() - 1
	}
	return first, last
}

// Position is where a line stands in the order of time. The zero Position comes after them all.
type Position struct {
	micros int64
	writer string
	seq    int64
}

func positionOf(e *audit.Event) Position { return Position{e.Time.UnixMicro(), e.Writer, e.Seq} }

// IsZero reports whether p is no line's.
func (p Position) IsZero() bool { return p == Position{} }

func newestFirst(a, b Position) int {
	return cmp.Or(cmp.Compare(b.micros, a.micros), strings.Compare(b.writer, a.writer), cmp.Compare(b.seq, a.seq))
}

func (p Position) before(other Position) bool { return other.IsZero() || newestFirst(other, p) < 0 }

func (p Position) String() string { return fmt.Sprintf("%d.%d.%s", p.micros, p.seq, p.writer) }

// ParsePosition reads what String wrote.
func ParsePosition(text string) (p Position, err error) {
	_, err = fmt.Sscanf(text, "%d.%d.%s", &p.micros, &p.seq, &p.writer)
	return p, err
}
