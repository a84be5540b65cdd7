package door

import (
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"porta/internal/policy"
	"porta/internal/request"
	"porta/internal/store"
)

// meter tells every meter from every other. Conversations share theirs
// wherever their porta.toml lies, and the owner has a set for each workspace.
type meter struct {
	scope, tool, sum string
	per              time.Duration
	by, payer        string
}

func meterOf(call request.Call, c policy.Charge) meter {
	m := meter{tool: call.Tool, per: c.Per, by: string(c.By), payer: c.Payer}
	if call.Caller.Conversation == "" {
		m.scope = call.Caller.Workspace
	}
	if c.Sum != nil {
		m.sum = c.Sum.String()
	}
	return m
}

// name is what the store knows it by.
func (m meter) name() string {
	return fmt.Sprintf("%q %q %q %d %s %q", m.scope, m.tool, m.sum, m.per, m.by, m.payer)
}

// fits locks the call's meters, and returns the least room that its charges
// would leave in any. If one does not fit, j becomes a refusal.
func (d *Door) fits(ctx context.Context, tx *store.Tx, j *judgement) (room int64, err error) {
	room = math.MaxInt64
	for _, c := range j.Charges {
		used, err := tx.Used(ctx, meterOf(j.content.Call, c).name(), d.now())
		if err != nil {
			return 0, err
		}
		if !c.Fits(used) {
			j.Exceeds(c, used)
			return 0, errRefused
		}
		room = min(room, c.Max-used-c.Amount)
	}
	return room, nil
}

// charge takes the call's charges, all or none. An observed call goes on without those that would refuse it.
func (d *Door) charge(ctx context.Context, tx *store.Tx, j *judgement) error {
	_, err := d.fits(ctx, tx, j)
	if j.Verdict == policy.Refuse && j.observed() {
		return nil
	}
	charged := map[string]bool{} // Budgets that differ only in their max count the same thing.
	for _, c := range j.Charges {
		if name := meterOf(j.content.Call, c).name(); err == nil && !charged[name] {
			charged[name] = true
			err = tx.Charge(ctx, name, c.Amount, d.now().Add(c.Per))
		}
	}
	return err
}

// A busy read would spend its time in the database, so it takes its quota in
// advance. What is taken is stored before it is used, and the rest is given back:
// a crash can waste a thousandth of a quota, and can never let it be passed.
const (
	advanceLife  = time.Second
	advanceShare = 1024
	maxAdvance   = 1 << 14
)

// advance is the part of one quota that this process has taken and not yet used.
type advance struct {
	mu     sync.Mutex
	left   int64
	taken  int64 // In all, during its life. The next part is as large, so a quiet meter takes none.
	until  time.Time
	lapses time.Time
	ended  bool
}

// chargeRead charges a call that has no transaction of its own.
func (d *Door) chargeRead(ctx context.Context, j *judgement) error {
	switch {
	case len(j.Charges) == 0:
		return nil
	case d.Journal == nil || j.observed() || len(j.Charges) > 1 || j.Charges[0].Sum != nil || j.Charges[0].Max <= advanceShare:
		return d.DB.Update(ctx, func(tx *store.Tx) error { return d.charge(ctx, tx, j) })
	}
	m := meterOf(j.content.Call, j.Charges[0])
	a := d.lockAdvance(m)
	defer a.mu.Unlock()
	if a.left > 0 {
		a.left--
		return nil
	}
	var extra int64
	err := d.DB.Update(ctx, func(tx *store.Tx) error {
		room, err := d.fits(ctx, tx, j)
		if err != nil {
			return err
		}
		extra = min(room/advanceShare, 4*a.taken, maxAdvance)
		return tx.Charge(ctx, m.name(), 1+extra, a.lapses)
	})
	if err == nil {
		a.left, a.taken = extra, a.taken+1+extra
	}
	return err
}

// lockAdvance returns the live advance on a meter, locked.
func (d *Door) lockAdvance(m meter) *advance {
	for {
		found, known := d.advances.Load(m)
		if !known {
			until := d.now().Add(advanceLife)
			fresh := &advance{until: until, lapses: until.Add(m.per)}
			if found, known = d.advances.LoadOrStore(m, fresh); !known {
				time.AfterFunc(advanceLife, func() { d.endAdvance(m, fresh) })
			}
		}
		a := found.(*advance)
		a.mu.Lock()
		if !a.ended && d.now().Before(a.until) {
			return a
		}
		a.mu.Unlock()
		d.endAdvance(m, a)
	}
}

func (d *Door) endAdvance(m meter, a *advance) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if ctx := context.Background(); a.left > 0 {
		// If this fails the rest is wasted, as after a crash.
		_ = d.DB.Update(ctx, func(tx *store.Tx) error {
			if _, err := tx.Used(ctx, m.name(), d.now()); err != nil {
				return err
			}
			return tx.Charge(ctx, m.name(), -a.left, a.lapses)
		})
	}
	a.left, a.ended = 0, true
	d.advances.CompareAndDelete(m, a)
}
