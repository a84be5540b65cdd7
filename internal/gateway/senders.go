package gateway

import (
	"context"
	"sync"

	"porta/internal/allowance"
	"porta/internal/audit"
	"porta/internal/egress"
	"porta/internal/meter"
	"porta/internal/store"
)

const (
	tokensRule = "tokens_per_day"
	// maxPassing is how many requests to APIs one account may have open with one server.
	maxPassing = 64
)

// senders holds the accounts that have a request open to an API.
type senders struct {
	mu        sync.Mutex
	byAccount map[string]*sender
}

type sender struct {
	*egress.Sender
	open int
}

// enter counts a request until done is called. It returns nil if the account has too many.
func (all *senders) enter(g *gateway, c *store.Conversation) (_ *egress.Sender, done func()) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byAccount == nil {
		all.byAccount = map[string]*sender{}
	}
	s := all.byAccount[c.Account]
	if s == nil {
		s = &sender{Sender: egress.NewSender(meter.Over(g.allowanceOf(c), meter.Hooks{}))}
		all.byAccount[c.Account] = s
	}
	if s.open == maxPassing {
		return nil, nil
	}
	s.open++
	return s.Sender, func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		if s.open--; s.open == 0 {
			delete(all.byAccount, c.Account)
		}
	}
}

func (g *gateway) allowanceOf(c *store.Conversation) *allowance.Account {
	return allowance.Open(g.db, c.Account, allowance.Watch{
		Limit: func() int64 { return int64(g.configs.current.Load().Config.Limits.TokensPerDay) },
		Spent: func() { // It is the alert that the next request's refusal would raise.
			alert, _ := audit.Reached(audit.Event{Workspace: c.Workspace, Account: c.Account, Rule: tokensRule})
			if err := g.db.Alert(context.Background(), alert); err != nil {
				g.Complain(err)
			}
		},
		Fault: g.Complain,
	})
}
