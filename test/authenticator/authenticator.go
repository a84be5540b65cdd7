// Package authenticator is a passkey in software, for the answers that no browser would give.
package authenticator

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"

	"porta/internal/passkey"
)

// Device is one passkey, with what its browser would say of the page that asks.
type Device struct {
	Key          crypto.Signer
	Credential   []byte
	Origin, Host string
	Framed       bool
	Flags        byte
	// Signatures is the count that it reports.
	Signatures uint32
}

// New returns a Device that answers as it should, and keeps no count.
func New(origin, host string) Device {
	const presentAndVerified = 0b101
	_, key, _ := ed25519.GenerateKey(nil) // It cannot fail.
	return Device{Key: key, Credential: []byte(rand.Text()), Origin: origin, Host: host, Flags: presentAndVerified}
}

// Create answers the ceremony that enrols it.
func (d Device) Create(challenge []byte) passkey.Response {
	r := d.answer("webauthn.create", challenge)
	r.PublicKey, _ = x509.MarshalPKIXPublicKey(d.Key.Public()) // With none it is refused.
	return r
}

// Sign signs a challenge.
func (d Device) Sign(challenge []byte) passkey.Response {
	r, hash := d.answer("webauthn.get", challenge), crypto.SHA256
	if _, signsWhole := d.Key.(ed25519.PrivateKey); signsWhole {
		hash = 0
	}
	client := sha256.Sum256(r.ClientData)
	r.Signature, _ = crypto.SignMessage(d.Key, rand.Reader, slices.Concat(r.AuthenticatorData, client[:]), hash) // With none it is refused.
	return r
}

func (d Device) answer(ceremony string, challenge []byte) passkey.Response {
	host := sha256.Sum256([]byte(d.Host))
	return passkey.Response{
		Credential: d.Credential,
		ClientData: fmt.Appendf(nil, `{"type":%q,"challenge":%q,"origin":%q,"crossOrigin":%t}`,
			ceremony, base64.RawURLEncoding.EncodeToString(challenge), d.Origin, d.Framed),
		AuthenticatorData: binary.BigEndian.AppendUint32(append(host[:], d.Flags), d.Signatures),
	}
}
