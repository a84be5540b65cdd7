package upstream

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"porta/internal/express"
)

// carrier takes requests to one URL. It sends none twice, and follows no redirect, so a credential goes nowhere else.
type carrier interface {
	// carry returns an unsent error if no byte of the request has left. It keeps nothing of body.
	carry(ctx context.Context, method string, header http.Header, body []byte) (*http.Response, error)
	closeIdle()
}

const (
	// idleTimeout is less than any common server's, so that none closes a connection as a call is sent on it.
	idleTimeout    = 1500 * time.Millisecond
	maxIdle        = 256
	maxHeaderBytes = 64 << 10
)

func newCarrier(u *url.URL) carrier {
	if proxy, err := http.ProxyFromEnvironment(&http.Request{URL: u}); express.CanAsk && u.Scheme == "http" && proxy == nil && err == nil {
		return newDirect(u)
	}
	return standard{u, &http.Transport{
		Proxy: http.ProxyFromEnvironment, DisableCompression: true, ForceAttemptHTTP2: true, TLSHandshakeTimeout: urlPatience,
		MaxIdleConnsPerHost: maxIdle, IdleConnTimeout: idleTimeout, MaxResponseHeaderBytes: maxHeaderBytes,
	}}
}

// standard is the carrier for TLS and proxies.
type standard struct {
	url       *url.URL
	transport *http.Transport
}

func (s standard) carry(ctx context.Context, method string, header http.Header, body []byte) (*http.Response, error) {
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request := &http.Request{Method: method, URL: s.url, Header: header, ContentLength: int64(len(body))}
	if body != nil {
		request.Body = io.NopCloser(bytes.NewReader(bytes.Clone(body))) // The transport may read on after it has answered.
	}
	response, err := s.transport.RoundTrip(request.WithContext(ctx))
	if err != nil && !connected.Load() {
		return nil, unsent{err}
	}
	return response, err
}

func (s standard) closeIdle() { s.transport.CloseIdleConnections() }
