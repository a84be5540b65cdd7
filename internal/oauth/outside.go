package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"

	"porta/internal/token"
)

// outsider returns whose token of the outside issuer's this is. It must be a signed JWT for this audience,
// and have the scope, which also tells it from an ID token.
func (s *Server) outsider(ctx context.Context, bearer string) (who Principal, err error) {
	invalid := invalidToken("the bearer token is missing or expired, or is not one that the issuer made for this server")
	if strings.Count(bearer, ".") != 2 {
		return who, invalid
	}
	provider, err := s.outside.Provider(ctx)
	if err != nil {
		return who, err
	}
	verified, err := provider.Verifier(&oidc.Config{ClientID: cmp.Or(s.OAuth.Audience, s.resource)}).Verify(ctx, bearer)
	var claims struct {
		Scope scopes `json:"scope"`
		Scp   scopes `json:"scp"`
	}
	switch {
	case err != nil || verified.Claims(&claims) != nil:
		return who, invalid
	case !slices.Contains(s.OAuth.Subjects, verified.Subject):
		return who, invalidToken("the token's subject is not one that this server lets in")
	case !slices.Contains(append(claims.Scope, claims.Scp...), s.Scope):
		return who, &refusal{"insufficient_scope", "the token lacks the scope " + s.Scope, http.StatusForbidden}
	}
	return Principal{token.Derive(token.Connector, verified.Issuer, verified.Subject), verified.Subject}, nil
}

// scopes is a claim that some issuers write as a list, and some as words.
type scopes []string

func (s *scopes) UnmarshalJSON(data []byte) error {
	var words string
	if json.Unmarshal(data, &words) != nil {
		return json.Unmarshal(data, (*[]string)(s))
	}
	*s = strings.Fields(words)
	return nil
}
