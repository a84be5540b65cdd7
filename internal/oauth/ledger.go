package oauth

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/go-oauth2/oauth2/v4"
	oauthErrors "github.com/go-oauth2/oauth2/v4/errors"
	"github.com/go-oauth2/oauth2/v4/manage"
	"github.com/go-oauth2/oauth2/v4/models"
	"github.com/go-oauth2/oauth2/v4/server"

	"porta/internal/audit"
	"porta/internal/store"
	"porta/internal/token"
)

// How long each credential lasts. A sign-in lasts for as long as it is refreshed.
const (
	codeLasts    = 2 * time.Minute
	accessLasts  = time.Hour
	refreshLasts = 90 * 24 * time.Hour
)

// refreshWindow is how long the reply to a refresh is held back. A client with several connections may refresh on two at once.
// A second use within the window cannot be a replay of an exchange that has ended, so it is refused and the sign-in goes on.
const refreshWindow = 250 * time.Millisecond

// newLibrary returns the library's server for one request: codes with PKCE S256 and rotating refresh tokens, and nothing else.
func newLibrary(l *ledger) *server.Server {
	manager := manage.NewManager()
	manager.SetAuthorizeCodeTokenCfg(&manage.Config{AccessTokenExp: accessLasts, IsGenerateRefresh: true})
	manager.SetRefreshTokenCfg(&manage.RefreshingConfig{AccessTokenExp: accessLasts, IsGenerateRefresh: true, IsRemoveRefreshing: true})
	manager.SetValidateURIHandler(func(_, _ string) error { return nil }) // It knows one address a client; client.redirect knows them all.
	manager.MapAuthorizeGenerate(codeMaker{})
	manager.MapAccessGenerate(tokenMaker{})
	manager.MapClientStorage(l)
	manager.MapTokenStorage(l)
	return server.NewServer(&server.Config{
		TokenType:                   "Bearer",
		AllowedResponseTypes:        []oauth2.ResponseType{oauth2.Code},
		AllowedGrantTypes:           []oauth2.GrantType{oauth2.AuthorizationCode, oauth2.Refreshing},
		AllowedCodeChallengeMethods: []oauth2.CodeChallengeMethod{oauth2.CodeChallengeS256},
		ForcePKCE:                   true,
	}, manager)
}

type (
	codeMaker  struct{}
	tokenMaker struct{}
)

func (codeMaker) Token(context.Context, *oauth2.GenerateBasic) (code string, err error) {
	code, _ = token.New(token.Code)
	return code, nil
}

func (tokenMaker) Token(context.Context, *oauth2.GenerateBasic, bool) (access, refresh string, err error) {
	access, _ = token.New(token.Access)
	refresh, _ = token.New(token.Refresh)
	return access, refresh, nil
}

// A ledger is the library's storage for one grant, within one transaction. It keeps only hashes.
type ledger struct {
	oauth2.TokenStore // Nil. Of a store that can consume, the library asks only Create.
	tx                *store.Tx
	grant             store.Grant
	// A refresh sets replyAt, to a window after it.
	window  time.Duration
	replyAt time.Time
}

var _ oauth2.AtomicTokenStore = (*ledger)(nil)

// GetByID returns the grant's client, which has been authenticated already.
func (l *ledger) GetByID(context.Context, string) (oauth2.ClientInfo, error) {
	return &models.Client{ID: l.grant.Client}, nil
}

// Create stores a new grant with its code, or a pair of tokens.
func (l *ledger) Create(ctx context.Context, issued oauth2.TokenInfo) error {
	if issued.GetCode() == "" {
		if err := l.keep(ctx, issued.GetAccess(), accessLasts); err != nil {
			return err
		}
		return l.keep(ctx, issued.GetRefresh(), refreshLasts)
	}
	listed := store.AccessToken{Hash: l.grant.ID, Name: l.grant.Name, Role: token.Connector, Created: time.Now()}
	if added, err := l.tx.AddAccessToken(ctx, listed); !added {
		return cmp.Or(err, errors.New("the sign-in's random name is taken"))
	}
	if err := l.tx.AddGrant(ctx, l.grant); err != nil {
		return err
	}
	if err := l.keep(ctx, issued.GetCode(), codeLasts); err != nil {
		return err
	}
	return l.tx.Record(ctx, audit.Event{Kind: audit.TokenCreated, Subject: l.grant.Name, Detail: "role connector, for " + l.grant.Resource, By: "owner"})
}

func (l *ledger) keep(ctx context.Context, text string, lasts time.Duration) error {
	_, hash := token.Parse(text)
	return l.tx.AddGrantToken(ctx, l.grant.ID, hash, time.Now().Add(lasts))
}

// ConsumeByCode returns what a code, which has not expired, must be exchanged with.
func (l *ledger) ConsumeByCode(ctx context.Context, code string) (oauth2.TokenInfo, error) {
	return &models.Token{
		ClientID: l.grant.Client, RedirectURI: l.grant.Redirect, Code: code, CodeCreateAt: time.Now(), CodeExpiresIn: codeLasts,
		CodeChallenge: l.grant.Challenge, CodeChallengeMethod: oauth2.CodeChallengeS256.String(),
	}, l.spend(ctx, code)
}

// ConsumeByRefresh is ConsumeByCode for a refresh token.
func (l *ledger) ConsumeByRefresh(ctx context.Context, refresh string) (oauth2.TokenInfo, error) {
	return &models.Token{ClientID: l.grant.Client, Refresh: refresh}, l.spend(ctx, refresh)
}

// spend revokes the grant at a second use: one of the two users is a thief, and nothing says which.
// A refresh token has a ticket until its reply is sent, by which every replica knows that use to be still under way.
func (l *ledger) spend(ctx context.Context, text string) error {
	role, hash := token.Parse(text)
	switch first, err := l.tx.SpendGrantToken(ctx, l.grant.ID, hash); {
	case err != nil || first && role == token.Code:
		return err
	case first:
		l.replyAt = time.Now().Add(l.window)
		return l.tx.AddTicket(ctx, hash, "", l.replyAt)
	}
	if _, err := l.tx.Ticket(ctx, hash); !errors.Is(err, store.ErrNotFound) {
		return cmp.Or[error](err, refuse("temporarily_unavailable", "another request is exchanging this refresh token; use the tokens that it gets"))
	}
	return cmp.Or(l.revoke(ctx, "a "+string(role)+" token was used twice"), oauthErrors.ErrInvalidGrant)
}

func (l *ledger) revoke(ctx context.Context, why string) error {
	revoked, err := l.tx.RevokeAccessTokens(ctx, l.grant.Name, token.Connector)
	if len(revoked) == 0 {
		return err
	}
	return l.tx.Record(ctx, audit.Event{Kind: audit.TokenRevoked, Subject: l.grant.Name, Detail: "role connector: " + why})
}
