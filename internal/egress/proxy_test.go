package egress

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"porta/internal/route"
	"porta/test/hosts"
)

func TestOnlyListedHostsAnswer(t *testing.T) {
	listed, other := newServer(t, (*httptest.Server).StartTLS, sayOK), plainServer(t, sayOK)
	a := newAgent(t, Config{Read: hosts.Of(listed.host)}, listed)
	a.passes(listed, "GET "+listed.URL+"/page", "")
	for _, scheme := range []string{"http", "https"} {
		r := a.refused(other, "does not list", "GET "+scheme+"://"+other.host+"/", "")
		if want := `[network] read = ["` + other.host + `"]`; r.Line != want || r.Host != other.host {
			t.Errorf("the owner is told %q, want %q", r.Line, want)
		}
	}
}

func TestAnUnlistedHTTPSHostIsRefusedInWords(t *testing.T) {
	dialled := false
	a := newAgent(t, Config{Upstream: func(*http.Request) (*url.URL, error) { dialled = true; return nil, errors.ErrUnsupported }})
	got, refusals := a.send("GET https://docs.example/page", ""), a.refusals.take()
	if got.status != http.StatusForbidden || !strings.Contains(got.body, "refused a connection to docs.example") || dialled {
		t.Errorf("the agent gets %d %s; dialled: %v", got.status, got.body, dialled)
	}
	if len(refusals) != 1 || refusals[0].Line != `[network] read = ["docs.example"]` {
		t.Errorf("the owner is told %v", refusals)
	}
}

func TestServersAreVerified(t *testing.T) {
	s := newServer(t, (*httptest.Server).StartTLS, sayOK)
	api := apiAt(s, "GET /**")
	got := newAgent(t, Config{APIs: []API{api}}).send("GET "+s.URL, "", bearer(api))
	if got.status != http.StatusBadGateway || !strings.Contains(got.body, "certificate") || len(s.visits.take()) > 0 {
		t.Errorf("an unknown authority gives %d %s", got.status, got.body)
	}
	a := newAgent(t, Config{APIs: []API{api}}, s)
	a.passes(s, "GET "+s.URL, "", bearer(api))
	a.refused(s, "does not list", "GET http://"+s.host, "", bearer(api)) // never in the clear
}

func TestReadsOnlyRead(t *testing.T) {
	s := plainServer(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Set-Cookie", "session=1") })
	a := newAgent(t, Config{Read: hosts.Of(s.host)})
	a.passes(s, "HEAD "+s.URL+"/a", "")
	a.passes(s, "GET "+s.URL+"/a", "", "Upgrade: h2c", "Connection: Upgrade")
	a.passes(s, "POST "+s.URL+"/r.git/git-upload-pack", "0014command=ls-refs\n00010009peel\n0000")
	if cookie := a.send("GET "+s.URL, "").header.Get("Set-Cookie"); cookie != "" || len(s.visits.take()) != 1 {
		t.Errorf("the agent was given the cookie %q", cookie)
	}

	for _, line := range []string{"POST %s/a", "PUT %s/a", "DELETE %s/a", "POST %s/r.git/git-receive-pack", "POST %s/a%%3F/git-upload-pack"} {
		a.refused(s, "only GET, HEAD and git fetch", fmt.Sprintf(line, s.URL), "0000")
	}
	a.refused(s, "not that of a git fetch", "POST "+s.URL+"/r.git/git-upload-pack", "title=a+post")
	a.refused(s, "no body", "GET "+s.URL, "data")
	a.refused(s, "upgrade", "GET "+s.URL, "", "Upgrade: websocket", "Connection: Upgrade")
	a.refused(s, "change its method", "GET "+s.URL+"/a?x=1&%5Fmethod=DELETE", "")
	a.refused(s, "credential", "GET "+s.URL+"/a?access_token=theirs", "")
	for _, header := range []string{"Authorization: Bearer theirs", "Cookie: session=theirs", "X-Api-Key: theirs", "Private_Token: theirs"} {
		a.refused(s, "credential", "GET "+s.URL, "", header)
	}
}

func TestConnectSNIAndHostMustAgree(t *testing.T) {
	s := newServer(t, (*httptest.Server).StartTLS, sayOK)
	a := newAgent(t, Config{Read: hosts.Of(s.host)}, s)
	a.passes(s, "GET "+s.URL, "", "Host: "+s.host)
	a.refused(s, "Host header", "GET "+s.URL, "", "Host: other.example")

	for name, agrees := range map[string]bool{"localhost": true, "other.example": false} {
		conn, _ := a.dial(1)
		err := tls.Client(conn, &tls.Config{ServerName: name, RootCAs: a.transport.TLSClientConfig.RootCAs}).Handshake()
		if refusals := a.refusals.take(); (err == nil) != agrees || (len(refusals) == 0) != agrees {
			t.Errorf("greeting %s: %v, and %d refusals", name, err, len(refusals))
		}
	}
}

func TestOpenHostsTakeAnyBytes(t *testing.T) {
	echo, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer echo.Close()
	go func() {
		for conn, err := echo.Accept(); err == nil; conn, err = echo.Accept() {
			all, _ := io.ReadAll(conn) // answers only after the client has finished
			fmt.Fprintf(conn, "got %s", all)
			conn.Close()
		}
	}()
	s := plainServer(t, sayOK)
	a := newAgent(t, Config{Open: hosts.Of(echo.Addr().String(), s.host)})
	for listener, greeting := range []string{"CONNECT " + echo.Addr().String() + " HTTP/1.1\r\nHost: x\r\n\r\n", ""} {
		conn, replies := a.dial(listener)
		fmt.Fprint(conn, greeting+"\x00bytes")
		if err := closeWrite(conn); err != nil {
			t.Fatal(err)
		}
		if all, _ := io.ReadAll(replies); !strings.HasSuffix(string(all), "got \x00bytes") {
			t.Errorf("listener %d gives %q", listener, all)
		}
	}
	if v := a.passes(s, "DELETE "+s.URL+"/a", "body", "Authorization: mine"); v.body != "body" || v.Header.Get("Authorization") != "mine" {
		t.Errorf("an open host got %q and %v", v.body, v.Header)
	}
}

func TestAnAPIsHostIsNeverOpen(t *testing.T) {
	s := plainServer(t, sayOK)
	a := newAgent(t, Config{Open: hosts.Of(s.host), APIs: []API{apiAt(s, "POST /a")}})
	a.passes(s, "POST "+s.URL+"/a", "")
	a.refused(s, "no rule", "POST "+s.URL+"/b", "")
}

func TestTheOwnersProxyIsUsed(t *testing.T) {
	upstream := plainServer(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodConnect {
			conn, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\nSSH-2.0")
			conn.Close()
		}
	})
	a := newAgent(t, Config{
		Read: hosts.Of("*.docs.example"), Open: hosts.Of("git.example:22"),
		Upstream: http.ProxyURL(&url.URL{Scheme: "http", Host: upstream.host, User: url.UserPassword("owner", "password")}),
	})
	v := a.passes(upstream, "GET http://A.docs.example./page", "", "Proxy-Authorization: the agent's")
	if v.RequestURI != "http://a.docs.example/page" || v.Header.Get("Proxy-Authorization") != basic("owner", "password") {
		t.Errorf("the owner's proxy got %s with %v", v.RequestURI, v.Header)
	}
	a.refused(upstream, "does not list", "GET http://docs.example/", "")

	conn, replies := a.dial(0)
	fmt.Fprint(conn, "CONNECT git.example:22 HTTP/1.1\r\nHost: git.example:22\r\n\r\n")
	all, _ := io.ReadAll(replies)
	if visits := upstream.visits.take(); !strings.HasSuffix(string(all), "SSH-2.0") || visits[0].Header.Get("Proxy-Authorization") == "" {
		t.Errorf("the tunnel gave %q", all)
	}
}

func TestScopes(t *testing.T) {
	for want, addresses := range map[scope]string{
		public:  "203.0.113.7 2001:db8::1 64:ff9b::cb00:7107",
		private: "10.1.2.3 172.16.0.1 192.168.1.1 100.64.0.1 fd12::1 ::ffff:10.0.0.1 64:ff9b::a00:1",
		local:   "127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 169.254.1.1 224.0.0.1 255.255.255.255 :: ::1 fe80::1%eth0 ::ffff:127.0.0.1 ::7f00:1 2002:7f00:1:: 64:ff9b::7f00:1",
	} {
		for address := range strings.FieldsSeq(addresses) {
			if got := scopeOf(netip.MustParseAddr(address)); got != want {
				t.Errorf("%s has scope %d, want %d", address, got, want)
			}
		}
	}
}

func TestNamesLeadOnlyToPublicOrListedAddresses(t *testing.T) {
	n, err := New(Config{Read: hosts.Of("*.example", "10.0.0.5"), APIs: []API{{URL: "https://mirror.example", Private: true}}})
	if err != nil {
		t.Fatal(err)
	}
	for resolution, want := range map[string]bool{
		"a.example 203.0.113.7": true, "a.example 10.0.0.5": true, "a.example 10.0.0.6": false, "a.example 127.0.0.1": false,
		"mirror.example 10.0.0.6": true, "mirror.example 127.0.0.1": false, "mirror.example 169.254.1.1": false,
	} {
		name, address, _ := strings.Cut(resolution, " ")
		ip := netip.MustParseAddr(address)
		if err := n.checkResolved(route.Addr{Name: name, Port: 443}, ip, scopeOf(ip)); (err == nil) != want {
			t.Errorf("%s: %v", resolution, err)
		}
	}
}

func TestAFloodOfConnectionsIsTurnedAway(t *testing.T) {
	s := plainServer(t, sayOK)
	a := newAgent(t, Config{Read: hosts.Of(s.host)})
	a.passes(s, "GET "+s.URL, "")
	for range maxConnections - 1 {
		a.dial(0)
	}
	_, replies := a.dial(0)
	if line, _ := replies.ReadString('\n'); !strings.HasPrefix(line, "HTTP/1.1 503") {
		t.Errorf("one connection too many gets %q", line)
	}
	a.passes(s, "GET "+s.URL, "") // the first is still served
}

func TestLayer(t *testing.T) {
	api := API{URL: "http://localhost:11434", Credential: Fixed(realKey), Env: []string{"KEY"}}
	a := newAgent(t, Config{Open: hosts.Of("127.0.0.1:11434", "[::1]:80", "example.com"), APIs: []API{api}})
	if e := a.proxy.Entrances(); len(e) != 3 || e[0].Address != Address || e[1].Address != "127.0.0.1:11434" || e[2].Address != "[::1]:80" {
		t.Errorf("the entrances are %v", e)
	}
	layer := a.proxy.Layer()
	if layer.Env["KEY"] != api.Credential.Placeholder() || strings.Contains(fmt.Sprint(layer.Env), realKey) {
		t.Errorf("the variables are %v", layer.Env)
	}
	const certificate = "-----BEGIN CERTIFICATE-----\nAA\n-----END CERTIFICATE-----\n"
	if got := certificatesIn([]byte("a private key\n" + certificate + "another")); string(got) != certificate {
		t.Errorf("the owner's bundle is passed on as %q", got)
	}
}

func BenchmarkSetUp(b *testing.B) {
	for b.Loop() {
		network, _ := New(Config{APIs: []API{{URL: "https://api.example.com", Credential: Fixed(realKey)}}})
		proxy, _ := NewProxy(network, Run{})
		proxy.Layer()
		proxy.Close()
	}
}
