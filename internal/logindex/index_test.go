package logindex

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"porta/internal/audit"
	"porta/internal/policy"
	"porta/internal/store"
	"porta/test/database"
)

func TestMain(m *testing.M) { database.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// current refreshes until nothing is unread.
func current(t *testing.T, x *Index) Coverage {
	t.Helper()
	for ; ; time.Sleep(10 * time.Millisecond) {
		c, err := x.Refresh(t.Context())
		if must(t, err); c.Unread == 0 {
			return c
		}
	}
}

// found returns the trace ids of every page of a search, having checked that a scan gives the same.
func found(t *testing.T, x *Index, q Query) (searched []string) {
	t.Helper()
	for before := (Position{}); ; {
		page, err := x.Search(t.Context(), q, before, 100)
		must(t, err)
		for _, e := range page.Events {
			searched = append(searched, e.TraceID)
		}
		if page.Next.IsZero() {
			break
		}
		before, err = ParsePosition(page.Next.String())
		must(t, err)
	}
	var scanned []string
	for e, err := range Scan(t.Context(), x.db, q) {
		must(t, err)
		scanned = append(scanned, e.TraceID)
	}
	if !slices.Equal(searched, scanned) {
		t.Errorf("%+v: a search finds %d lines and a scan %d, or in another order", q, len(searched), len(scanned))
	}
	return searched
}

var dawn = time.Date(2027, 3, 1, 0, 0, 0, 0, time.UTC)

// busyLog is two workspaces' lines, out of the order of time, and more in one instant than a batch holds.
func busyLog(lines int) (events []audit.Event) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range lines {
		e := audit.Event{
			Kind: audit.CallAllowed, Decision: policy.Allow, TraceID: fmt.Sprintf("%032x", i), Workspace: fmt.Sprint("/w", i%5/4),
			Time:    dawn.Add(time.Duration(max(i/3+random.IntN(30), 450)) * time.Minute),
			Account: fmt.Sprint("A-", random.IntN(60)), Tool: []string{"search", "refund"}[random.IntN(2)],
		}
		if random.IntN(4) == 0 {
			e.Kind, e.Decision, e.Detail = audit.CallRefused, policy.Refuse, "the quota is spent"
		}
		events = append(events, e)
	}
	return events
}

func TestSearchFindsWhatTheLogHolds(t *testing.T) {
	database.Each(t, func(t *testing.T, open func() *store.DB) {
		db, events := open(), busyLog(2800)
		x := New(db)
		for batch := range slices.Chunk(slices.Clone(events), 700) { // Segments grow, and fill.
			must(t, db.Record(t.Context(), batch...))
			current(t, x)
		}
		noon := dawn.Add(12 * time.Hour)
		check := func(q Query, holds func(audit.Event) bool) {
			t.Helper()
			var want []string
			for _, e := range events {
				if holds(e) {
					want = append(want, e.TraceID)
				}
			}
			q.Kinds = []audit.Kind{audit.CallAllowed, audit.CallRefused}
			if got := slices.Sorted(slices.Values(found(t, x, q))); !slices.Equal(got, want) {
				t.Errorf("%+v finds %d lines, want %d", q, len(got), len(want))
			}
		}
		checkAll := func() {
			check(Query{}, func(audit.Event) bool { return true })
			check(Query{Account: "A-1"}, func(e audit.Event) bool { return e.Account == "A-1" })
			check(Query{Text: "a-2 QUOTA", Tool: "refund"}, func(e audit.Event) bool { return e.Account == "A-2" && e.Detail != "" && e.Tool == "refund" })
			check(Query{Text: events[5].TraceID}, func(e audit.Event) bool { return e.TraceID == events[5].TraceID })
			check(Query{Text: "quota", Decision: policy.Allow, Account: "A-3"}, func(audit.Event) bool { return false })
			check(Query{Scope: Scope{Workspace: "/w1"}, Since: noon}, func(e audit.Event) bool { return e.Workspace == "/w1" && !e.Time.Before(noon) })

			want := make([]int64, 2)
			for _, e := range events {
				if e.Kind == audit.CallRefused {
					want[e.Time.Hour()/12]++
				}
			}
			if got := x.Count(Scope{}, []audit.Kind{audit.CallRefused}, []time.Time{dawn, noon, dawn.AddDate(0, 0, 1)}); !slices.Equal(got, want) {
				t.Errorf("the refusals before and after noon are %v, want %v", got, want)
			}
		}
		checkAll()

		_, err := db.Forget(t.Context(), "A-1")
		must(t, err)
		events = slices.DeleteFunc(events, func(e audit.Event) bool { return e.Account == "A-1" })
		current(t, x)
		checkAll()

		short := New(db)
		short.maxLines = 100
		if c := current(t, short); !c.Cut || c.Read >= int64(len(events)) || current(t, x).Cut {
			t.Errorf("an index of 100 lines covers %+v", c)
		}
	})
}

func TestWordsAndScopes(t *testing.T) {
	database.Each(t, func(t *testing.T, open func() *store.DB) {
		db := open()
		must(t, db.Record(t.Context(),
			audit.Event{
				TraceID: "t1", Kind: audit.CallRefused, Account: "A-12", Tool: "reboot_router",
				Call: (&audit.Call{Profile: "customer", Excerpt: `{"note":"a\nConfiguração\rwifi \u003cslow\u003e C:\\new cut\u00`}).Encode(),
			},
			audit.Event{TraceID: "t2", Kind: audit.CallAllowed, Account: "A-1", Call: (&audit.Call{Profile: "billing"}).Encode()},
			audit.Event{TraceID: "t3", Kind: audit.CallRefused, Account: "owner"},
			audit.Event{TraceID: "t4", Kind: audit.NetworkRefused, Run: "r", Subject: "cdn.example.com"},
			audit.Event{TraceID: "t5", Kind: audit.TokenCreated},
			audit.Event{TraceID: "t6", Kind: "request.waiting", Account: "staff:operations", Tool: "docs.publish"},
		))
		x := New(db)
		if c, err := x.Refresh(t.Context()); err != nil || c.Unread > 0 {
			t.Fatalf("a short log was not read at once: %+v, %v", c, err)
		}
		for _, c := range []struct {
			Query
			want string
		}{
			{Query{Text: "A-1"}, "[t2]"},
			{Query{Text: "reboot, CONFIGURACAO."}, "[t1]"},
			{Query{Text: "wifi slow new cut"}, "[t1]"},
			{Query{Text: "cdn.example.com"}, "[t4]"},
			{Query{Text: "boot"}, "[]"},
			{Query{Text: "%'"}, "[]"},
			{Query{Text: "excerpt"}, "[]"},
			{Query{Text: " "}, "[t1 t2 t3 t4 t5 t6]"},
			{Query{Scope: Scope{Desk: true}}, "[t1 t2]"},
			{Query{Scope: Scope{Desk: true}, Text: "cdn.example.com"}, "[]"},
		} {
			if got := fmt.Sprint(slices.Sorted(slices.Values(found(t, x, c.Query)))); got != c.want {
				t.Errorf("%+v finds %s, want %s", c.Query, got, c.want)
			}
		}
	})
}

func TestWordyLinesCannotOutgrowTheIndex(t *testing.T) {
	db, err := store.OpenSQLite(t.Context(), t.TempDir()+"/porta.db")
	must(t, err)
	defer db.Close()
	events := busyLog(5 * segmentSize)
	for i := range events {
		for word := range 20 {
			events[i].Detail += fmt.Sprintf(" w%dx%d", i, word)
		}
	}
	must(t, db.Record(t.Context(), events...))
	if c := current(t, New(db)); c.Cut {
		t.Fatalf("with room for all, the index covers %+v", c)
	}
	x := New(db)
	x.maxBytes = 256 << 10
	c := current(t, x)
	x.mu.Lock()
	_, size := x.size()
	x.mu.Unlock()
	if !c.Cut || size > x.maxBytes*3/2 { // A chain is cut at a whole segment.
		t.Errorf("an index of %d bytes takes %d, and covers %+v", x.maxBytes, size, c)
	}
	if newest, err := x.Search(t.Context(), Query{Text: fmt.Sprintf("w%dx0", len(events)-1)}, Position{}, 1); len(newest.Events) != 1 {
		t.Errorf("the newest line is not found: %v", err)
	}
}
