//go:build bench && linux

package bench

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"porta/test/database"
	"porta/test/rig"
	"porta/test/served"
)

var replicaLoad = flag.Duration("load", 5*time.Second, "how long BenchmarkReplicas loads each case")

// Each call passes a require, a quota, the rate and the log, with flushes on.
const replicaConfig = `
[mcp.echo]
url = %q
revision = "2025-11-25"
[tools]
read  = { mcp = "echo", name = "echo", effect = "read", trusted = true, require = ["args.text != ''"], quota = "100000000/day" }
write = { mcp = "echo", name = "echo", effect = "write", trusted = true, require = ["args.text != ''"], quota = "100000000/day" }
[profiles.p]
tools = ["read", "write"]
[limits]
rate = "100000/s"
burst = 100000
[serve]
database = %q
`

// BenchmarkReplicas makes MCP calls for 32 accounts at once, each going round the replicas. Run it with -benchtime 1x.
func BenchmarkReplicas(b *testing.B) {
	for _, replicas := range []int{1, 3} {
		for _, tool := range []string{"read", "write"} {
			b.Run(fmt.Sprintf("%d/%s", replicas, tool), func(b *testing.B) {
				echo, postgres := httptest.NewServer(http.HandlerFunc(serveEcho)), database.NewServer(b)
				b.Cleanup(echo.Close)
				f := served.StartFleet(rig.New(b), fmt.Sprintf(replicaConfig, echo.URL, postgres.Address), replicas)
				var tokens []string
				for i := range 32 {
					tokens = append(tokens, f.Open(fmt.Sprint("A-", i), "p").Agent)
				}
				loadFleet(f, tokens, tool, *replicaLoad/4)
				before := measureFleet(f, postgres)
				calls := loadFleet(f, tokens, tool, *replicaLoad)
				for unit, total := range measureFleet(f, postgres) {
					b.ReportMetric((total-before[unit])/calls, unit)
				}
				b.ReportMetric(calls/replicaLoad.Seconds(), "calls/s")
				b.ReportMetric(0, "ns/op")
				f.Porta("log", "verify").OK()
			})
		}
	}
}

// serveEcho is the least of an MCP server, so that it leaves the machine to the rest.
func serveEcho(w http.ResponseWriter, r *http.Request) {
	var m struct {
		ID     json.RawMessage
		Method string
	}
	if json.NewDecoder(r.Body).Decode(&m) != nil || m.ID == nil {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, m.ID, map[string]string{
		"initialize": `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"echo"}}`,
		"tools/list": `{"tools":[{"name":"echo","inputSchema":{"type":"object","properties":{"text":{"type":"string"}}}}]}`,
		"tools/call": `{"content":[{"type":"text","text":"echoed"}]}`,
	}[m.Method])
}

func loadFleet(f *served.Fleet, tokens []string, tool string, span time.Duration) (calls float64) {
	call := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"arguments":{"text":%q}}}`, tool, strings.Repeat("a", 100))
	var (
		clients sync.WaitGroup
		done    atomic.Int64
	)
	until := time.Now().Add(span)
	for turn, token := range tokens {
		clients.Go(func() {
			for ; time.Now().Before(until); turn++ {
				r, _ := http.NewRequest(http.MethodPost, f.Replicas[turn%len(f.Replicas)].URL+"/mcp", strings.NewReader(call))
				r.Header.Set("Authorization", "Bearer "+token)
				response, err := f.Client.Do(r)
				if err != nil {
					f.Error(err)
					return
				}
				body, _ := io.ReadAll(response.Body)
				if response.Body.Close(); !bytes.Contains(body, []byte("echoed")) {
					f.Errorf("%s", body)
					return
				}
				done.Add(1)
			}
		})
	}
	clients.Wait()
	return float64(done.Load())
}

// measureFleet returns running totals, by the unit that each has for one call.
func measureFleet(f *served.Fleet, postgres *database.Server) map[string]float64 {
	db, err := sql.Open("pgx", postgres.Address)
	f.Must(err)
	defer db.Close()
	var wal float64
	f.Must(db.QueryRow(`SELECT pg_current_wal_lsn() - '0/0'`).Scan(&wal))
	totals := map[string]float64{"wal-bytes/call": wal}
	for _, replica := range f.Replicas {
		totals["statements/call"] += replica.Metric("porta_database_statements_total")
		totals["porta-cpu-µs/call"] += familyCPU(strconv.Itoa(replica.Process().Pid))
	}
	postmaster, _, _ := strings.Cut(f.Read(filepath.Join(postgres.Dir, "data/postmaster.pid")), "\n")
	totals["postgres-cpu-µs/call"] = familyCPU(postmaster)
	return totals
}

// familyCPU returns the microseconds that a process and its children, living or ended, have used.
func familyCPU(pid string) (micros float64) {
	const tick = 1e4
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range stats {
		stat, _ := os.ReadFile(path) // It may have ended.
		own, rest, _ := strings.Cut(string(stat), " (")
		_, rest, _ = strings.Cut(rest, ") ")
		if fields := strings.Fields(rest); len(fields) > 14 && (own == pid || fields[1] == pid) {
			for _, ticks := range fields[11:15] {
				n, _ := strconv.ParseFloat(ticks, 64)
				micros += n * tick
			}
		}
	}
	return micros
}
