package route

import (
	"net/http"
	"net/url"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// FuzzPath holds that the path which is sent is the path which was judged, and stays under the rule that granted it.
func FuzzPath(f *testing.F) {
	for _, seed := range []string{"/repos/acme/a%2Fb/", "/repos/acme/../x", "/repos/%61cme/%252e%252e/x", `/repos/acme/..;\x`, "/repos/acme/%%361", "/repos/acme/a b"} {
		f.Add(seed)
	}
	granted := MustRules("GET /repos/acme/**")[0]
	f.Fuzz(func(t *testing.T, text string) {
		p, err := ParsePath(text)
		if err != nil {
			return
		}
		if again, err := ParsePath(p.String()); err != nil || !reflect.DeepEqual(again, p) {
			t.Fatalf("it is sent as %q, which is read as %q, %v", p, again, err)
		}
		for read := p.String(); granted.Match(http.MethodGet, p); {
			if reached := path.Clean(strings.ReplaceAll(read, `\`, "/")) + "/"; !strings.HasPrefix(reached, "/repos/acme/") {
				t.Fatalf("%q is granted, and a server may take it for %q", p, reached)
			}
			decoded, err := url.PathUnescape(read)
			if err != nil || decoded == read {
				break
			}
			read = decoded
		}
	})
}

// FuzzRule holds the matcher to its definition, and that a rule which asks covers all that it would grant.
func FuzzRule(f *testing.F) {
	f.Add("GET /a/**/b*c/*", "/a/x/y/bzc/d")
	f.Add("* /%2a*/%2E%2e/a%20", "/**/a")
	f.Add("GET /a/%2e%2e/**", "/b")
	f.Fuzz(func(t *testing.T, text, target string) {
		rule, err := ParseRule(text)
		p, misread := ParsePath(target)
		if err != nil || misread != nil || strings.Count(text, "*")+strings.Count(text, "%") > 5 || len(target) > 40 { // The definition takes exponential time.
			return
		}
		if again, err := ParseRule(rule.String()); err != nil || !reflect.DeepEqual(again, rule) {
			t.Fatalf("it is shown as %q, which is read as %q, %v", rule, again, err)
		}
		segment := func(pattern, segment string) bool {
			return matches([]byte(pattern), []byte(segment), '*', func(a, b byte) bool { return a == b })
		}
		want := rule.matchMethod(http.MethodGet) && matches(rule.path.exact, p.exact, "**", segment) && matches(rule.path.lenient, p.lenient, "**", segment)
		if got, may := rule.Match(http.MethodGet, p), rule.MayMatch(http.MethodGet, p); got != want || got && !may {
			t.Fatalf("Match is %t and MayMatch %t; by definition it is %t", got, may, want)
		}
		if written := strings.Split(strings.Fields(text)[1], "/"); slices.ContainsFunc(written, func(s string) bool { s, _ = url.PathUnescape(s); return s == ".." }) {
			t.Fatalf("a rule that climbs was read as %q", rule)
		}
	})
}

// matches is glob, by its definition.
func matches[T comparable](pattern, items []T, star T, match func(pattern, item T) bool) bool {
	switch {
	case len(pattern) == 0:
		return len(items) == 0
	case pattern[0] == star:
		return matches(pattern[1:], items, star, match) || len(items) > 0 && matches(pattern, items[1:], star, match)
	}
	return len(items) > 0 && match(pattern[0], items[0]) && matches(pattern[1:], items[1:], star, match)
}

// FuzzHost holds that a destination and a pattern have one normal form, and that a destination's own pattern covers it.
func FuzzHost(f *testing.F) {
	for _, seed := range []string{"Docs.Example.com.:443", "*.example.com", "[::ffff:192.0.2.1]:80", "[2001:db8::]", "0x7f.1", "localhost:5432"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if a, err := ParseAddr(text, httpsPort); err == nil {
			if again, err := ParseAddr(a.String(), httpPort); err != nil || again != a || !a.Host().Match(a) {
				t.Fatalf("%q is read as %q, %v, and its pattern is %q", a, again, err, a.Host())
			}
		}
		if h, err := ParseHost(text); err == nil {
			if again, err := ParseHost(h.String()); err != nil || again != h {
				t.Fatalf("the pattern %q is read as %q, %v", h, again, err)
			}
		}
	})
}
