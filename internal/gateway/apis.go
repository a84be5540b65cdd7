package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"porta/internal/door"
	"porta/internal/egress"
	"porta/internal/httpguard"
	"porta/internal/meter"
	"porta/internal/request"
	"porta/internal/token"
)

func (g *gateway) apiRoutes() (routes []route) {
	for _, method := range []string{"Get", "Post", "Put", "Patch"} { // No rule allows DELETE.
		routes = append(routes, route{
			pattern: strings.ToUpper(method) + " /v1/apis/{name}/{path...}", name: "pass" + method, roles: []token.Role{token.Agent},
			summary:   "Use an API of the profile's, with its key added and its tokens counted. The agent token may also be sent as X-Api-Key.",
			mediaType: "*/*", maxBody: egress.MaxPassed, takesKey: true, serve: g.passToAPI,
			problems: map[int]string{
				http.StatusBadRequest:         "An OpenAI request is refused for good, as when the account's tokens are spent.",
				http.StatusPaymentRequired:    "An Anthropic request is refused for good, as when the account's tokens are spent.",
				http.StatusBadGateway:         "The API did not answer.",
				http.StatusServiceUnavailable: awaitsTrust,
			},
		})
	}
	return routes
}

func (g *gateway) passToAPI(x *exchange) error {
	gen, err := g.holdInForce(x.ctx)
	if err != nil {
		return err
	}
	defer gen.release()
	name := x.r.PathValue("name")
	path := "/" + strings.SplitN(x.r.URL.EscapedPath(), "/", 5)[4]
	call := x.call(x.conversation, "api:"+name)
	call.Args, _ = json.Marshal(map[string]string{"method": x.r.Method, "path": path})

	problem, err := g.pass(x, gen, name, path, call)
	if problem == nil {
		return err
	}
	if refusal := g.Door.Refuse(x.ctx, call, problem.Rule, problem); !errors.As(refusal, new(*door.Refusal)) {
		return refusal
	}
	if problem.Status != http.StatusTooManyRequests {
		x.w.Header().Set("X-Should-Retry", "false")
	}
	return problem
}

// pass returns a problem if the request is refused, and an error if it fails.
func (g *gateway) pass(x *exchange, gen *generation, name, path string, call request.Call) (*httpguard.Problem, error) {
	c, api := x.conversation, gen.Config.APIs[name]
	if !slices.Contains(gen.Config.Profiles[c.Profile].APIs, name) {
		return httpguard.Refuse(http.StatusForbidden, "this conversation's profile has no such API").By("profile").ForModel("permission_error"), nil
	}
	if api.Meter == "" { // Else its tokens bound it.
		if tooSoon, err := g.takeRate(x.ctx, gen, c.Account); tooSoon != nil || err != nil {
			return tooSoon, err
		}
	}
	sender, done := g.senders.enter(g, c)
	if sender == nil {
		return httpguard.Refuse(http.StatusTooManyRequests, "the account is at its limit of %d requests at once", maxPassing).By("limit").ForModel("rate_limit_error"), nil
	}
	defer done()
	client, err := gen.clients[name]()
	if err == nil && api.Taints() {
		err = g.taint(x.ctx, c)
	}
	if err != nil {
		return nil, err
	}
	var atTheDoor error
	err = client.Pass(ownHeaders{x.w, x.w.Header().Clone()}, x.r, path, sender, func() error {
		atTheDoor = g.Door.Pass(x.ctx, call)
		return atTheDoor
	})
	if refusal, refused := errors.AsType[*egress.Refusal](err); refused {
		status, errorType := refusal.Status(api.Meter)
		rule := "api"
		if errors.Is(refusal, meter.ErrExhausted) {
			rule = tokensRule
		}
		return httpguard.Refuse(status, "%v", refusal).By(rule).ForModel(errorType), nil
	}
	if refusal, refused := errors.AsType[*door.Refusal](atTheDoor); refused { // Which the door has logged.
		return nil, httpguard.Refuse(http.StatusTooManyRequests, "%v", refusal).By(refusal.Rule).ForModel("rate_limit_error")
	}
	if err != nil && x.ctx.Err() == nil {
		g.Complain(fmt.Errorf("trace %s: the API %s: %w", x.trace, name, err))
		return nil, httpguard.Refuse(http.StatusBadGateway, "the API %s did not answer", name).ForModel("api_error")
	}
	return nil, context.Cause(x.ctx)
}

// ownHeaders keeps an API's reply from changing porta's trace id, or who may read it.
type ownHeaders struct {
	http.ResponseWriter
	own http.Header
}

func (w ownHeaders) WriteHeader(status int) {
	maps.DeleteFunc(w.Header(), func(name string, _ []string) bool { return strings.HasPrefix(name, "Access-Control-") })
	maps.Copy(w.Header(), w.own)
	w.ResponseWriter.WriteHeader(status)
}

func (w ownHeaders) Unwrap() http.ResponseWriter { return w.ResponseWriter }
