package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"

	"porta/internal/httpguard"
	"porta/internal/signin"
	"porta/internal/store"
	"porta/internal/token"
	"porta/internal/trace"
)

const (
	defaultMaxBody = 1 << 20
	// maxCallBody bounds a call with its arguments, and a turn with its message.
	maxCallBody = 8 << 20
)

// A route is one operation of the API: who may call it, what serves it, and its entry in the OpenAPI document.
type route struct {
	pattern string // As for http.ServeMux.
	name    string // Its operationId.
	summary string
	roles   []token.Role // With none, anyone may call it.
	query   map[string]string
	maxBody int64 // defaultMaxBody if zero.
	// takesKey lets the token come as X-Api-Key, as Anthropic's clients send theirs.
	takesKey bool
	// urgent has it served however much is in hand.
	urgent bool
	// takesOAuth lets a client that has signed in stand as an agent.
	takesOAuth bool

	status    int    // Of success; 200 if zero.
	mediaType string // Of success; JSON if empty.
	// problems are the statuses that its handler can fail with.
	problems map[int]string
	// body and reply are set by takes and gives. A handler that gives raw JSON can name its shape in reply.
	body, reply reflect.Type

	// lasts reports whether a request is a stream, which ends with its token or the server and holds no generation.
	lasts func(*http.Request) bool
	serve func(*exchange) error
}

// gives completes a route whose handler returns the reply, as JSON.
func gives[Reply any](r route, handle func(*exchange) (Reply, error)) route {
	r.reply = cmp.Or(r.reply, reflect.TypeFor[Reply]())
	r.serve = func(x *exchange) error {
		reply, err := handle(x)
		if err != nil {
			return err
		}
		return httpguard.WriteJSON(x.w, cmp.Or(r.status, http.StatusOK), reply)
	}
	return r
}

// takes is gives for a route that also has a JSON body.
func takes[Body, Reply any](r route, handle func(*exchange, Body) (Reply, error)) route {
	r.body = reflect.TypeFor[Body]()
	return gives(r, func(x *exchange) (none Reply, err error) {
		var body Body
		if err := httpguard.ReadJSON(x.r, &body); err != nil {
			return none, err
		}
		return handle(x, body)
	})
}

// An exchange is one HTTP request whose token has been checked.
type exchange struct {
	w     http.ResponseWriter
	r     *http.Request
	ctx   context.Context
	trace string
	// gen was in force when the request came.
	gen *generation
	// vouched was found still true after the request had come whole.
	vouched *examination

	role token.Role
	hash token.Hash
	// token is set for an app or staff token, and conversation for an agent or confirm token.
	token        store.AccessToken
	conversation *store.Conversation
	// connector is set if the conversation is that of a client which signed in with OAuth.
	connector bool
	// staff is the holder of a staff token.
	staff signin.Person
}

func (g *gateway) mount(rt route) {
	g.guard.Handle(rt.pattern, cmp.Or(rt.maxBody, defaultMaxBody), func(w http.ResponseWriter, r *http.Request) error {
		x := &exchange{w: w, r: r, trace: httpguard.TraceID(w), gen: g.configs.hold()}
		x.ctx = x.gen.Traced(r.Context(), trace.Of(r.Header))
		lasts := rt.lasts != nil && rt.lasts(r)
		burden := burden{load: &g.requests}
		if lasts {
			x.gen.release()
			burden.load = &g.streams
		} else {
			defer x.gen.release()
		}
		defer burden.release()
		if err := burden.add(requestCost); err != nil && !rt.urgent {
			return err
		}
		if err := g.signIn(x, &rt); err != nil {
			return err
		}
		if err := burden.addBody(x.hash, r); err != nil && !rt.urgent {
			return err
		}
		if lasts {
			defer g.endWithToken(x)()
		}
		err := rt.serve(x)
		if errors.Is(err, errPaused) {
			return fmt.Errorf("%w: %w", httpguard.Refuse(http.StatusServiceUnavailable, "%v", err), err)
		}
		return err
	})
}

func badRequest(format string, args ...any) error {
	return httpguard.Refuse(http.StatusBadRequest, format, args...)
}
