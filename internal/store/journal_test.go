package store_test

import (
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"porta/internal/audit"
	"porta/internal/store"
)

func TestAReaderWaitsOnlyWhileAJournalIsKept(t *testing.T) {
	path := filepath.Join(t.TempDir(), "porta.db")
	synctest.Test(t, func(t *testing.T) {
		server, err := store.OpenSQLite(t.Context(), path)
		must(t, err)
		reader, err := store.OpenSQLite(t.Context(), path)
		must(t, err)
		defer reader.Close()
		journal, err := store.NewJournal(server)
		must(t, err)
		must(t, journal.Record(t.Context(), audit.Event{Kind: audit.RunNotice}))

		reader.AwaitJournals()
		if lines, _, err := reader.VerifyLog(t.Context()); lines != 1 || err != nil {
			t.Errorf("the reader found %d lines: %v", lines, err)
		}
		must(t, server.Close())
		began := time.Now()
		if reader.AwaitJournals(); time.Since(began) != 0 {
			t.Error("the reader waited for a server that is gone")
		}
	})
}
