package route

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"porta/internal/hint"
)

// A Rule matches a method and a path, as in "GET /repos/acme/**". In the path
// * stands for any text within a segment and ** for any number of segments,
// none included; a final slash is ignored. The method * stands for every
// method, and GET covers HEAD. The zero Rule matches nothing.
type Rule struct {
	method string
	path   Path
}

// ParseRule reads a rule.
func ParseRule(text string) (Rule, error) {
	const form = `write a method and a path, as in "GET /repos/acme/**" or "POST /repos/acme/*/pulls"`
	fields := strings.Fields(text)
	if len(fields) != 2 || !strings.HasPrefix(fields[1], "/") {
		return Rule{}, hint.With(fmt.Errorf("%q is not a method and a path", text), form)
	}
	method, pattern := fields[0], fields[1]
	if !isMethod(method) && method != "*" {
		return Rule{}, hint.With(fmt.Errorf("%q is not a method that a rule can name", method),
			"write GET, HEAD, OPTIONS, POST, PUT, PATCH, DELETE or *, in capitals")
	}
	if strings.ContainsAny(pattern, "?#") {
		return Rule{}, hint.With(fmt.Errorf("%q holds a query, and rules match only the path", text), "leave out the ? or # and what follows it")
	}
	for segment := range strings.SplitSeq(decodeIf(pattern, isUnreserved), "/") {
		if segment == ".." || segment != "**" && strings.Contains(segment, "**") {
			return Rule{}, hint.With(fmt.Errorf("%q cannot be a segment of a rule", segment), form)
		}
	}
	path, err := ParsePath(pattern)
	if err != nil {
		return Rule{}, hint.With(err, form)
	}
	return Rule{method, path}, nil
}

// MustRules parses rules that are written in the source, and panics on a bad one.
func MustRules(texts ...string) []Rule {
	rules := make([]Rule, len(texts))
	for i, text := range texts {
		var err error
		if rules[i], err = ParseRule(text); err != nil {
			panic(err)
		}
	}
	return rules
}

// isMethod reports whether rules can match the method.
func isMethod(method string) bool {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete:
		return true
	}
	return false
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (r *Rule) UnmarshalText(text []byte) (err error) {
	*r, err = ParseRule(string(text))
	return err
}

// MarshalText implements encoding.TextMarshaler.
func (r Rule) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// String returns the rule in normal form.
func (r Rule) String() string { return r.method + " " + r.path.String() }

// Method returns the rule's method, or "*".
func (r Rule) Method() string { return r.method }

// Under returns the rule as it applies to an API whose URL has the path base:
// its path counts from base, unless it already starts with it.
func (r Rule) Under(base Path) Rule {
	if !r.path.Under(base) {
		r.path = Path{
			text:    strings.TrimSuffix(base.text, "/") + "/" + r.path.text,
			exact:   slices.Concat(base.exact, r.path.exact),
			lenient: slices.Concat(base.lenient, r.path.lenient),
		}
	}
	return r
}

// Match reports whether the rule covers the request however a server reads
// its path. It is the test for a rule that grants.
func (r Rule) Match(method string, p Path) bool {
	return r.matchMethod(method) &&
		glob(r.path.exact, p.exact, "**", matchSegment) &&
		glob(r.path.lenient, p.lenient, "**", matchSegment)
}

// MayMatch reports whether some server could read the request as one that the
// rule covers: leniently, ignoring case, or with a format such as .json added.
// It is the test for a rule that holds back what another grants.
func (r Rule) MayMatch(method string, p Path) bool {
	resembles := func(pattern, segment string) bool {
		pattern, segment = strings.ToLower(pattern), strings.ToLower(segment)
		return matchSegment(pattern, segment) || matchSegment(pattern+".*", segment)
	}
	return r.matchMethod(method) &&
		(glob(r.path.exact, p.exact, "**", resembles) || glob(r.path.lenient, p.lenient, "**", resembles))
}

func (r Rule) matchMethod(method string) bool {
	return r.method == method || r.method == "*" && isMethod(method) ||
		r.method == http.MethodGet && method == http.MethodHead
}

func matchSegment(pattern, segment string) bool {
	return glob([]byte(pattern), []byte(segment), '*', func(a, b byte) bool { return a == b })
}

// glob matches items against a pattern in which star stands for any run of
// them. It only ever returns to the latest star, so it never takes longer
// than the product of the two lengths.
func glob[T comparable](pattern, items []T, star T, match func(pattern, item T) bool) bool {
	p, i := 0, 0
	afterStar, resume := -1, 0
	for i < len(items) {
		switch {
		case p < len(pattern) && pattern[p] == star:
			p++
			afterStar, resume = p, i
		case p < len(pattern) && match(pattern[p], items[i]):
			p, i = p+1, i+1
		case afterStar >= 0:
			resume++
			p, i = afterStar, resume
		default:
			return false
		}
	}
	return !slices.ContainsFunc(pattern[p:], func(item T) bool { return item != star })
}
