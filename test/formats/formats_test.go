// Package formats opens what earlier builds of porta wrote. scripts/keep-format makes the fixtures.
package formats

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"porta/internal/store"
	"porta/test/database"
	"porta/test/rig"
	"porta/test/served"
	"porta/test/tree"
)

func TestMain(m *testing.M) { rig.Main(m) }

// porta's state is bound to paths, so a fixture is a whole machine at one place in the tests' own /tmp.
const (
	machineDir   = "/tmp/machine"
	manifestFile = machineDir + "/manifest.json"
	dumpFile     = machineDir + "/postgres.sql"
	schemaMark   = "fixture_schema"
)

// manifest is what the build that made a fixture said of it.
type manifest struct {
	BeforeRun        tree.Tree
	Diff             string
	SQLite, Postgres gateway
}

type gateway struct {
	App, Staff   string
	Conversation served.Conversation
	Waiting      rig.Request
	Held         string
}

func fixtures() string { return filepath.Join(rig.Repository(), "test/formats/testdata") }

func machine(t *testing.T) *rig.World {
	w := rig.New(t)
	w.Must(os.Mkdir(machineDir, 0o755))
	t.Cleanup(func() { w.Must(os.RemoveAll(machineDir)) })
	w.Home = machineDir + "/home"
	w.Env = append(w.Env, "HOME="+w.Home)
	return w.In(w.Home + "/night")
}

func TestEveryFixtureOpensWhole(t *testing.T) {
	kept, err := os.ReadDir(fixtures())
	if err != nil || len(kept) == 0 {
		t.Fatal("there is no fixture: ", err)
	}
	for _, fixture := range kept {
		t.Run(fixture.Name(), func(t *testing.T) {
			w := machine(t)
			w.Exec("tar", "--no-same-owner", "-C", machineDir, "-xpzf", filepath.Join(fixtures(), fixture.Name())).OK()
			var m manifest
			w.Must(json.Unmarshal([]byte(w.Read(manifestFile)), &m))

			keepsEveryRow(w, openSQLite(w), `SELECT name FROM sqlite_schema WHERE type = 'table' AND name <> 'sqlite_sequence'`,
				func() (*store.DB, error) { return store.OpenSQLite(t.Context(), w.State()+"/porta.db") })
			w.Porta("runs").OK().Says("echo new")
			if diff := w.Porta("diff").OK().Stdout; diff != m.Diff {
				t.Errorf("the run's changes are:\n%s\nand were:\n%s", diff, m.Diff)
			}
			w.Porta("undo").OK()
			m.BeforeRun.Require(t, w.Workspace)
			m.SQLite.works(w.In("../sqlite"))

			address := database.Postgres(t)
			server, schema := splitAddress(address)
			w.Write(dumpFile, strings.ReplaceAll(w.Read(dumpFile), schemaMark, schema))
			w.Exec(rig.Need(t, "/usr/bin/psql"), "-v", "ON_ERROR_STOP=1", "-1", "-f", dumpFile, server).OK()
			keepsEveryRow(w, open(w, "pgx", address), `SELECT tablename FROM pg_tables WHERE schemaname = current_schema()`,
				func() (*store.DB, error) { return store.OpenPostgres(t.Context(), address) })
			w = w.In("../postgres")
			toml, _, _ := strings.Cut(w.Read("porta.toml"), "database = ")
			w.Trust(toml + "database = '" + address + "'\n")
			m.Postgres.works(w)
		})
	}
}

// keepsEveryRow holds that an upgrade changes no column that there was.
func keepsEveryRow(w *rig.World, raw *sql.DB, tables string, upgrade func() (*store.DB, error)) {
	before := map[string][]string{}
	for _, table := range rowsOf(w, raw, tables) {
		if table != "goose_db_version" {
			query := `SELECT "` + strings.Join(columnsOf(w, raw, table), `", "`) + `" FROM ` + table
			before[query] = rowsOf(w, raw, query)
		}
	}
	db, err := upgrade()
	w.Must(err)
	w.Must(db.Close())
	for query, rows := range before {
		if after := rowsOf(w, raw, query); !slices.Equal(after, rows) {
			w.Errorf("%s gives %q, and gave %q", query, after, rows)
		}
	}
}

func (kept gateway) works(w *rig.World) {
	w.Porta("log", "verify").OK()
	g := (&served.Gateway{World: w, App: kept.App, Staff: kept.Staff, Client: http.DefaultClient}).Replica()
	c := kept.Conversation.At(g)
	if shown := w.Show(kept.Waiting.ID); !c.Tainted() || shown.Hash != kept.Waiting.Hash || shown.State != "waiting" {
		w.Errorf("the conversation has lost its taint, or its request is now %+v", shown)
	}
	c.CallAs("first", "once", nil).Is("done", "the first")
	c.Call("once", nil).Is("refused", "quota")
	c.Call("search", served.Object{"query": "light"}).Is("done", "amber")
	w.Write(machineDir+"/sent", "")
	g.Answer(g.Staff, kept.Waiting.ID, "approve").Is(http.StatusOK, `"state":"done"`)
	w.Porta("exec", kept.Held).OK()
	if sent := w.Read(machineDir + "/sent"); sent != "waiting\nheld\n" {
		w.Errorf("the requests sent %q", sent)
	}
	g.Stop()
	w.Porta("log", "verify").OK()
}

func TestANewerFormatIsRefusedByName(t *testing.T) {
	w, address := rig.New(t), database.Postgres(t)
	w.Trust("[serve]\ndatabase = '" + address + "'\n")
	w.Porta("log").OK()
	for dir, raw := range map[string]*sql.DB{".": open(w, "pgx", address), "../other": openSQLite(w)} {
		_, err := raw.Exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, true)`)
		w.Must(err)
		w.In(dir).Porta("log").Exits(1).Says("format 999", "use the newer porta")
	}
}

func splitAddress(address string) (server, schema string) {
	server, schema, _ = strings.Cut(address, "&search_path=")
	return server, schema
}

func openSQLite(w *rig.World) *sql.DB { return open(w, "sqlite", w.State()+"/porta.db") }

func open(w *rig.World, driver, address string) *sql.DB {
	db, err := sql.Open(driver, address)
	w.Must(err)
	w.Cleanup(func() { db.Close() })
	return db
}

func columnsOf(w *rig.World, db *sql.DB, table string) []string {
	rows, err := db.Query(`SELECT * FROM ` + table + ` LIMIT 0`)
	w.Must(err)
	defer rows.Close()
	columns, err := rows.Columns()
	w.Must(err)
	w.Must(rows.Err())
	return columns
}

// rowsOf returns each row as text, sorted.
func rowsOf(w *rig.World, db *sql.DB, query string) (all []string) {
	rows, err := db.Query(query)
	w.Must(err)
	defer rows.Close()
	columns, err := rows.Columns()
	w.Must(err)
	for rows.Next() {
		values, targets := make([]any, len(columns)), make([]any, len(columns))
		for i := range values {
			targets[i] = &values[i]
		}
		w.Must(rows.Scan(targets...))
		all = append(all, strings.TrimSpace(fmt.Sprintln(values...)))
	}
	w.Must(rows.Err())
	slices.Sort(all)
	return all
}
