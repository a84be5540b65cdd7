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
	"porta/internal/store"
)

const (
	// callCost is what any call counts as, for its lines in the log, its notices and their indexes.
	callCost = 4 << 10
	// foldFor is how long the refusals of an account that has no allowance left share one line.
	foldFor = time.Minute
	day     = 24 * time.Hour
	// shareAfter is how much of a day's allowance a process uses before it tells the database, and hears what others have used.
	shareAfter = day / 256
)

var errFlood = hint.With(errors.New("its caller has made porta store all that stored_per_day allows"),
	"make fewer or smaller calls; the allowance comes back little by little, over a day")

// allowances bound what a flood of calls can put on the disk. They are counted in memory
// and added up in the database only now and then, so that few calls pay a write for them.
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
	// unshared is the use that the database has yet to hear of, out of perDay bytes.
	unshared time.Duration
	perDay   int64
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

// chargeStorage counts bytes against a call's account. If that has nothing left, it does only if it must.
func (d *Door) chargeStorage(call request.Call, bytes int64, must bool) (charged, toShare bool) {
	limit := d.allowance(call)
	if limit == 0 {
		return true, false
	}
	now := d.now()
	d.allowances.mu.Lock()
	defer d.allowances.mu.Unlock()
	t := d.allowances.tab(payerOf(call), now)
	if t.perDay != limit { // Another size starts afresh, as it does in the database.
		t.paidOff, t.unshared, t.perDay = now, 0, limit
	}
	owed := max(t.paidOff.Sub(now), 0)
	if owed >= day && !must {
		return false, t.unshared >= shareAfter
	}
	const longestDebt = 365 * day
	use := time.Duration(min(float64(bytes)/float64(limit)*float64(day), float64(max(longestDebt-owed, 0))))
	t.paidOff, t.unshared = now.Add(owed+use), t.unshared+use
	return true, t.unshared >= shareAfter
}

// admits counts a call against its account's allowance, if any is left.
func (d *Door) admits(ctx context.Context, call request.Call) bool {
	charged, toShare := d.chargeStorage(call, callCost, false)
	if toShare {
		d.share(ctx, payerOf(call))
	}
	return charged
}

// share adds an account's use to that of other runs and replicas, once there is enough of it. If that fails, the next call tries again.
func (d *Door) share(ctx context.Context, p payer) {
	now := d.now()
	d.allowances.mu.Lock()
	defer d.allowances.mu.Unlock()
	t := d.allowances.tab(p, now)
	use, allowance := t.unshared, store.Allowance{Workspace: p.workspace, Account: p.account, PerDay: t.perDay}
	if use < shareAfter {
		return
	}
	t.unshared = 0
	d.allowances.mu.Unlock()
	owed, err := d.DB.UseAllowance(ctx, allowance, use, now)
	d.allowances.mu.Lock()
	switch paidOff := now.Add(owed + t.unshared); {
	case t.perDay != allowance.PerDay: // It has started afresh meanwhile.
	case err != nil:
		t.unshared += use
	case paidOff.After(t.paidOff):
		t.paidOff = paidOff
	}
}

// Stored counts bytes that were kept for a call against its account's allowance.
func (d *Door) Stored(call request.Call, bytes int) { d.chargeStorage(call, int64(bytes), true) }

// HasRoom reports whether a call's account has any of its allowance left.
func (d *Door) HasRoom(call request.Call) bool {
	room, _ := d.chargeStorage(call, 0, false)
	return room
}

// Admit counts a call against its account's allowance, or else turns it away. Submit, Pass and Refuse do so themselves.
func (d *Door) Admit(ctx context.Context, call request.Call) error {
	if d.admits(ctx, call) {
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

// FlushAllowances stores at once what would otherwise follow later: the counts of refusals, and the use of allowances.
func (d *Door) FlushAllowances() (err error) {
	var pending []payer
	d.allowances.mu.Lock()
	for p, t := range d.allowances.tabs {
		if t.fold != nil || t.unshared >= shareAfter {
			pending = append(pending, p)
		}
	}
	d.allowances.mu.Unlock()
	for _, p := range pending {
		d.share(context.Background(), p)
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
