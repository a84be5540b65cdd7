package oauth

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-oauth2/oauth2/v4/server"

	"porta/internal/store"
	"porta/internal/token"
	"porta/internal/web/ui"
)

// An authorization is a request for consent from a known client, to be answered at one of its own addresses.
type authorization struct {
	*Server
	client   client
	redirect *url.URL
	query    url.Values
}

var errWrongCode = errors.New("the consent code is wrong, used or expired")

// authorize shows the consent page, and takes its form. The form goes back to the page's own address, and needs no
// cookie or token of its own: the owner's code is the secret that another site lacks.
func (s *Server) authorize(w http.ResponseWriter, r *http.Request) (err error) {
	allowLeaving(w.Header())
	a := authorization{Server: s, query: r.URL.Query()}
	typed, denied := r.PostFormValue("code"), r.PostForm.Has("deny")
	r.Form = a.query // The body cannot change what the owner was shown.
	if a.client, err = s.findClient(r.Context(), a.query.Get("client_id")); err != nil {
		return a.showRefusal(w, r, err)
	}
	if a.redirect = a.client.redirect(a.query.Get("redirect_uri")); a.redirect == nil {
		return a.showRefusal(w, r, refuse("invalid_request", "redirect_uri is not one of the client's"))
	}
	request, err := a.validate(r)
	switch refused := asRefusal(err); {
	case refused != nil && isLoopback(a.redirect):
		return ui.SeeOther(a.refusedAt(refused))
	case err != nil: // Anyone can register, so going elsewhere unasked would make this an open redirector.
		return a.showRefusal(w, r, err)
	case r.Method != http.MethodPost:
		return a.showConsent(w, r, false)
	case denied:
		return ui.SeeOther(a.refusedAt(refuse("access_denied", "the owner said no")))
	}
	code, err := a.grant(r.Context(), request, typed)
	switch {
	case errors.Is(err, errWrongCode):
		return a.showConsent(w, r, true)
	case err != nil:
		return err
	}
	return ui.SeeOther(a.answerAt(url.Values{"code": {code}}))
}

func (a authorization) validate(r *http.Request) (*server.AuthorizeRequest, error) {
	if err := a.checkParameters(a.query); err != nil {
		return nil, err
	}
	if a.query.Get("response_type") != "code" {
		return nil, refuse("unsupported_response_type", "response_type must be code")
	}
	if !isPlain(a.query.Get("code_challenge")) {
		return nil, refuse("invalid_request", "code_challenge must be base64url")
	}
	return newLibrary(nil).ValidationAuthorizeRequest(r)
}

// checkParameters refuses a repeated parameter, and any resource but this one.
func (s *Server) checkParameters(form url.Values) error {
	for _, resource := range form["resource"] {
		if resource != "" && !strings.EqualFold(strings.TrimSuffix(resource, "/"), s.resource) {
			return refuse("invalid_target", "the only resource here is "+s.resource)
		}
	}
	for name, values := range form {
		if len(values) > 1 && name != "resource" {
			return refuse("invalid_request", "a parameter is repeated")
		}
	}
	return nil
}

// grant spends the owner's code, and returns the client's.
func (a authorization) grant(ctx context.Context, request *server.AuthorizeRequest, typed string) (code string, err error) {
	grant := store.Grant{
		Name:   a.redirect.Hostname() + "-" + strings.ToLower(rand.Text()[:6]),
		Client: request.ClientID, Resource: a.resource, Redirect: request.RedirectURI, Challenge: request.CodeChallenge,
	}
	_, grant.ID = token.New(token.Connector)
	err = a.DB.Update(ctx, func(tx *store.Tx) error {
		if good, err := tx.SpendConsentCode(ctx, hashConsentCode(typed)); err != nil {
			return err
		} else if !good {
			return errWrongCode
		}
		issued, err := newLibrary(&ledger{tx: tx, grant: grant}).GetAuthorizeToken(ctx, request)
		if err == nil {
			code = issued.GetCode()
		}
		return err
	})
	return code, err
}

// answerAt returns the address that takes an answer to the client. Each names the issuer (RFC 9207).
func (a authorization) answerAt(answer url.Values) string {
	to, query := *a.redirect, a.redirect.Query()
	maps.Copy(query, answer)
	query.Set("iss", a.URL)
	if state := a.query.Get("state"); state != "" {
		query.Set("state", state)
	}
	to.RawQuery = query.Encode()
	return to.String()
}

func (a authorization) refusedAt(refused *refusal) string {
	return a.answerAt(url.Values{"error": {refused.Code}, "error_description": {refused.Description}})
}
