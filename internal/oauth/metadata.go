package oauth

import (
	"net/http"

	"porta/internal/httpguard"
)

// describeResource serves RFC 9728.
func (s *Server) describeResource(w http.ResponseWriter, _ *http.Request) error {
	issuer := s.URL
	if s.outside != nil {
		issuer = s.OAuth.Issuer.String()
	}
	return httpguard.WriteJSON(w, http.StatusOK, struct {
		Resource string   `json:"resource"`
		Issuers  []string `json:"authorization_servers"`
		Scopes   []string `json:"scopes_supported"`
		Methods  []string `json:"bearer_methods_supported"`
	}{s.resource, []string{issuer}, []string{s.Scope}, []string{"header"}})
}

// describeIssuer serves RFC 8414. Some clients ask for a refresh token only if they see offline_access.
func (s *Server) describeIssuer(w http.ResponseWriter, _ *http.Request) error {
	return httpguard.WriteJSON(w, http.StatusOK, struct {
		Issuer            string   `json:"issuer"`
		Authorize         string   `json:"authorization_endpoint"`
		Token             string   `json:"token_endpoint"`
		Register          string   `json:"registration_endpoint"`
		Revoke            string   `json:"revocation_endpoint"`
		Scopes            []string `json:"scopes_supported"`
		ResponseTypes     []string `json:"response_types_supported"`
		ResponseModes     []string `json:"response_modes_supported"`
		GrantTypes        []string `json:"grant_types_supported"`
		Challenges        []string `json:"code_challenge_methods_supported"`
		TokenMethods      []string `json:"token_endpoint_auth_methods_supported"`
		RevocationMethods []string `json:"revocation_endpoint_auth_methods_supported"`
		Documents         bool     `json:"client_id_metadata_document_supported"`
		NamesItself       bool     `json:"authorization_response_iss_parameter_supported"`
	}{
		Issuer: s.URL, Authorize: s.URL + authorizePath, Token: s.URL + tokenPath, Register: s.URL + registerPath, Revoke: s.URL + revokePath,
		Scopes: []string{s.Scope, "offline_access"}, ResponseTypes: []string{"code"}, ResponseModes: []string{"query"},
		GrantTypes: grantTypes(), Challenges: []string{"S256"}, TokenMethods: authMethods(), RevocationMethods: authMethods(),
		Documents: true, NamesItself: true,
	})
}

const (
	noSecret    = "none"
	basicSecret = "client_secret_basic"
)

func authMethods() []string { return []string{noSecret, basicSecret, "client_secret_post"} }

func grantTypes() []string { return []string{"authorization_code", "refresh_token"} }
