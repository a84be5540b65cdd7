package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strconv"
	"time"

	"porta/internal/door"
	"porta/internal/httpguard"
	"porta/internal/token"
)

const maxWait = 60 // Seconds.

func (g *gateway) outcomeRoutes() []route {
	return []route{gives(route{
		pattern: "GET /v1/outcomes/{request}", name: "getOutcome", roles: []token.Role{token.Agent}, reply: reflect.TypeFor[toolResult](),
		summary:  "Learn what became of one of the conversation's requests, as a tool result.",
		query:    map[string]string{"wait": fmt.Sprintf("Seconds to wait for it to end, up to %d.", maxWait)},
		problems: map[int]string{http.StatusNotFound: "The conversation has no such request."},
		lasts:    func(r *http.Request) bool { return r.URL.Query().Has("wait") },
	}, g.getOutcome)}
}

func (g *gateway) getOutcome(x *exchange) (json.RawMessage, error) {
	a, id := agent{g, x}, x.r.PathValue("request")
	var wait uint64
	if query := x.r.URL.Query(); query.Has("wait") {
		var err error
		if wait, err = strconv.ParseUint(query.Get("wait"), 10, 64); err != nil || wait > maxWait {
			return nil, badRequest("wait is a whole number of seconds, up to %d", maxWait)
		}
	}
	o := a.Outcome(x.ctx, id)
	if o.Err == nil && !o.Request.State.Ended() && wait > 0 {
		waiting, stop := context.WithTimeout(x.ctx, time.Duration(wait)*time.Second)
		defer stop()
		_, _ = g.Door.Wait(waiting, id) // However it ends, the agent is told how the request stands.
		o = a.Outcome(context.WithoutCancel(x.ctx), id)
	}
	if errors.Is(o.Err, door.ErrNoRequest) {
		return nil, httpguard.Refuse(http.StatusNotFound, "the conversation has no such request")
	}
	return g.result(o, ""), o.Err
}
