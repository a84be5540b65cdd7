// Package mirror is a private package registry for tests. It speaks enough of
// each tool's protocol to serve real clients, and serves none without its token.
package mirror

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"

	"porta/test/model"
)

// Token is what the mirror asks for: bare, as a bearer token, or as a Basic password.
const Token = "mirror-token-of-the-owner"

// A Mirror serves the packages that are added to it, until the test ends.
type Mirror struct {
	URL string
	// Env is what a program outside the walls needs in order to reach it.
	Env []string

	tb        testing.TB
	mu        sync.Mutex
	files     map[string][]byte
	served    map[string]int
	published [][]byte
}

// OnLoopback returns a mirror at an http address of this machine.
func OnLoopback(tb testing.TB) *Mirror {
	tb.Helper()
	m := newMirror(tb)
	server := httptest.NewServer(m)
	tb.Cleanup(server.Close)
	m.URL = server.URL
	return m
}

// OverTLS returns a mirror at an https address, behind the owner's upstream proxy.
func OverTLS(tb testing.TB) *Mirror {
	tb.Helper()
	m, internet := newMirror(tb), model.NewInternet(tb)
	internet.Hosts.Handle("mirror.example.com/", m)
	m.URL, m.Env = "https://mirror.example.com", internet.Env
	return m
}

func newMirror(tb testing.TB) *Mirror {
	tb.Helper()
	return &Mirror{tb: tb, files: map[string][]byte{}, served: map[string]int{}}
}

// Put serves content at path.
func (m *Mirror) Put(path string, content []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.files[path] = content
}

// Served counts the downloads of path.
func (m *Mirror) Served(path string) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.served[path]
}

// Published returns the body of each PUT so far.
func (m *Mirror) Published() [][]byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.published
}

func (m *Mirror) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if _, password, _ := r.BasicAuth(); password != Token && strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ") != Token {
		w.Header().Set("WWW-Authenticate", `Basic realm="mirror"`)
		http.Error(w, "no token", http.StatusUnauthorized)
		return
	}
	body, _ := io.ReadAll(r.Body)
	m.mu.Lock()
	content, found := m.files[r.URL.Path]
	switch r.Method {
	case http.MethodPut:
		m.published, content, found = append(m.published, body), []byte(`{"ok":true}`), true
	case http.MethodGet:
		m.served[r.URL.Path]++
	}
	m.mu.Unlock()
	if !found {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Cache-Control", "max-age=86400")
	w.Header().Set("Content-Length", strconv.Itoa(len(content)))
	_, _ = w.Write(content)
}
