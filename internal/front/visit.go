package front

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"porta/internal/mcp"
	"porta/internal/request"
)

// visit is one request of a caller's. As an upstream.Audience it holds a server to the caller's profile.
type visit struct {
	*service
	offer
	request *mcp.Request
	// answer or refused is how a server answered the call, if it did.
	answer  mcp.Object
	refused *mcp.Error
}

func (v *visit) Wants() (progress bool, logLevel string) {
	return v.request.WantsProgress(), v.request.LogLevel
}

func (v *visit) Progress(params mcp.Object) {
	v.request.Progress(params.Only("progress", "total", "message"))
}
func (v *visit) Log(params mcp.Object) { v.request.Log(params.Only("level", "logger", "data")) }

func (v *visit) Answered(result mcp.Object, refusal *mcp.Error) {
	v.answer, v.refused = result, refusal
}

func (v *visit) Capabilities(server string) mcp.Object {
	return v.request.Capabilities.Only(v.MayAsk(server)...)
}

func (v *visit) Volunteered(server string) mcp.Object {
	if len(v.MayAsk(server)) == 0 || v.request.Params.Get("requestState") != nil {
		return nil
	}
	return v.request.Params.Object("inputResponses")
}

func (v *visit) Ask(ctx context.Context, server string, questions mcp.Object) (mcp.Object, error) {
	for _, q := range questions {
		if err := v.checkQuestion(ctx, server, questions.Object(q.Name)); err != nil {
			return nil, err
		}
	}
	if err := v.caller.Admit(ctx); err != nil {
		return nil, errors.New("the conversation can take no more now")
	}
	return v.request.Ask(ctx, questions)
}

func (v *visit) checkQuestion(ctx context.Context, server string, question mcp.Object) error {
	method := question.Text("method")
	capability, _, _ := strings.Cut(method, "/")
	switch {
	case !slices.Contains([]string{"elicitation/create", "sampling/createMessage", "roots/list"}, method):
		return fmt.Errorf("%.64q is nothing that a client can be asked", method)
	case !slices.Contains(v.MayAsk(server), capability):
		return v.deny(ctx, method, fmt.Errorf("the caller's profile does not list %s under %s", server, capability))
	case v.request.Capabilities.Get(capability) == nil:
		return fmt.Errorf("the client does not support %s", capability)
	}
	return nil
}

// deny records that the profile does not list something, and returns why.
func (v *visit) deny(ctx context.Context, method string, why error) error {
	// It is refused whether or not that can be logged.
	_ = v.door.Refuse(ctx, request.Call{Tool: method, Caller: v.caller.Identity()}, "profile", why)
	return why
}
