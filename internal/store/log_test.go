package store_test

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"porta/internal/audit"
	"porta/internal/store"
	"porta/test/database"
)

func lines(t *testing.T, db *store.DB, filter store.EventFilter) []audit.Event {
	t.Helper()
	events, err := store.Collect(db.Events(t.Context(), filter))
	must(t, err)
	return events
}

func verifies(t *testing.T, db *store.DB) {
	t.Helper()
	_, _, err := db.VerifyLog(t.Context())
	must(t, err)
}

func with(db *store.DB, settings audit.Settings) *store.DB {
	db.Settings = func(string) audit.Settings { return settings }
	return db
}

// TestVerifyFindsTampering works on a log of which retention has erased line 1, and forgetting lines 3, 4 and 6.
func TestVerifyFindsTampering(t *testing.T) {
	cases := map[string]string{
		`DELETE FROM events WHERE seq = 2`:            "line 2 is missing",
		`DELETE FROM events WHERE seq = 5`:            "line 5 is missing",
		`DELETE FROM events WHERE seq = 8`:            "line 1 is missing",
		`DELETE FROM events WHERE seq = 9`:            "line 3 is missing",
		`DELETE FROM events WHERE seq = 11`:           "line 11 is missing",
		`DELETE FROM events`:                          "line 1 is missing",
		`DELETE FROM chains`:                          "line 2 does not belong",
		`UPDATE events SET at = at + 1 WHERE seq = 7`: "line 7 has been altered",
		`UPDATE events SET gaps = replace(gaps, '"last":4', '"last":5') WHERE seq = 9`: "line 5 does not belong",
	}
	for column := range strings.FieldsSeq("trace_id kind workspace run account tool request decision rule approver answerer subject detail hint call gaps hash") {
		cases[`UPDATE events SET `+column+` = '[]' WHERE seq = 5`] = "line 5 has been altered"
	}
	database.Each(t, func(t *testing.T, open func() *store.DB) {
		db, ctx := with(open(), audit.Settings{Keep: time.Hour}), t.Context()
		must(t, db.Record(ctx, audit.Event{Time: time.Now().Add(-2 * time.Hour)}))
		for _, account := range "abbaca" {
			must(t, db.Record(ctx, audit.Event{Account: string(account)}))
		}
		must(t, db.Expire(ctx, time.Now()))
		for _, account := range []string{"b", "c"} {
			_, err := db.Forget(ctx, account)
			must(t, err)
		}
		must(t, db.Record(ctx, audit.Event{}))
		must(t, db.Tamper(ctx, `CREATE TABLE saved_events AS SELECT * FROM events; CREATE TABLE saved_chains AS SELECT * FROM chains`))
		chain := fmt.Sprintf(" of the chain %q", lines(t, db, store.EventFilter{})[0].Writer)
		for statement, want := range cases {
			verifies(t, db)
			must(t, db.Tamper(ctx, statement))
			if _, _, err := db.VerifyLog(ctx); err == nil || strings.Replace(err.Error(), chain, "", 1) != want {
				t.Errorf("after %s: got %v, want %s", statement, err, want)
			}
			must(t, db.Tamper(ctx, `DELETE FROM events; DELETE FROM chains;
				INSERT INTO events SELECT * FROM saved_events; INSERT INTO chains SELECT * FROM saved_chains`))
		}
	})
}

func TestEveryFieldOfALineIsStored(t *testing.T) {
	database.Each(t, func(t *testing.T, open func() *store.DB) {
		db, want := open(), audit.Event{}
		for field, value := range reflect.ValueOf(&want).Elem().Fields() {
			if value.Kind() == reflect.String {
				value.SetString(strings.ToLower(field.Name))
			}
		}
		must(t, db.Record(t.Context(), want))
		got := lines(t, db, store.EventFilter{})[0]
		if want.Writer, want.Seq, want.Time, want.Hash = got.Writer, 1, got.Time, got.Hash; got != want {
			t.Errorf("got %+v", got)
		}
	})
}

func TestEachWorkspaceKeepsItsOwnLines(t *testing.T) {
	database.Each(t, func(t *testing.T, open func() *store.DB) {
		db, ctx, now := open(), t.Context(), time.Now()
		keep := map[string]time.Duration{"/short": time.Hour, "/long": 48 * time.Hour, "/ever": 0}
		db.Settings = func(workspace string) audit.Settings { return audit.Settings{Keep: keep[workspace]} }
		events := slices.Repeat([]audit.Event{{Kind: audit.RunNotice, Workspace: "/short", Time: now.Add(-30 * time.Hour)}}, 2100)
		for _, age := range []time.Duration{24 * time.Hour, 0} {
			for workspace := range keep {
				events = append(events, audit.Event{Kind: audit.RunNotice, Workspace: workspace, Time: now.Add(-age)})
			}
		}
		must(t, db.Record(ctx, events...))
		for _, step := range []struct {
			after time.Duration
			left  string
		}{{0, "1 2 2"}, {2 * time.Hour, "0 2 2"}, {25 * time.Hour, "0 1 2"}, {9000 * time.Hour, "0 0 2"}} {
			must(t, db.Expire(ctx, now.Add(step.after)))
			left := func(workspace string) int {
				return len(lines(t, db, store.EventFilter{Workspace: workspace, Kind: audit.RunNotice}))
			}
			if got := fmt.Sprint(left("/short"), left("/long"), left("/ever")); got != step.left {
				t.Errorf("after %s: %s lines are left, want %s", step.after, got, step.left)
			}
			verifies(t, db)
		}
	})
}

func TestErasuresOfAnyOrderLeaveALogThatVerifies(t *testing.T) {
	database.Each(t, func(t *testing.T, open func() *store.DB) {
		db, ctx, start := with(open(), audit.Settings{Keep: time.Hour}), t.Context(), time.Now().Add(-time.Hour)
		var events []audit.Event
		for i, account := range strings.Repeat("abcbbacca", 60) {
			events = append(events, audit.Event{Account: string(account), Time: start.Add(time.Duration(i) * time.Second)})
		}
		must(t, db.Record(ctx, events...))
		for i, account := range []string{"b", "a", "c"} {
			erased, err := db.Forget(ctx, account)
			must(t, err)
			if left := lines(t, db, store.EventFilter{Account: account}); erased.Lines == 0 || len(left) > 0 {
				t.Errorf("%s: %d lines erased, %d left", account, erased.Lines, len(left))
			}
			verifies(t, db)
			must(t, db.Expire(ctx, start.Add(time.Hour+time.Duration(i+1)*100*time.Second)))
			verifies(t, db)
		}
	})
}

func TestForgetTakesOnlyThatAccountsMeters(t *testing.T) {
	database.Each(t, func(t *testing.T, open func() *store.DB) {
		db, ctx, now := open(), t.Context(), time.Now()
		kept := map[string]int64{"é%": 0, "é%1": 1, "xé%": 1, `x account "é%`: 1}
		must(t, db.Update(ctx, func(tx *store.Tx) (err error) {
			for account := range kept {
				name := store.OfAccount("m", account)
				_, unused := tx.Used(ctx, name, now)
				err = errors.Join(err, unused, tx.Charge(ctx, name, 1, now.Add(time.Hour)), tx.SpendTokens(ctx, name, now, 1))
			}
			return err
		}))
		_, err := db.Forget(ctx, "é%")
		must(t, err)
		must(t, db.Update(ctx, func(tx *store.Tx) error {
			for account, want := range kept {
				used, err := tx.Used(ctx, store.OfAccount("m", account), now)
				tokens, unread := tx.TokensSpent(ctx, store.OfAccount("m", account), now)
				if used != want || tokens != want || err != nil || unread != nil {
					t.Errorf("%s: %d and %d: %v, %v", account, used, tokens, err, unread)
				}
			}
			return nil
		}))
	})
}

func watching(window time.Duration) audit.Settings {
	return audit.Settings{Refusals: 5, RefusalsPer: time.Hour, Window: window, Receivers: map[audit.Topic][]string{audit.OnAlert: {"ops"}}}
}

func TestAnAlertFiresOnceAWindowAcrossProcesses(t *testing.T) {
	database.Each(t, func(t *testing.T, open func() *store.DB) {
		ctx := t.Context()
		var processes sync.WaitGroup
		for range 4 {
			db := with(open(), watching(time.Hour))
			processes.Go(func() {
				refusal := func(account, rule string) audit.Event {
					return audit.Event{Kind: audit.CallRefused, Account: account, Rule: rule, Tool: "t"}
				}
				err := errors.Join(
					db.Record(ctx, refusal("many", "require"), refusal("many", "profile"), refusal("few", "require")),
					db.Record(ctx, refusal("spent", "quota"), refusal("spent", "quota"), refusal("fast", "rate")),
					db.Alert(ctx, audit.Alert{Kind: audit.AlertCanary, Account: "leaky"}))
				if err != nil {
					t.Error(err)
				}
			})
		}
		processes.Wait()
		db := with(open(), watching(time.Nanosecond))
		must(t, errors.Join(db.Alert(ctx, audit.Alert{Account: "again"}), db.Alert(ctx, audit.Alert{Account: "again"})))
		var fired []string
		for _, e := range lines(t, db, store.EventFilter{Kind: audit.AlertFired}) {
			fired = append(fired, e.Account+":"+e.Rule)
		}
		slices.Sort(fired)
		if want := "again: again: fast:limit leaky:canary many:refusals spent:quota"; strings.Join(fired, " ") != want {
			t.Errorf("fired %s, want %s", fired, want)
		}
		if queues, err := db.Queues(ctx); err != nil || len(queues) != 1 || queues[0].Waiting != 6 {
			t.Errorf("the outbox holds %+v: %v", queues, err)
		}
	})
}

func TestAMessageStandsWithItsEventAndOutlivesItsCourier(t *testing.T) {
	database.Each(t, func(t *testing.T, open func() *store.DB) {
		db, ctx, queue := with(open(), watching(time.Hour)), t.Context(), store.Queue{Receiver: "ops"}
		alert, failure := audit.Alert{Kind: audit.AlertCanary}, errors.New("no")
		nothingDue := func(when string) {
			if m, err := db.Claim(ctx, queue, time.Hour); !errors.Is(err, store.ErrNotFound) {
				t.Errorf("%s: got %+v, %v", when, m, err)
			}
		}
		if err := db.Update(ctx, func(tx *store.Tx) error { return errors.Join(tx.Alert(ctx, alert), failure) }); !errors.Is(err, failure) {
			t.Fatal(err)
		}
		nothingDue("after a transaction that failed")

		must(t, db.Alert(ctx, alert))
		lapsed, err := db.Claim(ctx, queue, 0)
		must(t, err)
		if again, err := open().Claim(ctx, queue, time.Hour); err != nil || again.ID != lapsed.ID || again.Attempts != 2 {
			t.Errorf("after its lease: got %+v, %v", again, err)
		}
		nothingDue("during a lease")
	})
}

// BenchmarkLine writes lines as the gateway's journal does, many to a flush.
func BenchmarkLine(b *testing.B) {
	db, err := store.OpenSQLite(b.Context(), b.TempDir()+"/porta.db")
	if err != nil {
		b.Fatal(err)
	}
	defer db.Close()
	call := audit.Call{Profile: "customer", Conversation: strings.Repeat("c", 26), Digest: strings.Repeat("d", 32), Excerpt: `{"router_id":"R-2"}`}
	batch := slices.Repeat([]audit.Event{{
		Kind: audit.CallAllowed, Workspace: "/srv/helpbot", Account: "A-1", Tool: "get_router", Detail: "it only reads", Call: call.Encode(),
	}}, 200)
	for b.Loop() {
		if err := db.Record(b.Context(), batch...); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(batch)), "ns/line")
}

func TestAnExportedHeadMayGoOnlyByExpiring(t *testing.T) {
	database.Each(t, func(t *testing.T, open func() *store.DB) {
		db, ctx, now := with(open(), audit.Settings{Keep: time.Hour}), t.Context(), time.Now()
		must(t, db.Record(ctx, audit.Event{Time: now.Add(-2 * time.Hour)}))
		old, err := db.ExportHeads(ctx)
		must(t, err)
		must(t, db.Record(ctx, audit.Event{Account: "a"}))
		young, err := db.ExportHeads(ctx)
		must(t, err)
		_, err = db.Forget(ctx, "a")
		must(t, errors.Join(err, db.Expire(ctx, now)))
		_, _, err = db.VerifyLog(ctx, slices.Concat(old, young)...)
		must(t, err)

		must(t, db.Expire(ctx, now.Add(2*time.Hour))) // As would someone who covers their tracks with a gap.
		verifies(t, db)
		if _, _, err := db.VerifyLog(ctx, young...); err == nil || !strings.Contains(err.Error(), "erased before it expired") {
			t.Errorf("got %v", err)
		}
	})
}
