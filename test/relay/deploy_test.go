//go:build linux

package relay

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"porta/internal/task"
	"porta/test/connector"
	"porta/test/model"
	"porta/test/relayed"
	"porta/test/rig"
)

// documented returns the guide's configurations: both ends at home, the relay on a server, and its worker.
func documented(w *rig.World) (blocks []string) {
	for _, rest := range strings.Split(w.Read(rig.Repository()+"/docs/guide-relay.md"), "```toml\n")[1:] {
		block, _, _ := strings.Cut(rest, "```")
		blocks = append(blocks, block)
	}
	return blocks
}

// proxy is nginx, as deploy/nginx.conf has it but for its ports and files.
type proxy struct {
	address, certificate, log string
	// transport reaches it under any name.
	transport *http.Transport
}

func startProxy(w *rig.World, name, relay string) proxy {
	p := proxy{address: relayed.Address(), certificate: w.Dir + "/fullchain.pem", log: w.Dir + "/error.log"}
	sample := httptest.NewTLSServer(nil) // For its certificate, which is good for *.example.com and 127.0.0.1.
	defer sample.Close()
	key, err := x509.MarshalPKCS8PrivateKey(sample.TLS.Certificates[0].PrivateKey)
	w.Must(err)
	w.Write(p.certificate, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: sample.Certificate().Raw})))
	w.Write(w.Dir+"/privkey.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	p.transport = sample.Client().Transport.(*http.Transport).Clone()
	p.transport.DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, p.address)
	}

	site := strings.NewReplacer("/etc/letsencrypt/live/relay.example.com", w.Dir, "/var/log/nginx", w.Dir,
		"relay.example.com", name, "127.0.0.1:8421", relay, "listen 443", "listen "+p.address).Replace(w.Read(rig.Repository() + "/deploy/nginx.conf"))
	w.Write(w.Dir+"/nginx.conf", `daemon off; master_process off; user root; pid nginx.pid; events {}
		http {
			access_log access.log;
			client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
			`+site+`
		}`)
	nginx := w.Command(rig.Need(w, "nginx", "/usr/sbin/nginx"), "-e", "stderr", "-p", w.Dir, "-c", w.Dir+"/nginx.conf")
	wait := w.Start(nginx)
	w.Cleanup(func() {
		_ = nginx.Process.Kill()
		if said := wait().Stderr; w.Failed() {
			w.Log(said)
		}
	})
	w.Eventually("nginx listens", func() bool { return w.Exists(w.Dir + "/nginx.pid") })
	return p
}

// signIn connects a chat by the relay's public name. It borrows the default transport, so it comes before t.Parallel.
func (p proxy) signIn(server *rig.World, public string) *relayed.Client {
	defer func(usual http.RoundTripper) { http.DefaultTransport = usual }(http.DefaultTransport)
	http.DefaultTransport = p.transport
	challenge := connector.Send(server, http.MethodPost, public+"/mcp", listTools).Header.Get("WWW-Authenticate")
	if !strings.Contains(challenge, `resource_metadata="`+public+"/.well-known/") {
		server.Fatalf("the challenge is %q", challenge)
	}
	if page := connector.Send(server, http.MethodGet, public+"/healthz", "", "Origin", public); page.Status != http.StatusOK {
		server.Fatalf("the relay refuses its own pages: %v", page)
	}
	tokens := connector.SignIn(server, public, server.Porta("consent").OK().Line())
	return &relayed.Client{TB: server, URL: public, Token: tokens.Access, HTTP: &http.Client{Transport: p.transport}}
}

// doesATask pairs and starts the worker of a home whose ~/porta is trusted, and has it edit ~/blog.
func doesATask(t *testing.T, home, server *rig.World, chat *relayed.Client) {
	codex := model.Codex(t)
	home.OnPath(filepath.Dir(codex.Path))
	home.Env = append(home.Env, codex.KeyVar+"="+model.Key)
	blog := home.In(home.Home + "/blog")
	blog.Trust(codex.Config(model.New(t, model.Script{Commands: []string{"echo Hello > post.md"}, Final: "Posted."})))
	relayed.Pair(home, server.Porta("token", "create", "--role", "worker", "home").OK().Line()).OK()
	relayed.Work(home)
	if done := chat.Await(chat.Submit("blog", "Write a post.").ID, "succeeded"); done.Result != "Posted." || blog.Read("post.md") != "Hello\n" {
		t.Errorf("the task is %+v", done)
	}
}

func TestTheGuideWithAServer(t *testing.T) {
	server, home, listen := rig.New(t), rig.New(t), relayed.Address()
	server = server.In(server.Home) // The relay's user keeps porta.toml in its home.
	server.Trust(strings.ReplaceAll(documented(server)[1], "127.0.0.1:8421", listen))
	relayed.Serve(server)
	p := startProxy(server, "relay.example.com", listen)
	chat := p.signIn(server, "https://relay.example.com")
	t.Parallel()

	home = home.In(home.Home + "/porta")
	home.Trust(strings.ReplaceAll(documented(home)[2], "relay.example.com", p.address)) // No name resolves here.
	relayed.Pair(home, "porta_worker_unsent").Fails().Says("certificate")
	home.Env = append(home.Env, "SSL_CERT_FILE="+p.certificate)
	doesATask(t, home, server, chat)

	var held []net.Conn
	for limited := false; !limited; {
		if len(held) > 200 {
			t.Fatal("the proxy does not limit connections")
		}
		conn, err := tls.Dial("tcp", p.address, &tls.Config{RootCAs: p.transport.TLSClientConfig.RootCAs})
		server.Must(err)
		t.Cleanup(func() { conn.Close() })
		held = append(held, conn)
		fmt.Fprint(conn, "POST /mcp HTTP/1.1\r\nHost: relay.example.com\r\nContent-Length: 1\r\n\r\n")
		_, err = relayed.Try[any](chat, "bridge_status", nil)
		limited = err != nil && strings.Contains(err.Error(), "nginx")
	}
	if logs := server.Read(p.log) + server.Read(server.Dir+"/access.log"); logs != "" || len(held) < 32 {
		t.Errorf("the proxy refused after %d connections, and logged %q", len(held), logs)
	}
}

func TestTheGuideWithBothEndsAtHome(t *testing.T) {
	home, listen := rig.New(t), relayed.Address()
	home = home.In(home.Home + "/porta")
	home.Trust(strings.ReplaceAll(documented(home)[0], "127.0.0.1:8421", listen))
	relayed.Serve(home)
	chat := startProxy(home, "home.example.com", listen).signIn(home, "https://home.example.com") // nginx plays the tunnel.
	t.Parallel()
	doesATask(t, home, home, chat)
}

// The relay is one that offers HTTP/2, whose connections outlive a broken link, and that revokes the token once it is paired.
func TestAWorkerPairsOverTLSAndEndsOnceRevoked(t *testing.T) {
	t.Parallel()
	relay := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor != 1 {
			t.Errorf("the worker speaks %s", r.Proto)
		}
		if r.URL.Path != task.StatusPath {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprintf(w, `{"protocol":%q}`, task.Protocol)
	}))
	relay.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	relay.StartTLS()
	defer relay.Close()
	w := rig.New(t)
	w.In(w.Home + "/blog").Repo()
	w.Write(w.Dir+"/ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: relay.Certificate().Raw})))
	w.Env = append(w.Env, "SSL_CERT_FILE="+w.Dir+"/ca.pem")
	w.Write("porta.toml", strings.Replace(documented(w)[2], "https://relay.example.com", relay.URL, 1))
	w.Shell("porta trust --yes && porta token create --role worker home | porta worker pair && porta worker").
		Exits(1).Says("paired", "taking tasks from "+relay.URL, "does not accept this worker's token").Omits("will fail")
}

func TestSystemdAcceptsTheUnits(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Env = append(w.Env, "XDG_RUNTIME_DIR="+w.Dir)
	for name, manager := range map[string]string{"porta-relay.service": "--system", "porta-worker.service": "--user"} {
		unit := strings.ReplaceAll(w.Read(rig.Repository()+"/deploy/"+name), "/usr/local/bin/porta", rig.Binary())
		complaints := func(unit string) string {
			w.Write(name, unit)
			said := w.Exec(rig.Need(t, "systemd-analyze"), manager, "verify", w.Path(name))
			return said.Stdout + said.Stderr
		}
		if said := complaints(unit); said != "" {
			t.Errorf("%s: %s", name, said)
		}
		if complaints(strings.Replace(unit, "Restart=", "Restrat=", 1)) == "" {
			t.Errorf("a mistake in %s passes too", name)
		}
	}
}
