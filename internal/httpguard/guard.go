// Package httpguard is what every HTTP server of porta's stands behind. It checks
// Host and Origin, caps bodies and strangers' rates, gives each request a trace
// id, tells errors as problem documents, and keeps an access log with no secret in it.
package httpguard

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"porta/internal/audit"
	"porta/internal/config"
	"porta/internal/trace"
)

// TraceHeader carries the trace id of every reply.
const TraceHeader = "X-Trace-Id"

// TraceID returns the trace id of the request that w answers. No client can choose it.
func TraceID(w http.ResponseWriter) string { return w.Header()[TraceHeader][0] }

// Options are what a Guard reports to.
type Options struct {
	// AccessLog gets a line of JSON for each request. If it falls far behind, lines are counted and dropped.
	AccessLog io.Writer
	// Observe, if set, is told of each request. Its route is a pattern given to Handle, or "".
	Observe func(route string, status int, took time.Duration)
	// Fault is told of each error that is not a *Problem, of which the client learns only the trace id.
	Fault func(error)
	// Express are the paths to which most requests are posted. See package express.
	Express []string
}

// Guard routes requests that pass its checks. It is safe for many goroutines.
type Guard struct {
	options   Options
	site      atomic.Pointer[site]
	mux       http.ServeMux
	log       *accessLog
	strangers Buckets
	asPage    func(http.ResponseWriter, *http.Request, *Problem) error
}

// New returns a Guard that serves nothing but GET /healthz.
func New(s config.Site, options Options) (*Guard, error) {
	g := &Guard{options: options, log: &accessLog{out: options.AccessLog}}
	g.Handle(anything, 0, g.noRoute)
	g.Handle(Health, 0, func(w http.ResponseWriter, _ *http.Request) error {
		return WriteJSON(w, http.StatusOK, Healthy{"ok", TraceID(w)})
	})
	return g, g.Configure(s)
}

const (
	healthPath = "/healthz"
	readyPath  = "/readyz"
	anything   = "/"
	// Health is the route that says that the server is alive.
	Health = "GET " + healthPath
	// Ready is the route by which a server may say that it can take work.
	Ready = "GET " + readyPath
)

// Healthy is the reply to Health.
type Healthy struct {
	Status  string `json:"status"`
	TraceID string `json:"trace_id"`
}

// Handle adds a route, in http.ServeMux's notation, whose body may be maxBody bytes long.
// An error from serve is told as a problem document.
func (g *Guard) Handle(pattern string, maxBody int64, serve func(http.ResponseWriter, *http.Request) error) {
	g.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		var err error
		if r.ContentLength > maxBody && pattern != anything {
			err = &http.MaxBytesError{Limit: maxBody}
		} else {
			if r.ContentLength < 0 { // Else the server holds the body to its length.
				r.Body = http.MaxBytesReader(w.(*reply).ResponseWriter, r.Body, maxBody)
			}
			err = serve(w, r)
		}
		if err != nil {
			g.fail(w.(*reply), r, err)
		}
	})
}

// ShowProblems has a browser that asks for a page told each problem by show, which sends nothing if it fails.
func (g *Guard) ShowProblems(show func(http.ResponseWriter, *http.Request, *Problem) error) {
	g.asPage = show
}

func wantsPage(r *http.Request) bool {
	return strings.HasPrefix(r.Header.Get("Accept"), "text/html") && r.Header["Authorization"] == nil
}

// ServeHTTP implements http.Handler.
func (g *Guard) ServeHTTP(inner http.ResponseWriter, r *http.Request) {
	w := &reply{ResponseWriter: inner, fixed: [3]string{audit.NewTraceID(), "no-store", "nosniff"}}
	header := w.Header()
	header[TraceHeader], header["Cache-Control"], header["X-Content-Type-Options"] = w.fixed[0:1:1], w.fixed[1:2:2], w.fixed[2:3:3]
	defer g.served(w, r, time.Now())

	switch preflight, err := g.site.Load().admit(header, r); {
	case err != nil:
		g.fail(w, r, err)
	case preflight:
		w.WriteHeader(http.StatusNoContent)
	default:
		g.mux.ServeHTTP(w, r)
	}
}

func (g *Guard) served(w *reply, r *http.Request, began time.Time) {
	route, took := r.Pattern, time.Since(began)
	if w.status == 0 {
		w.status = http.StatusOK
	}
	if route == anything || w.status/100 == 3 { // The pattern of ServeMux's own redirects can be the client's path.
		route = ""
	}
	g.log.add(began, w.fixed[0], trace.Of(r.Header).Parent, route, w.status, w.size, took)
	if g.options.Observe != nil {
		g.options.Observe(route, w.status, took)
	}
}

func (g *Guard) noRoute(w http.ResponseWriter, r *http.Request) error {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if _, pattern := g.mux.Handler(&http.Request{Method: method, Host: r.Host, URL: r.URL}); pattern != anything {
			allowed = append(allowed, method)
		}
	}
	if allowed == nil {
		return Refuse(http.StatusNotFound, "there is no such route")
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	return Refuse(http.StatusMethodNotAllowed, "this route takes %s", strings.Join(allowed, " or "))
}

// strangerRate is how often one address may fail to sign in before it is told to slow down.
const (
	strangerRate  = 10
	strangerBurst = 100
)

func (g *Guard) fail(w *reply, r *http.Request, err error) {
	problem := asProblem(err)
	if problem == nil {
		problem = Refuse(http.StatusInternalServerError, "porta could not do it; its operator can find why by the trace id")
		if !errors.Is(err, r.Context().Err()) {
			g.options.Fault(fmt.Errorf("trace %s: %w", w.fixed[0], err))
		}
	}
	if w.status != 0 {
		panic(http.ErrAbortHandler) // A reply that broke must not look complete.
	}
	if problem.Status == http.StatusUnauthorized {
		rate := config.Rate{Count: strangerRate, Per: config.Span(time.Second)}
		if wait := g.strangers.Take(g.Client(r).String(), rate, strangerBurst); wait > 0 {
			problem = TooSoon(wait, "too many requests with no valid token have come from this address")
		}
	}
	problem.head(w)
	if g.asPage == nil || !wantsPage(r) || g.asPage(w, r, problem) != nil {
		problem.write(w)
	}
}
