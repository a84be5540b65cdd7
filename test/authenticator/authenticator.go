// Package authenticator is a passkey in software, for the answers that no browser would give.
package authenticator

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/go-webauthn/webauthn/protocol/webauthncbor"
	"github.com/go-webauthn/webauthn/protocol/webauthncose"
)

// Device is one passkey, with what its browser would say of the page that asks.
type Device struct {
	Credential   []byte
	Origin, Host string
	Framed       bool
	Flags        byte
	// Signatures is the count that it reports.
	Signatures uint32

	public  ed25519.PublicKey
	private ed25519.PrivateKey
}

// New returns a Device that answers as it should, and keeps no count.
func New(origin, host string) Device {
	const presentAndVerified = 0b101
	public, private, _ := ed25519.GenerateKey(nil) // It cannot fail.
	return Device{Credential: []byte(rand.Text()), Origin: origin, Host: host, Flags: presentAndVerified, public: public, private: private}
}

// Create answers the ceremony that enrols it.
func (d Device) Create(challenge []byte) string {
	const bringsKey, modelSize = 1 << 6, 16
	d.Flags |= bringsKey
	key, _ := webauthncbor.Marshal(webauthncose.OKPPublicKeyData{ // With none it is refused.
		PublicKeyData: webauthncose.PublicKeyData{KeyType: int64(webauthncose.OctetKey), Algorithm: int64(webauthncose.AlgEdDSA)},
		Curve:         int64(webauthncose.Ed25519), XCoord: d.public,
	})
	data := slices.Concat(d.data(), make([]byte, modelSize), []byte{0, byte(len(d.Credential))}, d.Credential, key)
	attestation, _ := webauthncbor.Marshal(map[string]any{"fmt": "none", "authData": data})
	return d.answer(d.client("webauthn.create", challenge), fmt.Sprintf(`"attestationObject":%q`, encode(attestation)))
}

// Sign signs a challenge.
func (d Device) Sign(challenge []byte) string {
	client := d.client("webauthn.get", challenge)
	digest := sha256.Sum256(client)
	signature := ed25519.Sign(d.private, append(d.data(), digest[:]...))
	return d.answer(client, fmt.Sprintf(`"authenticatorData":%q,"signature":%q`, encode(d.data()), encode(signature)))
}

func (d Device) client(ceremony string, challenge []byte) []byte {
	return fmt.Appendf(nil, `{"type":%q,"challenge":%q,"origin":%q,"crossOrigin":%t}`, ceremony, encode(challenge), d.Origin, d.Framed)
}

func (d Device) data() []byte {
	host := sha256.Sum256([]byte(d.Host))
	return binary.BigEndian.AppendUint32(append(host[:], d.Flags), d.Signatures)
}

func (d Device) answer(client []byte, rest string) string {
	return fmt.Sprintf(`{"type":"public-key","id":%q,"rawId":%[1]q,"response":{"clientDataJSON":%q,%s}}`, encode(d.Credential), encode(client), rest)
}

func encode(data []byte) string { return base64.RawURLEncoding.EncodeToString(data) }
