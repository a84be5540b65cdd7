//go:build bench

package bench

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"porta/test/remote"
	"porta/test/rig"
)

// BenchmarkPush queues a push of 10,000 commits, whole run included, beside plain
// git pushing them to the same empty local remote. It then shows the request.
func BenchmarkPush(b *testing.B) {
	var plain, queue, show time.Duration
	var plainMemory, queueMemory, showMemory int64
	for range b.N {
		w := rig.New(b)
		origin := remote.Local(w).AsOrigin()
		fill := w.Command("git", "fast-import", "--quiet")
		fill.Stdin = strings.NewReader(commitStream(10_000))
		w.Start(fill)().OK()
		w.Shell("git reset -q --hard").OK()
		w.Run("true").OK() // The first checkpoint is no part of a push.

		measure := func(total *time.Duration, peak *int64, program string, args ...string) rig.Result {
			cmd, start := w.Command(program, args...), time.Now()
			result := w.Start(cmd)()
			*total += time.Since(start)
			*peak = max(*peak, int64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss))
			return result
		}
		measure(&queue, &queueMemory, "porta", "run", "--", "git", "push").Says("queued, not pushed")
		measure(&show, &showMemory, "porta", "show", w.Waiting().ID).OK().Says("Push 10,000 commits", "Change 9999")
		measure(&plain, &plainMemory, "git", "push", origin.URL, "main").OK()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(queue.Seconds()/plain.Seconds(), "queue/git")
	for name, total := range map[string]time.Duration{"git": plain, "queue": queue, "show": show} {
		b.ReportMetric(float64(total.Milliseconds())/float64(b.N), name+"-ms")
	}
	for name, peak := range map[string]int64{"git": plainMemory, "queue": queueMemory, "show": showMemory} {
		b.ReportMetric(float64(peak)/1024, name+"-MiB") // Of the largest process.
	}
}

// commitStream returns input for git fast-import: commits that each add a line to one of 500 files.
func commitStream(commits int) string {
	var stream strings.Builder
	files := make([]string, 500)
	for i := range commits {
		n, message := i*7%len(files), fmt.Sprint("Change ", i)
		files[n] += fmt.Sprintf("func step%d(n int) int { return n*%d + %d }\n", i, i%97, n)
		fmt.Fprintf(&stream, "commit refs/heads/main\ncommitter Owner <owner@example.com> %d +0000\ndata %d\n%s\n", time.Now().Unix()+int64(i), len(message), message)
		if i == 0 {
			stream.WriteString("from refs/remotes/origin/main\n")
		}
		fmt.Fprintf(&stream, "M 100644 inline part%d/file%d.go\ndata %d\n%s\n", n%20, n, len(files[n]), files[n])
	}
	return stream.String()
}
