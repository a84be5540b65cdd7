package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"sync"

	"porta/internal/trace"
)

// Server serves Services. It remembers only requests in hand, and the log levels
// and subscriptions of sessions. With Peers, any replica can take any message.
// The zero Server is ready for use.
type Server struct {
	// MaxInHand bounds the requests and streams of one party. Zero is 256.
	MaxInHand int
	// Peers, if set, has every other replica Run an errand, and returns what they do.
	Peers func(context.Context, Errand) [][]byte

	mu       sync.Mutex
	inHand   map[string]int
	cancels  map[key]*context.CancelFunc
	answers  map[key]chan *Message
	parked   map[key]*parked
	sessions map[string]map[string]*preferences // By party and id.
}

// key names something of one party's.
type key struct{ party, session, id string }

// exchange is one message from a client, with what its transport knows.
type exchange struct {
	*Server
	service Service
	session session
	header  http.Header // Nil on stdio.
	send    func(*Message)
	gone    <-chan struct{} // Closed once send reaches nobody.
}

func (x *exchange) key(id string) key { return key{x.service.Party(), x.session.id, id} }

func put[K comparable, V any](m *map[K]V, k K, v V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[k] = v
}

// hear takes a notification or a response, and reports whether it is for something that this server does not have.
func (x *exchange) hear(m *Message) (stray bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	switch m.Method {
	case "notifications/cancelled":
		cancel := x.cancels[x.key(string(m.Params.Get("requestId")))]
		if stray = cancel == nil; !stray {
			(*cancel)()
		}
	case "":
		answer := x.answers[x.key(string(m.ID))]
		if stray = answer == nil; !stray {
			delete(x.answers, x.key(string(m.ID)))
			answer <- m
		}
	}
	return stray
}

// begin takes a request in hand, so that it counts and can be cancelled, until end is called.
func (x *exchange) begin(ctx context.Context, id json.RawMessage) (_ context.Context, end func(), err error) {
	k := x.key(string(id))
	x.mu.Lock()
	defer x.mu.Unlock()
	if limit := cmp.Or(x.MaxInHand, 256); x.inHand[k.party] >= limit {
		return nil, nil, Errorf(CodeInternal, "%d requests are already in hand; wait for one to end", limit)
	}
	ctx, cancel := context.WithCancel(ctx)
	put(&x.inHand, k.party, x.inHand[k.party]+1)
	put(&x.cancels, k, &cancel)
	return ctx, func() {
		cancel()
		x.mu.Lock()
		defer x.mu.Unlock()
		if x.cancels[k] == &cancel {
			delete(x.cancels, k)
		}
		if x.inHand[k.party]--; x.inHand[k.party] == 0 {
			delete(x.inHand, k.party)
		}
	}, nil
}

// read makes a Request of a message, in whichever revision it is.
func (x *exchange) read(m *Message) (*Request, error) {
	r := &Request{Method: m.Method, Params: m.Params, Arguments: m.Arguments, header: x.header, client: x}
	var meta Object
	if written := m.Params.Get("_meta"); written != nil && string(written) != "null" {
		var err error
		if meta, err = Split(written); err != nil {
			return r, Errorf(CodeInvalidParams, "_meta is refused: %v", err)
		}
	}
	r.progress, r.Trace = meta.Get("progressToken"), trace.Parse(meta.Text(trace.ParentKey), meta.Text(trace.StateKey))
	revision, announced := meta.Text(MetaVersion), x.header.Get(HeaderVersion)
	if r.Stateless = revision != "" || announced == Stateless || m.Method == "server/discover"; !r.Stateless {
		// A client that predates the header is told to send the version before FirstKnown.
		if !slices.Contains([]string{"", Sessions, FirstKnown, "2025-03-26"}, announced) && m.Method != "initialize" {
			return r, unknownRevision(announced)
		}
		r.Capabilities, r.LogLevel = x.session.capabilities(), x.preferences().logLevel
		return r, nil
	}
	r.Capabilities, r.LogLevel = meta.Object(MetaCapabilities), meta.Text(MetaLogLevel)
	switch {
	case revision == "" || r.Capabilities == nil:
		return r, Errorf(CodeInvalidParams, "_meta must hold %s and %s", MetaVersion, MetaCapabilities)
	case x.header != nil && announced != revision:
		return r, Errorf(CodeHeaderMismatch, "the header %s is missing, or does not agree with the body", HeaderVersion)
	case revision != Stateless:
		return r, unknownRevision(revision)
	}
	return r, r.CheckArguments(nil)
}

func revisionsJSON() json.RawMessage {
	return json.RawMessage(`["` + strings.Join(Revisions(), `","`) + `"]`)
}

func unknownRevision(asked string) error {
	err := Errorf(CodeUnknownRevision, "porta does not speak the protocol's revision %.40q in this way", asked)
	err.Data = Object{{"supported", revisionsJSON()}, {"requested", Quote(asked)}}.JSON()
	return err
}

// answer serves a request that is in hand.
func (x *exchange) answer(ctx context.Context, id json.RawMessage, r *Request) (Object, error) {
	if !r.Stateless {
		return x.answerInSession(ctx, r)
	}
	result, err := x.answerStateless(ctx, id, r)
	if err != nil || result.Get("resultType") != nil {
		return result, err
	}
	result = result.With("resultType", Quote("complete"))
	if strings.HasSuffix(r.Method, "/list") || r.Method == "resources/read" || r.Method == "server/discover" {
		// It is for this party alone, and a reload can change it at any time.
		result = result.With("ttlMs", Number(0)).With("cacheScope", Quote("private"))
	}
	return result.With("_meta", result.Object("_meta").With(MetaServer, json.RawMessage(Implementation)).JSON()), nil
}

func (x *exchange) answerStateless(ctx context.Context, id json.RawMessage, r *Request) (Object, error) {
	switch r.Method {
	case "server/discover":
		return Object{{"supportedVersions", revisionsJSON()}, {"capabilities", x.service.Capabilities().JSON()}}, nil
	case "subscriptions/listen":
		return x.listen(ctx, id, r)
	case "resources/subscribe", "resources/unsubscribe":
		return nil, NoMethod(r.Method)
	}
	if r.takesRounds() {
		return x.answerInRounds(ctx, r)
	}
	return x.service.Handle(ctx, r)
}

// NoMethod returns the error for a method that is not served.
func NoMethod(method string) error {
	return Errorf(CodeNoMethod, "there is no method %.64q here", method)
}

func (x *exchange) listen(ctx context.Context, id json.RawMessage, r *Request) (Object, error) {
	var interest Interest
	if err := json.Unmarshal(r.Params.Get("notifications"), &interest); err != nil || len(interest.URIs) > maxSubscriptions {
		return nil, Errorf(CodeInvalidParams, "notifications must say what to listen for, with at most %d resources", maxSubscriptions)
	}
	offered := x.service.Capabilities()
	interest.Prompts = interest.Prompts && offered.Get("prompts") != nil
	if offered.Get("resources") == nil {
		interest.Resources, interest.URIs = false, nil
	}
	meta := Object{{MetaSubscription, id}}.JSON()
	notify := func(method string, params Object) {
		x.send(&Message{Method: method, Params: params.With("_meta", meta)})
	}
	x.service.Watch(ctx, interest, func() {
		accepted, _ := json.Marshal(interest) // It was JSON before.
		notify("notifications/subscriptions/acknowledged", Object{{"notifications", accepted}})
	}, notify)
	return Object{{"_meta", meta}}, nil
}

func (x *exchange) tell(m *Message) { x.send(m) }
