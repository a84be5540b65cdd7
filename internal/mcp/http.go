package mcp

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"time"
)

const (
	writeTimeout = 30 * time.Second
	keepAlive    = 25 * time.Second // Proxies close a stream that is silent for long.
)

// ServeHTTP serves one HTTP request of service's client. Whoever calls it has
// checked Host, Origin and a bearer token, so a form on another site cannot reach it, whatever its Content-Type.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request, service Service) {
	out := &reply{w: w}
	x := &exchange{Server: s, service: service, session: session{r.Header.Get(HeaderSession)}, header: r.Header, send: out.event}
	switch {
	case len(x.session.id) > maxSessionID || x.preferences().ended:
		out.fail(http.StatusNotFound, Errorf(CodeInvalidRequest, "the session has ended; start another"))
	case r.Method == http.MethodPost:
		x.post(out, r)
	case r.Method == http.MethodGet && x.session.id != "":
		x.get(out, r)
	case r.Method == http.MethodDelete && x.session.id != "":
		x.prefer(func(p *preferences) {
			p.ended, p.uris = true, nil
			p.rewatch()
		})
		x.share(r.Context())
		w.WriteHeader(http.StatusNoContent)
	default:
		w.Header().Set("Allow", http.MethodPost)
		out.fail(http.StatusMethodNotAllowed, Errorf(CodeInvalidRequest, "send each message in a POST"))
	}
}

func (x *exchange) post(out *reply, r *http.Request) {
	body, err := ReadBody(r.Body, r.ContentLength, MaxRequest)
	if err != nil {
		status := http.StatusBadRequest
		if errors.As(err, new(TooLargeError)) || errors.As(err, new(*http.MaxBytesError)) {
			status = http.StatusRequestEntityTooLarge
		}
		out.fail(status, Errorf(CodeInvalidRequest, "%v", err))
		return
	}
	m, err := Parse(body)
	if err != nil {
		out.finish(http.StatusBadRequest, Response(m.ID, nil, err))
		return
	}
	if m.ID == nil || m.Method == "" {
		if x.hear(m) && x.session.id != "" {
			x.delegate(r.Context(), Errand{Message: body})
		}
		out.w.WriteHeader(http.StatusAccepted)
		return
	}
	request, err := x.read(m)
	if err != nil {
		out.finish(http.StatusBadRequest, Response(m.ID, nil, err))
		return
	}
	var response *Message
	if x.Peers != nil && request.resumes() && !x.hasParked(request) {
		response = x.delegate(r.Context(), Errand{Message: body})
	}
	if response == nil {
		result, err := x.answerPost(r.Context(), out, m, request)
		response = Response(m.ID, result, err)
	}
	out.finish(statusOf(request, response), response)
}

func (x *exchange) answerPost(ctx context.Context, out *reply, m *Message, r *Request) (Object, error) {
	if r.isHandshake() {
		result := x.initialize(r)
		out.w.Header().Set(HeaderSession, x.session.id)
		return result, nil
	}
	if len(r.Capabilities) > 0 {
		x.gone = ctx.Done()
	}
	if !r.Stateless { // In a session, hanging up is not cancelling.
		ctx = context.WithoutCancel(ctx)
	}
	ctx, end, err := x.begin(ctx, m.ID)
	if err != nil {
		return nil, err
	}
	defer end()
	if r.Method == "subscriptions/listen" {
		defer out.keepOpen()()
	}
	return x.answer(ctx, m.ID, r)
}

func statusOf(r *Request, response *Message) int {
	if response.Error == nil || !r.Stateless {
		return http.StatusOK
	}
	switch response.Error.Code {
	case CodeNoMethod:
		return http.StatusNotFound
	case CodeInvalidParams, CodeHeaderMismatch, CodeMissingCapability:
		return http.StatusBadRequest
	default:
		return http.StatusOK
	}
}

func (x *exchange) get(out *reply, r *http.Request) {
	ctx, end, err := x.begin(r.Context(), nil)
	if err != nil {
		out.fail(http.StatusTooManyRequests, err)
		return
	}
	defer end()
	defer out.keepOpen()()
	x.watch(ctx, out.comment)
}

// ReadBody reads a body of at most limit bytes, whose length is given, or -1.
func ReadBody(body io.Reader, length int64, limit int) (data []byte, err error) {
	const trustedLength = 256 << 10 // Beyond it, memory is spent only on bytes that have come.
	switch {
	case length > int64(limit):
		return nil, TooLargeError(limit)
	case length >= 0 && length <= trustedLength:
		data = make([]byte, length)
		_, err = io.ReadFull(body, data)
	default:
		if data, err = io.ReadAll(io.LimitReader(body, int64(limit)+1)); len(data) > limit {
			err = TooLargeError(limit)
		}
	}
	return bytes.TrimPrefix(data, []byte("\ufeff")), err
}
