package passkey_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"net/url"
	"strings"
	"testing"

	"porta/internal/passkey"
	"porta/test/authenticator"
)

var origin = url.URL{Scheme: "http", Host: "localhost:8420"}

func device() authenticator.Device { return authenticator.New(origin.String(), "localhost") }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestOnlyStrongKeysOfTheOfferedKindsAreTaken(t *testing.T) {
	for name, c := range map[string]struct {
		key  crypto.Signer
		good bool
	}{
		"Ed25519":  {device().Key, true},
		"P-256":    {must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), true},
		"RSA 2048": {must(rsa.GenerateKey(rand.Reader, 2048)), true},
		"P-224":    {must(ecdsa.GenerateKey(elliptic.P224(), rand.Reader)), false},
		"RSA 1024": {must(rsa.GenerateKey(rand.Reader, 1024)), false},
	} {
		d := device()
		d.Key, d.Signatures = c.key, 7
		made := d.Create([]byte("new"))
		_, notMade := made.Created(origin)
		proof, notSigned := d.Sign([]byte("this")).Signed(origin, made.PublicKey)
		if (notMade == nil) != c.good || (notSigned == nil) != c.good || c.good && proof != (passkey.Proof{Challenge: "this", Signatures: 7}) {
			t.Errorf("%s: %v, %v, %+v", name, notMade, notSigned, proof)
		}
	}
}

func TestAWellSignedAnswerIsRefusedForWhatItSays(t *testing.T) {
	for _, c := range []struct {
		why    string
		change func(*authenticator.Device)
	}{
		{"not asked by a page of", func(d *authenticator.Device) { d.Origin = "http://localhost:3000" }},
		{"not asked by a page of", func(d *authenticator.Device) { d.Origin = "https://localhost:8420" }},
		{"not asked by a page of", func(d *authenticator.Device) { d.Host = "example.com" }},
		{"not asked by a page of", func(d *authenticator.Device) { d.Framed = true }},
		{"did not verify", func(d *authenticator.Device) { d.Flags = 0b001 }},
		{"did not verify", func(d *authenticator.Device) { d.Flags = 0b100 }},
	} {
		d := device()
		c.change(&d)
		made := d.Create(nil)
		_, notMade := made.Created(origin)
		_, notSigned := d.Sign(nil).Signed(origin, made.PublicKey)
		for _, err := range []error{notMade, notSigned} {
			if err == nil || !strings.Contains(err.Error(), c.why) {
				t.Errorf("%+v: got %v, want %q", d, err, c.why)
			}
		}
	}
}

func TestASignatureCoversEveryByte(t *testing.T) {
	d := device()
	key, signed := d.Create(nil).PublicKey, d.Sign([]byte("this"))
	for _, part := range [][]byte{signed.ClientData, signed.AuthenticatorData, signed.Signature, key} {
		for i := range part {
			part[i] ^= 1
			if _, err := signed.Signed(origin, key); err == nil {
				t.Fatalf("byte %d of %q can be changed", i, part)
			}
			part[i] ^= 1
		}
	}
	if _, err := signed.Signed(origin, key); err != nil {
		t.Errorf("the control: %v", err)
	}
}

func TestAnAnswerToTheOtherCeremonyOrAShortOneIsRefused(t *testing.T) {
	d := device()
	other, short, nameless := d.Sign(nil), d.Create(nil), d.Create(nil)
	other.PublicKey, short.AuthenticatorData, nameless.Credential = short.PublicKey, short.AuthenticatorData[:36], nil
	for _, r := range []passkey.Response{other, short, nameless, {}} {
		if _, err := r.Created(origin); err == nil {
			t.Errorf("%+v is taken", r)
		}
	}
}
