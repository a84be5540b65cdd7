// Package passkey checks what a browser returns from WebAuthn's two ceremonies, and does no I/O.
//
// It asks for no attestation, and takes a new key in the PKIX form that browsers derive themselves,
// so it parses no CBOR. The person must always have been verified, as by a PIN or a fingerprint.
package passkey

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/go-json-experiment/json"
)

// Algorithms returns the COSE numbers of the keys that are accepted: ES256, EdDSA and RS256.
func Algorithms() []int { return []int{-7, -8, -257} }

// Response is a browser's answer to either ceremony.
type Response struct {
	Credential        []byte `json:"credential"`
	ClientData        []byte `json:"clientData"`
	AuthenticatorData []byte `json:"authenticatorData"`
	// A new passkey comes with its PublicKey, and an old one with a Signature.
	PublicKey []byte `json:"publicKey"`
	Signature []byte `json:"signature"`
}

// Proof is what a Response that has passed its checks vouches for. The caller must find the challenge to be its own, and unused.
type Proof struct {
	Challenge string
	// Signatures is the authenticator's count, or zero if it keeps none.
	Signatures int64
}

// Created checks a new passkey, made by a page at origin.
func (r Response) Created(origin url.URL) (Proof, error) {
	const maxCredential = 1023
	if len(r.Credential) == 0 || len(r.Credential) > maxCredential {
		return Proof{}, fmt.Errorf("its id does not have from 1 to %d bytes", maxCredential)
	}
	if _, _, err := parseKey(r.PublicKey); err != nil {
		return Proof{}, err
	}
	return r.check("webauthn.create", origin)
}

// Signed checks a signature that a page at origin asked of the passkey with a public key.
func (r Response) Signed(origin url.URL, publicKey []byte) (Proof, error) {
	key, algorithm, err := parseKey(publicKey)
	if err != nil {
		return Proof{}, err
	}
	digest := sha256.Sum256(r.ClientData)
	if key.CheckSignature(algorithm, slices.Concat(r.AuthenticatorData, digest[:]), r.Signature) != nil {
		return Proof{}, errors.New("the signature is not its own")
	}
	return r.check("webauthn.get", origin)
}

// The layout of authenticator data: the digest of the host's name, flags, and a count.
const (
	flagsAt, countAt, dataSize = 32, 33, 37

	present, verified = 1 << 0, 1 << 2
)

func (r Response) check(ceremony string, origin url.URL) (Proof, error) {
	var client struct {
		Type        string `json:"type"`
		Challenge   string `json:"challenge"`
		Origin      string `json:"origin"`
		CrossOrigin bool   `json:"crossOrigin"`
	}
	data, host := r.AuthenticatorData, sha256.Sum256([]byte(origin.Hostname()))
	switch {
	case json.Unmarshal(r.ClientData, &client) != nil || client.Type != ceremony || len(data) < dataSize:
		return Proof{}, errors.New("its answer is not one to this question")
	case client.Origin != origin.String() || client.CrossOrigin || !bytes.HasPrefix(data, host[:]):
		return Proof{}, fmt.Errorf("it was not asked by a page of %s", origin.String())
	case data[flagsAt]&(present|verified) != present|verified:
		return Proof{}, errors.New("it did not verify who holds it")
	}
	challenge, err := base64.RawURLEncoding.DecodeString(client.Challenge)
	return Proof{string(challenge), int64(binary.BigEndian.Uint32(data[countAt:]))}, err
}

// parseKey returns a key as a bare certificate, which can check a signature of any algorithm.
func parseKey(pkix []byte) (*x509.Certificate, x509.SignatureAlgorithm, error) {
	const minRSABits = 2048
	key, _ := x509.ParsePKIXPublicKey(pkix) // After an error it is of no kind.
	holder := &x509.Certificate{PublicKey: key}
	switch key := key.(type) {
	case *ecdsa.PublicKey:
		if key.Curve == elliptic.P256() {
			return holder, x509.ECDSAWithSHA256, nil
		}
	case ed25519.PublicKey:
		return holder, x509.PureEd25519, nil
	case *rsa.PublicKey:
		if key.N.BitLen() >= minRSABits {
			return holder, x509.SHA256WithRSA, nil
		}
	}
	return nil, 0, errors.New("its key is none of P-256, Ed25519 and RSA of 2048 bits or more")
}
