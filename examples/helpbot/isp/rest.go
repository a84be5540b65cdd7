package isp

import (
	"crypto/subtle"
	"encoding/json"
	"io"
	"net/http"
	"slices"
)

const (
	monthlyCents = 4500
	maxBody      = 64 << 10
)

func (b *Backend) signedIn(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+b.billingToken)) != 1 {
			http.Error(w, "the billing token is missing or wrong", http.StatusUnauthorized)
			return
		}
		next(w, r)
	}
}

func (b *Backend) balance(w http.ResponseWriter, r *http.Request) {
	owed := int64(monthlyCents)
	for _, refund := range b.Ledger().Refunds {
		if refund.Account == r.PathValue("account") {
			owed -= refund.Cents
		}
	}
	reply(w, map[string]int64{"cents_owed": owed})
}

// refund pays once for each Idempotency-Key.
func (b *Backend) refund(w http.ResponseWriter, r *http.Request) {
	var body struct{ Cents int64 }
	key := r.Header.Get("Idempotency-Key")
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody)).Decode(&body); err != nil || key == "" {
		http.Error(w, `a refund is {"cents": N}, with an Idempotency-Key`, http.StatusBadRequest)
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	paid := slices.IndexFunc(b.ledger.Refunds, func(refund Refund) bool { return refund.ID == key })
	if paid < 0 {
		paid, b.ledger.Refunds = len(b.ledger.Refunds), append(b.ledger.Refunds, Refund{key, r.PathValue("account"), body.Cents})
	}
	reply(w, b.ledger.Refunds[paid])
}

func (b *Backend) putNotice(w http.ResponseWriter, r *http.Request) {
	text, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	b.SetNotice(string(text))
}
