package gateway

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"porta/internal/door"
	"porta/internal/front"
	"porta/internal/httpguard"
	"porta/internal/token"
)

const metricsType = "text/plain; version=0.0.4"

func (g *gateway) metricsRoutes() []route {
	return []route{{
		pattern: "GET /metrics", name: "getMetrics", roles: []token.Role{token.Staff}, mediaType: metricsType,
		summary: "This process's counters, for Prometheus.", urgent: true, serve: g.serveMetrics,
	}}
}

// latencyBounds are the upper bounds of the histogram's buckets, in seconds.
var latencyBounds = [...]float64{0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10}

// metrics has no label whose values a client can choose.
type metrics struct {
	mu      sync.Mutex
	replies map[replyLabels]int64
	latency map[string]histogram // By route.
	calls   map[callLabels]int64
}

type replyLabels struct {
	route  string
	status int
}

type callLabels struct{ tool, state, rule string }

type histogram struct {
	within [len(latencyBounds)]int64
	count  int64
	sum    float64
}

func newMetrics() *metrics {
	return &metrics{replies: map[replyLabels]int64{}, latency: map[string]histogram{}, calls: map[callLabels]int64{}}
}

func (m *metrics) served(route string, status int, took time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.replies[replyLabels{route, status}]++
	h, seconds := m.latency[route], took.Seconds()
	h.count, h.sum = h.count+1, h.sum+seconds
	for i, bound := range latencyBounds {
		if seconds <= bound {
			h.within[i]++
		}
	}
	m.latency[route] = h
}

func (m *metrics) called(tool string, o front.Outcome) {
	labels := callLabels{tool, "refused", "error"}
	if o.Request != nil {
		labels.state, labels.rule = string(o.Request.State), ""
	} else if refusal, ok := errors.AsType[*door.Refusal](o.Err); ok {
		labels.rule = refusal.Rule
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.calls[labels]++
}

// exposition is Prometheus's text format.
type exposition []byte

func (e *exposition) family(name, kind, help string) {
	*e = fmt.Appendf(*e, "# HELP porta_%s %s\n# TYPE porta_%[1]s %[3]s\n", name, help, kind)
}

func (e *exposition) sample(format string, args ...any) {
	*e = fmt.Appendf(*e, "porta_"+format+"\n", args...)
}

// single is a family of one sample, under its whole name.
func (e *exposition) single(name, kind, help string, value int64) {
	*e = fmt.Appendf(*e, "# HELP %s %s\n# TYPE %[1]s %[3]s\n%[1]s %[4]d\n", name, help, kind, value)
}

func (m *metrics) expose(e *exposition) {
	m.mu.Lock()
	defer m.mu.Unlock()
	e.family("calls_total", "counter", "Tool calls, by their state when answered and the rule that refused them.")
	for labels, n := range m.calls {
		e.sample("calls_total{tool=%q,state=%q,rule=%q} %d", labels.tool, labels.state, labels.rule, n)
	}
	e.family("http_requests_total", "counter", "HTTP requests.")
	for labels, n := range m.replies {
		e.sample(`http_requests_total{route=%q,status="%d"} %d`, labels.route, labels.status, n)
	}
	e.family("http_request_duration_seconds", "histogram", "Time to the end of the reply.")
	for _, route := range slices.Sorted(maps.Keys(m.latency)) {
		h := m.latency[route]
		for i, bound := range latencyBounds {
			e.sample(`http_request_duration_seconds_bucket{route=%q,le="%g"} %d`, route, bound, h.within[i])
		}
		e.sample(`http_request_duration_seconds_bucket{route=%q,le="+Inf"} %d`, route, h.count)
		e.sample("http_request_duration_seconds_sum{route=%q} %g", route, h.sum)
		e.sample("http_request_duration_seconds_count{route=%q} %d", route, h.count)
	}
}

func (g *gateway) serveMetrics(x *exchange) error {
	var e exposition
	g.metrics.expose(&e)
	g.exposeDatabase(x.ctx, &e)
	e.single("porta_config_untrusted", "gauge", "1 while porta.toml awaits trust, and calls are refused.", oneIf(g.configs.examined.Load().paused()))
	e.single("porta_ready", "gauge", "1 while /readyz says so.", oneIf(g.checkReady() == nil))
	e.single("porta_load_bytes", "gauge", "What the requests in hand count as. At 256 MiB more are refused.", g.requests.total.Load())
	exposeProcess(&e)
	httpguard.Write(x.w, http.StatusOK, metricsType, e)
	return nil
}

// exposeDatabase leaves out what a failing database cannot tell, since that is when the rest matters most.
func (g *gateway) exposeDatabase(ctx context.Context, e *exposition) {
	ctx, stop := context.WithTimeout(ctx, soundFor)
	defer stop()
	if open, err := g.db.OpenConversations(ctx); err == nil {
		e.single("porta_conversations_open", "gauge", "Conversations in the database that have not ended.", open)
	}
	if waiting, err := g.db.WaitingRequests(ctx, g.scope()); err == nil {
		e.single("porta_requests_waiting", "gauge", "Requests that wait for a person.", waiting)
	}
	if g.db.Shared() {
		e.single("porta_database_statements_total", "counter", "Statements sent to PostgreSQL.", g.db.Statements())
	}
}

func oneIf(holds bool) int64 {
	if holds {
		return 1
	}
	return 0
}
