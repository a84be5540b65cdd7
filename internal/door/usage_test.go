package door_test

import (
	"errors"
	"testing"
	"time"

	"porta/internal/audit"
	"porta/internal/door"
	"porta/internal/policy"
	"porta/internal/request"
	"porta/internal/store"
)

// try makes a call that is either allowed, or refused under the given rule.
func (f *fixture) try(d *door.Door, c request.Call, rule string) {
	_, err := d.Submit(f.Context(), f, c)
	if refusal, ok := errors.AsType[*door.Refusal](err); err != nil && (!ok || refusal.Rule != rule) {
		f.Error(err)
	}
}

func (f *fixture) wantEffects(want int64) {
	f.Helper()
	if got := f.effects.Load(); got != want {
		f.Fatalf("%d effects, want %d", got, want)
	}
}

func clean() request.Call {
	c := call(1)
	c.Caller = policy.Caller{Account: "A-1", Conversation: "c"}
	return c
}

func TestAQuotaIsExactAndRolls(t *testing.T) {
	for _, effect := range []policy.Effect{policy.Read, policy.Write} {
		onBoth(t, func(f *fixture) {
			f.rule = policy.Rule{Effect: effect, Meters: []policy.Meter{{Max: 10, Per: time.Hour}}}
			f.try(f.door, clean(), "")
			f.now = f.now.Add(time.Minute)
			f.together(40, func(d *door.Door) { f.try(d, clean(), "quota") })
			f.wantEffects(10)

			other := clean()
			other.Caller.Account = "A-2"
			f.try(f.door, other, "")
			f.wantEffects(11)

			f.now = f.now.Add(time.Hour - time.Minute)
			f.together(5, func(d *door.Door) { f.try(d, clean(), "quota") })
			f.wantEffects(12)
		})
	}
}

func TestAQuotaTakenInAdvanceIsExactAcrossRestarts(t *testing.T) {
	onBoth(t, func(f *fixture) {
		const quota = 2200
		f.rule = policy.Rule{Effect: policy.Read, Meters: []policy.Meter{{Max: quota, Per: time.Hour}}}
		for _, calls := range []int{100, quota} {
			d := f.another()
			f.keepJournal(d)
			f.together(calls, func(*door.Door) { f.try(d, clean(), "quota") })
			if err := d.Close(); err != nil {
				f.Fatal(err)
			}
		}
		f.wantEffects(quota)
		if lines, _, _ := f.door.DB.VerifyLog(f.Context()); lines != 100+quota+1 { // One is the alert.
			f.Errorf("the log has %d lines", lines)
		}
	})
}

func TestABudgetIsCheckedAgainAtExecution(t *testing.T) {
	sum, err := policy.CompileValue("args.n")
	if err != nil {
		t.Fatal(err)
	}
	onBoth(t, func(f *fixture) {
		f.rule.Meters = []policy.Meter{{Sum: sum, Max: 10, Per: time.Hour}}
		six, five, four := f.approved(call(6)), f.approved(call(5)), f.approved(call(4))
		f.must(f.door.Execute(f.Context(), six))
		f.refusesToExecute(five)
		f.want(five, request.Cancelled, 1)
		f.must(f.door.Execute(f.Context(), four))
		if _, err := f.door.Submit(f.Context(), f, call(1)); err == nil {
			f.Error("asked about a call that the budget would refuse")
		}
	})
}

func TestObservingExecutesAndLogsWhatWouldHaveBeen(t *testing.T) {
	onBoth(t, func(f *fixture) {
		f.rule = policy.Rule{Observe: true, Meters: []policy.Meter{{Max: 1, Per: time.Hour}}}
		f.submit(call(1))
		f.submit(call(1))
		f.rule.Effect = policy.Delete
		f.try(f.door, call(1), "quota")
		f.wantEffects(2)
		events, err := store.Collect(f.door.DB.Events(f.Context(), store.EventFilter{Kind: audit.CallObserved}))
		if err != nil || len(events) != 2 || events[0].Decision != policy.Ask || events[1].Rule != "quota" {
			f.Errorf("got %+v, %v", events, err)
		}
	})
}

func TestReadsStopWhenTheirLogCannotBeWritten(t *testing.T) {
	onBoth(t, func(f *fixture) {
		f.rule.Effect = policy.Read
		d := f.another()
		f.keepJournal(d)
		f.try(d, clean(), "")
		d.DB.Close()
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
			before := f.effects.Load()
			if _, err := d.Submit(f.Context(), f, clean()); err != nil {
				f.wantEffects(before)
				return
			}
		}
		f.Error("reads went on with no log")
	})
}

func (f *fixture) keepJournal(d *door.Door) {
	f.Helper()
	var err error
	if d.Journal, err = store.NewJournal(d.DB); err != nil {
		f.Fatal(err)
	}
}
