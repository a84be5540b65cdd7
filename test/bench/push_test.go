//go:build bench && linux

package bench

import (
	"bufio"
	"fmt"
	"io"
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
		commits, writer := io.Pipe()
		go func() { writer.CloseWithError(writeCommits(writer, 10_000)) }()
		fill.Stdin = commits
		w.Start(fill)().OK()
		w.Shell("git reset -q --hard").OK()
		w.Run("true").OK() // The first checkpoint is no part of a push.

		measure := func(total *time.Duration, peak *int64, script string) rig.Result {
			cmd, start := w.Command("sh", "-c", script), time.Now()
			result := w.Start(cmd)()
			*total += time.Since(start)
			*peak = max(*peak, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
			return result
		}
		measure(&queue, &queueMemory, "exec porta run -- git push").Says("queued, not pushed")
		measure(&show, &showMemory, "exec porta show "+w.Waiting().ID+" > ../page").OK()
		w.Shell("grep -c '^  | commit ' ../page").Says("10000\n")
		measure(&plain, &plainMemory, "exec git push "+origin.URL+" main").OK()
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

// writeCommits writes input for git fast-import: commits that each add a line to one of 500 files.
// It holds little in memory, since a child's peak starts at its parent's.
func writeCommits(w io.Writer, commits int) error {
	stream := bufio.NewWriter(w)
	files := make([]string, 500)
	for i := range commits {
		n, message := i*7%len(files), fmt.Sprint("Change ", i)
		files[n] += fmt.Sprintf("func step%d(n int) int { return n*%d + %d }\n", i, i%97, n)
		fmt.Fprintf(stream, "commit refs/heads/main\ncommitter Owner <owner@example.com> %d +0000\ndata %d\n%s\n", time.Now().Unix()+int64(i), len(message), message)
		if i == 0 {
			fmt.Fprintln(stream, "from refs/remotes/origin/main")
		}
		fmt.Fprintf(stream, "M 100644 inline part%d/file%d.go\ndata %d\n%s\n", n%20, n, len(files[n]), files[n])
	}
	return stream.Flush()
}
