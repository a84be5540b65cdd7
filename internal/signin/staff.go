package signin

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"porta/internal/audit"
	"porta/internal/config"
	"porta/internal/discovery"
	"porta/internal/hint"
	"porta/internal/outside"
	"porta/internal/render"
	"porta/internal/store"
	"porta/internal/token"
	"porta/internal/web/ui"
)

const (
	callbackPath = "/signin/callback"
	// The attempt's cookie ties what comes back from the provider to the browser that went there.
	attemptCookie = "attempt"
	attemptLasts  = 10 * time.Minute
)

// An attempt is one visit to the provider. Its secrets derive from the browser's cookie, so none is stored.
type attempt struct{ browser, state string }

func (a attempt) ticket() token.Hash { return hashOf(attemptCookie, a.browser, a.state) }

func (a attempt) secret(purpose string) string {
	return fmt.Sprintf("%x", hashOf(purpose, a.browser, a.state))
}

// client is porta as the provider knows it.
type client struct {
	oauth2.Config
	provider *oidc.Provider
}

func (s *Service) client(ctx context.Context, cfg *config.Config) (*client, error) {
	address := cfg.SignIn.Issuer.String()
	issuer, _ := s.providers.LoadOrStore(address, discovery.New(address))
	provider, err := issuer.(*discovery.Issuer).Provider(ctx)
	if err != nil {
		return nil, err
	}
	scopes := cfg.SignIn.Scopes
	if scopes == nil {
		var offered struct {
			Scopes []string `json:"scopes_supported"`
		}
		if err := provider.Claims(&offered); err != nil {
			return nil, err
		}
		if scopes = []string{"email", "profile"}; slices.Contains(offered.Scopes, "groups") {
			scopes = append(scopes, "groups")
		}
	}
	return &client{oauth2.Config{
		ClientID: cfg.SignIn.ClientID, Endpoint: provider.Endpoint(), RedirectURL: s.link(callbackPath),
		Scopes: append([]string{oidc.ScopeOpenID}, scopes...),
	}, provider}, nil
}

func (s *Service) providerFailed(err error) error {
	s.Complain(fmt.Errorf("signing staff in: %w", err))
	return ui.Refuse(http.StatusBadGateway, ui.Msg("Your organisation's sign-in did not work. Whoever runs porta has been told why."))
}

func (s *Service) toProvider(w http.ResponseWriter, r *http.Request) error {
	ctx, cfg := r.Context(), s.Config()
	if !cfg.SignIn.Offered() {
		return ui.SeeOther(s.link("/signin"))
	}
	if err := s.admitStranger(r); err != nil {
		return err
	}
	c, err := s.client(ctx, cfg)
	if err != nil {
		return s.providerFailed(err)
	}
	a := attempt{cmp.Or(s.cookie(r, attemptCookie), rand.Text()), rand.Text()} // Two tabs may sign in at once.
	next := url.QueryEscape(r.URL.Query().Get("next"))                         // Which any database can keep.
	if err := s.DB.Update(ctx, func(tx *store.Tx) error { return tx.AddTicket(ctx, a.ticket(), next, time.Now().Add(attemptLasts)) }); err != nil {
		return err
	}
	s.setCookie(w, attemptCookie, a.browser, attemptLasts)
	return ui.SeeOther(c.AuthCodeURL(a.state, oidc.Nonce(a.secret("nonce")), oauth2.S256ChallengeOption(a.secret("verifier"))))
}

func (s *Service) fromProvider(w http.ResponseWriter, r *http.Request) error {
	if err := s.admitStranger(r); err != nil {
		return err
	}
	ctx, cfg, query := r.Context(), s.Config(), r.URL.Query()
	a := attempt{s.cookie(r, attemptCookie), query.Get("state")}
	var next string
	err := s.DB.Update(ctx, func(tx *store.Tx) (err error) {
		next, err = tx.SpendTicket(ctx, a.ticket())
		return err
	})
	switch {
	case errors.Is(err, store.ErrNotFound) || !cfg.SignIn.Offered():
		return ui.Refuse(http.StatusForbidden, ui.Msg("This sign-in is used up, too old, or began in another browser. Start again."))
	case err != nil:
		return err
	case query.Has("error"):
		return ui.Refuse(http.StatusForbidden, ui.Msg("Your organisation did not sign you in (%s).", render.Excerpt(query.Get("error"), 64)))
	}
	name, id, err := s.identify(discovery.Context(ctx), cfg, a, query.Get("code"))
	if err != nil {
		return s.providerFailed(err)
	}
	p, admitted := member(s.DB, cfg, name, id)
	if !admitted {
		event := s.event(w, audit.SessionRefused, p)
		event.Detail = fmt.Sprintf("no role for the groups %q", id.Groups)
		return cmp.Or[error](s.DB.Record(ctx, event), ui.Refuse(http.StatusForbidden, ui.Msg("%s is in no group that has a role here.", name)))
	}
	next, _ = url.QueryUnescape(next) // It was escaped above.
	entered, err := s.begin(w, r, next, id, func(*store.Tx) (Person, error) { return p, nil })
	if err != nil {
		return err
	}
	return pages.Write(w, r, ui.Page{Name: "entering", Data: entered})
}

// identify redeems a code, and returns whom the provider says it stands for.
func (s *Service) identify(ctx context.Context, cfg *config.Config, a attempt, code string) (name string, id store.Identity, err error) {
	c, err := s.client(ctx, cfg)
	if err == nil && cfg.SignIn.Secret.Named() {
		c.ClientSecret, err = outside.Secret(ctx, cfg, cfg.SignIn.Secret)
	}
	if err != nil {
		return "", id, err
	}
	said, err := c.redeem(ctx, a, code, cfg.SignIn.NameClaim, cfg.SignIn.GroupsClaim)
	if err != nil {
		return "", id, err
	}
	return said.identity(cfg.SignIn)
}

// redeem returns the claims of the ID token and, unless it has all that are wanted, those of the provider's userinfo.
func (c *client) redeem(ctx context.Context, a attempt, code string, wanted ...string) (claims, error) {
	tokens, err := c.Exchange(ctx, code, oauth2.VerifierOption(a.secret("verifier")))
	if err != nil {
		return nil, err
	}
	text, _ := tokens.Extra("id_token").(string)
	idToken, err := c.provider.Verifier(&oidc.Config{ClientID: c.ClientID}).Verify(ctx, text)
	if err != nil {
		return nil, err
	}
	if idToken.Nonce != a.secret("nonce") {
		return nil, errors.New("the ID token is for another sign-in")
	}
	var said, more claims
	err = idToken.Claims(&said)
	if err != nil || c.provider.UserInfoEndpoint() == "" || !slices.ContainsFunc(wanted, func(claim string) bool { return said[claim] == nil }) {
		return said, err
	}
	info, err := c.provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	if err != nil {
		return nil, err
	}
	if info.Subject != idToken.Subject {
		return nil, errors.New("the userinfo is of somebody else")
	}
	if err := info.Claims(&more); err != nil {
		return nil, err
	}
	maps.Copy(more, said)
	return more, nil
}

// claims are what a provider says of somebody.
type claims map[string]any

// texts returns a claim that is one text, or a list of them.
func (c claims) texts(name string) (texts []string) {
	values, isList := c[name].([]any)
	if !isList {
		values = []any{c[name]}
	}
	for _, value := range values {
		if text, _ := value.(string); text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

func (c claims) identity(s config.SignIn) (name string, id store.Identity, err error) {
	const maxName = 254
	name, _ = c[s.NameClaim].(string)
	switch {
	case !render.IsName(name, maxName):
		return "", id, hint.With(fmt.Errorf("the claim %s is missing, or is not a plain name", s.NameClaim), "choose another with name_claim under [signin]")
	case s.NameClaim == "email" && fmt.Sprint(c["email_verified"]) == "false": // Some providers write it as text.
		return "", id, hint.With(fmt.Errorf("the provider has not verified the address %s", name), "have it verified, or choose another name_claim under [signin]")
	}
	return name, store.Identity{
		Issuer: s.Issuer.String(), Client: s.ClientID, Groups: c.texts(s.GroupsClaim),
		Aliases: slices.Concat(c.texts("sub"), c.texts("email"), c.texts("preferred_username")),
	}, nil
}
