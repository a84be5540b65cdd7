package passkey_test

import (
	"errors"
	"net/url"
	"testing"

	"porta/internal/passkey"
	"porta/test/authenticator"
)

func TestOnlyAVerifiedPersonOnOurOwnPageIsBelieved(t *testing.T) {
	origin, challenge := url.URL{Scheme: "http", Host: "localhost:8420"}, []byte("this")
	honest := authenticator.New(origin.String(), "localhost")
	key, err := passkey.Created([]byte(honest.Create(challenge)), origin, challenge)
	if err != nil {
		t.Fatal(err)
	}
	signed := func(answer string) error {
		assertion, err := passkey.ParseAssertion([]byte(answer))
		if err != nil {
			return err
		}
		return assertion.Check(origin, key.Public)
	}
	if err := signed(honest.Sign(challenge)); err != nil {
		t.Fatal(err)
	}

	for name, change := range map[string]func(*authenticator.Device){
		"another port":   func(d *authenticator.Device) { d.Origin = "http://localhost:3000" },
		"another scheme": func(d *authenticator.Device) { d.Origin = "https://localhost:8420" },
		"another host":   func(d *authenticator.Device) { d.Host = "example.com" },
		"framed":         func(d *authenticator.Device) { d.Framed = true },
		"not verified":   func(d *authenticator.Device) { d.Flags = 0b001 },
		"not present":    func(d *authenticator.Device) { d.Flags = 0b100 },
	} {
		d := honest
		change(&d)
		_, notMade := passkey.Created([]byte(d.Create(challenge)), origin, challenge)
		if notSigned := signed(d.Sign(challenge)); notMade == nil || notSigned == nil {
			t.Errorf("%s: only %v", name, errors.Join(notMade, notSigned))
		}
	}
	for _, answer := range []string{authenticator.New(origin.String(), "localhost").Sign(challenge), honest.Create(challenge), "{}", ""} {
		if signed(answer) == nil {
			t.Errorf("%q passes for its signature", answer)
		}
	}
}
