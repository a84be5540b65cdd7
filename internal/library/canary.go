package library

import (
	"context"
	"errors"
	"slices"

	"porta/internal/audit"
	"porta/internal/config"
	"porta/internal/policy"
	"porta/internal/store"
)

// ErrWithheld is all that is said of a text with a canary in it. It names neither the canary nor its collection.
var ErrWithheld = errors.New("it holds text that may not be passed on here")

// Withhold returns ErrWithheld, and raises an alert, if text holds the canary of a collection that the caller may not read.
func Withhold(ctx context.Context, db *store.DB, cfg *config.Config, caller policy.Caller, traceID, text string) error {
	return WithholdFound(ctx, db, cfg, caller, traceID, cfg.Canaries.Find(text))
}

// WithholdFound is Withhold for the collections whose canaries have been found. It returns another error only
// if the alert could not be raised, and the text is then to be withheld too.
func WithholdFound(ctx context.Context, db *store.DB, cfg *config.Config, caller policy.Caller, traceID string, found []string) (withheld error) {
	for _, collection := range found {
		if slices.Contains(cfg.Readable(caller.Profile), collection) {
			continue
		}
		err := db.Alert(context.WithoutCancel(ctx), audit.Alert{
			Kind: audit.AlertCanary, Workspace: caller.Workspace, Account: caller.Account, Subject: collection, TraceID: traceID,
			Detail: "a canary of " + collection + " turned up in the profile " + caller.Profile + ", which may not read it, and was withheld",
		})
		if err != nil {
			return err
		}
		withheld = ErrWithheld
	}
	return withheld
}
