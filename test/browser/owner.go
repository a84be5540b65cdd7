package browser

import (
	"strings"

	"porta/test/served"
)

// Pages returns the origin of a server's pages: a passkey needs a name, not an address.
func Pages(g *served.Gateway) string { return strings.Replace(g.URL, "127.0.0.1", "localhost", 1) }

// Link returns a new link that enrols a passkey at a server.
func Link(g *served.Gateway, name ...string) string {
	g.Helper()
	_, secret, _ := strings.Cut(g.Porta(append([]string{"passkey", "enrol"}, name...)...).OK().Line(), "#")
	return Pages(g) + "/enrol#" + secret
}

// Owner returns a tab in which the owner has enrolled a passkey, and so is signed in. Its authenticator signs whatever it is asked.
func Owner(g *served.Gateway) *Tab {
	g.Helper()
	t := New(g.World, Pages(g))
	t.AddAuthenticator()
	return t.Go(Link(g)).Follow("button")
}
