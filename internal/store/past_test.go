package store_test

import (
	"slices"
	"strings"
	"testing"

	"porta/internal/policy"
	"porta/internal/request"
	"porta/internal/store"
	"porta/test/database"
)

func TestPastIsBoundedAndEndsWithItsRequests(t *testing.T) {
	database.Each(t, func(t *testing.T, open func() *store.DB) {
		ctx, db, other := t.Context(), open(), open()
		callIn := func(conversation, run string) request.Call {
			return request.Call{Tool: "inbox", Args: []byte("{}"), Run: run, Caller: policy.Caller{Account: "A-1", Conversation: conversation}}
		}
		kept, ended, run := callIn("kept", ""), callIn("ended", ""), callIn("", "run")
		for _, call := range []request.Call{kept, ended} {
			for _, message := range []string{"first", strings.Repeat("word ", 20_000), "last"} {
				digests, err := db.DigestMessage(ctx, call.Caller.Conversation, message)
				must(t, err)
				must(t, db.Update(ctx, func(tx *store.Tx) error { return tx.AddSaid(ctx, call.Caller, digests) }))
			}
		}
		for _, call := range []request.Call{kept, kept, ended, run} {
			must(t, db.AddCalled(ctx, call))
		}
		want := func(call request.Call, said bool, called ...string) {
			t.Helper()
			past, err := other.Past(ctx, call, policy.Recall{Said: true, Called: true})
			must(t, err)
			if past.Said.Hold(past.Key, "last") != said || past.Said.Hold(past.Key, "first") || !slices.Equal(past.Called, called) {
				t.Errorf("%q %q: %d bytes were said, and %q called", call.Caller.Conversation, call.Run, len(past.Said), past.Called)
			}
		}
		want(ended, true, "inbox")
		want(callIn("", "another"), false)

		must(t, db.Update(ctx, func(tx *store.Tx) error {
			_, err := tx.AddRequest(ctx, &request.Request{ID: "r", State: request.Waiting, Content: request.Content{Call: kept}}, []byte("{}"))
			return err
		}))
		must(t, db.DeleteEndedPasts(ctx))
		want(kept, true, "inbox")
		want(run, false, "inbox")
		want(ended, false)
	})
}
