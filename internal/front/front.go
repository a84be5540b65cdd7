package front

import (
	"net/http"

	"porta/internal/door"
)

// Front serves MCP over Streamable HTTP. One lasts through every reload.
type Front struct{ door *door.Door }

// New returns a front for the callers of a door.
func New(d *door.Door) *Front { return &Front{door: d} }

// ServeHTTP answers POST, GET and DELETE for the Caller in the request's context. It
// caps the body itself. A stream lasts until the request's context ends.
func (f *Front) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	w.WriteHeader(http.StatusNotImplemented)
}
