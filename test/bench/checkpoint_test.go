//go:build bench && linux

package bench

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"porta/internal/history"
	"porta/internal/state"
	"porta/test/rig"
)

var checkpointFiles = flag.Int("checkpoint.files", 50_000, "the number of files in BenchmarkCheckpoint's tree")

// BenchmarkCheckpoint sets checkpoints beside git on one fully tracked tree. They include all of .git. "later" is the
// one before or after a later run, in a process of its own as git is; "step" is one within a run, timed in the process
// that holds the run. Each is the best of three: "idle" with nothing changed, and "edited" with five files.
func BenchmarkCheckpoint(b *testing.B) {
	if job := strings.Split(os.Getenv("CHECKPOINT"), "\n"); len(job) == 4 {
		takeCheckpoint(b, job[0], job[1], job[2], job[3] == "edited")
		return
	}
	b.Run(fmt.Sprint(*checkpointFiles), benchmarkCheckpoint)
}

func benchmarkCheckpoint(b *testing.B) {
	w := rig.New(b)
	dir, root := w.Dir, w.Workspace
	writeSourceTree(b, root, *checkpointFiles)
	git := func(args ...string) cost { return costOf(b, gitIn(root, args...)) }
	report := func(unit string, took time.Duration) { b.ReportMetric(took.Seconds()*1000, unit+"-ms") }
	compare := func(name string) {
		var peak int64
		checkpoint := func(stepFile, tree string) time.Duration {
			cmd := exec.Command("/proc/self/exe", "-test.run=^$", "-test.bench=^BenchmarkCheckpoint$", "-test.benchtime=1x", fmt.Sprint("-checkpoint.files=", *checkpointFiles))
			cmd.Env = append(os.Environ(), "CHECKPOINT="+strings.Join([]string{root, filepath.Join(dir, name), stepFile, tree}, "\n"))
			took := costOf(b, cmd)
			peak = max(peak, took.memory)
			return took.wall
		}
		syscall.Sync()
		report(name+"-first", checkpoint("", ""))
		for _, tree := range []string{"idle", "edited"} {
			var statuses, laters, steps []time.Duration
			for range 3 {
				if tree == "edited" {
					editAFewFiles(b, root)
				}
				statuses, laters = append(statuses, git("status", "--porcelain").wall), append(laters, checkpoint("", tree))
				checkpoint(filepath.Join(dir, "step"), tree)
				step, err := time.ParseDuration(w.Read(filepath.Join(dir, "step")))
				w.Must(err)
				steps = append(steps, step)
			}
			report(name+"-"+tree+"-status", slices.Min(statuses))
			report(name+"-"+tree+"-later", slices.Min(laters))
			report(name+"-"+tree+"-step", slices.Min(steps))
		}
		git("commit", "-qam", "Edits")
		b.ReportMetric(float64(peak)/1e6, name+"-MB")
	}

	git("init", "-q")
	syscall.Sync()
	report("add", git("add", "-A").wall)
	git("commit", "-qm", "All")
	compare("loose") // With gc.auto off, .git holds as many files again.
	git("repack", "-adq", "--window=0")
	compare("packed") // As in a clone, and as `git commit` leaves so large a tree by default.

	// A whole run takes a checkpoint before and after, and searches the tree for secrets.
	run := func(command ...string) cost {
		return costOf(b, w.Command("porta", append([]string{"run", "--"}, command...)...))
	}
	first, idle, edit := run("true"), run("true"), run("sh", "-c", "echo >> module0/package0/file0.go")
	b.Logf("porta run: first %v, idle %v (cpu %v), with one edit %v (cpu %v)", first.wall, idle.wall, idle.cpu, edit.wall, edit.cpu)
	b.ReportMetric(float64(max(first.memory, idle.memory, edit.memory))/1e6, "run-MB")
	b.ReportMetric(float64(*checkpointFiles), "files")
	b.ReportMetric(0, "ns/op")
}

// editAFewFiles adds a line to five files, in as many folders.
func editAFewFiles(b *testing.B, root string) {
	b.Helper()
	for i := range 5 {
		path := sourceFile(root, *checkpointFiles/5*i)
		text, err := os.ReadFile(path)
		if err := errors.Join(err, os.WriteFile(path, append(text, "// Edited.\n"...), 0o644)); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkCheckpointsOfAnIdleRun is all that checkpoints add to a run that changes nothing in a small repository.
func BenchmarkCheckpointsOfAnIdleRun(b *testing.B) {
	root, dir := b.TempDir(), filepath.Join(b.TempDir(), "workspace")
	writeSourceTree(b, root, 20)
	costOf(b, gitIn(root, "init", "-q"))
	costOf(b, gitIn(root, "add", "-A"))
	costOf(b, gitIn(root, "commit", "-qm", "All"))
	run := func() {
		h, err := history.Open(dir)
		if err != nil {
			b.Fatal(err)
		}
		r, err := h.Begin(b.Context(), history.Setting{ID: state.NewID(), Started: time.Now(), Folders: history.Folders([]string{root}, nil)}, nil)
		if err == nil {
			err = errors.Join(r.Stop(b.Context()), r.Finish(b.Context(), false), r.Close(), h.Close(), history.Prune(dir))
		}
		if err != nil {
			b.Fatal(err)
		}
	}
	time.Sleep(50 * time.Millisecond) // Files any newer are read again.
	run()
	for b.Loop() {
		run()
	}
}

func gitIn(root string, args ...string) *exec.Cmd {
	cmd := exec.Command("git", append([]string{"-c", "gc.auto=0", "-c", "user.name=Owner", "-c", "user.email=owner@example.com"}, args...)...)
	cmd.Dir, cmd.Env = root, []string{"PATH=" + os.Getenv("PATH")}
	return cmd
}

type cost struct {
	wall, cpu time.Duration
	memory    int64
}

func costOf(b *testing.B, cmd *exec.Cmd) cost {
	b.Helper()
	start := time.Now()
	if out, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%v: %v\n%s", cmd, err, out)
	}
	done := cmd.ProcessState
	return cost{time.Since(start), done.UserTime() + done.SystemTime(), done.SysUsage().(*syscall.Rusage).Maxrss << 10}
}

// takeCheckpoint begins a run's recording. If stepFile is set it also takes a step, and writes there how long that took.
func takeCheckpoint(b *testing.B, root, dir, stepFile string, edit bool) {
	b.Helper()
	h, err := history.Open(dir)
	if err != nil {
		b.Fatal(err)
	}
	defer h.Close()
	r, err := h.Begin(b.Context(), history.Setting{ID: state.NewID(), Started: time.Now(), Folders: history.Folders([]string{root}, nil)}, nil)
	if err != nil {
		b.Fatal(err)
	}
	defer r.Close()
	if edit && stepFile != "" {
		editAFewFiles(b, root)
	}
	if start := time.Now(); stepFile != "" {
		if err := errors.Join(r.Step(b.Context(), start), os.WriteFile(stepFile, []byte(time.Since(start).String()), 0o600)); err != nil {
			b.Fatal(err)
		}
	}
}

func sourceFile(root string, i int) string {
	return filepath.Join(root, fmt.Sprintf("module%d/package%d/file%d.go", i/1000, i/20%50, i))
}

// writeSourceTree writes distinct, compressible files of up to 4 KB, twenty to a folder.
func writeSourceTree(b *testing.B, root string, files int) {
	b.Helper()
	random := rand.New(rand.NewPCG(1, 1))
	words := strings.Fields("func return if err != nil { } := range for var type struct string int value name path := ( ) ctx")
	for i := range files {
		path := sourceFile(root, i)
		text := fmt.Appendf(nil, "// File %d.\n", i)
		for size := random.IntN(4000); len(text) < size; {
			text = append(append(text, words[random.IntN(len(words))]...), " \n"[random.IntN(8)/7])
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			b.Fatal(err)
		}
		if err := os.WriteFile(path, text, 0o644); err != nil {
			b.Fatal(err)
		}
	}
}
