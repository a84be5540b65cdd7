// Package apiwrite makes a request at the door of each write that an API asks
// about, and sends it once it is approved.
package apiwrite

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"porta/internal/door"
	"porta/internal/egress"
	"porta/internal/policy"
	"porta/internal/request"
)

const (
	toolPrefix = "api:" // No configured tool's name has a colon.
	bodyFile   = "body"
)

// Owns reports whether a tool's name is one of this package's.
func Owns(tool string) bool { return strings.HasPrefix(tool, toolPrefix) }

// Tool is the door's tool for the writes to every API of a Network.
type Tool struct{ Network *egress.Network }

// Call freezes a write. The caller and the run are left to fill in.
func (t Tool) Call(w egress.Write) (request.Call, error) {
	args, err := json.Marshal(w)
	if err != nil {
		return request.Call{}, err
	}
	call := request.Call{Tool: toolPrefix + w.API, Args: args}
	if len(w.Body) > 0 {
		call.Files = []request.File{request.NewFile(bodyFile, w.Body)}
	}
	// Plan meets the same errors, and there the door records them.
	if held, err := t.thaw(call); err == nil {
		if description, err := describe(held); err == nil {
			call.After = description.After
		}
	}
	return call, nil
}

func (t Tool) thaw(call request.Call) (*egress.Held, error) {
	var w egress.Write
	if err := json.Unmarshal(call.Args, &w); err != nil {
		return nil, err
	}
	w.Body = call.File(bodyFile)
	return t.Network.Find(w)
}

func describe(held *egress.Held) (egress.Description, error) {
	if held.API.Describe == nil {
		return egress.Description{}, nil
	}
	return held.API.Describe(held.Request)
}

// Plan implements door.Tool.
func (t Tool) Plan(_ context.Context, call request.Call) (request.Plan, policy.Rule, error) {
	held, err := t.thaw(call)
	if err != nil {
		return request.Plan{}, policy.Rule{}, err
	}
	description, err := describe(held)
	if err != nil {
		return request.Plan{}, policy.Rule{}, err
	}
	api := held.API
	plan := request.Plan{
		Sentence:    cmp.Or(description.Sentence, sentence(held)),
		Destination: held.URL(),
		Definition:  fmt.Sprintf("%s %s %q %q", api.URL, held.Rule, api.Source, api.Header),
		Warnings:    description.Warnings,
		Fields:      envelopeFields(held.Write),
	}
	for _, field := range description.Fields {
		plan.Fields = append(plan.Fields, request.Field{Name: field.Name, Value: field.Value, Quoted: true})
	}
	if len(description.Fields) == 0 {
		if err := showBody(&plan, held.Header.Get("Content-Type"), held.Body); err != nil {
			return request.Plan{}, policy.Rule{}, err
		}
	}
	plan.Fields = linesFirst(plan.Fields)
	if held.Method == http.MethodDelete || description.Deletes {
		return plan, policy.Rule{Effect: policy.Delete}, nil
	}
	return plan, policy.Rule{Effect: policy.Irreversible}, nil
}

// sentence names the owner's rule, since the path itself is the agent's words.
func sentence(held *egress.Held) string {
	_, pattern, _ := strings.Cut(held.Rule.String(), " ")
	return fmt.Sprintf("Send %s %s to the API %s at %s.", held.Method, pattern, held.API.Name, held.Origin)
}

// Prepare implements door.Preparer: an approval is not spent for want of a credential.
func (t Tool) Prepare(ctx context.Context, r *request.Request) error {
	held, err := t.thaw(r.Call)
	if err == nil && held.API.Credential != nil {
		_, err = held.API.Credential.Secret(ctx)
	}
	return err
}

// Execute implements door.Tool. Its output is the body of the reply, whatever the status.
func (t Tool) Execute(ctx context.Context, r *request.Request) ([]byte, error) {
	held, err := t.thaw(r.Call)
	if err != nil {
		return nil, err
	}
	body, err := Conclude(held.Send(ctx))
	if err == nil && held.API.Check != nil {
		err = held.API.Check(body)
	}
	return body, err
}

// Conclude turns what came of sending a request into what door.Tool's Execute returns.
func Conclude(reply egress.Reply, err error) ([]byte, error) {
	if errors.Is(err, egress.ErrLost) {
		return nil, fmt.Errorf("%w: %w", door.ErrUnknown, err)
	} else if err != nil {
		return nil, err
	}
	if reply.Cut != nil {
		reply.Body = fmt.Appendf(reply.Body, "\n[porta did not get the whole reply: %v]\n", reply.Cut)
	}
	return reply.Body, outcome(reply)
}

func outcome(reply egress.Reply) error {
	if reply.Status/100 == 2 || reply.Status == http.StatusSeeOther {
		return nil
	}
	answer := fmt.Errorf("the API answered %d %s: %.300s", reply.Status, http.StatusText(reply.Status), strings.TrimSpace(string(reply.Body)))
	switch reply.Status {
	// A gateway that gave up cannot say what its server did, and 302 follows both a success and a sign-in page.
	case http.StatusBadGateway, http.StatusGatewayTimeout, http.StatusFound:
		return fmt.Errorf("%w: %w", door.ErrUnknown, answer)
	}
	return answer
}
