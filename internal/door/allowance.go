package door

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"porta/internal/audit"
	"porta/internal/hint"
	"porta/internal/policy"
	"porta/internal/request"
)

const (
	// callCost is what any call counts as, for its lines in the log, its notices and their indexes.
	callCost = 4 << 10
	// foldFor is how long the refusals of an account that has no allowance left share one line.
	foldFor = time.Minute
	day     = 24 * time.Hour
)

var errFlood = hint.With(errors.New("its caller has made porta store all that stored_per_day allows"),
	"make fewer or smaller calls; the allowance comes back little by little, over a day")

// allowances bound what a flood of calls can put on the disk. They are counted in memory, so that a call pays no write for them.
type allowances struct {
	mu   sync.Mutex
	tabs map[payer]*tab
	// sweepAt is the number of tabs at which those that are paid off are dropped.
	sweepAt int
}

type payer struct{ workspace, account string }

func payerOf(call request.Call) payer { return payer{call.Caller.Workspace, call.Caller.Account} }

// A tab is one account's use of its allowance.
type tab struct {
	// paidOff is when all of it will have come back.
	paidOff time.Time
	// fold is set while refusals get no line of their own. Folded counts them, and run made the latest.
	fold   *time.Timer
	folded int
	run    string
}

func (d *Door) allowance(call request.Call) int64 {
	if d.StoredPerDay == nil {
		return 0
	}
	return d.StoredPerDay(call)
}

// tab must be called under the lock.
func (a *allowances) tab(p payer, now time.Time) *tab {
	if t := a.tabs[p]; t != nil {
		return t
	}
	if len(a.tabs) >= a.sweepAt {
		maps.DeleteFunc(a.tabs, func(_ payer, t *tab) bool { return t.fold == nil && t.paidOff.Before(now) })
		a.sweepAt = 2*len(a.tabs) + 64
	}
	if a.tabs == nil {
		a.tabs = map[payer]*tab{}
	}
	a.tabs[p] = new(tab)
	return a.tabs[p]
}

// chargeStorage counts bytes against a call's account, and reports whether it did. If that has nothing left, it does only if it must.
func (d *Door) chargeStorage(call request.Call, bytes int64, must bool) bool {
	limit := d.allowance(call)
	if limit == 0 {
		return true
	}
	now := d.now()
	d.allowances.mu.Lock()
	defer d.allowances.mu.Unlock()
	t := d.allowances.tab(payerOf(call), now)
	owed := max(t.paidOff.Sub(now), 0)
	if owed >= day && !must {
		return false
	}
	const longestDebt = 365 * day
	t.paidOff = now.Add(time.Duration(min(float64(owed)+float64(bytes)/float64(limit)*float64(day), float64(longestDebt))))
	return true
}

// Stored counts bytes that were kept for a call against its account's allowance.
func (d *Door) Stored(call request.Call, bytes int) { d.chargeStorage(call, int64(bytes), true) }

// HasRoom reports whether a call's account has any of its allowance left.
func (d *Door) HasRoom(call request.Call) bool { return d.chargeStorage(call, 0, false) }

// Admit counts a call against its account's allowance, or else turns it away. Submit, Pass and Refuse do so themselves.
func (d *Door) Admit(ctx context.Context, call request.Call) error {
	if d.chargeStorage(call, callCost, false) {
		return nil
	}
	return d.TurnAway(ctx, call)
}

// TurnAway returns the *Refusal of a call whose account has no allowance left. Such refusals share two lines a minute: the first, and a count of the rest.
func (d *Door) TurnAway(ctx context.Context, call request.Call) error {
	return errors.Join(&Refusal{call.Tool, audit.StoredRule, errFlood}, d.fold(ctx, call))
}

func (d *Door) fold(ctx context.Context, call request.Call) error {
	p := payerOf(call)
	d.allowances.mu.Lock()
	t := d.allowances.tab(p, d.now())
	first := t.fold == nil
	if first {
		t.fold = time.AfterFunc(foldFor, func() { _ = d.unfold(p) }) //nolint:contextcheck // The next call meets a log that cannot be written.
	} else {
		t.folded, t.run = t.folded+1, call.Run
	}
	d.allowances.mu.Unlock()
	if !first {
		return nil
	}
	return d.record(ctx, p.refusal(call.Run, call.TraceID, errFlood.Error()))
}

// unfold logs how many of an account's refusals have had no line.
func (d *Door) unfold(p payer) error {
	d.allowances.mu.Lock()
	t := d.allowances.tab(p, d.now())
	if t.fold != nil {
		t.fold.Stop()
	}
	folded, run := t.folded, t.run
	t.fold, t.folded = nil, 0
	d.allowances.mu.Unlock()
	if folded == 0 {
		return nil
	}
	return d.record(context.Background(), p.refusal(run, "", fmt.Sprintf("%d more were refused since, with no line of their own", folded)))
}

// Unfold logs at once the counts of refusals that would otherwise follow within a minute.
func (d *Door) Unfold() (err error) {
	var folding []payer
	d.allowances.mu.Lock()
	for p, t := range d.allowances.tabs {
		if t.fold != nil {
			folding = append(folding, p)
		}
	}
	d.allowances.mu.Unlock()
	for _, p := range folding {
		err = errors.Join(err, d.unfold(p))
	}
	return err
}

// refusal quotes nothing of a call, which may not have been screened.
func (p payer) refusal(run, trace, detail string) audit.Event {
	return audit.Event{
		Kind: audit.CallRefused, Workspace: p.workspace, Account: p.account, Run: run, TraceID: trace,
		Tool: "a flood", Decision: policy.Refuse, Rule: audit.StoredRule, Detail: detail,
	}
}
