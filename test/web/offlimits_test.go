package web

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"porta/test/rig"
	"porta/test/served"
)

func TestNoRunIsGivenAServersPort(t *testing.T) {
	t.Parallel()
	g := served.Start(rig.New(t), "")
	address := strings.TrimPrefix(g.URL, "http://")
	_, port, _ := net.SplitHostPort(address)

	w := rig.New(t) // Another workspace, with another state folder.
	ways := map[string]string{
		"network.open = ['" + address + "']":                         "curl -sS http://" + address,
		"network.read = ['localhost:" + port + "']":                  "curl -sS http://localhost:" + port,
		"network.open = ['0.0.0.0:" + port + "']":                    "curl -sS --noproxy '' -x \"$HTTP_PROXY\" http://0.0.0.0:" + port,
		"apis.near = { url = '" + g.URL + "', allow = ['GET /**'] }": "curl -sS http://" + address,
	}
	for toml, fetch := range ways {
		w.Trust(toml)
		w.Run(fetch + "/healthz").Says("no run may reach").Omits(`"ok"`)
	}
	w.Porta("log").OK().Says("network.refused")

	// The control: the same port, once something else has it.
	g.Stop()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
	w.Must(err)
	other := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `"ok"`) })}}
	other.Start()
	defer other.Close()
	for toml, fetch := range ways {
		w.Trust(toml)
		w.Run(fetch + "/healthz").OK().Says(`"ok"`)
	}
}

func TestNoRunIsGivenAServersName(t *testing.T) {
	t.Parallel()
	g := served.Start(rig.New(t), "serve.url = 'https://inbox.private.example.com:8443'")
	g.Eventually("it has opened", func() bool { return strings.Contains(g.Messages(), "the inbox is at") })
	asked := make(chan string, 10)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked <- r.Host
		w.WriteHeader(http.StatusBadGateway)
	}))
	defer proxy.Close()

	w := rig.New(t)
	w.Env = append(w.Env, "HTTPS_PROXY="+proxy.URL) // The owner's own, which would resolve the name itself.
	w.Trust("network.open = ['*.private.example.com:8443']")
	w.Run("curl -sS https://inbox.private.example.com:8443; curl -sS https://wiki.private.example.com:8443")
	w.Porta("log").OK().Says("no run may reach")
	if len(asked) != 1 || <-asked != "wiki.private.example.com:8443" {
		t.Error("the proxy was to be asked for the control, and nothing else")
	}

	g.Porta("allow", "inbox.private.example.com:8443").Fails().Says("no run may reach")
	g.Porta("allow", "wiki.private.example.com:8443").OK()
}
