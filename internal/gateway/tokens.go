package gateway

import (
	"context"
	"fmt"
	"strings"
	"time"

	"porta/internal/audit"
	"porta/internal/clock"
	"porta/internal/hint"
	"porta/internal/store"
	"porta/internal/token"
)

// CreateToken stores a new token of t's name, role and profiles, and returns its text, which is kept nowhere.
func CreateToken(ctx context.Context, db *store.DB, t store.AccessToken, by string) (text string, err error) {
	text, t.Hash = token.New(t.Role)
	t.Created = time.Now()
	err = db.Update(ctx, func(tx *store.Tx) error {
		if added, err := tx.AddAccessToken(ctx, t); err != nil {
			return err
		} else if !added {
			return hint.With(fmt.Errorf("the %s token %s already exists", t.Role, t.Name), "choose another name, or run `porta token revoke %s` first", t.Name)
		}
		return tx.Record(ctx, tokenEvent(audit.TokenCreated, t, by))
	})
	return text, err
}

// RevokeTokens revokes the tokens of a name, in one role or in all, with the
// conversations that they opened. When it returns, no server accepts any of them.
func RevokeTokens(ctx context.Context, db *store.DB, name string, role token.Role, by string) (revoked []store.AccessToken, err error) {
	err = db.Update(ctx, func(tx *store.Tx) (err error) {
		if revoked, err = tx.RevokeAccessTokens(ctx, name, role); err != nil {
			return err
		}
		if len(revoked) == 0 {
			return hint.With(fmt.Errorf("there is no token named %q", name), "`porta token list` lists them")
		}
		var events []audit.Event
		for _, t := range revoked {
			events = append(events, tokenEvent(audit.TokenRevoked, t, by))
		}
		return tx.Record(ctx, events...)
	})
	if err != nil {
		return nil, err
	}
	return revoked, clock.Sleep(ctx, store.RevocationLag)
}

func tokenEvent(kind audit.Kind, t store.AccessToken, by string) audit.Event {
	detail := "role " + string(t.Role)
	if len(t.Profiles) > 0 {
		detail += ", for " + strings.Join(t.Profiles, " and ")
	}
	return audit.Event{Kind: kind, Subject: t.Name, Detail: detail, By: by}
}
