package relay

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"

	"porta/test/connector"
	"porta/test/database"
	"porta/test/issuer"
	"porta/test/relayed"
	"porta/test/rig"
	"porta/test/served"
)

const gatewayURL = "https://porta.example.com"

// gatewayExample is that of the docs, with a tool that its profile lacks, and lines added to [serve] and [serve.oauth].
func gatewayExample(w *rig.World, serve, oauth string) string {
	return strings.NewReplacer("[serve]", "[serve]\n"+serve, "[serve.oauth]", "[serve.oauth]\n"+oauth, `"logger"`, `"echo"`).
		Replace(oauthExample(w, "[serve.oauth]")) + "[tools.other]\ncommand = ['true']\n"
}

func bearing(w *rig.World, bearer string) *http.Client {
	return oauth2.NewClient(w.Context(), oauth2.StaticTokenSource(&oauth2.Token{AccessToken: bearer}))
}

// takeNote calls the one tool that a signed-in client must have, and returns the request that it makes.
func takeNote(g *served.Gateway, bearer string) rig.Request {
	g.Helper()
	transport := &mcp.StreamableClientTransport{Endpoint: g.URL + "/mcp", HTTPClient: bearing(g.World, bearer), DisableStandaloneSSE: true}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(g.Context(), transport, nil)
	g.Must(err)
	defer session.Close()
	if result, err := session.CallTool(g.Context(), &mcp.CallToolParams{Name: "other"}); err == nil && (!result.IsError || len(g.Inbox()) > 0) {
		g.Errorf("a tool outside the profile gave %+v", result)
	}
	_, err = session.CallTool(g.Context(), &mcp.CallToolParams{Name: "note", Arguments: map[string]string{"text": "hello"}})
	g.Must(err)
	return g.Waiting() // A write waits only if its caller is tainted.
}

// listen opens a session's stream, and returns what waits for its end.
func listen(g *served.Gateway, bearer string) (ends func()) {
	g.Helper()
	request, err := http.NewRequestWithContext(g.Context(), http.MethodGet, g.URL+"/mcp", nil)
	g.Must(err)
	request.Header = http.Header{"Accept": {"text/event-stream"}, "Mcp-Session-Id": initialize(g.World, g.URL, bearer).Header["Mcp-Session-Id"]}
	stream, err := bearing(g.World, bearer).Do(request) //nolint:bodyclose // The test's end closes it.
	g.Must(err)
	if stream.StatusCode != http.StatusOK {
		g.Fatalf("the stream: %s", stream.Status)
	}
	ended := make(chan struct{}, 1)
	go func() {
		_, _ = io.Copy(io.Discard, stream.Body)
		ended <- struct{}{}
	}()
	return func() { g.Eventually("the stream ends", func() bool { return len(ended) > 0 }) }
}

func TestAClientSignsInToTheGateway(t *testing.T) {
	for _, kind := range []string{"sqlite", "postgres"} {
		t.Run(kind, func(t *testing.T) {
			w, lines := rig.New(t), ""
			if kind == "postgres" {
				lines = fmt.Sprintf("database = %q", database.Postgres(t))
			}
			g := served.Start(w, gatewayExample(w, lines, ""))
			if challenge := initialize(w, g.URL, "").Header.Get("WWW-Authenticate"); !strings.Contains(challenge, gatewayURL+"/.well-known/oauth-protected-resource/mcp") {
				t.Errorf("the challenge is %s", challenge)
			}
			access := connector.SignIn(t, g.URL, w.Porta("consent").OK().Line()).Access
			asked := takeNote(g, access)
			if !strings.Contains(asked.Text, "account:     owner") {
				t.Errorf("the request is %s", asked.Text)
			}
			w.Approve(asked.ID).OK().Says("hello")

			agent := g.Open("A-1", "desktop").Agent
			g.Do(agent, http.MethodGet, "/v1/tools", nil).Is(http.StatusOK)
			for _, path := range []string{"/v1/tools", "/v1/requests", "/metrics"} {
				g.Do(access, http.MethodGet, path, nil).Is(http.StatusUnauthorized)
			}
			ends := listen(g, access)
			revokeConnectors(w)
			ends()
			for bearer, want := range map[string]int{access: http.StatusUnauthorized, g.App: http.StatusUnauthorized, agent: http.StatusOK} {
				if status := initialize(w, g.URL, bearer).Status; status != want {
					t.Errorf("%s: got %d, want %d", bearer, status, want)
				}
			}
		})
	}
}

func TestTheRelaysTokenIsNotTheGateways(t *testing.T) {
	w := rig.New(t)
	r := relayed.Start(w, "")
	g := served.Start(w, "")
	offered := func() bool {
		return connector.Send(t, http.MethodGet, g.URL+"/.well-known/oauth-authorization-server", "").Status != http.StatusNotFound
	}
	if offered() {
		t.Error("the gateway signs clients in with no [serve.oauth]")
	}
	w.Trust(strings.Replace(gatewayExample(w, "", ""), "url = ", "# ", 1))
	w.Eventually("the gateway signs clients in", offered)
	for _, from := range []string{r.URL, g.URL} {
		access := connector.SignIn(t, from, r.ConsentCode()).Access
		for _, at := range []string{r.URL, g.URL} {
			if status := initialize(w, at, access).Status; (status == http.StatusOK) != (from == at) {
				t.Errorf("a token of %s at %s: got %d", from, at, status)
			}
		}
	}
}

func TestTheGatewayWithAnOutsideIssuer(t *testing.T) {
	w := rig.New(t)
	provider := issuer.Start(w, map[string]issuer.Claims{})
	letting := func(subject string) string {
		return gatewayExample(w, "", fmt.Sprintf("issuer = %q\nsubjects = [%q]\n", provider.URL, subject))
	}
	g := served.Start(w, letting("support"))
	access := accessTokenOf(provider, "support", gatewayURL+"/mcp", "mcp")
	if asked := takeNote(g, access); !strings.Contains(asked.Text, "account:     support") {
		t.Errorf("the request is %s", asked.Text)
	}
	ends := listen(g, access)
	w.Trust(letting("operations"))
	ends()
	if status := initialize(w, g.URL, access).Status; status != http.StatusUnauthorized {
		t.Errorf("a subject that was removed got %d", status)
	}
}
