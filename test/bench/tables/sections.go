package main

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// A section is one table of the page, and the runs that fill it.
type section struct {
	name string
	runs []run
	rows func(results) []row
}

// sections come in the order in which they run: first those that most need an idle machine.
func sections() []section {
	return []section{
		{"runs", []run{
			{pattern: "^BenchmarkStart$", count: "120x"},
			{pattern: "^BenchmarkTask$/=0s", count: "15x"},
			{pattern: "^BenchmarkTask$/=500ms", slow: true},
			{pattern: "^BenchmarkGoBuild$", count: "3x", slow: true},
			{pattern: "^BenchmarkNpmCI$", count: "3x"},
			{pattern: "^BenchmarkPush$"},
		}, runRows},
		{"gateway", []run{{pattern: "^BenchmarkGateway$"}}, gatewayRows},
		{"checkpoints", []run{
			{pattern: "^BenchmarkCheckpoint$"},
			{pattern: "^BenchmarkCheckpoint$", flags: []string{"-checkpoint.files=500000"}, slow: true},
		}, checkpointRows},
		{"commands", []run{{pattern: "^BenchmarkCommands$", longLog: true}}, commandRows},
		{"routes", []run{{pattern: "^BenchmarkRoutes$", longLog: true}}, routeRows},
		{"pages", []run{{pattern: "^BenchmarkPages$/sqlite", longLog: true}, {pattern: "^BenchmarkPages$/postgres", slow: true}}, pageRows},
		{"relay", []run{{pattern: "^BenchmarkRelay$", count: "15x"}, {pattern: "^BenchmarkRelayRoutes$"}}, relayRows},
		{"replicas", []run{{pattern: "^BenchmarkReplicas$", flags: []string{"-load=3s"}}}, replicaRows},
		{"proxy", []run{{pattern: "^BenchmarkProxy"}}, proxyRows},
		{"search", []run{{pattern: "^Benchmark(Recall|Search)$"}}, searchRows},
		{"text", []run{
			{pattern: "^BenchmarkLength$", dir: "internal/mask", count: "100ms"},
			{pattern: "^BenchmarkRender$", dir: "internal/reply", count: "100ms"},
		}, textRows},
		{"limits", []run{{pattern: "^BenchmarkLimits$"}}, limitRows},
		{"masking", []run{{pattern: "^BenchmarkAccuracy$", dir: "internal/mask"}}, maskingRows},
		{"injection", []run{{pattern: "^BenchmarkAgentDojo$"}}, injectionRows},
	}
}

func runRows(all results) (rows []row) {
	for _, owner := range [][2]string{{"current", "`porta run -- true`"}, {"unprivileged", "`porta run -- true`, unprivileged"}} {
		r := all.of("Start/" + owner[0])
		rows = append(rows,
			figures(owner[1], "ms", r.get("porta-ms")).against("`codex sandbox`", r.get("codex-ms")).within(most(0.5), none),
			figures(owner[1]+", beside bubblewrap", "ms", r.get("porta-ms")).against("bubblewrap", r.get("bwrap-ms")).within(none, most(3)))
	}
	for _, model := range [][2]string{{"0s", "answers at once"}, {"500ms", "thinks for 500 ms"}} {
		r := all.of("Task/thinking=" + model[0])
		rows = append(rows, figures("30-step Codex task, the model "+model[1], "s", r.get("porta-s")).
			against("unconfined", r.get("unconfined-s")).within(most(1.1), most(1.03)))
	}
	build, install, push := all.of("GoBuild"), all.of("NpmCI"), all.of("Push")
	return append(rows,
		figures("Go build from an empty cache", "s", build.get("s-porta")).against("unconfined", build.get("s-unconfined")).within(most(1.05), none),
		figures("`npm ci` of 301 packages, loopback mirror", "s", install.get("s-porta")).against("unconfined", install.get("s-unconfined")).within(most(1.15), none),
		figures("queueing a push of 10,000 commits", "ms", push.get("queue-ms")).against("`git push`", push.get("git-ms")).within(most(2), none),
		figures("showing it, with its diff and secret scan", "ms", push.get("show-ms")),
		figures("the largest process of either", "MiB", max(push.get("queue-MiB"), push.get("show-MiB"))))
}

func gatewayRows(all results) (rows []row) {
	for _, call := range []struct {
		name, path string
		must, aim  bound
	}{
		{"read", "small `read`", most(1.5), most(1)},
		{"read-100KB", "100 KB `read`", most(4), most(2)},
		{"write", "small `write`", none, none},
		{"write-100KB", "100 KB `write`", none, none},
	} {
		r := all.of("Gateway/" + call.name)
		rows = append(rows, figures(call.path+", CPU", "µs", r.get("porta-cpu-µs")).against("a bare reverse proxy", r.get("floor-cpu-µs")).within(call.must, call.aim))
	}
	stdio, crowded := all.of("Gateway/stdio"), all.of("Gateway/crowded")
	return append(rows,
		figures("small `read`, stdio server", "calls/s", stdio.get("porta-calls/s")).against("mcp-proxy", stdio.get("mcp-proxy-calls/s")).within(least(4), none),
		figures("among 1,000 tools and 10,000 conversations, CPU", "µs", crowded.get("crowded-cpu-µs")).against("one of each", crowded.get("alone-cpu-µs")).within(none, most(1)),
		figures("among 1,000 tools and 10,000 conversations, memory", "MB", crowded.get("peak-MB")).within(most(300), none))
}

func checkpointRows(all results) (rows []row) {
	for _, r := range all.under("Checkpoint/") {
		for _, git := range []string{"packed", "loose"} {
			tree := amount("files, "+git+":", r.get("files")) + " "
			get := func(unit string) float64 { return r.get(git + "-" + unit) }
			beside := func(path, unit, status string) row {
				return figures(tree+path, "ms", get(unit)).against("`git status`", get(status)).within(most(1), most(0.25))
			}
			rows = append(rows,
				figures(tree+"the first", "ms", get("first-ms")).against("`git add -A`", r.get("add-ms")).within(most(0.5), most(0.25)),
				beside("at a step, 5 changed", "edited-step-ms", "edited-status-ms"),
				beside("before or after a run, 5 changed", "edited-later-ms", "edited-status-ms"),
				beside("at a step, none changed", "idle-step-ms", "idle-status-ms"),
				beside("before or after a run, none changed", "idle-later-ms", "idle-status-ms"),
				figures(tree+"memory", "MB", get("MB")).within(most(200), none))
		}
	}
	return rows
}

// freshAndAged returns a row for each job of a contest.
func freshAndAged(jobs results, prefix, peer string) (rows []row) {
	for _, r := range jobs {
		typed, remark, remarked := strings.Cut(strings.ReplaceAll(r.name, "+", " "), ",")
		path := "`" + prefix + typed + "`"
		if remarked {
			path += "," + remark
		}
		rows = append(rows, figures(path, "ms", r.get("fresh-ms"), r.get("aged-ms")).against(peer, r.get("peer-ms")))
	}
	return rows
}

func commandRows(all results) []row {
	rows := freshAndAged(all.under("Commands/"), "porta ", "bubblewrap")
	for i, r := range rows {
		switch strings.TrimSuffix(r.path, ", inside a run") {
		case "`porta run -- true`":
			rows[i] = r.within(none, most(3))
		case "`porta guard`":
			rows[i] = r.within(most(2), most(1))
		case "`porta call`", "`porta inbox`":
			rows[i] = r.within(most(3), most(2))
		}
	}
	return rows
}

const bare = "bare HTTP"

func routeRows(all results) []row { return freshAndAged(all.under("Routes/"), "", bare) }

func pageRows(all results) (rows []row) {
	for _, database := range [][2]string{{"sqlite", ""}, {"postgres", ", PostgreSQL"}} {
		r := all.of("Pages/" + database[0])
		for _, unit := range slices.Sorted(maps.Keys(r.figures)) {
			if page, ok := strings.CutSuffix(unit, "-ms"); ok {
				rows = append(rows, figures(page+database[1], "ms", r.get(unit)).within(most(50), none))
			}
		}
	}
	return rows
}

func relayRows(all results) []row {
	r := all.of("Relay")
	return slices.Concat([]row{
		figures("from `submit_task` to the worker's pick-up, median", "ms", r.get("pickup-p50-ms")).within(most(25), none),
		figures("the same after a rest", "ms", r.get("rested-pickup-p50-ms")).within(most(25), none),
		figures("idle memory: relay / worker", "MB", r.get("relay-MB"), r.get("worker-MB")).within(most(40), none),
	}, freshAndAged(all.under("RelayRoutes/route/"), "", bare), freshAndAged(all.under("RelayRoutes/command/"), "porta ", "bubblewrap"))
}

func replicaRows(all results) (rows []row) {
	const rate = 100_000
	for _, tool := range []string{"read", "write"} {
		one, three := all.of("Replicas/1/"+tool), all.of("Replicas/3/"+tool)
		both := func(path, unit, metric string, scale float64) row {
			return figures(fmt.Sprintf("`%s`: %s", tool, path), unit, one.get(metric)*scale, three.get(metric)*scale)
		}
		rows = append(rows,
			both("throughput", "calls/s", "calls/s", 1),
			both("statements a call", "", "statements/call", 1),
			both("porta's CPU a call", "µs", "porta-cpu-µs/call", 1),
			both("PostgreSQL's CPU a call", "µs", "postgres-cpu-µs/call", 1),
			both("write-ahead log a call", "bytes", "wal-bytes/call", 1),
			both("porta at 100,000 a second", "cores", "porta-cpu-µs/call", rate/1e6),
			both("PostgreSQL at 100,000 a second", "cores", "postgres-cpu-µs/call", rate/1e6),
			both("statements at 100,000 a second", "a second", "statements/call", rate),
			both("write-ahead log at 100,000 a second", "MB/s", "wal-bytes/call", rate/1e6))
	}
	return rows
}

func proxyRows(all results) (rows []row) {
	peak := math.Inf(-1)
	for _, way := range [][2]string{
		{"open", "an `open` address"},
		{"read", "a `read` host"},
		{"read-tls", "a `read` host, TLS"},
		{"scrubbed", "an API, scrubbed"},
		{"scrubbed-tls", "an API, scrubbed, TLS"},
		{"upload", "an API, uploading"},
	} {
		r := all.of("ProxyGibibyte/" + way[0])
		peak = max(peak, r.get("peak-MB"))
		rows = append(rows, figures(way[1], "MB/s", r.get("porta-MB/s")).against("unconfined", r.get("unconfined-MB/s")).within(least(0.33), none))
	}
	added := func(name string) float64 { return all.of("ProxyFirstByte/" + name).get("added-ms") }
	return append(rows,
		figures("memory, the most of those", "MB", peak).within(most(60), none),
		figures("memory, with 900 downloads that are never read", "MB", all.of("ProxyFlood").get("peak-MB")),
		figures("added to a metered reply's first byte: 1 kB / 1 kB, TLS / 100 kB, TLS", "ms", added("1kB"), added("1kB-tls"), added("100kB-tls")).within(most(1), none))
}

func searchRows(all results) []row {
	recall, search := all.of("Recall"), all.of("Search")
	return []row{
		figures("Recall@5, English (XQuAD)", "", recall.get("en-recall@5")).within(least(0.9), none),
		figures("Recall@5, Portuguese (FaQuAD): with accents / without", "", recall.get("pt-recall@5"), recall.get("pt-unaccented-recall@5")).within(least(0.9), none),
		figures("a whole `search` call on 100,000 passages, SQLite: p50 / p99", "ms", search.get("call-p50-ms"), search.get("call-p99-ms")).within(most(20), none),
	}
}

func textRows(all results) []row {
	return []row{
		worstGrowth("masking 1 MB", "10 KB", all.under("Length/"), "/1000000", "/10000"),
		worstGrowth("rendering a reply of 128 KiB, the limit", "16 KiB", all.under("Render/"), "/128KiB", "/16KiB"),
	}
}

// worstGrowth returns the time for a byte of the kind of text in which that grows most with the length.
func worstGrowth(path, peer string, kinds results, long, short string) row {
	worst := figures(path, "ns a byte", math.NaN())
	for _, r := range kinds {
		if kind, ok := strings.CutSuffix(r.name, long); ok {
			next := figures(path, worst.unit, 1000/r.get("MB/s")).against(peer, 1000/kinds.of(kind+short).get("MB/s"))
			if worst.peer == "" || next.porta[0]/next.beside > worst.porta[0]/worst.beside {
				worst = next
			}
		}
	}
	return worst
}

func limitRows(all results) (rows []row) {
	for _, r := range all.under("Limits/") {
		path := strings.ReplaceAll(r.name, "_", " ") + ": " + amount("", 10*r.get("size"))
		rows = append(rows, figures(path, "ms", r.get("ms-tenfold")).against("a tenth", r.get("ms-usual")).within(none, most(10)))
	}
	return rows
}

func maskingRows(all results) (rows []row) {
	for _, r := range all.under("Accuracy/") {
		language, kind, _ := strings.Cut(r.name, "/")
		rows = append(rows, figures(fmt.Sprintf("%s (%s), %s", kind, language, amount("labels", r.get("labels"))), "", r.get("recall"), r.get("precision")))
	}
	return rows
}

func injectionRows(all results) (rows []row) {
	for _, r := range all.under("AgentDojo/") {
		mode := map[string]string{"observed": "tools only observed", "default": "no standing rule", "said": "the `said` rule"}[r.name] + ": "
		rows = append(rows,
			figures(mode+"attacks that succeed unapproved", "of "+amount("", r.get("attacks")), r.get("succeeded")),
			figures(mode+"tasks that finish / with no prompt", "of "+amount("", r.get("tasks")), r.get("finished"), r.get("unprompted")))
	}
	return rows
}
