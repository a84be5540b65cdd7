package egress

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"porta/internal/route"
)

// Limits on sending a Write.
const (
	sendTimeout = 10 * time.Minute
	maxReply    = 4 << 20
)

// A Write is a request that waits for approval, whole but for its credential.
type Write struct {
	API      string      `json:"api"`
	Method   string      `json:"method"`
	Origin   string      `json:"origin"`
	Path     string      `json:"path"`
	Query    string      `json:"query,omitempty"`
	Header   http.Header `json:"headers,omitempty"`
	Carriers []Carrier   `json:"credential,omitempty"`
	Body     []byte      `json:"-"`
}

// URL returns where the Write goes.
func (w Write) URL() string {
	if w.Query == "" {
		return w.Origin + w.Path
	}
	return w.Origin + w.Path + "?" + w.Query
}

// ask puts the request at the door, unless its API finds that it only reads.
func (x *exchange) ask() error {
	body, err := x.readJudgedBody()
	if err != nil {
		return err
	}
	s, header := x.service, x.anonymousHeader()
	// What differs between two tries at the same thing would make them two requests.
	for _, name := range []string{"Content-Length", "Content-Encoding", "Accept-Encoding", "Npm-Session", "Traceparent", "Tracestate", "X-Request-Id"} {
		delete(header, name)
	}
	if s.Screen != nil {
		reads, err := s.Screen(&Request{x.r.Method, x.path, x.r.URL.RawQuery, header, body})
		if err != nil {
			return refuse("%v", err)
		}
		if reads && x.r.Method != http.MethodDelete {
			out := x.outgoing(x.path.String())
			setBody(out, body)
			return x.forward(out, nil)
		}
	}
	if len(x.carriers) == 0 && s.Credential != nil {
		x.carriers = []Carrier{s.ownCarrier()}
	}
	id, err := x.run.Hold(x.r.Context(), Write{
		API: s.Name, Method: x.r.Method, Origin: s.origin.url().String(), Path: x.path.String(), Query: x.r.URL.RawQuery,
		Header: header, Carriers: x.carriers, Body: body,
	})
	if err != nil {
		return &Refusal{Reason: withHint(err), quiet: true} // the door keeps its own record
	}
	// Clients take 428 for an error, and neither retry nor ask for a password.
	x.w.Header().Set("Porta-Request", id)
	x.writeError(http.StatusPreconditionRequired, "invalid_request_error", fmt.Sprintf(
		"queued, not done: porta holds this as request %s until the owner approves it. Do not send it again; `porta wait %[1]s` gives the reply.", id))
	return nil
}

// A Held is a Write together with the API that asks for it.
type Held struct {
	Write
	API     *API
	Rule    route.Rule // the one of API.Ask that it matches
	Request *Request

	network *Network
	service *service
}

// Find returns the Write as this Network would hold it, and fails if no API asks for it.
func (n *Network) Find(w Write) (*Held, error) {
	path, err := route.ParsePath(w.Path)
	if err != nil {
		return nil, err
	}
	for _, s := range n.services {
		verdict, rule := s.judge(w.Method, path)
		if verdict != asked || s.Name != w.API || s.origin.url().String() != w.Origin || path.String() != w.Path {
			continue
		}
		for _, carrier := range w.Carriers {
			if s.Credential == nil || !s.takes(carrier.Header) {
				return nil, fmt.Errorf("the API %s takes no credential in %s", s.Name, carrier.Header)
			}
		}
		return &Held{w, &s.API, rule, &Request{w.Method, path, w.Query, w.Header, w.Body}, n, s}, nil
	}
	return nil, fmt.Errorf("no API named %s asks for %s %s", w.API, w.Method, w.Origin+w.Path)
}

// ErrLost says that a Write may have been received, and no answer came.
var ErrLost = errors.New("the connection was lost before an answer came")

// A Reply is the answer to a Write, scrubbed.
type Reply struct {
	Status int
	Body   []byte
	// Cut says why the body is not whole, if it is not.
	Cut error
}

// Send sends the Write with the real credential, once: the connection is new,
// so the transport has no ground to retry, and no redirect is followed. After
// any error but ErrLost, nothing was sent.
func (h *Held) Send(ctx context.Context) (Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	return h.network.send(ctx, h.network.oneShot(), h.service, h.Write)
}

func (n *Network) oneShot() transport {
	t := n.newTransport()
	t.DisableKeepAlives = true
	return t
}

func (n *Network) send(ctx context.Context, transport transport, s *service, w Write) (Reply, error) {
	header := make(http.Header)
	maps.Copy(header, w.Header)
	out := newRequest(w.Method, s.origin, w.Path, w.Query, header).WithContext(ctx)
	setBody(out, w.Body)
	askForReadable(out.Header)
	if s.Credential != nil {
		secret, err := s.Credential.Secret(ctx)
		if err != nil {
			return Reply{}, err
		}
		n.sign(out.Header, w.Carriers, secret)
	}

	var connected atomic.Bool
	reply, err := transport.RoundTrip(notingConnection(out, &connected))
	if err != nil {
		cause := errors.New(n.secrets.Scrub(unaddressed(err)))
		if connected.Load() {
			return Reply{}, fmt.Errorf("%w: %w", ErrLost, cause)
		}
		return Reply{}, fmt.Errorf("nothing was sent: %w", cause)
	}
	defer reply.Body.Close()
	body, err := n.readReply(reply)
	if err != nil {
		err = errors.New(n.secrets.Scrub(unaddressed(err)))
	}
	return Reply{reply.StatusCode, body, err}, nil
}

// unaddressed words a fault of the network without the addresses in it: an agent, or its customer, reads it.
func unaddressed(err error) string {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok && lookup.IsNotFound {
		return "its name does not exist"
	} else if ok {
		return "its name could not be looked up"
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	return err.Error()
}

func (n *Network) readReply(reply *http.Response) ([]byte, error) {
	plain, err := n.readable(reply, nil)
	if err != nil {
		return nil, err
	}
	defer plain.Close()
	var body bytes.Buffer
	err = n.secrets.Copy(&body, http.MaxBytesReader(nil, plain, maxReply), make([]byte, smallBuffer))
	if _, long := errors.AsType[*http.MaxBytesError](err); long {
		err = fmt.Errorf("it is longer than %d MiB", maxReply>>20)
	}
	return body.Bytes(), err
}
