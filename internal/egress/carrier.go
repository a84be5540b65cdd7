package egress

import (
	"encoding/base64"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"porta/internal/secrets"
)

// A Carrier is the place of a credential in a request.
type Carrier struct {
	Header string `json:"header"`
	Scheme string `json:"scheme,omitempty"`
	// In Basic authentication the credential is the password and Other the user, unless AsUser is set.
	Other  string `json:"other,omitempty"`
	AsUser bool   `json:"as_user,omitempty"`
}

const basicScheme = "Basic"

func basic(user, password string) string {
	return basicScheme + " " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// String shows the header with a stand-in for the credential.
func (c Carrier) String() string {
	if c.Scheme == basicScheme {
		return c.Header + ": Basic, beside " + strconv.Quote(c.Other)
	}
	return c.Header + ": " + c.value("***")
}

// value returns the header's value with secret in its place.
func (c Carrier) value(secret string) string {
	switch {
	case c.Header == "Authorization" && secrets.InHeader(secret) != nil: // it brings its own scheme
		return secret
	case c.Scheme == basicScheme && c.AsUser:
		return basic(secret, c.Other)
	case c.Scheme == basicScheme:
		return basic(c.Other, secret)
	}
	return strings.TrimSpace(c.Scheme + " " + secret)
}

// takes reports whether the API's credential may travel in the header.
func (s *service) takes(header string) bool {
	if s.Header != "" {
		return header == http.CanonicalHeaderKey(s.Header)
	}
	return slices.Contains([]string{"Authorization", "X-Api-Key", "Api-Key", "X-Goog-Api-Key", "Private-Token", "X-Auth-Token"}, header)
}

// claim returns where a request carries the API's placeholder, or else the
// name of a header with a credential that is not the API's.
func (s *service) claim(header http.Header) (carriers []Carrier, foreign string) {
	if s.Credential == nil && s.Meter != "" {
		return nil, "" // a model's client insists on a key; it is dropped
	}
	for _, name := range slices.Sorted(maps.Keys(header)) {
		if !secrets.IsHeader(name) && !s.takes(name) {
			continue
		}
		for _, value := range header[name] {
			if value == "" || value == "Bearer" {
				continue
			}
			carrier, ok := s.carrierIn(name, value)
			if !ok {
				return nil, name
			}
			carriers = append(carriers, carrier)
		}
	}
	return carriers, ""
}

// carrierIn accepts a value that is the placeholder and nothing that could be a second credential.
func (s *service) carrierIn(header, value string) (Carrier, bool) {
	if !s.takes(header) {
		return Carrier{}, false
	}
	isPlaceholder := func(text string) bool { return slices.Contains(s.placeholders, text) }
	scheme, rest, _ := strings.Cut(value, " ")
	if !strings.EqualFold(scheme, basicScheme) {
		if isPlaceholder(value) {
			return Carrier{Header: header}, true
		}
		isWord := len(scheme) <= 16 && !strings.ContainsFunc(scheme, func(r rune) bool { return !unicode.IsLetter(r) && r != '-' })
		return Carrier{Header: header, Scheme: scheme}, isWord && isPlaceholder(strings.TrimSpace(rest))
	}
	pair, _ := base64.StdEncoding.DecodeString(rest)
	user, password, _ := strings.Cut(string(pair), ":")
	carrier := Carrier{Header: header, Scheme: basicScheme, Other: user}
	if isPlaceholder(user) {
		carrier.Other, carrier.AsUser = password, true
	}
	conventional := []string{s.User, "", "x", "X", "api", "git", "user", "token", "oauth2", "__token__", "x-access-token", "x-oauth-basic"}
	return carrier, (isPlaceholder(user) || isPlaceholder(password)) && slices.Contains(conventional, carrier.Other)
}

// ownCarrier is where the credential goes in a request that has no placeholder.
func (s *service) ownCarrier() Carrier {
	switch {
	case s.User != "":
		return Carrier{Header: "Authorization", Scheme: basicScheme, Other: s.User}
	case s.takes("Authorization"):
		return Carrier{Header: "Authorization", Scheme: "Bearer"}
	}
	return Carrier{Header: http.CanonicalHeaderKey(s.Header)}
}

// sign puts secret into header, and has it scrubbed from now on.
func (n *Network) sign(header http.Header, carriers []Carrier, secret string) {
	if secret == "" {
		return
	}
	n.secrets.Learn(secret)
	for _, carrier := range carriers {
		header.Set(carrier.Header, carrier.value(secret))
	}
}
