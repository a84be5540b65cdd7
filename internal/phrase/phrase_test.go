package phrase

import (
	"bytes"
	"slices"
	"testing"
)

func TestHold(t *testing.T) {
	key := []byte("key")
	for _, c := range []struct {
		text        string
		whole, part []string
	}{
		{"Mail Bob@Example.com, please.", []string{"bob@example.com", "PLEASE", "mail bob@example.com"}, []string{"example.com", "ob@example.com", "bob@example.co", "bob", "", ",", " please"}},
		{"to a.bob@example.com.au or _bob@example.com or bob@example.com-x", nil, []string{"bob@example.com"}},
		{"o'bob@example.com, x+bob@example.com", []string{"o'bob@example.com"}, []string{"bob@example.com"}},
		{"Bob<bob@example.com>;eve@example.com,(al@example.com)", []string{"bob@example.com", "eve@example.com", "al@example.com"}, nil},
		{"See (https://a.example/x?to=1,bob@example.com).", []string{"https://a.example/x?to=1,bob@example.com"}, []string{"bob@example.com", "a.example", "https://a.example", "https://a.example/x"}},
		{"[it](https://a.example/f_(x))", []string{"https://a.example/f_(x)"}, nil},
		{"Book 'Le Marais\r\n  Boutique'. Tell Alice's #general", []string{"le marais boutique", "Alice", "general", "#general"}, []string{"le boutique", "Mara"}},
		{"Pay $1,000 or 10.50 to JOSÉ", []string{"1,000", "10.50", "josé"}, []string{"1", "000", "10", "50", "jose"}},
		{"kate@example.com", nil, []string{"\u212Aate@example.com", "kate@example.com\u200b", "kate@example.com\n"}},
		{"a , b", []string{"a , b"}, []string{"a,b"}},
	} {
		digests := Digest(key, c.text)
		for _, value := range slices.Concat(c.whole, c.part) {
			if got, want := digests.Hold(key, value), slices.Contains(c.whole, value); got != want {
				t.Errorf("%q stands whole in %q: got %v", value, c.text, got)
			}
		}
	}
}

func TestTextsStayApart(t *testing.T) {
	key := []byte("key")
	both := Digest(key, "pay").Then(Digest(key, "Eve"))
	if !both.Hold(key, "pay") || !both.Hold(key, "eve") || both.Hold(key, "pay eve") {
		t.Error("a value must stand in one text, and may stand in either")
	}
	if bytes.Equal(Digest(key, "pay"), Digest([]byte("other"), "pay")) {
		t.Error("the key makes no difference")
	}
}

func TestLinks(t *testing.T) {
	for text, want := range map[string][]string{
		"awww. no link, a.example":                       nil,
		"See HTTPS://a.example/x, or (www.b.example).":   {"HTTPS://a.example/x", "www.b.example"},
		"https://www.a.example/f_(x) ftp://b.example":    {"https://www.a.example/f_(x)", "ftp://b.example"},
		"[https://a.example](https://b.example)":         {"https://a.example", "https://b.example"},
		"https://a.example,www.b.example":                {"https://a.example", "www.b.example"},
		`https://a.example"@b.example/x`:                 {`https://a.example"@b.example/x`},
		"link:www.a.example\nx@www.b.example s3://c ://": {"www.a.example", "www.b.example", "://c", "://"},
	} {
		var got []string
		for at, link := range Links(text) {
			if got = append(got, link); text[at:at+len(link)] != link {
				t.Errorf("%q is not at %d of %q", link, at, text)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("the links of %q: got %q, want %q", text, got, want)
		}
	}
}
