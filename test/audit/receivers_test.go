package audit

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"porta/internal/audit"
	"porta/test/rig"
)

// delivery is one attempt that a receiver saw.
type delivery struct {
	header http.Header
	body   string
	status int
}

type received struct {
	mu  sync.Mutex
	all []delivery
}

func (r *received) add(d delivery) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.all = append(r.all, d)
}

func (r *received) attempts() []delivery {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.all)
}

func (r *received) accepted() []delivery {
	return slices.DeleteFunc(r.attempts(), func(d delivery) bool { return d.status != http.StatusOK })
}

// silent is the status of a webhook that never answers.
const silent = 0

type webhook struct {
	received
	url    string
	status atomic.Int64
}

func newWebhook(w *rig.World) *webhook {
	h := new(webhook)
	h.status.Store(http.StatusOK)
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		status := int(h.status.Load())
		h.add(delivery{r.Header, string(body), status})
		if status == silent {
			<-r.Context().Done()
			return
		}
		reply.Header().Set("Location", "/elsewhere")
		reply.WriteHeader(status)
	}))
	w.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	h.url = server.URL + "/hooks/private-path"
	return h
}

func (h *webhook) table(topics ...string) string {
	return fmt.Sprintf("\n[[notify]]\non = [\"%s\"]\nwebhook = %q\n", strings.Join(topics, `", "`), h.url)
}

// notices waits for n notices, and returns those that were accepted.
func (h *webhook) notices(w *rig.World, n int) (notices []audit.Notice) {
	w.Helper()
	w.Eventually(fmt.Sprint(n, " notices arrive"), func() bool { return len(h.accepted()) >= n })
	for _, d := range h.accepted() {
		var notice audit.Notice
		w.Must(json.Unmarshal([]byte(d.body), &notice))
		notices = append(notices, notice)
	}
	return notices
}

// mailServer takes mail from the user porta with the password "sesame", and speaks no TLS.
type mailServer struct {
	received
	port int
}

func newMailServer(w *rig.World) *mailServer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	w.Must(err)
	m := &mailServer{port: listener.Addr().(*net.TCPAddr).Port}
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return &mailSession{server: m}, nil }))
	server.AllowInsecureAuth = true
	go func() { _ = server.Serve(listener) }()
	w.Cleanup(func() { _ = server.Close() })
	return m
}

type mailSession struct {
	server   *mailServer
	signedIn bool
}

func (*mailSession) AuthMechanisms() []string             { return []string{sasl.Plain} }
func (*mailSession) Mail(string, *smtp.MailOptions) error { return nil }
func (*mailSession) Rcpt(string, *smtp.RcptOptions) error { return nil }
func (*mailSession) Reset()                               {}
func (*mailSession) Logout() error                        { return nil }

func (s *mailSession) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		s.signedIn = user == "porta" && password == "sesame"
		return nil
	}), nil
}

func (s *mailSession) Data(letter io.Reader) error {
	if !s.signedIn {
		return smtp.ErrAuthRequired
	}
	body, err := io.ReadAll(letter)
	s.server.add(delivery{body: string(body), status: http.StatusOK})
	return err
}
