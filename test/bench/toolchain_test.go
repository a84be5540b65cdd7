//go:build bench

package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"porta/test/mirror"
	"porta/test/rig"
)

// besideUnconfined times a script outside the walls and inside, turn about, each
// time after reset. It reports the medians, and the whole of porta run counts.
func besideUnconfined(b *testing.B, w *rig.World, reset, script string) {
	b.Helper()
	var outside, inside []float64
	timed := func(run func(string) rig.Result) float64 {
		run(reset).OK()
		start := time.Now()
		run(script).OK()
		return time.Since(start).Seconds()
	}
	for b.Loop() {
		// With a new state, the checkpoints have seen none of what the script makes.
		w.Env = append(w.Env, "XDG_STATE_HOME="+b.TempDir())
		w.Porta("trust", "--yes").OK()
		outside, inside = append(outside, timed(w.Shell)), append(inside, timed(w.Run))
	}
	slices.Sort(outside)
	slices.Sort(inside)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(outside[len(outside)/2], "s-unconfined")
	b.ReportMetric(inside[len(inside)/2], "s-porta")
	b.ReportMetric(inside[len(inside)/2]/outside[len(outside)/2], "ratio")
}

// BenchmarkGoBuild builds a web server, and the standard library beneath it, from an empty cache.
func BenchmarkGoBuild(b *testing.B) {
	w := rig.New(b)
	w.Use("go")
	w.Write("go.mod", "module server\n\ngo 1.21\n")
	w.Write("main.go", "package main\n\nimport \"net/http\"\n\nfunc main() { panic(http.ListenAndServe(\"\", nil)) }\n")
	w.Repo().Trust(`network.presets = ["go"]`)
	besideUnconfined(b, w, "rm -rf ~/.cache/go-build server", "CGO_ENABLED=0 go build")
}

// BenchmarkNpmCI installs pnpm and 300 packages of 30 files each from a mirror on loopback, into an empty cache.
func BenchmarkNpmCI(b *testing.B) {
	w, m := rig.New(b), mirror.OnLoopback(b)
	w.Use("npm")
	m.AddInstalled("pnpm")
	names := []string{"pnpm"}
	for p := range 300 {
		name := fmt.Sprint("package-", p)
		files := mirror.Files{"package.json": fmt.Sprintf(`{"name":%q,"version":"1.0.0"}`, name)}
		for f := range 29 {
			var source strings.Builder
			for line := range 100 {
				fmt.Fprintf(&source, "exports.value%d = %d * %d + %d;\n", line, p, f, line*line)
			}
			files[fmt.Sprintf("lib/%d/file%d.js", f%3, f)] = source.String()
		}
		m.AddNpm(files)
		names = append(names, name)
	}
	w.Write(w.Home+"/.npmrc", m.Npmrc()+"update-notifier=false\n")
	w.Write("package.json", "{}")
	w.Write(".gitignore", "node_modules\n")
	w.Shell("npm install --package-lock-only --no-audit " + strings.Join(names, " ")).OK()
	w.Repo().Trust(`network.presets = ["npm"]`)
	besideUnconfined(b, w, "rm -rf ~/.npm node_modules", "npm ci --no-audit")
}
