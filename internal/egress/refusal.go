package egress

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"porta/internal/hint"
	"porta/internal/meter"
	"porta/internal/render"
	"porta/internal/route"
)

// maxQuoted is how much of the agent's text a refusal repeats.
const maxQuoted = 300

// A Refusal is something that a run tried and did not get. As the Refused
// callback gets it, its text is short and safe for a terminal.
type Refusal struct {
	What   string // the method and URL, without the query
	Reason string
	// Line is the line of porta.toml that would allow it, if there is one.
	Line string
	// Host is the destination, as porta.toml would name it.
	Host string
	// Unlisted says that `porta allow` with Host would allow it.
	Unlisted bool

	status int // 403 if not set
	cause  error
	quiet  bool
	final  bool // a model's client should show it and stop, not retry
}

func refuse(format string, args ...any) *Refusal {
	return &Refusal{Reason: fmt.Sprintf(format, args...)}
}

func unlistedHost(addr route.Addr) *Refusal {
	return refuse("porta.toml does not list %s", addr.Host()).allowedByHost(addr)
}

func (r *Refusal) Error() string { return r.Reason }

func (r *Refusal) Unwrap() error { return r.cause }

// Status returns the HTTP status and the type of error in which a client of the dialect, if any, is told of the refusal.
func (r *Refusal) Status(dialect meter.Dialect) (status int, errorType string) {
	if r.final && dialect != "" {
		return dialect.Stop()
	}
	return cmp.Or(r.status, http.StatusForbidden), "api_error"
}

func (r *Refusal) allowedBy(table, key, entry string) *Refusal {
	r.Line = fmt.Sprintf("[%s] %s = [%q]", table, key, entry)
	return r
}

// allowedByAPI names an entry to add to an API's table. A preset has no table,
// so for one it gives a whole table, if its credential can be named.
func (r *Refusal) allowedByAPI(s *service, key, entry string) *Refusal {
	if s.Configured {
		return r.allowedBy("apis."+s.Name, key, entry)
	}
	name, table := "extra", fmt.Sprintf("url = %q", s.URL)
	if s.Credential != nil {
		if _, isLogin := s.Credential.(Login); isLogin || len(s.Env) == 0 {
			return r
		}
		table += fmt.Sprintf(", secret = { env = %q }", s.Env[0])
	}
	entries := map[string][]string{key: {strconv.Quote(entry)}}
	if s.Meter != "" { // such a table replaces the preset
		name, table = "model", fmt.Sprintf("%s, meter = %q", table, s.Meter)
		for _, rule := range s.Allow {
			entries["allow"] = append(entries["allow"], strconv.Quote(rule.String()))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		table += fmt.Sprintf(", %s = [%s]", key, strings.Join(entries[key], ", "))
	}
	r.Line = fmt.Sprintf("[apis] %s = { %s }", name, table)
	return r
}

func (r *Refusal) allowedByHost(addr route.Addr) *Refusal {
	r.Host, r.Unlisted = addr.Host().String(), true
	return r.allowedBy("network", "read", r.Host)
}

func (r *Refusal) withStatus(status int) *Refusal {
	r.status = status
	return r
}

func (r *Refusal) asFinal() *Refusal {
	r.final = true
	return r
}

func clip(text string) string { return render.Excerpt(text, maxQuoted) }

// explain words an error for the agent, and tells the owner if it is a refusal.
func (p *Proxy) explain(err error, what string, to route.Addr) (status int, message string) {
	found, refused := errors.AsType[*Refusal](err)
	if !refused {
		return http.StatusBadGateway, fmt.Sprintf("porta could not complete %s: %s", clip(what), clip(p.secrets.Scrub(err.Error())))
	}
	r := *found
	r.What, r.Reason, r.Line = clip(what), clip(r.Reason), render.Line(r.Line)
	if len(r.Line) > 3*maxQuoted { // part of a line is of no use
		r.Line = ""
	}
	if r.Host == "" && to.Name != "" {
		r.Host = to.Host().String()
	}
	if !r.quiet {
		p.run.Refused(&r)
	}
	message = fmt.Sprintf("porta refused %s: %s.", r.What, r.Reason)
	if r.Line != "" {
		message += " Only the owner can allow it, with this in porta.toml: " + r.Line
	}
	return cmp.Or(r.status, http.StatusForbidden), message
}

func (x *exchange) fail(err error) {
	status, message := x.explain(err, x.describe(), x.origin.Addr)
	errorType := "api_error"
	if r, ok := errors.AsType[*Refusal](err); ok && r.final {
		status, errorType = r.Status(x.service.Meter)
	}
	x.writeError(status, errorType, message)
}

func (x *exchange) describe() string {
	if x.origin.Name == "" {
		return x.r.Method + " " + x.r.Host + x.r.URL.EscapedPath()
	}
	return x.r.Method + " " + x.origin.url().String() + x.r.URL.EscapedPath()
}

// writeError answers in the shape that the destination's clients show to their user.
func (x *exchange) writeError(status int, errorType, message string) {
	type detail struct {
		Type    string `json:"type"`
		Message string `json:"message"`
	}
	var body []byte
	switch {
	case x.service == nil:
		http.Error(x.w, message, status)
		return
	case x.service.Meter != "":
		body, _ = json.Marshal(struct {
			Type  string `json:"type"`
			Error detail `json:"error"`
		}{"error", detail{errorType, message}})
	default:
		body, _ = json.Marshal(map[string]string{"message": message, "error": message})
	}
	x.w.Header().Set("Content-Type", "application/json")
	x.w.WriteHeader(status)
	fmt.Fprintf(x.w, "%s\n", body)
}

func withHint(err error) string {
	if next := hint.Of(err); next != "" {
		return fmt.Sprintf("%v (%s)", err, next)
	}
	return err.Error()
}
