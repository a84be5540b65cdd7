// Package connector signs in to porta's authorization server as a chat's connector does, one step at a time.
package connector

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"golang.org/x/oauth2"
)

// Callback is where a Client asks for its code to be sent. Nothing goes there.
const Callback = "https://chat.example/callback"

// Client is a registered OAuth client.
type Client struct {
	ID     string `json:"client_id"`
	Secret string `json:"client_secret"`
	// Base is where the server answers.
	Base     string `json:"-"`
	Verifier string `json:"-"`
	tb       testing.TB
}

// Tokens is the token endpoint's reply.
type Tokens struct {
	Access  string `json:"access_token"`
	Refresh string `json:"refresh_token"`
	Scope   string `json:"scope"`
	Error   string `json:"error"`
	Status  int    `json:"-"`
}

// Reply is a whole HTTP reply.
type Reply struct {
	Status int
	Header http.Header
	Body   string
}

// Send makes one request with the default transport, and follows no redirect. Header is pairs of name and value.
func Send(tb testing.TB, method, address, body string, header ...string) Reply {
	tb.Helper()
	request, err := http.NewRequestWithContext(tb.Context(), method, address, strings.NewReader(body))
	if err != nil {
		tb.Fatal(err)
	}
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	reply, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		tb.Fatal(err)
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if err != nil {
		tb.Fatal(err)
	}
	return Reply{reply.StatusCode, reply.Header, string(text)}
}

// PostForm is Send for a form.
func PostForm(tb testing.TB, address string, form url.Values, header ...string) Reply {
	tb.Helper()
	return Send(tb, http.MethodPost, address, form.Encode(), append(header, "Content-Type", "application/x-www-form-urlencoded")...)
}

// Known returns a client that does not register, because its id is the address of a document.
func Known(tb testing.TB, base, id string) *Client {
	return &Client{ID: id, Base: base, Verifier: oauth2.GenerateVerifier(), tb: tb}
}

// Register registers a client that authenticates by method, such as "none" or "client_secret_post".
func Register(tb testing.TB, base, method string) *Client {
	tb.Helper()
	return RegisterAs(tb, base, `{"client_name":"Chat","redirect_uris":["`+Callback+`"],"token_endpoint_auth_method":"`+method+`"}`)
}

// RegisterAs is Register with the whole of the client's metadata, as JSON.
func RegisterAs(tb testing.TB, base, metadata string) *Client {
	tb.Helper()
	reply := Send(tb, http.MethodPost, base+"/oauth/register", metadata, "Content-Type", "application/json")
	c := Known(tb, base, "")
	if err := json.Unmarshal([]byte(reply.Body), c); err != nil || reply.Status != http.StatusCreated {
		tb.Fatalf("registering: %v", reply)
	}
	return c
}

// Authorization returns the address of the consent page. Changes is pairs of a parameter and the value to give it instead.
func (c *Client) Authorization(changes ...string) string {
	return c.Base + "/oauth/authorize?" + changed(url.Values{
		"response_type": {"code"}, "client_id": {c.ID}, "redirect_uri": {Callback}, "state": {"the state"},
		"code_challenge": {oauth2.S256ChallengeFromVerifier(c.Verifier)}, "code_challenge_method": {"S256"},
	}, changes).Encode()
}

func changed(values url.Values, changes []string) url.Values {
	for i := 0; i < len(changes); i += 2 {
		values.Set(changes[i], changes[i+1])
	}
	return values
}

// Consent passes the consent page at an address with a code from porta consent, and returns what the client is sent.
func Consent(tb testing.TB, authorization, code string) url.Values {
	tb.Helper()
	reply := PostForm(tb, authorization, url.Values{"code": {code}})
	to, err := url.Parse(reply.Header.Get("Location"))
	if err != nil || reply.Status != http.StatusSeeOther {
		tb.Fatalf("consenting: %v", reply)
	}
	return to.Query()
}

// Exchange trades an authorization code for tokens. Changes is as for Authorization.
func (c *Client) Exchange(code string, changes ...string) Tokens {
	c.tb.Helper()
	return c.token(url.Values{"grant_type": {"authorization_code"}, "code": {code}, "redirect_uri": {Callback}, "code_verifier": {c.Verifier}}, changes)
}

// Refresh trades a refresh token for tokens.
func (c *Client) Refresh(refresh string, changes ...string) Tokens {
	c.tb.Helper()
	return c.token(url.Values{"grant_type": {"refresh_token"}, "refresh_token": {refresh}}, changes)
}

// Revoke asks for a token to be revoked.
func (c *Client) Revoke(text string) Reply {
	c.tb.Helper()
	return c.post("/oauth/revoke", url.Values{"token": {text}}, nil)
}

func (c *Client) token(form url.Values, changes []string) Tokens {
	c.tb.Helper()
	reply := c.post("/oauth/token", form, changes)
	tokens := Tokens{Status: reply.Status}
	if err := json.Unmarshal([]byte(reply.Body), &tokens); err != nil {
		c.tb.Fatalf("the token endpoint: %v", reply)
	}
	return tokens
}

func (c *Client) post(path string, form url.Values, changes []string) Reply {
	c.tb.Helper()
	return PostForm(c.tb, c.Base+path, changed(form, append([]string{"client_id", c.ID, "client_secret", c.Secret}, changes...)))
}

// SignIn passes the consent page with a code from porta consent, and returns the client's first tokens.
func (c *Client) SignIn(code string) Tokens {
	c.tb.Helper()
	tokens := c.Exchange(Consent(c.tb, c.Authorization(), code).Get("code"))
	if tokens.Access == "" {
		c.tb.Fatalf("signing in: %+v", tokens)
	}
	return tokens
}

// SignIn is the whole flow, for a new client with no secret.
func SignIn(tb testing.TB, base, code string) Tokens {
	tb.Helper()
	return Register(tb, base, "none").SignIn(code)
}
