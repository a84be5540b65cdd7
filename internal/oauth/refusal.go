package oauth

import (
	"errors"
	"net/http"

	oauthErrors "github.com/go-oauth2/oauth2/v4/errors"

	"porta/internal/httpguard"
)

// A refusal is an error as OAuth tells one. Its description repeats nothing that the client sent.
type refusal struct {
	Code        string `json:"error"`
	Description string `json:"error_description"`
	status      int
}

func (r *refusal) Error() string { return r.Description }

func refuse(code, description string) *refusal {
	return &refusal{code, description, http.StatusBadRequest}
}

func invalidToken(description string) *refusal {
	return &refusal{"invalid_token", description, http.StatusUnauthorized}
}

// asRefusal returns nil unless err, which may be the library's, is the client's fault.
func asRefusal(err error) *refusal {
	for known, description := range oauthErrors.Descriptions {
		if errors.Is(err, known) {
			return refuse(known.Error(), description)
		}
	}
	refused, _ := errors.AsType[*refusal](err)
	return refused
}

func tellingRefusals(serve endpoint) endpoint {
	return func(s *Server, w http.ResponseWriter, r *http.Request) error {
		err := serve(s, w, r)
		refused := asRefusal(err)
		if refused == nil {
			return err
		}
		if refused.status == http.StatusUnauthorized {
			w.Header().Set("WWW-Authenticate", `Basic realm="porta"`)
		}
		return httpguard.WriteJSON(w, refused.status, refused)
	}
}
