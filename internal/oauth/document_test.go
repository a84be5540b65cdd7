package oauth

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"porta/test/connector"
)

// A publisher serves metadata documents over TLS on loopback, and counts who connects.
type publisher struct {
	*httptest.Server
	connections atomic.Int32
}

func publish(t *testing.T) *publisher {
	p := &publisher{Server: httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, rest := "https://"+r.Host+r.URL.Path, ""
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/landing", http.StatusFound)
			return
		case "/landing":
			id = "https://" + r.Host + "/moved"
		case "/missing":
			w.WriteHeader(http.StatusNotFound)
		case "/impostor":
			id = "https://other.example/client.json"
		case "/huge":
			rest = `,"description":"` + strings.Repeat("x", maxBody) + `"`
		case "/secret":
			rest = `,"token_endpoint_auth_method":"client_secret_basic"`
		case "/either":
			rest = `,"token_endpoint_auth_method":"private_key_jwt","token_endpoint_auth_methods_supported":["none","private_key_jwt"]`
		}
		fmt.Fprintf(w, `{"client_id":%q,"client_name":"Chat","redirect_uris":[%q]%s}`, id, connector.Callback, rest)
	}))}
	p.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			p.connections.Add(1)
		}
	}
	p.StartTLS()
	t.Cleanup(p.Close)
	return p
}

// reach takes the guard off: it lets s connect to loopback, and believe the publisher's certificate.
func (p *publisher) reach(s site) {
	transport := s.documents.Transport.(*http.Transport)
	transport.DialContext, transport.TLSClientConfig = nil, p.Client().Transport.(*http.Transport).TLSClientConfig
}

func TestNoDocumentIsFetchedFromAPrivateAddress(t *testing.T) {
	p, guarded, open := publish(t), newSite(t), newSite(t)
	p.reach(open)
	for _, host := range []string{"127.0.0.1", "localhost", "[::ffff:127.0.0.1]"} {
		id, before := strings.Replace(p.URL, "127.0.0.1", host, 1)+"/client.json", p.connections.Load()
		if reply := guarded.get(connector.Known(t, guarded.URL, id).Authorization()); reply.Status != http.StatusBadRequest || p.connections.Load() != before {
			t.Errorf("%s: got %d, after %d connections", id, reply.Status, p.connections.Load()-before)
		}
		if open.get(connector.Known(t, open.URL, id).Authorization()); p.connections.Load() == before {
			t.Errorf("%s: the control did not connect", id)
		}
	}
}

func TestDocuments(t *testing.T) {
	p, s := publish(t), newSite(t)
	p.reach(s)
	for _, path := range []string{"", "/moved", "/missing", "/impostor", "/huge", "/secret", "/a/../client.json", "/client.json#x"} {
		if reply := s.get(connector.Known(t, s.URL, p.URL+path).Authorization()); reply.Status != http.StatusBadRequest {
			t.Errorf("%q: got %d", path, reply.Status)
		}
	}
	for _, path := range []string{"/client.json", "/either"} {
		c := connector.Known(t, s.URL, p.URL+path)
		if reply := s.get(c.Authorization("redirect_uri", "https://other.example/")); reply.Status != http.StatusBadRequest {
			t.Errorf("an address that %s does not list: got %d", path, reply.Status)
		}
		if page := s.get(c.Authorization()).Body; !strings.Contains(page, c.ID) {
			t.Errorf("the page does not name the document: %s", page)
		}
		s.wantBearer(s.want(c.Refresh(c.SignIn(s.code()).Refresh), "").Access, http.StatusOK)
	}
}
