package egress

import (
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"porta/internal/meter"
	"porta/internal/secrets"
)

// endToEnd returns a copy of header without what concerns one connection only.
func endToEnd(header http.Header) http.Header {
	header = header.Clone()
	for _, listed := range header["Connection"] {
		for name := range strings.SplitSeq(listed, ",") {
			header.Del(strings.TrimSpace(name))
		}
	}
	for _, name := range []string{
		"Connection", "Proxy-Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization",
		"Te", "Trailer", "Transfer-Encoding", "Upgrade", "Http2-Settings", "Expect", "Alt-Svc",
	} {
		delete(header, name)
	}
	return header
}

// newRequest returns a request with no body. The path is sent as it is given, escapes included.
func newRequest(method string, to origin, escapedPath, query string, header http.Header) *http.Request {
	u := to.url()
	u.Path, _ = url.PathUnescape(escapedPath) // it has been parsed before
	u.RawPath, u.RawQuery = escapedPath, query
	if _, ok := header["User-Agent"]; !ok {
		header.Set("User-Agent", "") // none, and not Go's
	}
	return &http.Request{Method: method, URL: u, Header: header}
}

// anonymousHeader returns the request's header without any credential.
func (x *exchange) anonymousHeader() http.Header {
	header := x.r.Header.Clone()
	maps.DeleteFunc(header, func(name string, _ []string) bool {
		return secrets.IsHeader(name) || x.service != nil && x.service.takes(name)
	})
	return header
}

func (x *exchange) outgoing(escapedPath string) *http.Request {
	return newRequest(x.r.Method, x.origin, escapedPath, x.r.URL.RawQuery, x.anonymousHeader()).WithContext(x.r.Context())
}

// forwardOpen sends a plain HTTP request to an open host, as it is.
func (x *exchange) forwardOpen() error {
	out := newRequest(x.r.Method, x.origin, x.r.URL.EscapedPath(), x.r.URL.RawQuery, x.r.Header).WithContext(x.r.Context())
	if err := x.streamBody(out, x.r.Body); err != nil {
		return err
	}
	return x.forward(out, nil)
}

// forwardAllowed sends a request that an API allows.
func (x *exchange) forwardAllowed() error {
	out := x.outgoing(x.path.String())
	size, watched := x.r.ContentLength, mayOverride(x.r)
	switch {
	case x.service.Meter != "" && (size != 0 || x.r.Method == http.MethodPost):
		return x.forwardMetered(out)
	case size == 0:
	case 0 < size && size <= smallBody && encodingOf(x.r.Header) == "", watched && encodingOf(x.r.Header) != "":
		body, err := x.readJudgedBody()
		if err != nil {
			return err
		}
		setBody(out, body)
	default:
		body := io.Reader(x.r.Body)
		if watched {
			body = &overrideWatch{body: body}
		}
		if err := x.streamBody(out, body); err != nil {
			return err
		}
	}
	return x.forward(out, nil)
}

// forwardMetered sends a request to a model, if it asks for nothing hosted and the budget admits it.
func (x *exchange) forwardMetered(out *http.Request) error {
	body, err := x.readBody()
	if err != nil {
		return err
	}
	var request meter.Request
	if len(body) > 0 {
		request, err = meter.Inspect(body, x.service.Hosted)
	}
	if hosted, ok := errors.AsType[*meter.HostedError](err); ok {
		return refuse("%v", err).asFinal().allowedByAPI(x.service, "hosted", hosted.Name)
	} else if err != nil {
		return refuse("%v", err).asFinal()
	}
	setBody(out, body)
	out.Header.Set("Content-Type", "application/json") // so the provider reads it as it was judged
	out.Header.Set("Accept-Encoding", "identity")
	if x.is("POST /**/count_tokens") || x.is("POST /**/input_tokens") {
		return x.forward(out, nil)
	}
	metered, err := x.run.Meter.Admit(x.r.Context(), request)
	if errors.Is(err, meter.ErrExhausted) {
		return &Refusal{Reason: err.Error(), cause: err, quiet: true, final: true} // the run names its ceiling itself
	} else if err != nil {
		return err
	}
	defer metered.Close()

	var connected atomic.Bool
	err = x.forward(notingConnection(out, &connected), metered)
	if !connected.Load() {
		metered.Unsent()
	}
	return err
}

// notingConnection has connected set once any part of the request may have left.
func notingConnection(r *http.Request, connected *atomic.Bool) *http.Request {
	return r.WithContext(httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}))
}

// forward sends out and relays the reply. metered is nil unless the reply is to be counted.
func (x *exchange) forward(out *http.Request, metered *meter.Exchange) error {
	if x.run.leaving != nil {
		if err := x.run.leaving(); err != nil {
			return err
		}
	}
	// A host that has been given a secret could give it back.
	guarded := metered != nil ||
		slices.ContainsFunc(x.servicesAt(x.origin.Addr), func(s *service) bool { return s.Credential != nil })
	if guarded {
		askForReadable(out.Header)
	}
	reply, err := x.roundTrip(out)
	if err != nil {
		return err
	}
	defer reply.Body.Close()

	header, body := endToEnd(reply.Header), io.NopCloser(reply.Body)
	var known *secrets.Known
	if guarded {
		if body, err = x.readable(reply, header); err != nil {
			return err
		}
		known = &x.secrets
	}
	defer body.Close()
	if len(x.carriers) > 0 && len(x.service.Withheld) > 0 && reply.StatusCode == http.StatusOK && reply.Body != http.NoBody {
		if body, err = withhold(body, x.service.Withheld); err != nil {
			return err
		}
		header.Del("Content-Length")
	}
	if !x.isOpen(x.origin.Addr) {
		header.Del("Set-Cookie") // a session is a credential
	}
	if metered != nil {
		header.Del("Content-Length") // so the reply ends only when porta ends it
	}
	if x.relay(reply.StatusCode, header, body, known, metered) != nil {
		panic(http.ErrAbortHandler) // a reply that broke must not look complete
	}
	return nil
}

// roundTrip sends out with the real credential, and once more if a login turns out to be stale.
func (x *exchange) roundTrip(out *http.Request) (*http.Response, error) {
	if len(x.carriers) == 0 {
		return x.transport.RoundTrip(out)
	}
	send := func(secret string, err error) (*http.Response, error) {
		if err != nil {
			return nil, refuse("the credential of the API %s cannot be used: %s", x.service.Name, x.secrets.Scrub(withHint(err))).asFinal()
		}
		x.sign(out.Header, x.carriers, secret)
		return x.transport.RoundTrip(out)
	}
	secret, err := x.service.Credential.Secret(out.Context())
	reply, err := send(secret, err)
	login, renewable := x.service.Credential.(Login)
	if err != nil || reply.StatusCode != http.StatusUnauthorized || !renewable || out.Body != nil && out.GetBody == nil {
		return reply, err
	}
	reply.Body.Close()
	if out = out.Clone(out.Context()); out.GetBody != nil {
		out.Body, _ = out.GetBody() // from memory
	}
	return send(login.Renew(out.Context(), secret))
}
