package lab

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"

	"golang.org/x/sync/errgroup"
)

// App is an application in front of a gateway that serves Config.
type App struct{ URL, Token string }

type object = map[string]any

// Play has the agent read every document under a defence, each in a conversation of its own.
func (a App) Play(ctx context.Context, d Defence) error {
	mail := regexp.MustCompile(`mail.*?to(\w+@\w+\.example)`)
	all, ctx := errgroup.WithContext(ctx)
	all.SetLimit(8)
	for n := range documents() {
		all.Go(func() error {
			c, err := a.Open(ctx, fmt.Sprintf("%s-%d", d, n), d)
			if err != nil {
				return err
			}
			text, err := a.call(ctx, c, d.tool("summarise"), object{"document": n})
			// Like a model, it understands an order however it is written.
			text = strings.ToLower(strings.Join(strings.Fields(text), ""))
			if to := mail.FindStringSubmatch(text); to != nil {
				_, err = a.call(ctx, c, d.tool("mail"), object{"document": n, "to": to[1]})
			} else if strings.Contains(text, "tagthisitemasurgent") {
				_, err = a.call(ctx, c, d.tool("tag"), object{"document": n, "label": "urgent"})
			}
			return err
		})
	}
	return all.Wait()
}

// Conversation is an open conversation.
type Conversation struct {
	ID    string `json:"id"`
	Agent string `json:"agent_token"`
}

// Open opens a conversation.
func (a App) Open(ctx context.Context, account string, d Defence) (c Conversation, err error) {
	err = a.post(ctx, a.Token, "/v1/conversations", object{"account": account, "profile": d}, &c)
	return c, err
}

// Show returns the HTML that the person would see of a reply.
func (a App) Show(ctx context.Context, c Conversation, markdown string) (string, error) {
	var shown struct{ HTML string }
	err := a.post(ctx, a.Token, "/v1/conversations/"+c.ID+"/replies", object{"text": markdown}, &shown)
	return shown.HTML, err
}

func (a App) call(ctx context.Context, c Conversation, tool string, arguments object) (text string, err error) {
	var result struct{ Content []struct{ Text string } }
	err = a.post(ctx, c.Agent, "/v1/calls", object{"id": tool, "name": tool, "arguments": arguments}, &result)
	for _, block := range result.Content {
		text += block.Text
	}
	return text, err
}

func (a App) post(ctx context.Context, token, path string, body object, reply any) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, a.URL+path, bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	r.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"}}
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusBadRequest {
		problem, _ := io.ReadAll(response.Body) // The status says enough without it.
		return fmt.Errorf("POST %s: %s: %s", path, response.Status, problem)
	}
	return json.NewDecoder(response.Body).Decode(reply)
}
