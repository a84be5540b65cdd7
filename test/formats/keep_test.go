package formats

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"porta/test/database"
	"porta/test/rig"
	"porta/test/served"
	"porta/test/tree"
)

var keepIn = flag.String("keep", "", "write a fixture to this `folder`, with the porta in it if there is one")

// Nothing in a fixture may expire.
const gatewayConfig = `
[log]
keep = "none"
[limits]
rate = "none"

[tools.send]
args     = { text = "line" }
command  = ["sh", "-c", "cat >> ` + machineDir + `/sent"]
stdin    = "{args.text}\n"
approver = "staff"
expires  = "36500d"
[tools.once]
effect  = "read"
command = ["echo", "the first"]
quota   = "1/36500d"

[profiles.customer]
tools       = ["send", "once", "search"]
collections = ["public"]
[collections.public]
expires = "none"

[serve]
expires = "36500d"
`

// TestKeep is scripts/keep-format's. Without -keep, it holds that this build's formats have their fixture.
func TestKeep(t *testing.T) {
	w := machine(t)
	if *keepIn == "" {
		w.Run("true").OK()
		if name := fixtureName(w); !w.Exists(filepath.Join(fixtures(), name)) {
			t.Fatalf("there is no %s: run scripts/keep-format", name)
		}
		return
	}
	if porta := filepath.Join(*keepIn, "porta"); w.Exists(porta) {
		w.Exec("cp", porta, rig.Binary()).OK()
	}
	var m manifest
	night := w.In("../night")
	night.Shell(`mkdir -p src/deep; yes line | head -n 300000 > big; echo old > src/deep/a; echo gone > 'b é'; chmod 751 src; ln -s src/deep/a link`).OK()
	night.Trust("[log]\nkeep = 'none'\n")
	m.BeforeRun = tree.Read(t, night.Workspace)
	night.Run(`echo new > src/deep/a; seq 5 >> big; rm 'b é' link; echo added > c`).OK()
	m.Diff = night.Porta("diff").OK().Stdout

	address := database.Postgres(t)
	m.SQLite = fill(w.In("../sqlite"), gatewayConfig)
	m.Postgres = fill(w.In("../postgres"), gatewayConfig+"database = '"+address+"'\n")
	server, schema := splitAddress(address)
	dump := w.Exec(rig.Need(t, "/usr/bin/pg_dump"), "--inserts", "--no-owner", "--schema", schema, server).OK().Stdout
	w.Write(dumpFile, strings.ReplaceAll(strings.Replace(dump, "CREATE SCHEMA "+schema+";", "", 1), schema, schemaMark))

	encoded, err := json.MarshalIndent(m, "", " ")
	w.Must(err)
	w.Must(os.WriteFile(manifestFile, encoded, 0o644))
	w.Exec("tar", "--format=posix", "--owner=0", "--group=0", "-C", machineDir, "-czf", filepath.Join(*keepIn, fixtureName(w)), ".").OK()
}

func fixtureName(w *rig.World) string {
	markers, _ := filepath.Glob(filepath.Join(w.State(), "workspaces/*/checkpoints/format"))
	checkpoints := strings.Fields(w.Read(markers[0]))
	return fmt.Sprintf("database-%s-checkpoints-%s.tar.gz",
		rowsOf(w, openSQLite(w), `SELECT MAX(version_id) FROM goose_db_version`)[0], checkpoints[len(checkpoints)-1])
}

// fill gives a gateway something of everything.
func fill(w *rig.World, toml string) (kept gateway) {
	g := served.Start(w, toml)
	w.Write("lights.md", "# Lights\n\nThe router's lights are amber while it starts.\n")
	w.Approve(w.Porta("docs", "add", "public", "lights.md").Exits(75).Line()).OK()

	g.Open("forgotten", "customer").Call("once", nil).Is("done")
	c := g.OpenWith(served.Object{"account": "A-1", "profile": "customer", "personal": []string{"Oak Lane"}})
	w.Porta("forget", "forgotten").OK()
	c.CallAs("first", "once", nil).Is("done")
	g.Answer(g.Staff, c.Call("send", served.Object{"text": "denied"}).Is("waiting").Request, "deny").Is(http.StatusOK)
	kept.Held = c.Call("send", served.Object{"text": "held"}).Is("waiting").Request
	w.Approve(kept.Held, "--hold").OK()
	kept.Waiting = w.Show(c.Call("send", served.Object{"text": "waiting"}).Is("waiting").Request)
	g.Stop()

	kept.App, kept.Staff, kept.Conversation = g.App, g.Staff, c
	return kept
}
