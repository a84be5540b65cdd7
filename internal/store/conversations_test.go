package store_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"porta/internal/store"
	"porta/internal/token"
	"porta/test/database"
)

func TestExpiredConversationsAreDeletedWithTheirReceipts(t *testing.T) {
	database.Each(t, func(t *testing.T, open func() *store.DB) {
		ctx, db := t.Context(), open()
		app := store.AccessToken{Name: "app", Role: token.App}
		must(t, db.Update(ctx, func(tx *store.Tx) error {
			_, err := tx.AddAccessToken(ctx, app)
			return err
		}))
		const live = 70 // More than one batch comes before it.
		callOf := func(n int) store.CallID { return store.CallID{Conversation: fmt.Sprint(n), Call: "call"} }
		for n := range live + 1 {
			c := &store.Conversation{App: app.Hash, Agent: token.Hash{byte(n)}, Confirm: token.Hash{0, byte(n)}, Expires: time.Now()}
			if c.Conversation = fmt.Sprint(n); n == live {
				c.Expires = c.Expires.Add(time.Hour)
			}
			sealed, err := db.SealConversation(ctx, c, nil)
			must(t, err)
			must(t, db.Update(ctx, func(tx *store.Tx) error { return tx.AddConversation(ctx, sealed) }))
			_, err = db.ClaimCall(ctx, callOf(n), "trace")
			must(t, err)
		}
		var ids []string
		for n := range 300 {
			ids = append(ids, fmt.Sprint(n))
		}
		if ended, err := db.EndedAmong(ctx, ids); err != nil || !slices.Equal(ended, slices.Delete(ids, live, live+1)) {
			t.Errorf("the ended are %q, %v", ended, err)
		}
		must(t, db.DeleteExpiredConversations(ctx))
		for n := range live + 1 {
			if _, err := db.Receipt(ctx, callOf(n)); errors.Is(err, store.ErrNotFound) == (n == live) {
				t.Errorf("the receipt of conversation %d: %v", n, err)
			}
		}
	})
}
