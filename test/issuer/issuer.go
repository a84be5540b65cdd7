// Package issuer runs a real OpenID provider, Node's oidc-provider, on loopback.
package issuer

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-jose/go-jose/v4"

	"porta/test/rig"
)

// The one client that the provider knows. Its redirect is /signin/callback at any port of localhost.
const (
	Client = "porta"
	Secret = "the-client-secret"
)

// Claims are what the provider says of an account, or what a token holds.
type Claims = map[string]any

// Issuer is a running provider. Its sign-in page has a link for each account, whose id is the account's name, and #nobody, which declines.
type Issuer struct {
	URL string

	w   *rig.World
	key jose.JSONWebKey
}

// Member returns the claims of NAME@example.com.
func Member(name string, groups ...string) Claims {
	return Claims{"email": name + "@example.com", "email_verified": true, "preferred_username": name, "groups": groups}
}

// Start runs a provider with the given accounts until the test ends.
func Start(w *rig.World, accounts map[string]Claims) *Issuer {
	w.Helper()
	root := rig.Repository()
	node := rig.Need(w, filepath.Join(root, ".cache/node24/bin/node"))
	if _, err := os.Stat(filepath.Join(root, "test/tools/node_modules/oidc-provider")); err != nil {
		rig.Missing(w, "oidc-provider is not installed: scripts/install-test-tools installs it")
	}
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	w.Must(err)
	i := &Issuer{w: w, key: jose.JSONWebKey{Key: key, KeyID: rand.Text(), Algorithm: string(jose.RS256), Use: "sig"}}
	settings, err := json.Marshal(map[string]any{"key": i.key, "client": Client, "secret": Secret, "accounts": accounts})
	w.Must(err)

	output, err := os.CreateTemp(w.Dir, "issuer")
	w.Must(err)
	defer output.Close()
	cmd := w.Command(node, filepath.Join(root, "test/issuer/provider.mjs"), string(settings))
	cmd.Stdout, cmd.Stderr = output, output
	w.Must(cmd.Start())
	w.Cleanup(func() {
		_, _ = cmd.Process.Kill(), cmd.Wait() // It ends no other way.
		if w.Failed() {
			w.Log(w.Read(output.Name()))
		}
	})
	w.Eventually("the issuer listens", func() bool {
		_, rest, _ := strings.Cut(w.Read(output.Name()), "issuer http")
		url, _, whole := strings.Cut(rest, "\n")
		i.URL = "http" + url
		return whole
	})
	return i
}

// Table returns the start of a [signin] table for this provider, and gives the owner its secret.
func (i *Issuer) Table() string {
	i.w.Env = append(i.w.Env, "SIGNIN_SECRET="+Secret)
	return fmt.Sprintf("\n[signin]\nissuer = %q\nclient_id = %q\nsecret = { env = \"SIGNIN_SECRET\" }\n", i.URL, Client)
}

// Mint returns a JWT of a type, such as "at+jwt", with exactly these claims, signed with the provider's key.
func (i *Issuer) Mint(tokenType string, claims Claims) string {
	i.w.Helper()
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: i.key}, new(jose.SignerOptions).WithType(jose.ContentType(tokenType)))
	i.w.Must(err)
	payload, err := json.Marshal(claims)
	i.w.Must(err)
	signed, err := signer.Sign(payload)
	i.w.Must(err)
	text, err := signed.CompactSerialize()
	i.w.Must(err)
	return text
}
