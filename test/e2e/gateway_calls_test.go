package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"porta/test/database"
	"porta/test/rig"
	"porta/test/served"
	"porta/test/shop"
)

func TestToolsAreListedInEachModelsShape(t *testing.T) {
	t.Parallel()
	s := newShop(t, "")
	c := s.Open("A-1", "guest")
	for format, want := range map[string][]string{
		"":                 {`"name":"stock"`, `"inputSchema":{"type":"object"`},
		"openai":           {`[{"type":"function","function":{"name":"stock","description":"","parameters":{"type":"object"`},
		"openai-responses": {`[{"name":"stock","description":"","parameters":{"type":"object"`, `"type":"function"`},
		"anthropic":        {`[{"name":"stock","description":"","input_schema":{"type":"object"`},
	} {
		if body := s.Do(c.Agent, "GET", "/v1/tools?format="+format, nil).Is(http.StatusOK, want...).Body; strings.Contains(body, "order") {
			t.Errorf("another profile's tool is listed: %s", body)
		}
	}
	s.Do(c.Agent, "GET", "/v1/tools?format=other", nil).Is(http.StatusBadRequest)
}

func TestHTTPToolsSendWhatWasJudged(t *testing.T) {
	t.Parallel()
	s := newShop(t, served.NoLimits)
	c := s.Open("A 1?x=#", "customer")
	c.Call("note", `{"to": "desk", "count": 2}`).Is("done")
	got := s.Got("")[0]
	if got.Target != "POST /api/accounts/A%201%3Fx%3D%23/desk" || got.Body != `{"count":2}` || got.Get("Authorization") != "Bearer "+shop.Secret || s.Show(got.Key()).State != "done" {
		t.Errorf("the shop got %+v", got)
	}
	for _, place := range []string{"", ".", "..", "../A-2/desk", "a/b", `a\b`, "%2e%2e", "..;", "%252e%252e%252f"} {
		c.Call("note", noteTo(place)).Is("refused", "arguments")
	}
	for _, arguments := range []string{`{"to":"a","to":"b","count":1}`, `{"to":"a","To":"b","count":1}`, `{"to":"a","count":1,"account":"A-2"}`, `{"to":`, `[]`, strings.Repeat("[", 1e5)} {
		c.Call("note", arguments).Is("refused", "arguments")
	}
	s.Do(c.Agent, "POST", "/v1/calls", `{"name":"stock","Name":"note"}`).Is(http.StatusBadRequest)
	s.Do(c.Agent, "POST", "/v1/calls", `{"name":"note","arguments":{"to":"a","to":"b","count":1}}`).Is(http.StatusBadRequest)
	s.Do(c.Agent, "POST", "/v1/calls", `{"name":"`+strings.Repeat("x", 257)+`"}`).Is(http.StatusBadRequest, "256 bytes")
	s.wantGot("", 1)

	c.Call("note", noteTo("drop")).Is("unknown")
	s.wantGot("/drop", 1)
	if text := c.Call("note", noteTo("echo")).Is("failed", "400", "Bearer ***").Text; strings.Contains(text, shop.Secret) {
		t.Errorf("the agent was given the credential: %s", text)
	}
	if text := c.Call("note", noteTo("flood")).Is("done", "longer than 4 MiB").Text; len(text) > 4<<20+200 {
		t.Errorf("a reply of %d bytes was passed on", len(text))
	}
	c.Call("reviews", shop.ReviewsOf("é:x")).Is("done")
	s.wantGot("GET /api/items/%C3%A9%3Ax/reviews?words=a%26b%3Dc", 1)
}

func TestAFailureNamesNoAddress(t *testing.T) {
	t.Parallel()
	s := newShop(t, `[apis.dead]
url = "http://127.0.0.1:1"
[tools.gone]
http   = { api = "dead", method = "GET", path = "/" }
effect = "read"
[profiles.p]
tools = ["gone"]
`)
	if text := s.Open("A-1", "p").Call("gone", `{}`).Is("failed", "connection refused").Text; strings.Contains(text, "127.0.0.1") {
		t.Errorf("the agent was told: %s", text)
	}
}

func TestARepeatedCallIsOneCall(t *testing.T) {
	onEachDatabase(t, served.NoLimits, func(t *testing.T, s *servedShop) {
		c := s.Open("A-1", "customer")
		bodies := rig.AtOnce(16, func(int) string { return c.CallAs("one", "note", noteTo("desk")).Reply.Body })
		if len(bodies) != 1 {
			t.Errorf("sixteen at once got %v", bodies)
		}
		s.wantGot("/desk", 1)
		s.Open("A-1", "customer").CallAs("one", "note", noteTo("desk")).Is("done")
		s.wantGot("/desk", 2)

		lost := s.hang(c, "two")
		s.Kill()
		<-lost
		c = c.At(s.Replica())
		if again := c.CallAs("one", "note", noteTo("desk")).Is("done").Reply; bodies[again.Body] == 0 || again.Header.Get("Porta-Repeated") == "" {
			t.Errorf("after a restart it got %s", again.Body)
		}
		if id := c.CallAs("two", "note", noteTo("hang")).Is("unknown").Request; id != s.Got("/hang")[0].Key() {
			t.Errorf("the lost call is told as request %q", id)
		}
		s.wantGot("", 3)
	})
}

func TestTaintIsForGood(t *testing.T) {
	onEachDatabase(t, served.NoLimits, func(_ *testing.T, s *servedShop) {
		var tainted []served.Conversation
		for _, taint := range []func(served.Conversation){
			func(c served.Conversation) { c.Call("reviews", shop.ReviewsOf("lamp")).Is("done") },
			func(c served.Conversation) {
				s.Do(s.App, "POST", "/v1/conversations/"+c.ID+"/turns", served.Object{"message": "See this mail.", "untrusted": true}).Is(http.StatusCreated)
				c.Turn("And now my own words.").Is(http.StatusCreated)
			},
			func(c served.Conversation) {
				s.Answer(c.Confirm, c.Call("order", nil).Is("waiting").Request, "approve").Is(http.StatusOK)
			},
			func(c served.Conversation) {
				id := c.Call("discount", nil).Is("waiting").Request
				s.Answer(s.Staff, id, "approve").Is(http.StatusOK)
				c.Call("note", noteTo("desk")).Is("done") // The result has not reached it yet.
				c.Outcome(id).Is("done")
			},
		} {
			c := s.Open("A-1", "customer")
			c.Call("stock", nil).Is("done")
			c.Call("note", noteTo("desk")).Is("done")
			taint(c)
			c.Call("note", noteTo("wall")).Is("waiting", "taint")
			tainted = append(tainted, c)
		}
		s.Kill()
		restarted := s.Replica()
		for _, c := range tainted {
			c.At(restarted).Call("note", noteTo("door")).Is("waiting", "taint")
		}
		restarted.Open("A-1", "customer").Call("note", noteTo("desk")).Is("done")
	})
}

func TestReplicasShareTaintAndTurns(t *testing.T) {
	t.Parallel()
	s := newShop(t, "[limits]\nrate = \"none\"\n[serve]\ndatabase = \""+database.Postgres(t)+"\"\n")
	c := s.Open("A-1", "customer")
	at := []served.Conversation{c, c.At(s.Replica())}
	for range 4 { // No turn has been started.
		at[1].Call("note", noteTo("desk")).Is("done")
	}
	at[0].Call("reviews", shop.ReviewsOf("lamp")).Is("done")
	at[1].Call("note", noteTo("desk")).Is("waiting", "taint")
	for turn := 1; turn <= 2; turn++ {
		at[0].Turn("What is there?").Is(http.StatusCreated, fmt.Sprintf(`"turn":%d`, turn))
		if rules := rig.AtOnce(12, func(i int) string { return at[i%2].Call("stock", nil).Rule }); rules["calls_per_turn"] != 9 {
			t.Errorf("twelve calls in a turn were refused by %v", rules)
		}
		s.wantGot("/stock", 3*turn)
	}
}

type withToken string

func (token withToken) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(r)
}

func TestOnlyTurnsAndCallsCountAgainstTheRate(t *testing.T) {
	t.Parallel()
	s := newShop(t, "[limits]\nrate = \"1/hour\"\nburst = 3\n")
	c := s.Open("A-1", "guest")
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(t.Context(),
		&sdk.StreamableClientTransport{Endpoint: s.URL + "/mcp", HTTPClient: &http.Client{Transport: withToken(c.Agent)}}, nil)
	s.Must(err)
	defer session.Close()
	for range 10 {
		_, err := session.ListTools(t.Context(), nil)
		s.Must(err)
		s.Requests(c.Confirm)
	}
	c.Turn("What is there?").Is(http.StatusCreated)
	s.Open("A-1", "guest").Call("stock", nil).Is("done")
	for _, refused := range []bool{false, true} {
		if result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: "stock"}); err != nil || result.IsError != refused {
			t.Fatalf("the call got %+v, %v", result, err)
		}
	}
	c.Call("stock", nil).Is("refused", "rate", "1/1h")
	s.wantGot("/stock", 2)
	s.Open("A-2", "guest").Call("stock", nil).Is("done")
}
