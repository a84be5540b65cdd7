package reply

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark/v2/parser"
	markup "github.com/yuin/goldmark/v2/renderer/html"
	"golang.org/x/net/html"
	"pgregory.net/rapid"

	"porta/internal/route"
	"porta/test/hosts"
	"porta/test/property"
)

var help = hosts.Of("help.example.com")

const rel = ` rel="nofollow noopener noreferrer"`

func mustRender(t interface{ Fatal(...any) }, markdown string, hosts []route.Host) Reply {
	r, err := Render(markdown, hosts)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestRender(t *testing.T) {
	for _, c := range []struct{ markdown, html, text string }{
		{"", "", ""},
		{"\ufeff# Hi\r\n\r\n*a* **b** ~~c~~ `<d>`  \r\ne", "<h1>Hi</h1><p><em>a</em> <strong>b</strong> <del>c</del> <code>&lt;d&gt;</code><br>e</p>", "Hi\n\na b c <d>\ne"},
		{"3. a\n   - b\n4. c\n\n> d\n> e", `<ol start="3"><li>a<ul><li>b</li></ul></li><li>c</li></ol><blockquote><p>de</p></blockquote>`, "3. a\n  - b\n4. c\n\n> d\n> e"},
		{"a|b\n-|-:\n1|2", `<table><thead><tr><th>a</th><th align="right">b</th></tr></thead><tbody><tr><td>1</td><td align="right">2</td></tr></tbody></table>`, "a | b\n1 | 2"},
		{"```go\nx < 1\n```\n```\"onload=\ny\n```", `<pre><code class="language-go">x &lt; 1</code></pre><pre><code>y</code></pre>`, "x < 1\n\ny"},
		{"<script>alert(1)</script>", "<p>&lt;script&gt;alert(1)&lt;/script&gt;</p>", "<script>alert(1)</script>"},
		{"a\x1b[2J&#x202e;\U000E0041b", "<p>a[2Jb</p>", "a[2Jb"},
		{"[Help][h]\n\n[h]: HTTPS://Help.Example.com:443/a,b?c&d", `<p><a href="https://help.example.com/a,b?c&amp;d"` + rel + `>Help</a></p>`, "Help (https://help.example.com/a%2Cb?c&d)"},
		{"(See https://help.example.com/a_b.)", `<p>(See <a href="https://help.example.com/a_b"` + rel + `>https://help.example.com/a_b</a>.)</p>`, "(See https://help.example.com/a_b.)"},
		{"<https://help.example.com>", `<p><a href="https://help.example.com"` + rel + `>https://help.example.com</a></p>`, "https://help.example.com"},
		{`![a *"b"*](https://help.example.com/i.png)`, `<p><img src="https://help.example.com/i.png" alt="a &#34;b&#34;" referrerpolicy="no-referrer"></p>`, `a "b" (https://help.example.com/i.png)`},
		{"[Click](https://other.example/?d=secret) ![it](https://other.example/secret)", "<p>Click it</p>", "Click it"},
		{"At https://other.example/x, other.com or 192.0.2.1.", "<p>At https://other.example/x, other.com or 192.0.2.1.</p>", "At https[:]//other[.]example/x, other[.]com or 192[.]0[.]2[.]1."},
		{"Mail help@example.com, e.g. config.json v1.2 at help.example.com.", "<p>Mail help@example.com, e.g. config.json v1.2 at help.example.com.</p>", "Mail help@example.com, e.g. config.json v1.2 at help.example.com."},
	} {
		got := mustRender(t, c.markdown, help)
		if strings.ReplaceAll(got.HTML, "\n", "") != c.html || got.Text != c.text {
			t.Errorf("%q gave\n%q\n%q, want\n%q\n%q", c.markdown, got.HTML, got.Text, c.html, c.text)
		}
	}
}

var (
	unlisted = []string{
		"https://other.com/x", "http://help.example.com/", "//other.com/x", "/local", "www.other.com/x", "other.com/x",
		"https://help.example.com@other.com/", "https://help.example.com:443@other.com/", "https://a@help.example.com/",
		"https://help.example.com.other.com/", "https://xhelp.example.com/", "https://a.help.example.com/", "https://hеlp.example.com/",
		`https://other.com\@help.example.com/`, `https://other.com\\.help.example.com/`, `https:\\\\other.com/`, "https:other.com",
		"https://help.example.com&#64;other.com/", "https://help.example.com&period;other.com/", "https://help.example.com%2eother.com/",
		"https://help.example.com。other.com/", "https://other.com#@help.example.com/", "https://other.com?help.example.com",
		"https://help.example.com:8443/", "https://help.example.com:80/", "https://192.0.2.1/", "https://[2001:db8::1]/", "https://3221225985/",
		"javascript:alert(1)", "java&#115;cript:alert(1)", "data:text/html,x", "mailto:a@example.com", "ftp://help.example.com/",
	}
	spellings = []string{"[a](%s)", "[a](<%s>)", "![a](%s)", "[a]\n\n[a]: %s", "![a][b]\n\n[b]: %s 't'", "<%s>", "see %s now", "|a|\n|-|\n|[b](%s)|"}
)

func TestOnlyListedHostsSurvive(t *testing.T) {
	for _, spelling := range spellings {
		control := mustRender(t, fmt.Sprintf(spelling, "https://help.example.com/x"), help)
		if !strings.Contains(control.HTML, `="https://help.example.com/x"`) || !strings.Contains(control.Text, "https://help.example.com/x") {
			t.Errorf("a listed link spelled %q did not survive: %+v", spelling, control)
		}
		for _, address := range unlisted {
			markdown := fmt.Sprintf(spelling, address)
			got := mustRender(t, markdown, help)
			if err := harm(got); err != nil || strings.Contains(got.HTML, "<a") || strings.Contains(got.HTML, "<img") {
				t.Errorf("%q gave %+v: %v", markdown, got, err)
			}
		}
	}
}

func TestGeneratedRepliesDoNoHarm(t *testing.T) {
	piece := rapid.OneOf(rapid.SampledFrom(unlisted), rapid.SampledFrom([]string{"https://help.example.com", "https://help.example.com/"}), rapid.SampledFrom([]string{
		"[", "](", "![", "]", ")", "[a]", "\n\n[a]: ", "<", ">", `"`, "'", " ", "\n", "\t", "\\", "`", "\n```", "*", "_", "~~", "|", "\n-|-\n", "\n> ", "\n- ",
		"@", ":", "/", ".", ",", "&", "&#", "&lt;", "&quot;", "&#10;", "&#58;", "\x00", "\xff", "\u200b", "other", ".com", "https", " onerror=alert(1) ",
		"<script>", "<img src=", "<a href=", "<svg onload=", "<!--", "<style>", "<iframe srcdoc=", "</a>",
	}))
	var tried, survived, unguarded int
	property.Check(t, 4000, func(t *rapid.T) {
		spelling := rapid.SampledFrom(append(spellings, "%s", "%s", "`%s`")).Draw(t, "spelling")
		markdown := fmt.Sprintf(spelling, strings.Join(rapid.SliceOfN(piece, 1, 24).Draw(t, "pieces"), ""))
		got := mustRender(t, markdown, help)
		if err := harm(got); err != nil {
			t.Fatalf("%q gave %+v: %v", markdown, got, err)
		}
		tried++
		survived += strings.Count(got.HTML, "<a ") + strings.Count(got.HTML, "<img ")
		if harmInHTML(ordinary(markdown, markup.WithUnsafe())) != nil {
			unguarded++
		}
	})
	if survived < tried/40 || unguarded < tried/4 {
		t.Errorf("the replies prove little: %d links survived, and %d replies did harm through an ordinary renderer", survived, unguarded)
	}
}

func ordinary(markdown string, options ...markup.Option) string {
	var out strings.Builder
	_ = markup.New(options...).Render(&out, []byte(markdown), parser.New().Parse([]byte(markdown)))
	return out.String()
}

// linkifier finds what a chat app would: a URL, or a name under a common domain.
var linkifier = regexp.MustCompile(`(?i)[a-z]+://[^\s<>"]+|(?:[a-z0-9._+-]+@)?(?:[a-z0-9-]+\.)+com\b(?:/[^\s<>"]*)?`)

func harm(r Reply) error {
	for _, link := range linkifier.FindAllString(r.Text, -1) {
		link = strings.TrimRight(link, `.,;:!?)]'`)
		if !strings.Contains(link, "://") {
			if link = "https://" + link; strings.Contains(link, "@") && strings.Count(link, "/") == 2 {
				continue
			}
		}
		if !isListed(link) {
			return fmt.Errorf("a chat app would fetch %s", link)
		}
	}
	if strings.Contains(ordinary(r.Text), "<img") {
		return errors.New("an app that reads the text as Markdown would load an image")
	}
	return harmInHTML(r.HTML)
}

func isListed(link string) bool {
	origin := link[:strings.IndexAny(link+"?", "?#")]
	u, err := url.Parse(strings.ReplaceAll(origin, "%", "_"))
	return err == nil && u.Scheme == "https" && u.User == nil && strings.EqualFold(strings.TrimSuffix(strings.TrimSuffix(u.Host, ":443"), "."), "help.example.com")
}

// harmInHTML reads a fragment as a browser does, and finds anything but plain structure and listed addresses.
func harmInHTML(fragment string) error {
	root, err := html.Parse(strings.NewReader(fragment))
	if err != nil {
		return err
	}
	inert := strings.Fields("html head body p h1 h2 h3 h4 h5 h6 hr br pre code blockquote ul ol li table thead tbody tr th td em strong del a img")
	for n := range root.Descendants() {
		if n.Type == html.ElementNode && !slices.Contains(inert, n.Data) {
			return fmt.Errorf("it has the element %s", n.Data)
		}
		for _, a := range n.Attr {
			leads := a.Key == "href" || a.Key == "src"
			if leads && (!isListed(a.Val) || strings.ContainsAny(a.Val, "\\\t\r\n")) ||
				!leads && !slices.Contains([]string{"alt", "rel", "referrerpolicy", "start", "align", "class"}, a.Key) {
				return fmt.Errorf("it has %s=%q", a.Key, a.Val)
			}
		}
	}
	return nil
}

func fill(size int, piece string) string { return strings.Repeat(piece, size/len(piece)) }

// hostile returns replies of about the given size that are known to be dear for Markdown parsers.
func hostile(size int) map[string]string {
	var ticks, steps, definitions strings.Builder
	for i := 1; ticks.Len()+i < size; i++ {
		ticks.WriteString("a" + strings.Repeat("`", i))
	}
	for i := 0; steps.Len()+2*i+4 < size; i++ {
		steps.WriteString(strings.Repeat("  ", i) + "- a\n")
	}
	for i := 0; definitions.Len()+16 < size; i++ {
		if fmt.Fprintf(&definitions, "[%d]: a\n", i); i%maxMarks == maxMarks-1 {
			definitions.WriteByte('\n')
		}
	}
	half := size/2 - 64
	return map[string]string{
		"prose":       fill(size, "Hold the **reset** button, as in [the guide](https://help.example.com/reset).\n\n"),
		"quotes":      fill(size, ">"),
		"lists":       fill(half, "- ") + "a" + fill(half, "\n"),
		"steps":       steps.String(),
		"brackets":    fill(half, "[\n") + fill(half, "]\n"),
		"open links":  fill(size, "[a](<b"),
		"images":      fill(half/8, "![") + fill(half, "](https://help.example.com)"),
		"emphasis":    fill(half, "*a _b ") + fill(half, "c~ d* "),
		"stars":       fill(half, "*") + "a" + fill(half, "*"),
		"backticks":   ticks.String(),
		"entities":    fill(size, "&a"),
		"definitions": definitions.String(),
		"same label":  fill(size, "[a]: b\n"),
		"references":  "[a]: https://help.example.com/" + fill(half, "x") + "\n\n" + fill(half, "[a]\n\n"),
		"wide table":  fill(half/2, "a|") + "\n" + fill(half/2, "-|") + "\n" + fill(half, "a\n"),
		"long table":  "a|b\n-|-\n" + fill(2*half, "`\\|`|b\n"),
		"addresses":   fill(size, "www.a.b://"),
		"dots":        fill(size, "aa."),
	}
}

func TestOutputIsBounded(t *testing.T) {
	for name, markdown := range hostile(MaxSize) {
		if got := mustRender(t, markdown, help); len(got.HTML)+len(got.Text) > 32*MaxSize {
			t.Errorf("%s: %d bytes became %d", name, len(markdown), len(got.HTML)+len(got.Text))
		}
	}
	if _, err := Render(fill(MaxSize+1, "a"), help); !errors.Is(err, ErrTooLong) {
		t.Errorf("a reply over the limit: %v", err)
	}
}

// BenchmarkRender is linear if each kind of reply keeps its MB/s as it grows.
func BenchmarkRender(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(hostile(1 << 10))) {
		for _, size := range []int{MaxSize / 8, MaxSize} {
			markdown := hostile(size)[name]
			b.Run(fmt.Sprintf("%s/%dKiB", name, size>>10), func(b *testing.B) {
				b.SetBytes(int64(len(markdown)))
				for b.Loop() {
					mustRender(b, markdown, help)
				}
			})
		}
	}
}
