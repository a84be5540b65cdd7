package upstream

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"porta/internal/clock"
	"porta/internal/mcp"
	"porta/internal/trace"
)

// remote is the link to a server on Streamable HTTP.
type remote struct {
	session *session
	carrier carrier
	header  http.Header            // What every request has.
	id      atomic.Pointer[string] // The server's for the session.
	// settled returns headers, which do not change after the handshake, and must not be changed.
	settled func() http.Header
}

func newRemote(ctx context.Context, s *session) (*remote, error) {
	secret, err := s.server.secret(ctx)
	if err != nil {
		return nil, err
	}
	r := &remote{
		session: s,
		header:  http.Header{"Accept": {"application/json, text/event-stream"}, "Content-Type": {"application/json"}, "User-Agent": {"porta"}},
		carrier: newCarrier(&s.server.table.URL.URL),
	}
	r.settled = sync.OnceValue(r.headers)
	if header := s.server.table.Header; header != "" {
		r.header.Set(header, secret)
	} else if secret != "" {
		r.header.Set("Authorization", "Bearer "+secret)
	}
	return r, s.server.pool.background(func() {
		<-s.life.Done()
		r.leave()
	})
}

// leave tells the server that it can forget the session.
func (r *remote) leave() {
	defer r.carrier.closeIdle()
	ctx, cancel := context.WithTimeout(context.Background(), retryAfter)
	defer cancel()
	if r.id.Load() != nil && r.session.server.pool.life.Err() != nil { // Else it already has.
		if response, err := r.do(ctx, http.MethodDelete, r.headers(), nil); err == nil {
			response.Body.Close()
		}
	}
}

// headers returns those of a request. The caller may change them.
func (r *remote) headers() http.Header {
	header := maps.Clone(r.header)
	if revision := r.session.revision; revision != "" {
		header[mcp.HeaderVersion] = []string{revision}
	}
	if id := r.id.Load(); id != nil {
		header[mcp.HeaderSession] = []string{*id}
	}
	return header
}

func (r *remote) headersFor(out outgoing) http.Header {
	if r.session.stateless() {
		header := r.headers()
		mcp.Mirror(header, out.Message, out.schema)
		return header
	}
	if out.Method == "initialize" {
		return r.headers()
	}
	return r.settled()
}

func (r *remote) do(ctx context.Context, method string, header http.Header, body []byte) (*http.Response, error) {
	response, err := r.carrier.carry(ctx, method, header, body)
	switch {
	case err != nil && errors.As(err, new(unsent)):
		return nil, unsent{fmt.Errorf("it cannot be reached: %w", rootOf(err))}
	case err != nil:
		return nil, fmt.Errorf("the connection broke: %w", rootOf(err))
	case response.StatusCode == http.StatusNotFound && header[mcp.HeaderSession] != nil && method == http.MethodPost:
		response.Body.Close()
		r.session.close()
		return nil, errSessionGone
	}
	return response, nil
}

// rootOf leaves out the addresses that an error of the network names: the agent reads it.
func rootOf(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

func (r *remote) send(ctx context.Context, m *mcp.Message) error {
	response, err := r.do(ctx, http.MethodPost, r.headers(), m.Encode())
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func (r *remote) exchange(ctx context.Context, out outgoing, hear func(*mcp.Message)) (*mcp.Message, error) {
	var (
		response *http.Response
		err      error
	)
	header := r.headersFor(out)
	if traced := trace.From(ctx); traced.Parent != "" {
		header = maps.Clone(header)
		traced.AddTo(header)
	}
	out.WithEncoded(func(body []byte) { response, err = r.do(ctx, http.MethodPost, header, body) }) //nolint:bodyclose // It is, below.
	if err != nil {
		return nil, err
	}
	if id := response.Header.Get(mcp.HeaderSession); id != "" && out.Method == "initialize" {
		r.id.Store(&id)
	}
	if isStream(response) {
		return r.follow(ctx, response, out.ID, hear)
	}
	defer response.Body.Close()
	body, err := mcp.ReadBody(response.Body, response.ContentLength, mcp.MaxResponse)
	if err != nil {
		return nil, fmt.Errorf("its answer could not be read: %w", rootOf(err))
	}
	m, err := r.session.parse(body)
	switch status := response.StatusCode; {
	case err == nil && m.Method == "" && bytes.Equal(m.ID, out.ID) && status < http.StatusInternalServerError:
		return m, nil
	case status >= http.StatusInternalServerError:
		return nil, fmt.Errorf("it answered with the HTTP status %d", status)
	case status == http.StatusBadRequest && r.id.Load() != nil || status == http.StatusUnauthorized:
		// Many servers say so of a session that they have forgotten, and a credential may have been renewed.
		r.session.close()
		return nil, unsent{fmt.Errorf("%w, with the HTTP status %d", errSessionGone, status)}
	case status >= http.StatusMultipleChoices:
		return nil, unsent{fmt.Errorf("it answered with the HTTP status %d", status)}
	case err == nil:
		err = errors.New("it answered another request")
	}
	return nil, err
}

func isStream(response *http.Response) bool {
	return response.StatusCode == http.StatusOK && strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream")
}

// follow reads a request's stream as far as its response, and takes it up again where the server says that it can.
func (r *remote) follow(ctx context.Context, response *http.Response, id []byte, hear func(*mcp.Message)) (*mcp.Message, error) {
	stream := events{retry: retryAfter}
	for {
		before := stream.lastID
		m, err := r.readStream(&stream, response.Body, id, hear)
		if m != nil {
			drain(response.Body)
			return m, nil
		}
		response.Body.Close()
		if !errors.Is(err, errStreamEnded) || stream.lastID == before || r.session.stateless() {
			return nil, err
		}
		if clock.Sleep(ctx, stream.retry) != nil {
			return nil, err
		}
		if response, _ = r.get(ctx, stream.lastID); response == nil {
			return nil, err
		}
	}
}

// drain reads to the end of a stream that has given its response, so that its connection can be used again.
func drain(body io.ReadCloser) {
	const patience = 5 * time.Millisecond // The end comes with the response, if the server means to end it.
	defer time.AfterFunc(patience, func() { body.Close() }).Stop()
	_, _ = io.CopyN(io.Discard, body, 4<<10)
	body.Close()
}

func (r *remote) readStream(stream *events, body io.Reader, id []byte, hear func(*mcp.Message)) (*mcp.Message, error) {
	for reader := bufio.NewReader(body); ; {
		data, err := stream.next(reader)
		if err != nil {
			return nil, err
		}
		switch m, err := r.session.parse(data); {
		case err != nil:
			return nil, err
		case m.Method != "":
			hear(m)
		case id != nil && bytes.Equal(m.ID, id):
			return m, nil
		default:
			return nil, errors.New("it answered another request")
		}
	}
}

func (r *remote) get(ctx context.Context, lastEvent string) (*http.Response, error) {
	header := r.headers()
	if lastEvent != "" {
		header.Set("Last-Event-ID", lastEvent)
	}
	response, err := r.do(ctx, http.MethodGet, header, nil)
	if err != nil || isStream(response) {
		return response, err
	}
	response.Body.Close()
	return nil, errNoStream
}

func (r *remote) listen(ctx context.Context) error {
	response, err := r.get(ctx, "")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = r.readStream(new(events), response.Body, nil, r.session.overhear)
	return err
}
