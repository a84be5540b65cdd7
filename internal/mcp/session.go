package mcp

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"slices"
	"strings"
)

// Limits on what is remembered of sessions.
const (
	maxParties       = 1 << 16
	maxSessions      = 64 // Of one party.
	maxSubscriptions = 64
	maxURI           = 2 << 10
	maxSessionID     = 128
)

// A session's id holds what its client declared in the handshake, so that porta need not. The id proves nothing.
type session struct{ id string }

func newSession(capabilities Object) session {
	parts := []string{rand.Text()}
	if modes := capabilities.Object("elicitation"); modes != nil {
		if modes.Get("form") != nil || len(modes) == 0 {
			parts = append(parts, "form")
		}
		if modes.Get("url") != nil {
			parts = append(parts, "url")
		}
	}
	for _, name := range []string{"sampling", "roots"} {
		if capabilities.Object(name) != nil {
			parts = append(parts, name)
		}
	}
	return session{strings.Join(parts, ".")}
}

func (s session) capabilities() Object {
	var capabilities, modes Object
	for name := range strings.SplitSeq(s.id, ".") {
		switch name {
		case "form", "url":
			modes = modes.With(name, Object{}.JSON())
			capabilities = capabilities.With("elicitation", modes.JSON())
		case "sampling", "roots":
			capabilities = capabilities.With(name, Object{}.JSON())
		}
	}
	return capabilities
}

// preferences are what a session has asked for since its handshake.
type preferences struct {
	logLevel string
	uris     []string
	ended    bool
	// rewatch ends the current watch of the session's stream.
	rewatch func()
}

func (x *exchange) preferences() preferences {
	x.mu.Lock()
	defer x.mu.Unlock()
	if p := x.sessions[x.service.Party()][x.session.id]; p != nil {
		return *p
	}
	return preferences{}
}

func (x *exchange) prefer(change func(*preferences)) {
	x.mu.Lock()
	defer x.mu.Unlock()
	party := x.service.Party()
	own := x.sessions[party]
	if own[x.session.id] == nil {
		makeRoom(own, maxSessions)
		put(&own, x.session.id, &preferences{rewatch: func() {}})
		makeRoom(x.sessions, maxParties)
		put(&x.sessions, party, own)
	}
	change(own[x.session.id])
}

// makeRoom forgets any entry, since clients seldom say that they have gone.
func makeRoom[V any](m map[string]V, limit int) {
	for k := range m {
		if len(m) < limit {
			return
		}
		delete(m, k)
	}
}

// initialize starts a session, and answers the handshake.
func (x *exchange) initialize(r *Request) Object {
	x.session = newSession(r.Params.Object("capabilities"))
	revision := Sessions
	if r.Params.Text("protocolVersion") == FirstKnown {
		revision = FirstKnown
	}
	return Object{{"protocolVersion", Quote(revision)}, {"capabilities", x.service.Capabilities().JSON()}, {"serverInfo", json.RawMessage(Implementation)}}
}

func (r *Request) isHandshake() bool { return r.Method == "initialize" && !r.Stateless }

func (x *exchange) answerInSession(ctx context.Context, r *Request) (Object, error) {
	switch r.Method {
	case "ping":
		return nil, nil
	case "logging/setLevel":
		level := r.Params.Text("level")
		if severity(level) < 0 {
			return nil, Errorf(CodeInvalidParams, "%.40q is not a level of logging", level)
		}
		x.prefer(func(p *preferences) { p.logLevel = level })
		x.share(ctx)
		return nil, nil
	case "resources/subscribe", "resources/unsubscribe":
		defer x.share(ctx)
		return nil, x.subscribe(r.Params.Text("uri"), r.Method == "resources/subscribe")
	}
	return x.service.Handle(ctx, r)
}

func (x *exchange) subscribe(uri string, wanted bool) (err error) {
	if x.service.Capabilities().Get("resources") == nil {
		return NoMethod("resources/subscribe")
	}
	x.prefer(func(p *preferences) {
		uris := slices.DeleteFunc(slices.Clone(p.uris), func(other string) bool { return other == uri })
		if wanted {
			uris = append(uris, uri)
		}
		if len(uris) > maxSubscriptions || len(uri) > maxURI {
			err = Errorf(CodeInvalidParams, "a session can subscribe to %d resources, each of a URI under %d bytes", maxSubscriptions, maxURI)
			return
		}
		p.uris = uris
		p.rewatch()
	})
	return err
}

// watch tells a session of changes, until ctx or the session ends.
func (x *exchange) watch(ctx context.Context, ready func()) {
	for ended := false; ctx.Err() == nil && !ended; {
		interest := Interest{Tools: true, Prompts: true, Resources: true}
		current, rewatch := context.WithCancel(ctx)
		x.prefer(func(p *preferences) { interest.URIs, ended, p.rewatch = p.uris, p.ended, rewatch })
		if !ended {
			x.service.Watch(current, interest, ready, func(method string, params Object) { x.send(&Message{Method: method, Params: params}) })
		}
		rewatch()
	}
}

// ask sends a session each question as a request.
func (x *exchange) ask(ctx context.Context, questions Object) (answers Object, err error) {
	if x.session.id == "" {
		return nil, errCannotAsk
	}
	for _, q := range questions {
		answer, err := x.askOne(ctx, questions.Object(q.Name))
		if err != nil {
			return nil, err
		}
		answers = answers.With(q.Name, answer.JSON())
	}
	return answers, nil
}

func (x *exchange) askOne(ctx context.Context, question Object) (Object, error) {
	id, answer := Quote(rand.Text()), make(chan *Message, 1)
	x.mu.Lock()
	put(&x.answers, x.key(string(id)), answer)
	x.mu.Unlock()
	defer func() {
		x.mu.Lock()
		defer x.mu.Unlock()
		delete(x.answers, x.key(string(id)))
	}()
	x.send(&Message{ID: id, Method: question.Text("method"), Params: question.Object("params")})
	select {
	case m := <-answer:
		if m.Error != nil {
			return nil, m.Error
		}
		return m.Result, nil
	case <-x.gone:
		return nil, errors.New("the client has gone")
	case <-ctx.Done():
		x.send(&Message{Method: "notifications/cancelled", Params: Object{{"requestId", id}}})
		return nil, context.Cause(ctx)
	}
}
