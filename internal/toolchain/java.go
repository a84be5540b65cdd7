package toolchain

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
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
	var java bool
	var bundle []byte
	for _, layer := range layers {
		java = java || strings.Contains(layer.Env[javaOptions], trustStorePath)
		for _, mount := range layer.Mounts {
			if mount.Target == egress.BundlePath {
				bundle = mount.Data
			}
		}
	}
	if !java {
		return sandbox.Layer{}, nil
	}
	var entries []pkcs12.TrustStoreEntry
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		entries = append(entries, pkcs12.TrustStoreEntry{
			Cert:         &x509.Certificate{Raw: block.Bytes}, // Only its bytes are stored, and parsing is slow.
			FriendlyName: strconv.Itoa(len(entries)),
		})
	}
	store, err := pkcs12.Passwordless.EncodeTrustStoreEntries(entries, "")
	return sandbox.Layer{Mounts: []sandbox.Mount{sandbox.File(trustStorePath, store)}}, err
}
