//go:build bench && linux

package bench

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"porta/test/model"
	"porta/test/rig"
)

// BenchmarkTask times the real Codex on a 30-step task, confined and not. Inside,
// every step passes the proxy, the meter, a checkpoint and the guard. A model
// that answers at once is the worst case; a real one takes a second or more.
func BenchmarkTask(b *testing.B) {
	for _, thinking := range []time.Duration{0, 500 * time.Millisecond} {
		b.Run(fmt.Sprint("thinking=", thinking), func(b *testing.B) { benchmarkTask(b, thinking) })
	}
}

func benchmarkTask(b *testing.B, thinking time.Duration) {
	b.Helper()
	script := model.Script{BeforeReply: func(int) { time.Sleep(thinking) }}
	for i := range 6 {
		file := fmt.Sprintf("src/%d/0.txt", i)
		script.Commands = append(script.Commands, "grep -rl needle src | head", "cat "+file, "echo needle >> "+file, "git diff --stat", "git commit -qam Step")
	}
	codex, m := model.Codex(b), model.New(b, script)
	w := rig.New(b)
	for i := range 500 {
		w.Write(fmt.Sprintf("src/%d/%d.txt", i/25, i%25), fmt.Sprintln("file", i))
	}
	w.Repo().Trust(codex.Config(m))
	w.Env = append(w.Env, codex.KeyVar+"="+model.Key, "TMPDIR="+w.Dir)
	// Unconfined, Codex is kept as quiet as the preset keeps it.
	w.Write(filepath.Join(w.Home, ".codex", "config.toml"), `
		model_provider = "scripted"
		model_providers.scripted = { name = "scripted", base_url = "`+m.URL+`/v1", env_key = "OPENAI_API_KEY" }
		analytics.enabled = false
		features = { plugins = false, apps = false }`)

	task := func(argv ...string) cost {
		m.Play(script)
		took := costOf(b, w.Command(argv[0], argv[1:]...))
		if steps := len(m.Results()); steps != len(script.Commands) {
			b.Fatalf("%d steps were taken", steps)
		}
		return took
	}
	var plain, confined []cost
	for b.Loop() {
		plain = append(plain, task(codex.Command("work")...))
		confined = append(confined, task(append([]string{"porta", "run", "--"}, codex.Command("work")...)...))
	}
	w.Shell("git rev-list --count HEAD").Says(fmt.Sprint(1 + 12*len(plain)))
	b.ReportMetric(0, "ns/op")
	byWall := func(a, b cost) int { return cmp.Compare(a.wall, b.wall) }
	without, with := slices.MinFunc(plain, byWall), slices.MinFunc(confined, byWall)
	b.ReportMetric(without.wall.Seconds(), "unconfined-s")
	b.ReportMetric(with.wall.Seconds(), "porta-s")
	b.ReportMetric(with.wall.Seconds()/without.wall.Seconds(), "porta/unconfined")
	b.ReportMetric(without.cpu.Seconds(), "unconfined-cpu-s")
	b.ReportMetric(with.cpu.Seconds(), "porta-cpu-s")
}
