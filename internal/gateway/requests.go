package gateway

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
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

// requestsPerPage bounds one reply of GET /v1/requests.
const requestsPerPage = 500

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
			summary: fmt.Sprintf("List the waiting requests that this token may answer, oldest first. Past %d, a Link header leads to the next.", requestsPerPage),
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
	if x.gen.library.MayAnswer(x.token.Name, r.Approver) {
		return true
	}
	asOwner := r.Approver == policy.Owner && r.Caller.Conversation != "" && slices.Contains(x.gen.Config.Serve.Owners, x.token.Name)
	return (r.Approver == policy.Staff || asOwner) && x.token.Reaches(r.Caller.Profile)
}

// isActor reports whether the holder of a staff token is who acted in the request's conversation.
func (x *exchange) isActor(r *request.Request) bool {
	return x.role == token.Staff && r.Caller.Conversation != "" && strings.EqualFold(strings.TrimSpace(r.Caller.Actor), x.token.Name)
}

// person names the token's holder, for the log.
func (x *exchange) person() string {
	if x.role == token.Confirm {
		return string(policy.Customer)
	}
	return "staff (" + x.token.Name + ")"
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
	case x.isActor(r):
		return nil, hint.With(httpguard.Refuse(http.StatusForbidden, "nobody answers a request of which they are the actor"), "ask a colleague")
	}
	return r, nil
}

func (g *gateway) listRequests(x *exchange) ([]shownRequest, error) {
	query := x.r.URL.Query()
	filter := store.RequestFilter{Workspace: g.scope(), States: []request.State{request.Waiting}}
	if x.role == token.Confirm {
		filter.Conversation = x.conversation.Conversation
	}
	var after *request.Request
	if query.Has("after") {
		var err error
		if after, err = g.request(x.ctx, query.Get("after")); err != nil || !x.addressedTo(after) {
			return nil, badRequest("after is the id of a request that this token was given")
		}
	}
	waiting, err := g.Door.List(x.ctx, filter)
	if err != nil {
		return nil, err
	}
	shown := []shownRequest{}
	for _, r := range waiting {
		earlier := after != nil && (r.Created.Before(after.Created) || r.Created.Equal(after.Created) && r.ID <= after.ID)
		if earlier || !x.addressedTo(r) || x.isActor(r) || query.Has("account") && query.Get("account") != r.Caller.Account {
			continue
		}
		if len(shown) == requestsPerPage {
			query.Set("after", shown[len(shown)-1].ID)
			x.w.Header().Set("Link", fmt.Sprintf(`<%s>; rel="next"`, &url.URL{Path: x.r.URL.Path, RawQuery: query.Encode()}))
			break
		}
		one, err := g.show(x, r)
		if err != nil {
			return nil, err
		}
		shown = append(shown, one)
	}
	return shown, nil
}

func (g *gateway) getRequest(x *exchange) (shownRequest, error) {
	r, err := g.answerable(x)
	if err != nil {
		return shownRequest{}, err
	}
	return g.show(x, r)
}

type approval struct {
	Hash string `json:"hash" jsonschema:"The hash of the request as the person saw it."`
}

func (g *gateway) approveRequest(x *exchange, body approval) (shownRequest, error) {
	r, err := g.answerable(x)
	if err == nil && body.Hash == "" {
		err = badRequest("an approval names the hash of the request that the person saw")
	}
	if err == nil {
		r, err = g.approve(httpguard.Lasting(x.ctx), r, body.Hash, x.person())
	}
	if err != nil {
		return shownRequest{}, answerProblem(err)
	}
	return g.show(x, r)
}

var errNotShown = errors.New("the hash is not that of this request, so it is not what the person saw")

// approve approves and executes a request. One that was approved and could not be executed is taken up again.
func (g *gateway) approve(ctx context.Context, r *request.Request, hash, by string) (*request.Request, error) {
	if hash != r.Hash {
		return nil, errNotShown
	}
	gen, err := g.holdInForce(ctx)
	if err != nil {
		return nil, err
	}
	defer gen.release()
	ctx = context.WithValue(ctx, heldKey{}, gen)
	if r.State != request.Approved {
		if _, err := g.Door.Approve(ctx, r.ID, hash, by); err != nil {
			return nil, err
		}
	}
	return g.Door.Execute(ctx, r.ID)
}

type denial struct {
	Hash   string `json:"hash,omitempty"`
	Reason string `json:"reason,omitempty" jsonschema:"Told to the agent."`
}

const maxReason = 1024

func (g *gateway) denyRequest(x *exchange, body denial) (shownRequest, error) {
	r, err := g.answerable(x)
	switch {
	case err != nil:
	case body.Hash != "" && body.Hash != r.Hash:
		err = errNotShown
	case len(body.Reason) > maxReason:
		err = badRequest("a reason has at most %d bytes", maxReason)
	default:
		r, err = g.Door.Deny(x.ctx, r.ID, body.Reason, x.person())
	}
	if err != nil {
		return shownRequest{}, answerProblem(err)
	}
	return g.show(x, r)
}

func answerProblem(err error) error {
	moved, hasMoved := errors.AsType[*door.StateError](err)
	switch {
	case hasMoved:
		r := *moved.Request
		if r.State == request.Failed || r.State == request.Unknown {
			r.Reason = "" // It can be a tool's own words, which are given out only by handOver.
		}
		problem := httpguard.Refuse(http.StatusConflict, "%s", r.Status())
		problem.State = string(r.State)
		return problem
	case errors.Is(err, errNotShown):
		return hint.With(httpguard.Refuse(http.StatusConflict, "%v", err), "show the request again")
	case errors.Is(err, door.ErrUnavailable):
		return hint.With(httpguard.Refuse(http.StatusServiceUnavailable, "a service that the request needs is unavailable, and nothing was done"), "approve it again later")
	}
	return err
}
