// Package database runs a test on both of porta's databases: SQLite, and a real, throwaway PostgreSQL.
package database

import (
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"porta/internal/state"
	"porta/internal/store"
	"porta/test/rig"
)

// Main is the TestMain of a package that uses PostgreSQL and not the rig. It stops the server afterwards.
func Main(m *testing.M) {
	code := m.Run()
	server.stop()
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
	initdb := rig.Need(tb, "initdb", "/usr/lib/postgresql/*/bin/initdb")
	server.once.Do(func() { server.err = server.start(filepath.Dir(initdb)) })
	if server.err != nil {
		tb.Fatal(server.err)
	}
	schema := "test_" + state.NewID()
	if _, err := server.admin.Exec("CREATE SCHEMA " + schema); err != nil {
		tb.Fatal(err)
	}
	return server.address + "&search_path=" + schema
}

var server postgres

// postgres listens on a socket in its own folder, and on no port.
type postgres struct {
	once         sync.Once
	err          error
	dir, address string
	process      *exec.Cmd
	admin        *sql.DB
}

func (p *postgres) start(bin string) (err error) {
	if p.dir, err = os.MkdirTemp("", "pg"); err != nil {
		return err
	}
	data := filepath.Join(p.dir, "data")
	initdb := exec.Command(filepath.Join(bin, "initdb"), "--no-sync", "--auth=trust", "--username=porta", "--encoding=UTF8", "--locale=C", data)
	process := exec.Command(filepath.Join(bin, "postgres"), "-D", data, "-k", p.dir, "-c", "listen_addresses=", "-c", "max_connections=300")
	initdb.Dir, process.Dir = p.dir, p.dir
	if err := errors.Join(rig.DropPrivileges(initdb, p.dir), rig.DropPrivileges(process, p.dir)); err != nil {
		return err
	}
	if output, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w: %s", err, output)
	}
	if err := process.Start(); err != nil {
		return err
	}
	p.process, p.address = process, "postgres://porta@/postgres?host="+url.QueryEscape(p.dir)
	if p.admin, err = sql.Open("pgx", p.address); err != nil {
		return err
	}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if err := p.admin.Ping(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

func (p *postgres) stop() {
	if p.process != nil {
		_ = p.process.Process.Signal(os.Interrupt)
		_ = p.process.Wait()
	}
	if p.dir != "" {
		_ = os.RemoveAll(p.dir)
	}
}
