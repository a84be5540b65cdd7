package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"porta/internal/mcp"
	"porta/internal/strictjson"
	"porta/internal/trace"
)

// link carries a session's messages.
type link interface {
	// exchange sends a request and returns its response. Meanwhile it gives hear, on the
	// same goroutine, each message that is known to be about that request.
	exchange(ctx context.Context, out outgoing, hear func(*mcp.Message)) (*mcp.Message, error)
	// send sends a notification or a response.
	send(ctx context.Context, m *mcp.Message) error
	// listen gives the session whatever the server says about no request, until that ends.
	listen(ctx context.Context) error
}

// outgoing is a request, and what a link must know of it.
type outgoing struct {
	*mcp.Message
	party  string
	schema json.RawMessage // Of the tool that it calls.
}

// unsent marks an error after which the server is known not to have acted.
type unsent struct{ error }

func (e unsent) Unwrap() error { return e.error }

// unanswered marks an error of asking the client what a server needed to know.
type unanswered struct{ error }

var errSessionGone = unsent{errors.New("it turned porta away")}

// session is one handshake with a server, or one life of its command.
type session struct {
	server *Server
	link   link
	life   context.Context //nolint:containedctx // It is the session's.
	close  context.CancelFunc
	lastID atomic.Int64
	// logging is set once the server has been told to send its log.
	logging atomic.Bool

	// These are set by the handshake.
	revision     string
	capabilities mcp.Object

	mu         sync.Mutex
	subscribed map[string]int
}

func (s *session) alive() bool     { return s.life.Err() == nil }
func (s *session) stateless() bool { return s.revision == mcp.Stateless }

// connect starts a session in the latest revision that the server speaks.
func (s *Server) connect(ctx context.Context) (*session, error) {
	c, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	if s.table.Revision == "" || s.table.Revision == mcp.Stateless {
		if err = c.discover(ctx); err == nil || s.table.Revision != "" {
			return c.started(err)
		}
		if !c.alive() { // An older server may end at a request that comes before its handshake.
			if c, err = s.open(ctx); err != nil {
				return nil, err
			}
		}
	}
	return c.started(c.initialize(ctx))
}

func (s *Server) open(ctx context.Context) (c *session, err error) {
	c = &session{server: s, subscribed: map[string]int{}}
	c.life, c.close = context.WithCancel(s.pool.life)
	if s.table.Command != nil {
		c.link, err = startCommand(ctx, c)
	} else {
		c.link, err = newRemote(ctx, c)
	}
	if err != nil {
		c.close()
	}
	return c, err
}

func (s *session) started(err error) (*session, error) {
	if err == nil {
		err = s.server.pool.background(s.listen)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *session) discover(ctx context.Context) error {
	const patience = 2 * time.Second // An older server may ignore what it does not know.
	if s.server.table.Revision == "" {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, patience, errSilent)
		defer cancel()
	}
	s.revision = mcp.Stateless
	result, err := s.request(ctx, "server/discover", nil, nil)
	if err != nil {
		return err
	}
	var offered []string
	if json.Unmarshal(result.Get("supportedVersions"), &offered) != nil || !slices.Contains(offered, mcp.Stateless) {
		return fmt.Errorf("it does not speak the revision %s", mcp.Stateless)
	}
	s.capabilities = result.Object("capabilities")
	return nil
}

func (s *session) initialize(ctx context.Context) error {
	s.revision = ""
	wanted := mcp.Sessions
	if s.server.table.Revision != "" {
		wanted = s.server.table.Revision
	}
	result, err := s.request(ctx, "initialize", mcp.Object{
		{Name: "protocolVersion", Value: mcp.Quote(wanted)},
		{Name: "capabilities", Value: s.server.sharedCapabilities().JSON()},
		{Name: "clientInfo", Value: json.RawMessage(mcp.Implementation)},
	}, nil)
	if refusal, ok := errors.AsType[*mcp.Error](err); ok && s.server.table.Revision == "" {
		if s.discover(ctx) == nil { // It was slow to start, and has no handshake.
			return nil
		}
		return fmt.Errorf("it refused the handshake: %.200s", refusal.Message)
	} else if err != nil {
		return err
	}
	s.revision, s.capabilities = result.Text("protocolVersion"), result.Object("capabilities")
	// The two before FirstKnown differ in nothing that porta uses as a client.
	if !slices.Contains([]string{mcp.Sessions, mcp.FirstKnown, "2025-03-26", "2024-11-05"}, s.revision) {
		return fmt.Errorf("it speaks the revision %.40q, which porta does not", s.revision)
	}
	return s.link.send(ctx, &mcp.Message{Method: "notifications/initialized"})
}

// sharedCapabilities are what any profile lets the server use. Roots are not among
// them: a session keeps those, and so would keep one conversation's for all.
func (s *Server) sharedCapabilities() (capabilities mcp.Object) {
	for _, profile := range s.pool.config.Profiles {
		if slices.Contains(profile.Elicitation, s.name) {
			capabilities = capabilities.With("elicitation", json.RawMessage(`{"form":{},"url":{}}`))
		}
		if slices.Contains(profile.Sampling, s.name) {
			capabilities = capabilities.With("sampling", mcp.Object{}.JSON())
		}
	}
	return capabilities
}

// maxRounds is how often a stateless server may stop for input in one request.
const maxRounds = 10

// request returns a result, in no revision's terms, once the server has all the input that it asks for.
func (s *session) request(ctx context.Context, method string, params mcp.Object, schema json.RawMessage) (mcp.Object, error) {
	audience, name := audienceOf(ctx), s.server.name
	if !s.stateless() {
		if _, level := audience.Wants(); level != "" && s.capabilities.Get("logging") != nil && !s.logging.Swap(true) {
			// Each audience keeps what it wants of this. A server that refuses only stays quiet.
			_, _ = s.round(ctx, nobody{}, "logging/setLevel", mcp.Object{{Name: "level", Value: mcp.Quote("debug")}}, nil)
		}
		result, err := s.round(ctx, audience, method, params, schema)
		return plain(result), err
	}
	if answers := audience.Volunteered(name); answers != nil {
		params = params.With("inputResponses", answers.JSON())
	}
	for range maxRounds {
		result, err := s.round(ctx, audience, method, params, schema)
		if err != nil || !mcp.NeedsInput(result) {
			return plain(result), err
		}
		params = params.With("inputResponses", nil).With("requestState", result.Get("requestState"))
		if questions := result.Object("inputRequests"); len(questions) > 0 {
			answers, err := audience.Ask(ctx, name, questions)
			if err != nil {
				return nil, unanswered{err}
			}
			params = params.With("inputResponses", answers.JSON())
		}
	}
	return nil, unanswered{fmt.Errorf("it asked more than %d times", maxRounds)}
}

// plain takes out of a result what only porta may say to its own client.
func plain(result mcp.Object) mcp.Object {
	result = slices.DeleteFunc(result, func(m mcp.Member) bool {
		return slices.Contains([]string{"resulttype", "inputrequests", "requeststate", "ttlms", "cachescope"}, strictjson.Fold(m.Name))
	})
	if meta := result.Object("_meta"); meta.Get(mcp.MetaServer) != nil {
		return result.With("_meta", meta.With(mcp.MetaServer, nil).JSON())
	}
	return result
}

func (s *session) round(ctx context.Context, audience Audience, method string, params mcp.Object, schema json.RawMessage) (mcp.Object, error) {
	m := s.message(ctx, audience, method, params)
	response, err := s.link.exchange(ctx, outgoing{m, audience.Party(), schema}, func(heard *mcp.Message) { s.hear(ctx, audience, m.ID, heard) })
	switch {
	case err == nil && response.Error != nil:
		return nil, response.Error
	case err == nil:
		return response.Result, nil
	case ctx.Err() == nil:
		return nil, err
	case errors.As(err, new(unsent)):
		return nil, unsent{context.Cause(ctx)}
	}
	if method != "initialize" && method != "server/discover" {
		s.cancel(m.ID)
	}
	return nil, context.Cause(ctx)
}

// message returns a request under an id of the session's own, which is its progress token too.
func (s *session) message(ctx context.Context, audience Audience, method string, params mcp.Object) *mcp.Message {
	id := mcp.Number(s.lastID.Add(1))
	var meta mcp.Object
	progress, level := audience.Wants()
	if progress {
		meta = meta.With("progressToken", id)
	}
	if s.stateless() {
		meta = append(meta,
			mcp.Member{Name: mcp.MetaVersion, Value: mcp.Quote(mcp.Stateless)},
			mcp.Member{Name: mcp.MetaClient, Value: json.RawMessage(mcp.Implementation)},
			mcp.Member{Name: mcp.MetaCapabilities, Value: audience.Capabilities(s.server.name).JSON()})
		if level != "" {
			meta = meta.With(mcp.MetaLogLevel, mcp.Quote(level))
		}
	}
	if traced := trace.From(ctx); traced.Parent != "" {
		if meta = meta.With(trace.ParentKey, mcp.Quote(traced.Parent)); traced.State != "" {
			meta = meta.With(trace.StateKey, mcp.Quote(traced.State))
		}
	}
	if meta != nil {
		params = params.With("_meta", meta.JSON())
	}
	return &mcp.Message{ID: id, Method: method, Params: params}
}

func (s *session) cancel(id json.RawMessage) {
	if !s.stateless() || s.server.table.Command != nil { // Else hanging up has said it.
		s.sendLater(&mcp.Message{Method: "notifications/cancelled", Params: mcp.Object{{Name: "requestId", Value: id}}})
	}
}

// sendLater sends what nobody waits for, and that changes nothing if it is lost.
func (s *session) sendLater(m *mcp.Message) {
	_ = s.server.pool.background(func() {
		ctx, cancel := context.WithTimeout(context.Background(), shortPatience)
		defer cancel()
		_ = s.link.send(ctx, m)
	})
}

// hear deals with what a server says during the request id.
func (s *session) hear(ctx context.Context, audience Audience, id json.RawMessage, m *mcp.Message) {
	switch {
	case m.ID != nil:
		_ = s.link.send(ctx, s.answer(ctx, audience, m)) // If this fails, so will the request.
	case m.Method == "notifications/progress":
		if string(m.Params.Get("progressToken")) == string(id) {
			audience.Progress(m.Params)
		}
	case m.Method == "notifications/message":
		audience.Log(m.Params)
	default:
		s.server.changed(m)
	}
}

func (s *session) answer(ctx context.Context, audience Audience, m *mcp.Message) *mcp.Message {
	switch m.Method {
	case "ping":
		return mcp.Response(m.ID, nil, nil)
	case "elicitation/create", "sampling/createMessage":
		answers, err := audience.Ask(ctx, s.server.name, mcp.Object{{Name: "only", Value: mcp.Question(m.Method, m.Params)}})
		if err != nil {
			err = mcp.Errorf(mcp.CodeInvalidRequest, "porta got no answer: %v", err)
		}
		return mcp.Response(m.ID, answers.Object("only"), err)
	}
	return mcp.Response(m.ID, nil, mcp.NoMethod(m.Method))
}

// overhear deals with what a server says about no request, or about one that cannot be told from another's.
func (s *session) overhear(m *mcp.Message) {
	switch {
	case m.Method == "":
	case m.ID != nil:
		ctx, cancel := context.WithTimeout(s.life, shortPatience)
		defer cancel()
		_ = s.link.send(ctx, s.answer(ctx, nobody{}, m)) // A server that does not read needs no answer.
	default:
		s.server.changed(m)
	}
}

// parse masks credentials first, so that no part of the message can hold one.
func (s *session) parse(data []byte) (*mcp.Message, error) {
	s.server.pool.masker.Mask(data)
	m, err := mcp.Parse(data)
	if err != nil {
		return m, fmt.Errorf("its answer is unreadable (%s)", err.Error())
	}
	return m, nil
}
