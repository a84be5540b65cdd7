package chat

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Porta is a gateway, and the application's token for it.
type Porta struct{ URL, AppToken string }

// conversation holds three tokens. Only the agent's is used on the model's behalf, and none reaches the browser.
type conversation struct {
	porta        Porta
	ID           string `json:"id"`
	AgentToken   string `json:"agent_token"`
	ConfirmToken string `json:"confirm_token"`
}

// request is something that porta will do only if the customer says so.
type request struct {
	ID, Hash, State string
	// Sentence says what will happen, and holds no word of the model's. Text starts with it.
	Sentence, Text string
}

// Details returns the rest of what the customer must be shown.
func (r request) Details() string {
	_, rest, _ := strings.Cut(r.Text, "\n")
	return strings.TrimSpace(rest)
}

// result is a tool result. A call that was refused, or that waits, has one too.
type result struct {
	Content []struct{ Text string }
}

func (r result) text() string {
	var blocks []string
	for _, block := range r.Content {
		blocks = append(blocks, block.Text)
	}
	return strings.Join(blocks, "\n")
}

type fields = map[string]string

func (p Porta) open(ctx context.Context, account, language string) (*conversation, error) {
	c, err := post[conversation](ctx, p.URL+"/v1/conversations", p.AppToken, fields{"account": account, "profile": "customer", "language": language})
	c.porta = p
	return &c, err
}

// startTurn applies the limits, before the model costs anything.
func (c *conversation) startTurn(ctx context.Context, said string) error {
	_, err := post[struct{}](ctx, c.porta.URL+"/v1/conversations/"+c.ID+"/turns", c.porta.AppToken, fields{"message": said})
	return err
}

// safe returns the model's reply as HTML with no markup of the model's own, and no link to an unlisted host.
func (c *conversation) safe(ctx context.Context, reply string) (template.HTML, error) {
	shown, err := post[struct{ HTML template.HTML }](ctx, c.porta.URL+"/v1/conversations/"+c.ID+"/replies", c.porta.AppToken, fields{"text": reply})
	return shown.HTML, err
}

func (c *conversation) tools(ctx context.Context) (json.RawMessage, error) {
	list, err := get[struct{ Tools json.RawMessage }](ctx, c.porta.URL+"/v1/tools?format=openai", c.AgentToken)
	return list.Tools, err
}

func (c *conversation) call(ctx context.Context, call ToolCall) (result, error) {
	return post[result](ctx, c.porta.URL+"/v1/calls", c.AgentToken, fields{"id": call.ID, "name": call.Function.Name, "arguments": call.Function.Arguments})
}

func (c *conversation) outcome(ctx context.Context, id string) (result, error) {
	return get[result](ctx, c.porta.URL+"/v1/outcomes/"+url.PathEscape(id), c.AgentToken)
}

func (c *conversation) waiting(ctx context.Context) ([]request, error) {
	return get[[]request](ctx, c.porta.URL+"/v1/requests", c.ConfirmToken)
}

// answer binds the customer's choice to the hash of what they were shown.
func (c *conversation) answer(ctx context.Context, id, hash string, yes bool) (request, error) {
	address := c.porta.URL + "/v1/requests/" + url.PathEscape(id)
	choice := "/deny"
	if yes {
		choice = "/approve"
	}
	answered, err := post[request](ctx, address+choice, c.ConfirmToken, fields{"hash": hash})
	if statusOf(err) == http.StatusConflict { // It has expired, or was answered in another tab.
		return get[request](ctx, address, c.ConfirmToken)
	}
	return answered, err
}

// statusError is a reply that is not a success.
type statusError struct {
	status int
	body   []byte
}

func (e *statusError) Error() string { return fmt.Sprintf("%d %s", e.status, e.body) }

// statusOf returns the status of the reply that caused err, or 0.
func statusOf(err error) int {
	if failed, ok := errors.AsType[*statusError](err); ok {
		return failed.status
	}
	return 0
}

func get[Reply any](ctx context.Context, address, token string) (Reply, error) {
	return send[Reply](ctx, http.MethodGet, address, token, nil)
}

func post[Reply, Body any](ctx context.Context, address, token string, body Body) (reply Reply, err error) {
	encoded, err := json.Marshal(body)
	if err != nil {
		return reply, err
	}
	return send[Reply](ctx, http.MethodPost, address, token, encoded)
}

func send[Reply any](ctx context.Context, method, address, token string, body []byte) (reply Reply, err error) {
	r, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return reply, err
	}
	r.Header.Set("Authorization", "Bearer "+token)
	r.Header.Set("Content-Type", "application/json")
	response, err := (&http.Client{Timeout: 3 * time.Minute}).Do(r)
	if err != nil {
		return reply, err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		problem, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10)) // The status says enough.
		return reply, &statusError{response.StatusCode, problem}
	}
	err = json.NewDecoder(response.Body).Decode(&reply)
	return reply, err
}
