package door_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"porta/internal/audit"
	"porta/internal/door"
	"porta/internal/request"
	"porta/internal/store"
)

func TestAnAllowanceIsOneAccountsAndComesBack(t *testing.T) {
	onBoth(t, func(f *fixture) {
		const calls = 4
		f.door.StoredPerDay = func(request.Call) int64 { return calls * 4 << 10 }
		passed := func(account string) (n int) {
			c := call(0)
			c.Caller.Account = account
			for range 10 {
				err := f.door.Pass(f.Context(), c)
				if refusal, refused := errors.AsType[*door.Refusal](err); err == nil {
					n++
				} else if !refused || refusal.Rule != audit.StoredRule {
					f.Fatal(err)
				}
			}
			return n
		}
		first, other := passed("A-1"), passed("A-2")
		f.now = f.now.Add(12 * time.Hour)
		later := passed("A-1")
		f.now = f.now.Add(30 * 24 * time.Hour)
		if rested := passed("A-1"); first != calls || other != calls || later != calls/2 || rested != calls {
			f.Errorf("%d calls passed, %d of another account, %d after half a day and %d after a month", first, other, later, rested)
		}

		if err := f.door.FlushAllowances(); err != nil {
			f.Fatal(err)
		}
		lines, err := store.Collect(f.door.DB.Events(f.Context(), store.EventFilter{Account: "A-1", Kind: audit.CallRefused}))
		if err != nil || len(lines) != 2 || !strings.HasPrefix(lines[1].Detail, "19 more") {
			f.Errorf("twenty refusals left the lines %+v, %v", lines, err)
		}
	})
}

func TestALargeResultCountsInOtherProcessesUntilTheLimitChanges(t *testing.T) {
	onBoth(t, func(f *fixture) {
		limit, other := int64(1<<20), f.another()
		f.door.StoredPerDay = func(request.Call) int64 { return limit }
		other.StoredPerDay = f.door.StoredPerDay
		admitted := func(d *door.Door) (n int) {
			for range 10 {
				if d.Admit(f.Context(), call(0)) == nil {
					n++
				}
			}
			return n
		}
		f.door.Stored(call(0), 4<<20)
		if here, there := admitted(f.door), admitted(other); here != 0 || there != 1 {
			f.Errorf("%d calls were admitted after it, and %d by another process, which hears of it at its first", here, there)
		}
		limit *= 2
		if n := admitted(f.door); n != 10 {
			f.Errorf("%d calls were admitted under a new limit", n)
		}
		if err := errors.Join(f.door.FlushAllowances(), other.FlushAllowances()); err != nil {
			f.Fatal(err)
		}
	})
}

func TestAListHoldsLittleOfLargeRequests(t *testing.T) {
	onBoth(t, func(f *fixture) {
		large := call(0)
		large.Args = []byte(`{"text":"` + strings.Repeat("x", 1<<20) + `"}`)
		whole := f.must(f.door.Get(f.Context(), f.submit(large).ID))
		listed, err := f.door.List(f.Context(), store.RequestFilter{})
		if err != nil {
			f.Fatal(err)
		}
		size := func(r *request.Request) int { return len(r.Args) + len(r.Fields[0].Value) }
		if size(whole) < 2<<20 || size(listed[0]) > 1<<10 || listed[0].Erased() {
			f.Errorf("it has %d bytes, and %d in a list", size(whole), size(listed[0]))
		}
	})
}
