// Package database runs a test on both of porta's databases: SQLite, and a real, throwaway PostgreSQL.
package database

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"porta/internal/state"
	"porta/internal/store"
)

// Main is the TestMain of a package that uses PostgreSQL and not the rig. It stops the server afterwards.
func Main(m *testing.M) {
	code := m.Run()
	shared.remove()
	os.Exit(code)
}

// Each runs test on an empty database of each kind. Each call of open is a connection of its own, like another process's.
func Each(t *testing.T, test func(t *testing.T, open func() *store.DB)) {
	t.Run("sqlite", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "porta é?#.db")
		test(t, opener(t, func() (*store.DB, error) { return store.OpenSQLite(t.Context(), path) }))
	})
	t.Run("postgres", func(t *testing.T) {
		address := Postgres(t)
		test(t, opener(t, func() (*store.DB, error) { return store.OpenPostgres(t.Context(), address) }))
	})
}

func opener(t *testing.T, open func() (*store.DB, error)) func() *store.DB {
	return func() *store.DB {
		db, err := open()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { db.Close() })
		return db
	}
}

// Postgres returns the address of an empty schema on a server that the package's tests share.
func Postgres(tb testing.TB) string {
	tb.Helper()
	bin := programs(tb)
	sharing.Do(func() { errShared = shared.create(bin) })
	if errShared != nil {
		tb.Fatal(errShared)
	}
	schema := "test_" + state.NewID()
	if _, err := shared.admin.Exec("CREATE SCHEMA " + schema); err != nil {
		tb.Fatal(err)
	}
	return shared.Address + "&search_path=" + schema
}

var (
	shared    Server
	sharing   sync.Once
	errShared error
)
