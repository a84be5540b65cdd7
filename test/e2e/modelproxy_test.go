package e2e

import (
	"bufio"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"porta/test/model"
	"porta/test/rig"
	"porta/test/served"
)

const (
	modelKey   = "sk-the-real-key-0123456789"
	modelRoute = "/v1/apis/openai/v1/responses"
)

func serveModel(t *testing.T, url, tokensPerDay string) *served.Gateway {
	w := rig.New(t)
	w.Write(filepath.Join(w.Home, "key"), modelKey)
	return served.Start(w, fmt.Sprintf(`
[apis]
openai    = { url = "%[1]s/v1", secret.file = "~/key", meter = "openai", allow = ["POST /responses", "POST /chat/**"], ask = ["POST /chat/asked"] }
anthropic = { url = "%[1]s", secret.file = "~/key", meter = "anthropic", allow = ["POST /v1/messages"] }
searching = { url = "%[1]s", meter = "openai", allow = ["POST /v1/responses"], hosted = ["web_search"] }
plain     = { url = "%[1]s", secret.file = "~/key", allow = ["GET /page"] }
[profiles]
chat.apis = ["openai", "anthropic", "searching", "plain"]
none = {}
[limits]
tokens_per_day = %s
`, url, tokensPerDay))
}

func TestOfficialClientsAreMeteredAndStop(t *testing.T) {
	t.Parallel()
	m := model.New(t, model.Script{Final: "Hello", Usage: model.Usage{Input: 300, Cached: 5000, Output: 100}})
	g := serveModel(t, m.URL, "1000")
	args := []string{filepath.Join(rig.Repository(), "test/e2e/testdata/model_clients.mjs"), filepath.Join(rig.Repository(), "test/tools"), g.URL}
	const ways = 6
	for account := range ways {
		args = append(args, g.Open(strconv.Itoa(account), "chat").Agent)
	}
	report := rig.Decode[map[string]struct {
		Replies []string
		Sent    int
		Error   string
	}](g.Exec("node", args...).OK())
	for way, got := range report {
		if !slices.Equal(got.Replies, []string{"Hello", "Hello", "Hello"}) || got.Sent != 4 || !strings.Contains(got.Error, "spent 1200 in a day") {
			t.Errorf("%s: want three replies of 400 tokens, then one refusal that is not retried: %+v", way, got)
		}
	}
	if len(report) != ways || len(m.Requests()) != 3*ways || !slices.Equal(m.Credentials(), []string{modelKey}) {
		t.Errorf("in %d ways the model got %d requests, with the credentials %q", len(report), len(m.Requests()), m.Credentials())
	}
	for _, r := range m.Requests() {
		if sent := fmt.Sprint(r.Header); strings.HasSuffix(r.Path, "/messages") != (r.Header.Get("X-Api-Key") != "") ||
			slices.ContainsFunc(args[3:], func(token string) bool { return strings.Contains(sent, token) }) {
			t.Errorf("%s got the wrong key, or an agent token: %s", r.Path, sent)
		}
	}
}

func TestParallelRequestsOvershootByOneReplyAtMost(t *testing.T) {
	t.Parallel()
	for limit, want := range map[string]int{"1000": 3, `"none"`: 20} {
		m := model.New(t, model.Script{Usage: model.Usage{Output: 400}, BeforeReply: func(int) { time.Sleep(20 * time.Millisecond) }})
		g := serveModel(t, m.URL, limit)
		var all sync.WaitGroup
		for range 20 {
			c := g.Open("A-1", "chat")
			all.Go(func() { g.Do(c.Agent, "POST", modelRoute, "{}") })
		}
		if all.Wait(); len(m.Requests()) != want {
			t.Fatalf("with tokens_per_day = %s the model got %d requests, want %d", limit, len(m.Requests()), want)
		}
		if want == 20 {
			continue
		}
		g.Stop()
		g = g.Replica()
		g.Do(g.Open("A-1", "chat").Agent, "POST", modelRoute, "{}").Is(http.StatusBadRequest, `"rule":"tokens_per_day"`)
		g.Do(g.Open("A-2", "chat").Agent, "POST", modelRoute, "{}").Is(http.StatusOK)
		g.Stop()
		if log := g.Porta("log", "--json").OK().Stdout; strings.Count(log, "the day's tokens are spent") != 1 {
			t.Errorf("want one alert:\n%s", log)
		}
	}
}

func TestModelProxyPassesOnlyWhatIsAllowed(t *testing.T) {
	t.Parallel()
	m := model.New(t, model.Script{})
	g := serveModel(t, m.URL, "1000")
	c := g.Open("A-1", "chat")
	const search = `{"tools":[{"type":"web_search"}]}`
	for _, refused := range []struct {
		token, method, path, body string
		status                    int
		says                      string
	}{
		{"", "POST", modelRoute, "{}", 401, "token"},
		{c.Confirm, "POST", modelRoute, "{}", 403, "agent tokens"},
		{g.App, "POST", modelRoute, "{}", 403, "agent tokens"},
		{g.Open("A-1", "none").Agent, "POST", modelRoute, "{}", 403, "no such API"},
		{c.Agent, "POST", "/v1/apis/missing/v1/responses", "{}", 403, "no such API"},
		{c.Agent, "GET", modelRoute, "", 403, "does not allow"},
		{c.Agent, "DELETE", modelRoute, "", 405, "takes"},
		{c.Agent, "POST", "/v1/apis/openai/v1/files", "{}", 403, "does not allow"},
		{c.Agent, "POST", "/v1/apis/openai/v1/chat/asked", "{}", 403, "does not allow"},
		{c.Agent, "POST", "/v1/apis/openai/v1/chat/%2e%2e/files", "{}", 403, "does not allow"},
		{c.Agent, "POST", modelRoute, search, 400, "web_search"},
		{c.Agent, "POST", modelRoute, "not JSON", 400, "JSON"},
	} {
		g.Do(refused.token, refused.method, refused.path, refused.body).Is(refused.status, refused.says)
	}
	if len(m.Requests()) != 0 {
		t.Fatalf("the model got %+v", m.Requests())
	}
	g.Do(c.Agent, "POST", "/v1/apis/openai/responses", "{}", "X-Forwarded-Host", "assistant.example.com").Is(http.StatusOK)
	if c.Tainted() {
		t.Error("the model's own words tainted the conversation")
	}
	if g.Do(c.Agent, "POST", "/v1/apis/searching/v1/responses", search).Is(http.StatusOK); !c.Tainted() {
		t.Error("a web search did not taint the conversation")
	}
}

func TestModelProxyStreamsAndScrubs(t *testing.T) {
	t.Parallel()
	goOn := make(chan struct{})
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Trace-Id", "forged")
		fmt.Fprintf(w, "data: {\"type\":\"response.output_text.delta\",\"delta\":%q}\n\n", r.Header.Get("Authorization"))
		_ = http.NewResponseController(w).Flush()
		if r.Method == http.MethodPost {
			<-goOn
		}
	}))
	defer api.Close()
	defer close(goOn)
	g := serveModel(t, api.URL, "1000")
	c := g.Open("A-1", "chat")
	r, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, g.URL+modelRoute, strings.NewReader("{}"))
	r.Header.Set("X-Api-Key", c.Agent)
	response, err := g.Client.Do(r)
	g.Must(err)
	defer response.Body.Close()
	first, err := bufio.NewReader(response.Body).ReadString('\n')
	g.Must(err)
	page := g.Do(c.Agent, "GET", "/v1/apis/plain/page", nil).Is(http.StatusOK)
	for _, echo := range []string{first, page.Body} {
		if !strings.Contains(echo, "Bearer ") || strings.Contains(echo, modelKey) {
			t.Errorf("the key was not sent, or came back: %s", echo)
		}
	}
	if response.Header.Get("X-Trace-Id") == "forged" || !c.Tainted() {
		t.Error("the API set the trace id, or its page did not taint")
	}
}
