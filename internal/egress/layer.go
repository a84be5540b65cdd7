package egress

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"slices"

	"porta/internal/sandbox"
)

// Layer returns what a run needs in order to use the proxy: its address, the
// authority to trust, and the placeholders.
func (p *Proxy) Layer() sandbox.Layer {
	const direct = "localhost,127.0.0.1,::1,0.0.0.0" // servers inside the run
	env := map[string]string{
		"NO_PROXY":           direct,
		"no_proxy":           direct,
		"NODE_USE_ENV_PROXY": "1",
	}
	for _, name := range []string{"HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy"} {
		env[name] = "http://" + Address
	}
	maps.Copy(env, p.variables)
	for _, name := range []string{
		"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "DENO_CERT",
		"REQUESTS_CA_BUNDLE", "PIP_CERT", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "CODEX_CA_CERTIFICATE",
	} {
		env[name] = BundlePath
	}
	bundle := p.authority.pem
	if len(p.open) > 0 { // only there does a client meet a server's own certificate
		bundle = slices.Concat(bundle, ownersRoots())
	}
	return sandbox.Layer{Env: env, Mounts: []sandbox.Mount{sandbox.File(BundlePath, bundle)}}
}

// ownersRoots returns the authorities that the owner trusts.
func ownersRoots() []byte {
	for _, path := range []string{
		os.Getenv("SSL_CERT_FILE"),
		"/etc/ssl/certs/ca-certificates.crt", // Debian, Arch, Alpine, NixOS
		"/etc/pki/tls/certs/ca-bundle.crt",   // Fedora
		"/etc/ssl/ca-bundle.pem",             // openSUSE
		"/etc/ssl/cert.pem",
	} {
		if text, err := os.ReadFile(path); err == nil {
			return certificatesIn(text)
		}
	}
	return nil
}

// certificatesIn leaves out whatever else a PEM file holds, such as a private key.
func certificatesIn(text []byte) []byte {
	const begin, end = "-----BEGIN CERTIFICATE-----", "-----END CERTIFICATE-----"
	certificates := make([]byte, 0, len(text))
	for _, piece := range bytes.Split(text, []byte(begin))[1:] {
		if body, _, ok := bytes.Cut(piece, []byte(end)); ok {
			certificates = fmt.Appendf(certificates, "%s%s%s\n", begin, body, end)
		}
	}
	return certificates
}
