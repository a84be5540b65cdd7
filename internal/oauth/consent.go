package oauth

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"strings"
	"time"

	"porta/internal/store"
	"porta/internal/token"
)

// NewConsentCode returns a code that passes the consent page of any server on db, once.
// It is 60 random bits, short enough to type on a phone and too many to guess while it lasts.
func NewConsentCode(ctx context.Context, db *store.DB, lasts time.Duration) (string, error) {
	letters := rand.Text()
	code := letters[:4] + "-" + letters[4:8] + "-" + letters[8:12]
	return code, db.Update(ctx, func(tx *store.Tx) error { return tx.AddConsentCode(ctx, hashConsentCode(code), time.Now().Add(lasts)) })
}

// hashConsentCode forgives case, spacing, and the digits that look like a code's letters.
func hashConsentCode(typed string) token.Hash {
	plain := strings.NewReplacer("-", "", " ", "", "0", "O", "1", "I", "8", "B").Replace(strings.ToUpper(strings.TrimSpace(typed)))
	return sha256.Sum256([]byte(plain))
}
