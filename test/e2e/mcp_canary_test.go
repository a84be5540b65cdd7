package e2e

import (
	"net/http"
	"strings"
	"testing"

	"porta/test/rig"
	"porta/test/served"
)

func TestNoParameterCarriesACanaryToAServer(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	g := served.Start(w, served.NoLimits+newMCPBackend(w).table("http", sessions)+`
[collections.internal]
owners   = ["operations"]
canaries = ["KESTREL-7731-ONYX"]
[profiles.p]
resources  = ["backend"]
completion = ["backend"]
`)
	c := g.Open("A-1", "p")
	for _, request := range []string{
		`"method":"resources/read","params":{"uri":"file:///TEXT"}`,
		`"method":"resources/list","params":{"cursor":"0:TEXT"}`,
		`"method":"completion/complete","params":{"ref":{"type":"ref/resource","uri":"a"},"argument":{"name":"a","value":""},"context":{"arguments":{"a":"TEXT"}}}`,
	} {
		for text, want := range map[string]bool{"KESTREL-7731-ONYX": true, "harmless": false} {
			reply := g.Do(c.Agent, "POST", "/mcp", `{"jsonrpc":"2.0","id":1,`+strings.Replace(request, "TEXT", text, 1)+"}").Is(http.StatusOK)
			if refused := strings.Contains(reply.Body, "was refused"); refused != want {
				t.Errorf("%s with %s: %s", request, text, reply.Body)
			}
		}
	}
}
