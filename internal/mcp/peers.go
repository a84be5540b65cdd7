package mcp

import (
	"context"
	"strings"
)

// An Errand is what a client sent to one replica, and another may be waiting for.
type Errand struct {
	Party, Session string
	// Message is an answer, a cancellation, or the next round of a request.
	Message []byte
	// With no message, the rest are the session's preferences.
	LogLevel string
	URIs     []string
	Ended    bool
}

// Run does another replica's errand. It returns the response to a request, if this server had it parked.
func (s *Server) Run(ctx context.Context, e Errand) (response []byte) {
	x := &exchange{Server: s, service: absent{party: e.Party}, session: session{e.Session}, send: func(*Message) {}}
	if e.Message == nil {
		x.prefer(func(p *preferences) {
			p.logLevel, p.uris, p.ended = e.LogLevel, e.URIs, e.Ended
			p.rewatch()
		})
		return nil
	}
	m, err := Parse(e.Message)
	if err != nil {
		return nil
	}
	if m.ID == nil || m.Method == "" {
		x.hear(m)
		return nil
	}
	r, err := x.read(m)
	if err != nil || !r.resumes() || !x.hasParked(r) {
		return nil
	}
	result, err := x.answer(ctx, m.ID, r)
	return Response(m.ID, result, err).Encode()
}

// absent is the service of a party that is at another replica. An errand needs only its name.
type absent struct {
	Service
	party string
}

func (a absent) Party() string { return a.party }

// resumes reports whether r is a later round of work that is parked.
func (r *Request) resumes() bool {
	return r.Stateless && r.takesRounds() && strings.HasPrefix(r.Params.Text("requestState"), parkedState)
}

func (x *exchange) hasParked(r *Request) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.parked[key{party: x.service.Party(), id: r.Params.Text("requestState")}] != nil
}

// delegate has the other replicas run an errand, and returns the response of whichever had one.
func (x *exchange) delegate(ctx context.Context, e Errand) *Message {
	if x.Peers == nil {
		return nil
	}
	e.Party, e.Session = x.service.Party(), x.session.id
	for _, response := range x.Peers(ctx, e) {
		if m, err := Parse(response); err == nil {
			return m
		}
	}
	return nil
}

// share tells the other replicas the session's preferences.
func (x *exchange) share(ctx context.Context) {
	p := x.preferences()
	x.delegate(ctx, Errand{LogLevel: p.logLevel, URIs: p.uris, Ended: p.ended})
}
