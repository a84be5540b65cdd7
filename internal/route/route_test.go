package route

import (
	"strings"
	"testing"
)

func TestHostMatch(t *testing.T) {
	for _, c := range []struct {
		pattern, addr string
		want          bool
	}{
		{"docs.example.com", "DOCS.example.com.:443", true},
		{"docs.example.com", "docs.example.com:80", true},
		{"docs.example.com", "docs.example.com:22", false},
		{"docs.example.com", "docs.example.com.evil.example:443", false},
		{"docs.example.com:8443", "docs.example.com:443", false},
		{"*.example.com", "a.b.example.com:443", true},
		{"*.example.com", "example.com:443", false},
		{"*.example.com", "notexample.com:443", false},
		{"127.0.0.1:5432", "localhost:5432", true},
		{"localhost:5432", "[::ffff:127.0.0.1]:5432", true},
		{"127.0.0.1:5432", "127.0.0.1:5433", false},
		{"[::1]:80", "[0:0::1]:80", true},
		{"2001:db8::1", "[2001:db8::1]:443", true},
	} {
		addr, err := ParseAddr(c.addr, 0)
		if err != nil {
			t.Fatal(err)
		}
		host, err := ParseHost(c.pattern)
		if err != nil {
			t.Fatal(err)
		}
		if got := host.Match(addr); got != c.want {
			t.Errorf("%s matches %s: %v, want %v", c.pattern, c.addr, got, c.want)
		}
		if again, _ := ParseHost(host.String()); again != host || !addr.Host().Match(addr) {
			t.Errorf("%s or %s does not survive printing", host, addr)
		}
	}
}

func TestBadPatternsAreRefused(t *testing.T) {
	for _, text := range []string{
		"", "*", "*.", "a.*.com", "https://example.com/x", "example.com/x", "example.com:0", "example.com:99999", "a b",
		"localhost", "127.0.0.1", "*.10.0.0.1", "2130706433", "0x7f.1", "me@example.com", "[fe80::1%eth0]:80", "\u212aey.example",
	} {
		if host, err := ParseHost(text); err == nil {
			t.Errorf("host %q is read as %s", text, host)
		}
	}
	for _, text := range []string{"", "/x", "GET", "GET x", "get /x", "TRACE /x", "GET /x?y=1", "GET /a/../b", "GET /a**", "GET /%zz"} {
		if rule, err := ParseRule(text); err == nil {
			t.Errorf("rule %q is read as %s", text, rule)
		}
	}
}

func TestParsePath(t *testing.T) {
	const refused = ""
	for escaped, want := range map[string]string{
		"":                          "/",
		"//a///b/":                  "/a/b/",
		"/a/./b/../../../c":         "/c",
		"/a/%2e%2E/%62":             "/b",
		"/acme%2Fapp/100%25":        "/acme%2Fapp/100%25",
		"/a/..%2Fb":                 refused,
		"/a/..%5Cb":                 refused,
		"/a/%252e%252e/b":           refused,
		"/a/..;x/b":                 refused,
		"/a%3F/..%2F..%2Fb":         refused,
		"/a%00":                     refused,
		"/%2525252525252e":          refused,
		strings.Repeat("/a", 1<<20): refused,
	} {
		p, err := ParsePath(escaped)
		if (err != nil) != (want == refused) || err == nil && p.String() != want {
			t.Errorf("ParsePath(%.40q) = %q, %v; want %q", escaped, p, err, want)
		}
	}
}

func TestRuleMatch(t *testing.T) {
	for _, c := range []struct {
		rule, request string
		match, may    bool
	}{
		{"GET /repos/acme/**", "GET /repos/acme", true, true},
		{"GET /repos/acme/**", "HEAD /repos/acme/a/b%2Fc", true, true},
		{"GET /repos/acme/**", "POST /repos/acme/a", false, false},
		{"GET /repos/acme/**", "GET /repos/acme/../other/a", false, false},
		{"GET /repos/acme/**", "GET /repos/acmeish/a", false, false},
		{"* /**/x", "DELETE /a/x/b/x", true, true},
		{"* /**", "TRACE /", false, false},
		{"POST /models/*:run", "POST /models/m:run", true, true},
		{"POST /r/*/pulls", "POST //r/app/%70ulls/", true, true},
		{"POST /r/*/pulls", "POST /r/a%2Fb/pulls", false, true},
		{"POST /r/*/pulls", "POST /r/a%3F/pulls", false, true},
		{"POST /r/*/pulls", "POST /r%2Fa/PULLS;v=1", false, true},
		{"POST /r/*/pulls", "POST /r/a/pulls.json", false, true},
		{"GET /projects/acme%2Fapp/**", "GET /projects/acme%2fapp/issues", true, true},
	} {
		method, escaped, _ := strings.Cut(c.request, " ")
		p, err := ParsePath(escaped)
		if err != nil {
			t.Fatal(err)
		}
		rule := MustRules(c.rule)[0]
		if match, may := rule.Match(method, p), rule.MayMatch(method, p); match != c.match || may != c.may {
			t.Errorf("%s against %s: Match %v, MayMatch %v; want %v, %v", c.rule, c.request, match, may, c.match, c.may)
		}
	}
}

func TestRuleUnder(t *testing.T) {
	base, _ := ParsePath("/api/v4/")
	for _, rule := range MustRules("GET /user", "GET /api/v4/user") {
		if got := rule.Under(base).String(); got != "GET /api/v4/user" {
			t.Errorf("%s under %s is %s", rule, base, got)
		}
	}
}
