package oauth

import (
	"cmp"
	"errors"
	"net/http"
	"time"

	"github.com/go-oauth2/oauth2/v4"
	oauthErrors "github.com/go-oauth2/oauth2/v4/errors"

	"porta/internal/clock"
	"porta/internal/httpguard"
	"porta/internal/store"
	"porta/internal/token"
)

// readForm returns the client that sent a form. Only the body counts, since addresses end up in logs.
func (s *Server) readForm(r *http.Request) (clientID string, err error) {
	if r.ParseForm() != nil {
		return "", refuse("invalid_request", "the body is not a form of at most 16 KiB")
	}
	r.Form = r.PostForm
	if err := s.checkParameters(r.Form); err != nil {
		return "", err
	}
	return s.authenticateClient(r)
}

// exchange is the token endpoint. Spending a code or refresh token and storing what replaces it are one transaction.
func (s *Server) exchange(w http.ResponseWriter, r *http.Request) error {
	ctx, book := r.Context(), &ledger{window: s.refreshWindow}
	clientID, err := s.readForm(r)
	if err != nil {
		return err
	}
	library := newLibrary(book)
	library.SetClientInfoHandler(func(*http.Request) (id, secret string, err error) { return clientID, "", nil })
	if !library.CheckGrantType(oauth2.GrantType(r.Form.Get("grant_type"))) {
		return oauthErrors.ErrUnsupportedGrantType
	}
	grantType, request, err := library.ValidationTokenRequest(r)
	if err != nil {
		return err
	}
	role, presented := token.Code, request.Code
	if grantType == oauth2.Refreshing {
		role, presented = token.Refresh, request.Refresh
	}
	book.grant, err = s.grantOf(ctx, role, presented)
	if errors.Is(err, store.ErrNotFound) || err == nil && book.grant.Client != clientID {
		return oauthErrors.ErrInvalidGrant
	} else if err != nil {
		return err
	}

	var issued oauth2.TokenInfo
	var refused error
	err = s.DB.Update(ctx, func(tx *store.Tx) (err error) {
		book.tx = tx
		if issued, err = library.GetAccessToken(ctx, grantType, request); asRefusal(err) != nil {
			refused, err = err, nil // What a refusal spent or revoked must stay so.
		}
		return err
	})
	if err := cmp.Or(err, refused); err != nil {
		return err
	}
	if err := clock.Sleep(ctx, time.Until(book.replyAt)); err != nil {
		return err
	}
	issued.SetScope(s.Scope) // Whatever was asked for.
	return httpguard.WriteJSON(w, http.StatusOK, library.GetTokenData(issued))
}

// revoke serves RFC 7009. Either of a client's tokens ends its whole grant, and any other token is passed over in silence.
func (s *Server) revoke(_ http.ResponseWriter, r *http.Request) error {
	clientID, err := s.readForm(r)
	if err != nil {
		return err
	}
	text := r.Form.Get("token")
	if text == "" {
		return refuse("invalid_request", "token is missing")
	}
	role, _ := token.Parse(text)
	grant, err := s.grantOf(r.Context(), role, text)
	if errors.Is(err, store.ErrNotFound) || err == nil && grant.Client != clientID {
		return nil
	} else if err != nil {
		return err
	}
	return s.DB.Update(r.Context(), func(tx *store.Tx) error {
		return (&ledger{tx: tx, grant: grant}).revoke(r.Context(), "its client signed out")
	})
}
