package toolchain

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"software.sslmate.com/src/go-pkcs12"

	"porta/internal/egress"
	"porta/internal/sandbox"
)

const (
	javaOptions    = "JAVA_TOOL_OPTIONS"
	trustStorePath = "/run/porta/ca.p12"
	loopbackHosts  = "localhost|127.*|[::1]"
)

// addJava points every JVM at the proxy, since Java reads none of the usual variables.
func (s *Setup) addJava() {
	host, port, _ := net.SplitHostPort(egress.Address)
	s.Layer.Env[javaOptions] = fmt.Sprintf("-Dhttp.proxyHost=%[1]s -Dhttp.proxyPort=%[2]s "+
		"-Dhttps.proxyHost=%[1]s -Dhttps.proxyPort=%[2]s -Djavax.net.ssl.trustStore=%[3]s -Djavax.net.ssl.trustStoreType=PKCS12",
		host, port, trustStorePath)
}

// TrustStore returns, if one of layers has set Java up, the authorities that the
// run trusts in the form that Java reads.
func TrustStore(layers []sandbox.Layer) (sandbox.Layer, error) {
	if !slices.ContainsFunc(layers, func(layer sandbox.Layer) bool { return strings.Contains(layer.Env[javaOptions], trustStorePath) }) {
		return sandbox.Layer{}, nil
	}
	var entries []pkcs12.TrustStoreEntry
	for block, rest := pem.Decode(bundle(layers)); block != nil; block, rest = pem.Decode(rest) {
		entries = append(entries, pkcs12.TrustStoreEntry{
			Cert:         &x509.Certificate{Raw: block.Bytes}, // Only its bytes are stored, and parsing is slow.
			FriendlyName: strconv.Itoa(len(entries)),
		})
	}
	store, err := pkcs12.Passwordless.EncodeTrustStoreEntries(entries, "")
	return sandbox.Layer{Mounts: []sandbox.Mount{sandbox.File(trustStorePath, store)}}, err
}

// bundle returns, in PEM, the authorities that a run trusts, its own first.
func bundle(layers []sandbox.Layer) []byte {
	for _, layer := range layers {
		for _, mount := range layer.Mounts {
			if mount.Target == egress.BundlePath {
				return mount.Data
			}
		}
	}
	return nil
}
