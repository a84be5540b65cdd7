package relay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"porta/internal/config"
	"porta/internal/httpguard"
	"porta/internal/mcp"
)

const maxRequest = 128 << 10

// serveMCP keeps nothing between requests, and so offers no stream to GET.
func (r *relay) serveMCP(w http.ResponseWriter, request *http.Request) error {
	principal, err := r.oauth.Authenticate(w, request)
	if err != nil {
		return err
	}
	rate := r.Config.Rate
	if wait := r.clients.Take(principal.Name, rate, config.Count(rate.Count)); wait > 0 {
		return httpguard.TooSoon(wait, "this client is over the rate limit of %s", rate)
	}
	if request.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return httpguard.Refuse(http.StatusMethodNotAllowed, "this route takes POST")
	}
	r.mcp.ServeHTTP(w, request, client{r, principal.Name, httpguard.TraceID(w)})
	return nil
}

// client is the relay as one signed-in client's request sees it. Every client is the owner's, and sees every task.
type client struct {
	*relay
	principal, trace string
}

func (c client) Party() string { return c.principal }

func (client) Capabilities() mcp.Object {
	return mcp.Object{{Name: "tools", Value: mcp.Object{}.JSON()}}
}

func (c client) Watch(ctx context.Context, _ mcp.Interest, ready func(), _ func(string, mcp.Object)) {
	ready()
	<-ctx.Done() // The tools never change.
}

func (c client) Handle(ctx context.Context, r *mcp.Request) (mcp.Object, error) {
	switch r.Method {
	case "tools/list":
		tools, err := json.Marshal(c.tools)
		return mcp.Object{{Name: "tools", Value: tools}}, err
	case "tools/call":
		return c.call(ctx, r)
	}
	return nil, mcp.NoMethod(r.Method)
}

func (c client) call(ctx context.Context, r *mcp.Request) (mcp.Object, error) {
	name, args := r.Params.Text("name"), r.Arguments
	i := slices.IndexFunc(c.tools, func(t tool) bool { return t.Name == name })
	switch written := r.Params.Get("arguments"); {
	case i < 0:
		return nil, mcp.Errorf(mcp.CodeInvalidParams, "there is no tool %.64q", name)
	case written == nil || string(written) == "null":
		args = map[string]any{}
	case args == nil:
		return mcp.TextResult("the arguments are not a JSON object with one reading", true), nil
	}
	result, err := c.tools[i].call(ctx, args)
	if refused, ok := errors.AsType[refusal](err); ok {
		return mcp.TextResult(refused.Error(), true), nil
	} else if err != nil {
		if ctx.Err() == nil {
			c.Complain(fmt.Errorf("trace %s: %s: %w", c.trace, name, err))
		}
		return mcp.TextResult("the relay could not finish this call, which is safe to repeat; its trace id is "+c.trace, true), nil
	}
	return mcp.TextResult(string(result), false).With("structuredContent", result), nil
}
