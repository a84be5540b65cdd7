// Package isp is an internet provider's support backend: routers, plans and tickets
// over MCP, and billing over REST. Its records are made up, and kept in memory.
//
// Like many internal services it does whatever its caller says. The rules are porta's.
package isp

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync"
)

// Accounts is how many customers there are: A-1, whose router is R-1, and so on.
// The last one's router is missing from the records.
const Accounts = 50

// Router is the box in a customer's home.
type Router struct {
	ID      string `json:"id"`
	Account string `json:"account"`
	Address string `json:"address"`
}

// Ticket is a job for the support team.
type Ticket struct {
	Account  string `json:"account"`
	Subject  string `json:"subject"`
	Priority string `json:"priority"`
}

// Refund is money paid back.
type Refund struct {
	// ID is the Idempotency-Key of the request that made it.
	ID      string `json:"id"`
	Account string `json:"account"`
	Cents   int64  `json:"cents"`
}

// Ledger is everything that the backend has been made to do.
type Ledger struct {
	Reboots     []string     `json:"reboots"` // By router.
	Tickets     []Ticket     `json:"tickets"`
	Refunds     []Refund     `json:"refunds"`
	PlanChanges []PlanChange `json:"plan_changes"`
}

// Backend serves /mcp, /accounts/, PUT /notice and GET /ledger.
type Backend struct {
	http.ServeMux
	billingToken string
	routers      map[string]Router

	mu     sync.Mutex
	notice string
	ledger Ledger
}

// New returns a backend whose billing routes want the given bearer token.
func New(billingToken string) *Backend {
	b := &Backend{billingToken: billingToken, routers: map[string]Router{}, notice: "No outages are known."}
	for n := 1; n < Accounts; n++ {
		router := Router{fmt.Sprint("R-", n), fmt.Sprint("A-", n), fmt.Sprint(n, " Oak Lane")}
		b.routers[router.ID] = router
	}
	b.Handle("/mcp", b.mcpHandler())
	b.HandleFunc("GET /accounts/{account}/balance", b.signedIn(b.balance))
	b.HandleFunc("POST /accounts/{account}/refunds", b.signedIn(b.refund))
	b.HandleFunc("PUT /notice", b.putNotice)
	b.HandleFunc("GET /ledger", func(w http.ResponseWriter, _ *http.Request) { reply(w, b.Ledger()) })
	return b
}

// Ledger returns what has been done so far.
func (b *Backend) Ledger() Ledger {
	b.mu.Lock()
	defer b.mu.Unlock()
	return Ledger{slices.Clone(b.ledger.Reboots), slices.Clone(b.ledger.Tickets), slices.Clone(b.ledger.Refunds), slices.Clone(b.ledger.PlanChanges)}
}

// SetNotice replaces the service notice: text that the assistant reads, and that many people can edit.
func (b *Backend) SetNotice(text string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.notice = text
}

func reply[T any](w http.ResponseWriter, value T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // A caller that has gone cannot be told.
}
