package gateway

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"

	"porta/internal/door"
	"porta/internal/hint"
	"porta/internal/httpguard"
	"porta/internal/library"
	"porta/internal/request"
	"porta/internal/token"
)

func (g *gateway) documentRoutes() []route {
	staff := []token.Role{token.Staff}
	reading := map[int]string{http.StatusNotFound: "This token is no editor or owner of such a collection."}
	proposing := map[int]string{
		http.StatusNotFound:           "This token is no editor or owner of such a collection, or it has no such document.",
		http.StatusConflict:           "The door refused the request: a document has just changed, or too many requests wait.",
		http.StatusServiceUnavailable: "The configuration has changed and is not yet trusted.",
	}
	return []route{
		gives(route{
			pattern: "GET /v1/collections/{collection}/documents", name: "listDocuments", roles: staff, problems: reading,
			summary: "List a collection's published documents, and when they expire.",
		}, g.listDocuments),
		gives(route{
			pattern: "GET /v1/collections/{collection}/search", name: "searchDocuments", roles: staff, problems: reading,
			summary: "Search one collection.", query: map[string]string{"query": "Any text."},
		}, g.searchDocuments),
		takes(route{
			pattern: "POST /v1/collections/{collection}/documents", name: "proposeDocuments", roles: staff, problems: proposing, maxBody: maxCallBody,
			summary: "Ask the collection's owners to publish or edit documents, as one request.",
		}, g.proposeDocuments),
		takes(route{
			pattern: "POST /v1/collections/{collection}/renewals", name: "proposeRenewal", roles: staff, problems: proposing,
			summary: "Ask the collection's owners to renew documents, as one request.",
		}, g.proposeRenewal),
		takes(route{
			pattern: "POST /v1/collections/{collection}/removals", name: "proposeRemoval", roles: staff, problems: proposing,
			summary: "Ask the collection's owners to delete one document.",
		}, g.proposeRemoval),
	}
}

func (g *gateway) tendDocuments(ctx context.Context) error {
	return g.configs.current.Load().library.Tend(ctx)
}

// collection returns the collection that the path names, alone, if the token may edit it.
func (x *exchange) collection() ([]string, error) {
	chosen, err := x.gen.library.Choose(x.gen.library.Staff(x.token.Name), x.r.PathValue("collection"))
	return chosen, documentProblem(err)
}

func (g *gateway) listDocuments(x *exchange) ([]library.Entry, error) {
	collection, err := x.collection()
	if err != nil {
		return nil, err
	}
	return x.gen.library.List(x.ctx, collection)
}

func (g *gateway) searchDocuments(x *exchange) ([]library.Result, error) {
	collection, err := x.collection()
	if err != nil {
		return nil, err
	}
	if !x.r.URL.Query().Has("query") {
		return nil, badRequest("a search needs ?query=TEXT")
	}
	return x.gen.library.Search(x.ctx, collection, x.r.URL.Query().Get("query"))
}

type proposed struct {
	Request string    `json:"request,omitempty" jsonschema:"The id of the request that now waits. There is none if nothing would change."`
	LeftOut []leftOut `json:"left_out,omitempty" jsonschema:"The documents that are not in it."`
}

type leftOut struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
	Hint   string `json:"hint,omitempty"`
}

func (g *gateway) propose(x *exchange, ask func(*library.Library, library.Proposal) (*request.Request, error)) (proposed, error) {
	gen, err := g.holdInForce(x.ctx)
	if err != nil {
		return proposed{}, err
	}
	defer gen.release()
	r, err := ask(gen.library, library.Proposal{Door: g.Door, Caller: gen.library.Staff(x.token.Name), TraceID: x.trace, Collection: x.r.PathValue("collection")})
	if r == nil {
		return proposed{}, documentProblem(err)
	}
	return proposed{Request: r.ID}, err
}

type newDocuments struct {
	Documents []struct {
		Name   string `json:"name" jsonschema:"A relative path that ends in .md, .txt or .html. A published name is edited."`
		Text   string `json:"text,omitempty" jsonschema:"The file's content."`
		Base64 string `json:"base64,omitempty" jsonschema:"In place of text: the file's bytes, whatever they are."`
	} `json:"documents"`
}

func (g *gateway) proposeDocuments(x *exchange, body newDocuments) (proposed, error) {
	if len(body.Documents) == 0 {
		return proposed{}, badRequest("documents lists at least one {name, text}")
	}
	files := make([]library.File, len(body.Documents))
	for i, d := range body.Documents {
		data, err := base64.StdEncoding.DecodeString(d.Base64)
		if err != nil || d.Text != "" && d.Base64 != "" {
			return proposed{}, badRequest("document %d needs either text or valid base64", i+1)
		}
		files[i] = library.File{Name: d.Name, Data: append(data, d.Text...)}
	}
	var left []library.LeftOut
	reply, err := g.propose(x, func(l *library.Library, p library.Proposal) (r *request.Request, err error) {
		r, left, err = l.Add(x.ctx, p, files)
		return r, err
	})
	for _, file := range left {
		reply.LeftOut = append(reply.LeftOut, leftOut{file.Name, file.Why.Error(), hint.Of(file.Why)})
	}
	return reply, err
}

type renewal struct {
	Names []string `json:"names,omitempty" jsonschema:"With none, every document that has expired or soon will."`
}

func (g *gateway) proposeRenewal(x *exchange, body renewal) (proposed, error) {
	return g.propose(x, func(l *library.Library, p library.Proposal) (*request.Request, error) {
		return l.Renew(x.ctx, p, body.Names)
	})
}

type removal struct {
	Name string `json:"name"`
}

func (g *gateway) proposeRemoval(x *exchange, body removal) (proposed, error) {
	return g.propose(x, func(l *library.Library, p library.Proposal) (*request.Request, error) {
		return l.Remove(x.ctx, p, body.Name)
	})
}

func documentProblem(err error) error {
	missing, isMissing := errors.AsType[*library.NotFound](err)
	refusal, isRefusal := errors.AsType[*door.Refusal](err)
	switch {
	case isMissing:
		return httpguard.Refuse(http.StatusNotFound, "%v", missing)
	case errors.Is(err, library.ErrTooMuch):
		return hint.With(httpguard.Refuse(http.StatusRequestEntityTooLarge, "%v", err), "%s", hint.Of(err))
	case isRefusal && !errors.Is(err, door.ErrUnavailable):
		return httpguard.Refuse(http.StatusConflict, "%v", refusal)
	}
	return err
}
