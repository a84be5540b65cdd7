// Package audit tests the log, alerts and notices through the real binary.
package audit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"porta/examples/helpbot/isp"
	"porta/internal/audit"
	"porta/test/rig"
	"porta/test/served"
)

func TestMain(m *testing.M) { rig.Main(m) }

// helpDesk serves the help desk's tools, with more tables.
func helpDesk(w *rig.World, more string) *served.Gateway {
	backend := httptest.NewServer(isp.New(""))
	w.Cleanup(func() { backend.CloseClientConnections(); backend.Close() })
	return served.Start(w, fmt.Sprintf(`
[mcp.isp]
url = "%s/mcp"

[tools.reboot_router]
mcp      = "isp"
facts.router = { tool = "get_router", args = { id = "args.router_id" } }
require  = ["router.address != ''", "router.account == caller.account"]
approver = "customer"
confirm  = "Reboot router {router.id} at {router.address} now?"

[tools.open_ticket]
mcp     = "isp"
effect  = "write"
trusted = true
set     = { account = "caller.account" }
require = ["size(args.subject) < 200"]
quota   = "2/day"

[profiles.customer]
tools = ["reboot_router", "open_ticket"]
`, backend.URL)+more)
}

func ticket(subject string) served.Object {
	return served.Object{"subject": subject, "priority": "normal"}
}

func router(id string) served.Object { return served.Object{"router_id": id} }

// logged returns what porta log prints with the given flags.
func logged(w *rig.World, flags ...string) (events []audit.Event) {
	w.Helper()
	for line := range strings.Lines(w.Porta(append([]string{"log", "--json"}, flags...)...).OK().Stdout) {
		var e audit.Event
		w.Must(json.Unmarshal([]byte(line), &e))
		events = append(events, e)
	}
	return events
}

// onDisk reports whether a text is anywhere in the database's files.
func onDisk(w *rig.World, text string) bool {
	w.Helper()
	files, err := filepath.Glob(filepath.Join(w.State(), "porta.db*"))
	w.Must(err)
	for _, file := range files {
		if data, _ := os.ReadFile(file); bytes.Contains(data, []byte(text)) {
			return true
		}
	}
	return false
}
