package model

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"
)

// An Internet plays any HTTPS host, by being the owner's upstream proxy and
// signing for each host with a certificate authority of its own.
type Internet struct {
	// Hosts takes patterns that name a host: "POST api.example.com/v1/things".
	Hosts *http.ServeMux
	// Env makes a program use this Internet, as NAME=value.
	Env []string

	mu     sync.Mutex
	visits []Visit
}

// A Visit is one request that reached the Internet, served or not.
type Visit struct{ Method, Host, Path, Credential string }

// NewInternet starts an Internet with no hosts that lasts until the test ends.
func NewInternet(tb testing.TB) *Internet {
	tb.Helper()
	n := &Internet{Hosts: http.NewServeMux()}
	ca, err := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "test authority"},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}, nil)
	if err != nil {
		tb.Fatal(err)
	}
	caFile := filepath.Join(tb.TempDir(), "authority.pem")
	if err := os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Leaf.Raw}), 0o644); err != nil {
		tb.Fatal(err)
	}

	origin := httptest.NewUnstartedServer(http.HandlerFunc(n.serve))
	origin.Config.ErrorLog = log.New(io.Discard, "", 0) // Agents abandon handshakes as they exit.
	origin.TLS = &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		return issue(&x509.Certificate{DNSNames: []string{hello.ServerName}}, ca)
	}}
	origin.StartTLS()
	tb.Cleanup(origin.Close)
	proxy := httptest.NewServer(tunnelTo(origin.Listener.Addr().String()))
	tb.Cleanup(proxy.Close)

	n.Env = []string{"HTTPS_PROXY=" + proxy.URL, "SSL_CERT_FILE=" + caFile}
	return n
}

// Visits returns the requests received so far, oldest first.
func (n *Internet) Visits() []Visit {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.visits)
}

func (n *Internet) serve(w http.ResponseWriter, r *http.Request) {
	n.mu.Lock()
	n.visits = append(n.visits, Visit{r.Method, r.Host, r.URL.Path, credential(r)})
	n.mu.Unlock()
	n.Hosts.ServeHTTP(w, r)
}

// tunnelTo answers every CONNECT with a connection to address.
func tunnelTo(address string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect {
			http.Error(w, "only CONNECT", http.StatusMethodNotAllowed)
			return
		}
		server, err := net.Dial("tcp", address)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer server.Close()
		client, buffered, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer client.Close()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			_, _ = io.Copy(server, buffered)
			server.Close()
		}()
		_, _ = io.Copy(client, server)
	}
}

// issue signs template with ca, or with its own new key if ca is nil.
func issue(template *x509.Certificate, ca *tls.Certificate) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if ca == nil {
		ca = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, key.Public(), ca.PrivateKey)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}
