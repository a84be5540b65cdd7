package oauth

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	jsonv2 "github.com/go-json-experiment/json"

	"porta/internal/httpguard"
	"porta/internal/token"
)

// maxClientID keeps an authorization request within what proxies take as an address.
const maxClientID = 2048

// clientMetadata is the part of RFC 7591's that porta heeds.
type clientMetadata struct {
	Name       string   `json:"client_name,omitempty"`
	Redirects  []string `json:"redirect_uris"`
	AuthMethod string   `json:"token_endpoint_auth_method"`
}

type registration struct {
	clientMetadata
	ID            string   `json:"client_id"`
	Issued        int64    `json:"client_id_issued_at"`
	Secret        string   `json:"client_secret,omitempty"`
	SecretExpires int64    `json:"client_secret_expires_at"` // Always 0, for never.
	GrantTypes    []string `json:"grant_types"`
	ResponseTypes []string `json:"response_types"`
}

// register stores nothing: the id that it gives out is the registration, signed (RFC 7591, appendix A.5.2).
// So no flood of registrations can fill the disk or push out the owner's.
func (s *Server) register(w http.ResponseWriter, r *http.Request) error {
	reply := registration{Issued: time.Now().Unix(), GrantTypes: grantTypes(), ResponseTypes: []string{"code"}}
	body, err := io.ReadAll(r.Body)
	if err != nil || jsonv2.Unmarshal(body, &reply.clientMetadata) != nil {
		return refuse("invalid_client_metadata", "the body is not a JSON object of client metadata, of at most 16 KiB")
	}
	reply.AuthMethod = cmp.Or(reply.AuthMethod, basicSecret)
	switch {
	case !slices.Contains(authMethods(), reply.AuthMethod):
		return refuse("invalid_client_metadata", "token_endpoint_auth_method must be one of "+strings.Join(authMethods(), ", "))
	case len(reply.Redirects) == 0 || slices.ContainsFunc(reply.Redirects, func(text string) bool { return parseRedirect(text) == nil }):
		return refuse("invalid_redirect_uri", "each of redirect_uris must be https, or http on loopback, in at most 512 ASCII characters, with no user or fragment")
	}
	c := client{Name: reply.Name, Redirects: reply.Redirects, Nonce: rand.Text()[:13]}
	if reply.AuthMethod != noSecret {
		var hash token.Hash
		reply.Secret, hash = token.New(token.Client)
		c.Secret = hash[:]
	}
	encoded, err := json.Marshal(c)
	if err != nil {
		return err
	}
	if reply.ID, err = s.clientID(r.Context(), encoded); err != nil {
		return err
	}
	if len(reply.ID) > maxClientID {
		return refuse("invalid_client_metadata", "client_name and redirect_uris may take about 1,400 bytes in all")
	}
	return httpguard.WriteJSON(w, http.StatusCreated, reply)
}

func (s *Server) clientID(ctx context.Context, encoded []byte) (string, error) {
	key, err := s.DB.Key(ctx, "oauth clients")
	if err != nil {
		return "", err
	}
	mac := hmac.New(sha256.New, key)
	mac.Write(encoded)
	return base64.RawURLEncoding.EncodeToString(encoded) + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:16]), nil
}

func (s *Server) registered(ctx context.Context, id string) (c client, err error) {
	payload, _, _ := strings.Cut(id, ".")
	encoded, _ := base64.RawURLEncoding.DecodeString(payload) // What does not decode does not encode to id again.
	genuine, err := s.clientID(ctx, encoded)
	if err != nil {
		return c, err
	}
	if !hmac.Equal([]byte(id), []byte(genuine)) {
		return c, unknownClient()
	}
	err = json.Unmarshal(encoded, &c)
	return c, err
}
