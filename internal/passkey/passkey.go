// Package passkey checks what a browser returns from WebAuthn's two ceremonies, and does no I/O.
// The person must always have been verified, as by a PIN or a fingerprint, on a page that no other frames.
package passkey

import (
	"encoding/base64"
	"net/url"

	"github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/protocol/webauthncose"
)

const (
	mayBeFramed    = false
	mustBeVerified = true
	mustBePresent  = true
	topOrigins     = protocol.TopOriginExplicitVerificationMode // Of which none is listed.
)

// Kinds returns the kinds of key that are accepted, as a browser is told them.
func Kinds() []protocol.CredentialParameter {
	return []protocol.CredentialParameter{
		{Type: protocol.PublicKeyCredentialType, Algorithm: webauthncose.AlgES256},
		{Type: protocol.PublicKeyCredentialType, Algorithm: webauthncose.AlgEdDSA},
		{Type: protocol.PublicKeyCredentialType, Algorithm: webauthncose.AlgRS256},
	}
}

// Key is a passkey, as it is to be kept.
type Key struct {
	Credential, Public []byte
	// Signatures is the authenticator's count, or zero if it keeps none.
	Signatures int64
}

// Created returns the passkey that a page at origin has made in answer to a challenge.
func Created(answer []byte, origin url.URL, challenge []byte) (Key, error) {
	made, err := protocol.ParseCredentialCreationResponseBytes(answer)
	if err != nil {
		return Key{}, err
	}
	if _, err := made.Verify(base64.RawURLEncoding.EncodeToString(challenge), origin.Hostname(), []string{origin.String()}, nil, nil, topOrigins,
		mayBeFramed, mustBeVerified, mustBePresent, nil, Kinds(), protocol.AttestationPolicy{}, protocol.SignaturePolicy{}); err != nil {
		return Key{}, err
	}
	data := made.Response.AttestationObject.AuthData
	_, err = webauthncose.ParsePublicKey(data.AttData.CredentialPublicKey) // One that can never sign would lock its owner out.
	return Key{made.RawID, data.AttData.CredentialPublicKey, int64(data.Counter)}, err
}

// Assertion is what a passkey claims to have signed. None of it counts before Check.
type Assertion struct {
	Credential []byte
	// Challenge must be found by the caller to be its own, and unused.
	Challenge  string
	Signatures int64

	parsed *protocol.ParsedCredentialAssertionData
}

// ParseAssertion reads a browser's answer to a request for a signature.
func ParseAssertion(answer []byte) (Assertion, error) {
	parsed, err := protocol.ParseCredentialRequestResponseBytes(answer)
	if err != nil {
		return Assertion{}, err
	}
	challenge, err := base64.RawURLEncoding.DecodeString(parsed.Response.CollectedClientData.Challenge)
	return Assertion{parsed.RawID, string(challenge), int64(parsed.Response.AuthenticatorData.Counter), parsed}, err
}

// Check fails unless a page at origin asked for the assertion, and the passkey with a public key signed it.
func (a Assertion) Check(origin url.URL, public []byte) error {
	return a.parsed.Verify(a.parsed.Response.CollectedClientData.Challenge, origin.Hostname(), "", []string{origin.String()}, nil, nil, topOrigins,
		mayBeFramed, mustBeVerified, mustBePresent, public, protocol.SignaturePolicy{})
}
