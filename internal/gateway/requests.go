package gateway

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"porta/internal/door"
	"porta/internal/hint"
	"porta/internal/httpguard"
	"porta/internal/policy"
	"porta/internal/render"
	"porta/internal/request"
	"porta/internal/store"
	"porta/internal/token"
)

// One reply of GET /v1/requests ends at either bound, the second of which is on arguments.
const (
	requestsPerPage = 500
	bytesPerPage    = 4 << 20
)

func (g *gateway) requestRoutes() []route {
	people := []token.Role{token.Confirm, token.Staff}
	seeing := map[int]string{http.StatusNotFound: "There is no such request for this token to answer."}
	denying := map[int]string{http.StatusConflict: "The request no longer waits (see state), or the hash is not its own."}
	maps.Copy(denying, seeing)
	approving := map[int]string{http.StatusServiceUnavailable: "It cannot be checked or executed now. Nothing was done; approve it again."}
	maps.Copy(approving, denying)
	return []route{
		gives(route{
			pattern: "GET /v1/requests", name: "listRequests", roles: people,
			summary: "List the waiting requests that this token may answer, oldest first. If there are many, a Link header leads to the rest.",
			query:   map[string]string{"account": "Only this account's.", "after": "Only those made after the request with this id."},
		}, g.listRequests),
		gives(route{
			pattern: "GET /v1/requests/{id}", name: "getRequest", roles: people, problems: seeing,
			summary: "See one request whole, in any state.",
		}, g.getRequest),
		takes(route{
			pattern: "POST /v1/requests/{id}/approve", name: "approveRequest", roles: people, problems: approving,
			summary: "Approve the request whose hash the person saw, and execute it, once. It comes back done, failed or unknown.",
		}, g.approveRequest),
		takes(route{
			pattern: "POST /v1/requests/{id}/deny", name: "denyRequest", roles: people, problems: denying,
			summary: "Deny a request.",
		}, g.denyRequest),
	}
}

type shownRequest struct {
	request.JSON
	Sentence     string `json:"sentence" jsonschema:"The first line of text: what will happen, with no word of the model's."`
	Account      string `json:"account"`
	Actor        string `json:"actor,omitempty"`
	Conversation string `json:"conversation,omitempty"`
	TraceID      string `json:"trace_id" jsonschema:"That of the call which made it."`
}

func (g *gateway) show(x *exchange, r *request.Request) (shownRequest, error) {
	if x.role == token.Confirm { // The application may pass what the screen was given on to the model.
		r = g.handOver(x.ctx, x.conversation, r)
	}
	var text strings.Builder
	_, err := g.Door.Show(x.ctx, &text, r)
	shown := shownRequest{r.JSON(text.String()), render.Line(r.Sentence), r.Caller.Account, r.Caller.Actor, r.Caller.Conversation, r.TraceID}
	shown.Workspace = "" // A path on the server.
	return shown, err
}

// addressedTo reports whether a request is put to the kind of person who holds the token.
func (x *exchange) addressedTo(r *request.Request) bool {
	if x.role == token.Confirm {
		return r.Approver == policy.Customer && r.Caller.Conversation == x.conversation.Conversation
	}
	return x.staff.MaySee(r)
}

// isOwn reports whether a request that is addressed to a token is its holder's own.
func (x *exchange) isOwn(r *request.Request) bool {
	return x.role == token.Staff && x.staff.MayAnswer(r) != nil
}

// person names the token's holder, for the log.
func (x *exchange) person() string {
	if x.role == token.Confirm {
		return string(policy.Customer)
	}
	return x.staff.By()
}

// request returns one of this gateway's requests, or door.ErrNoRequest.
func (g *gateway) request(ctx context.Context, id string) (*request.Request, error) {
	if !isName(id) {
		return nil, door.ErrNoRequest
	}
	r, err := g.Door.Get(ctx, id)
	if err == nil && !g.inScope(r.Caller.Workspace) {
		return nil, door.ErrNoRequest
	}
	return r, err
}

// answerable returns the request that the path names, if it is the token's to answer.
func (g *gateway) answerable(x *exchange) (*request.Request, error) {
	r, err := g.request(x.ctx, x.r.PathValue("id"))
	switch {
	case errors.Is(err, door.ErrNoRequest) || err == nil && !x.addressedTo(r):
		return nil, httpguard.Refuse(http.StatusNotFound, "there is no such request for this token to answer")
	case err != nil:
		return nil, err
	case x.isOwn(r):
		return nil, hint.With(httpguard.Refuse(http.StatusForbidden, "nobody answers a request of their own, such as one of which they are the actor"), "ask a colleague")
	}
	return r, nil
}

func (g *gateway) listRequests(x *exchange) ([]shownRequest, error) {
	query := x.r.URL.Query()
	filter, err := g.filterFor(x, query)
	if err != nil {
		return nil, err
	}
	page, more, err := g.waitingFor(x, filter)
	if err != nil {
		return nil, err
	}
	shown := make([]shownRequest, len(page))
	for i, r := range page {
		if shown[i], err = g.show(x, r); err != nil {
			return nil, err
		}
	}
	if more {
		query.Set("after", page[len(page)-1].ID)
		x.w.Header().Set("Link", fmt.Sprintf(`<%s?%s>; rel="next"`, x.r.URL.Path, query.Encode()))
	}
	return shown, nil
}

func (g *gateway) filterFor(x *exchange, query url.Values) (filter store.RequestFilter, err error) {
	filter = store.RequestFilter{Workspace: g.scope(), Account: query.Get("account"), States: []request.State{request.Waiting}}
	if x.role == token.Confirm {
		filter.Conversation = x.conversation.Conversation
	}
	if query.Has("account") && !isName(filter.Account) {
		return filter, badRequest("account is not the name of an account")
	}
	if query.Has("after") {
		filter.After, err = g.request(x.ctx, query.Get("after"))
	}
	if errors.Is(err, door.ErrNoRequest) || filter.After != nil && !x.addressedTo(filter.After) {
		err = badRequest("after is the id of a request that this token was given")
	}
	return filter, err
}

// waitingFor returns one page of the requests that a token may answer, holding no more than that in memory.
func (g *gateway) waitingFor(x *exchange, filter store.RequestFilter) (page []*request.Request, more bool, err error) {
	if err := g.Door.SettleFor(x.ctx, filter); err != nil {
		return nil, false, err
	}
	size := 0
	for r, err := range g.db.Requests(x.ctx, filter) {
		switch {
		case err != nil:
			return nil, false, err
		case !x.addressedTo(r) || x.isOwn(r):
		case len(page) == requestsPerPage || size >= bytesPerPage:
			return page, true, nil
		default:
			page, size = append(page, r), size+len(r.Args)
		}
	}
	return page, false, nil
}

func (g *gateway) getRequest(x *exchange) (shownRequest, error) {
	r, err := g.answerable(x)
	if err != nil {
		return shownRequest{}, err
	}
	return g.show(x, r)
}
