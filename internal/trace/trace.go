// Package trace carries W3C trace context from a caller to the servers that its call reaches.
// porta records no spans, so it passes the context on as it came, and starts none.
package trace

import (
	"context"
	"net/http"
	"strings"
)

// The names of the two parts, in MCP's _meta, and in HTTP as net/http spells them.
const (
	ParentKey = "traceparent"
	StateKey  = "tracestate"

	parentHeader = "Traceparent"
	stateHeader  = "Tracestate"
)

const (
	parentLength = len("00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01")
	maxState     = 512
)

// Context is a traceparent and its tracestate. The zero Context is none.
type Context struct{ Parent, State string }

// Parse keeps what is well formed. A later version of traceparent is read as the first.
func Parse(parent, state string) Context {
	if len(parent) > parentLength && parent[parentLength] == '-' && !strings.HasPrefix(parent, "00") {
		parent = parent[:parentLength]
	}
	if len(parent) != parentLength {
		return Context{}
	}
	fields := strings.Split(parent, "-")
	for i, digits := range []int{2, 32, 16, 2} {
		if i >= len(fields) || len(fields[i]) != digits || strings.Trim(fields[i], "0123456789abcdef") != "" {
			return Context{}
		}
	}
	if fields[0] == "ff" || strings.Trim(fields[1], "0") == "" || strings.Trim(fields[2], "0") == "" {
		return Context{}
	}
	if len(state) > maxState || strings.ContainsFunc(state, func(r rune) bool { return r < ' ' || r > '~' }) {
		state = ""
	}
	return Context{"00" + parent[2:], state}
}

// Of returns the context of an HTTP request.
func Of(header http.Header) Context {
	parents := header[parentHeader]
	if len(parents) != 1 {
		return Context{}
	}
	return Parse(parents[0], strings.Join(header[stateHeader], ","))
}

// AddTo adds the context, if there is one, to an HTTP request.
func (c Context) AddTo(header http.Header) {
	if c.Parent != "" {
		header.Set(parentHeader, c.Parent)
	}
	if c.State != "" {
		header.Set(stateHeader, c.State)
	}
}

type key struct{}

// With returns a context whose calls carry c, if there is one.
func With(ctx context.Context, c Context) context.Context {
	if c.Parent == "" {
		return ctx
	}
	return context.WithValue(ctx, key{}, c)
}

// From returns what With was given.
func From(ctx context.Context) Context {
	c, _ := ctx.Value(key{}).(Context)
	return c
}
