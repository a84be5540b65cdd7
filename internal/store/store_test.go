package store_test

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"porta/internal/audit"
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

func TestManyWritersKeepTheLogWhole(t *testing.T) {
	database.Each(t, func(t *testing.T, open func() *store.DB) {
		var writers sync.WaitGroup
		for range 4 {
			writers.Go(func() {
				db := open() // They also race to create the tables.
				for range 10 {
					if err := db.Record(t.Context(), audit.Event{Kind: audit.RunNotice, Detail: "caf\xe9\x00" + strings.Repeat("é", 900)}); err != nil {
						t.Error(err)
					}
				}
			})
		}
		writers.Wait()
		if lines, _, err := open().VerifyLog(t.Context()); lines != 40 || err != nil {
			t.Errorf("verified %d lines: %v", lines, err)
		}
	})
}

func TestFailedUpdateLeavesNothing(t *testing.T) {
	database.Each(t, func(t *testing.T, open func() *store.DB) {
		db, failure := open(), errors.New("no")
		err := db.Update(t.Context(), func(tx *store.Tx) error {
			return errors.Join(tx.Record(t.Context(), audit.Event{Kind: audit.RunNotice}), failure)
		})
		if lines, _, _ := db.VerifyLog(t.Context()); !errors.Is(err, failure) || lines != 0 {
			t.Errorf("got %v and %d lines", err, lines)
		}
	})
}

// SQLite's connections keep their statements, and one statement cannot serve two loops.
func TestAQueryCanBeNestedInItselfOrAbandoned(t *testing.T) {
	db, err := store.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "db"))
	must(t, err)
	defer db.Close()
	must(t, db.Update(t.Context(), func(tx *store.Tx) error {
		for _, id := range []string{"a", "b", "c"} {
			must(t, tx.SaveRun(t.Context(), &store.Run{ID: id, Started: time.Now()}))
		}
		for range tx.Runs(t.Context(), store.RunFilter{}) {
			break
		}
		var pairs []string
		for outer, err := range tx.Runs(t.Context(), store.RunFilter{}) {
			must(t, err)
			inner, err := store.Collect(tx.Runs(t.Context(), store.RunFilter{}))
			must(t, err)
			for _, run := range inner {
				pairs = append(pairs, outer.ID+run.ID)
			}
			if len(pairs) > 9 {
				break
			}
		}
		if slices.Sort(pairs); strings.Join(pairs, " ") != "aa ab ac ba bb bc ca cb cc" {
			t.Errorf("got %q", pairs)
		}
		return nil
	}))
}

// A server lives through a handler's panic, and must not then find every write waiting for it.
func TestAPanicInAnUpdateHoldsUpNoOther(t *testing.T) {
	database.Each(t, func(t *testing.T, open func() *store.DB) {
		db := open()
		func() {
			defer func() { _ = recover() }()
			_ = db.Update(t.Context(), func(*store.Tx) error { panic("a bug") })
		}()
		written := make(chan error)
		go func() { written <- db.Record(t.Context(), audit.Event{Kind: audit.RunNotice}) }()
		select {
		case err := <-written:
			must(t, err)
		case <-time.After(20 * time.Second):
			t.Error("the next write hangs")
		}
	})
}

func TestTokensAddUpWithinAWindow(t *testing.T) {
	database.Each(t, func(t *testing.T, open func() *store.DB) {
		db, ctx, now := open(), t.Context(), time.Now()
		must(t, db.Update(ctx, func(tx *store.Tx) error {
			return errors.Join(tx.SpendTokens(ctx, "a", now, 3<<30), tx.SpendTokens(ctx, "a", now, 4),
				tx.SpendTokens(ctx, "a", now.Add(-25*time.Hour), 50), tx.SpendTokens(ctx, "b", now, 600))
		}))
		if got, err := db.TokensSpent(ctx, "a", now.Add(-24*time.Hour)); got != 3<<30+4 || err != nil {
			t.Errorf("got %d, %v", got, err)
		}
	})
}

func TestRunsAreListedNewestFirstUntilTheyEnd(t *testing.T) {
	database.Each(t, func(t *testing.T, open func() *store.DB) {
		db, ctx, now := open(), t.Context(), time.Now()
		older := &store.Run{ID: "older", Workspace: "/w", Started: now.Add(-time.Hour)}
		newer := &store.Run{ID: "newer", Workspace: "/w", Started: now}
		must(t, db.Update(ctx, func(tx *store.Tx) error { return errors.Join(tx.SaveRun(ctx, older), tx.SaveRun(ctx, newer)) }))
		newer.Ending = store.Exited
		must(t, db.Update(ctx, func(tx *store.Tx) error { return tx.SaveRun(ctx, newer) }))
		for want, filter := range map[string]store.RunFilter{"newer": {Workspace: "/w"}, "older": {Unended: true}} {
			if got, err := db.LatestRun(ctx, filter); err != nil || got.ID != want {
				t.Errorf("%+v: got %+v, %v", filter, got, err)
			}
		}
		if _, err := db.LatestRun(ctx, store.RunFilter{Workspace: "/other"}); !errors.Is(err, store.ErrNotFound) {
			t.Errorf("another workspace: got %v", err)
		}
	})
}

func TestNewerFormatIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "porta.db")
	db, err := store.OpenSQLite(t.Context(), path)
	must(t, err)
	must(t, errors.Join(db.Tamper(t.Context(), `INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, true)`), db.Close()))
	if _, err := store.OpenSQLite(t.Context(), path); err == nil || !strings.Contains(err.Error(), "format 999") {
		t.Errorf("got %v", err)
	}
}
