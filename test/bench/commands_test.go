//go:build bench && linux

package bench

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"porta/test/database"
	"porta/test/rig"
)

var untimedCommands = map[string]string{
	"worker":          "BenchmarkRelay times its pick-up",
	"schedule remove": "it waits for systemd, of which a benchmark has none",
	"passkey remove":  "only a person's authenticator can enrol the passkey to remove",
}

// BenchmarkCommands times each command, from its start to its exit, beside starting bubblewrap. Run it with -benchtime 1x.
func BenchmarkCommands(b *testing.B) {
	targeted, others := targetedCommands(), slices.Concat(requestCommands(), runCommands(), setUpCommands(), gatewayCommands(), logCommands())
	cover(b, commandsUnder(rig.New(b)), append(names(targeted, others), names(relayCommands())...), untimedCommands)
	fresh, aged := homes(b)
	c := besideBubblewrap(fresh, aged)
	c.patience *= 5
	c.time(b, targeted...)
	besideBubblewrap(fresh, aged).time(b, others...)
}

func bubblewrap(b *testing.B) []string {
	return []string{rig.Need(b, "bwrap"), "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "true"}
}

// settle waits for the kernel to take the last command's namespaces apart.
func settle() { time.Sleep(30 * time.Millisecond) }

func besideBubblewrap[M machine](fresh, aged M) contest[M] {
	return contest[M]{
		fresh: fresh, aged: aged, patience: 500 * time.Millisecond, cpu: func(M) time.Duration { return childrenCPU() },
		peer: func(b *testing.B) func() {
			argv := bubblewrap(b)
			settle()
			return func() { fresh.world().Exec(argv[0], argv[1:]...).OK() }
		},
	}
}

// commandsUnder returns the commands that --help lists, at any depth, but for those that only hold others.
func commandsUnder(w *rig.World, parent ...string) (all []string) {
	listed := regexp.MustCompile(`(?m)^  ([a-z][\w-]*) +[A-Z]`)
	_, help, _ := strings.Cut(w.Porta(append(parent, "--help")...).OK().Stdout, "Usage:\n")
	if usage, _, _ := strings.Cut(help, "\n"); !strings.HasSuffix(usage, "[command]") {
		all = append(all, strings.Join(parent, " "))
	}
	for _, found := range listed.FindAllStringSubmatch(help, -1) {
		if strings.Contains(help, "[command]") {
			all = append(all, commandsUnder(w, append(slices.Clip(parent), found[1])...)...)
		}
	}
	return all
}

const (
	small, large = 100, 96_000
	waits        = 75 // The exit code of a request that waits.
)

// command returns a use of porta that must exit with a code. What it prints is dropped.
func command(w *rig.World, exit int, stdin io.Reader, args ...string) func() {
	var messages strings.Builder
	cmd := w.Command("porta", args...)
	cmd.Stdin, cmd.Stderr = stdin, &messages
	settle()
	return func() {
		if err := cmd.Run(); cmd.ProcessState.ExitCode() != exit {
			w.Fatalf("%.200s: %v, want %d: %s", cmd, err, exit, &messages)
		}
	}
}

func (h *home) does(args ...string) func() { return command(h.World, 0, nil, args...) }

// asTyped is a job whose name is its command line.
func asTyped[M machine](line string) job[M] {
	return job[M]{line, func(m M) func() { return command(m.world(), 0, nil, strings.Fields(line)...) }}
}

// asks is a use that queues a request, in an empty inbox.
func (h *home) asks(args ...string) func() {
	h.denyAll()
	return command(h.World, waits, nil, args...)
}

func (h *home) denyAll() {
	for _, r := range h.Inbox() {
		h.Porta("deny", r.ID).OK()
	}
}

func (h *home) queue(size int) (id string) {
	return h.Porta("call", "refund", "text="+h.text(size)).Exits(waits).Line()
}

func (h *home) queueAnd(answer string) (id string) {
	id = h.queue(small)
	h.Porta(answer, id).OK()
	return id
}

// changeFiles makes a run that changes a number of files.
func (h *home) changeFiles(files int) {
	h.Run(fmt.Sprintf("mkdir -p out; for i in $(seq %d); do echo $i %s > out/$i; done", files, h.text(20))).OK()
}

// awaitLine starts a command, and returns its input and its messages once it has said something.
func awaitLine(w *rig.World, cmd *exec.Cmd, said string) (io.WriteCloser, *bufio.Scanner) {
	in, err := cmd.StdinPipe()
	out, outErr := cmd.StderrPipe()
	w.Must(errors.Join(err, outErr, cmd.Start()))
	w.Cleanup(func() { _ = cmd.Process.Kill() })
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if strings.Contains(lines.Text(), said) {
			return in, lines
		}
	}
	w.Fatalf("%s never said %q", cmd, said)
	return nil, nil
}

// startsAndStops is a use of a server, which is asked to end as soon as it is ready.
func startsAndStops(w *rig.World, ready string, args ...string) func() {
	return func() {
		cmd := w.Command("porta", args...)
		awaitLine(w, cmd, ready)
		w.Must(errors.Join(cmd.Process.Signal(syscall.SIGTERM), cmd.Wait()))
	}
}

// insideRun is a job that a shell does behind the walls, as an agent's would. One run serves all its uses.
func insideRun(name string, exit int, line func(*home) string) job[*home] {
	type shell struct {
		in  io.Writer
		out *bufio.Scanner
	}
	shells := map[*home]shell{}
	return job[*home]{name + ", inside a run", func(h *home) func() {
		sh, started := shells[h]
		if !started {
			cmd := h.Command("porta", "run", "--", "sh", "-c", `echo ready >&2; while read -r line; do eval "$line" >/dev/null 2>&1; echo $? >&2; done`)
			in, out := awaitLine(h.World, cmd, "ready")
			h.Cleanup(func() { _ = errors.Join(in.Close(), cmd.Wait()) })
			sh = shell{in, out}
			shells[h] = sh
		}
		typed := line(h)
		settle()
		return func() {
			if fmt.Fprintln(sh.in, typed); !sh.out.Scan() || sh.out.Text() != fmt.Sprint(exit) {
				h.Fatalf("%s gives %q, want %d", typed, sh.out.Text(), exit)
			}
		}
	}}
}

func hook(script string) string {
	return fmt.Sprintf(`{"tool_name":"Bash","tool_input":{"command":%q}}`, script)
}

// targetedCommands are those with a target, on small inputs. Each `inbox` lists one request.
func targetedCommands() []job[*home] {
	const usual = "go test ./... 2>&1 | tail -20 && git commit -am Work"
	one := func(h *home) {
		if len(h.Inbox()) != 1 {
			h.denyAll()
			h.queue(small)
		}
	}
	return []job[*home]{
		asTyped[*home]("run -- true"),
		{"guard", func(h *home) func() { return command(h.World, 0, strings.NewReader(hook(usual)), "guard") }},
		insideRun("guard", 0, func(h *home) string { h.Write("hook.json", hook(usual)); return "porta guard < hook.json" }),
		{"call", func(h *home) func() { return command(h.World, waits, nil, "call", "refund", "text="+h.text(small)) }},
		insideRun("call", waits, func(h *home) string { return "porta call refund text='" + h.text(small) + "'" }),
		{"inbox", func(h *home) func() { one(h); return h.does("inbox") }},
		insideRun("inbox", 0, func(*home) string { return "porta inbox" }),
	}
}

func requestCommands() []job[*home] {
	return []job[*home]{
		{"guard, a script of 100 KB", func(h *home) func() {
			return command(h.World, 0, strings.NewReader(hook(strings.Repeat("grep -n x a | sort; rm -f b\n", large/28))), "guard")
		}},
		{"call, 100 KB", func(h *home) func() { return h.asks("call", "refund", "text="+h.text(large)) }},
		{"call, a read over MCP", func(h *home) func() { return h.does("call", "read", "text="+h.text(small)) }},
		{"call, a write over MCP, which is queued", func(h *home) func() {
			return command(h.World, waits, nil, "call", "write", "text="+h.text(small))
		}},
		{"ask", func(h *home) func() { return h.asks("ask", h.text(small)) }},
		{"answer", func(h *home) func() {
			return h.does("answer", h.Porta("ask", h.text(small)).Exits(waits).Line(), "Yes.")
		}},
		{"show", func(h *home) func() { return h.does("show", h.queue(small)) }},
		{"show, 100 KB", func(h *home) func() { return h.does("show", h.queue(large)) }},
		{"approve", func(h *home) func() {
			id := h.queue(small)
			return func() { h.Approve(id).OK() }
		}},
		{"exec", func(h *home) func() {
			id := h.queue(small)
			h.Approve(id, "--hold").OK()
			return h.does("exec", id)
		}},
		{"deny", func(h *home) func() { return h.does("deny", h.queue(small)) }},
		{"wait", func(h *home) func() { return command(h.World, 1, nil, "wait", h.queueAnd("deny")) }},
		{"retry", func(h *home) func() { return command(h.World, waits, nil, "retry", h.queueAnd("deny")) }},
		{"mcp, to list its tools", func(h *home) func() {
			return command(h.World, 0, strings.NewReader(listTools+"\n"), "mcp")
		}},
		asTyped[*home]("mcp review"),
	}
}

func runCommands() []job[*home] {
	jobs := []job[*home]{
		{"run, changing a file", func(h *home) func() { return h.does("run", "--", "sh", "-c", "echo >> notes") }},
		{"loop --cycles 1 -- true", func(h *home) func() { h.denyAll(); return h.does("loop", "--cycles", "1", "--", "true") }},
		{"stop", func(h *home) func() {
			cmd := h.Command("porta", "run", "--", "sh", "-c", "echo ready >&2; exec cat")
			awaitLine(h.World, cmd, "ready")
			h.Cleanup(func() { _ = cmd.Wait() })
			return h.does("stop")
		}},
		asTyped[*home]("schedule --print -- true"),
		asTyped[*home]("schedule list"),
		asTyped[*home]("runs"),
		asTyped[*home]("report --since 24h"),
	}
	for _, files := range []int{1, 1000} {
		for _, name := range []string{"report", "diff", "undo"} {
			jobs = append(jobs, job[*home]{fmt.Sprintf("%s, %d changed", name, files), func(h *home) func() { h.changeFiles(files); return h.does(name) }})
		}
	}
	return jobs
}

func setUpCommands() []job[*home] {
	jobs := []job[*home]{
		{"init", func(h *home) func() {
			dir, err := os.MkdirTemp(h.Home, "new")
			h.Must(err)
			return command(h.In(dir), 0, nil, "init")
		}},
		{"trust --yes", func(h *home) func() {
			h.Write("porta.toml", h.toml+"# "+h.text(20)+"\n")
			return h.does("trust", "--yes")
		}},
		{"allow", func(h *home) func() { h.Trust(h.toml); return h.does("allow", "docs.example.com") }},
		{"explain, an imagined call", func(h *home) func() { h.Trust(h.toml); return h.does("explain", "refund", "text=x") }},
	}
	for _, line := range []string{
		"check", "version", "help", "completion bash", "completion zsh", "completion fish", "completion powershell", "prove", "demo",
	} {
		jobs = append(jobs, asTyped[*home](line))
	}
	return jobs
}

func gatewayCommands() []job[*home] {
	create := func(h *home) []string {
		h.uses++
		return []string{"token", "create", "--role", "app", fmt.Sprint("app-", h.uses)}
	}
	add := func(size int) func(*home) func() {
		return func(h *home) func() {
			h.Write(h.Home+"/new.md", "# New\n\n"+h.text(size))
			return h.asks("docs", "add", "public", h.Home+"/new.md")
		}
	}
	return []job[*home]{
		{"serve, to start and stop", func(h *home) func() { return startsAndStops(h.World, "/enrol#", "serve", "--listen", "127.0.0.1:0") }},
		{"token create", func(h *home) func() { return h.does(create(h)...) }},
		asTyped[*home]("token list"),
		{"token revoke", func(h *home) func() {
			args := create(h)
			h.Porta(args...).OK()
			return h.does("token", "revoke", args[len(args)-1])
		}},
		{"docs add", add(1000)},
		{"docs add, 100 KB", add(large)},
		{"docs renew", func(h *home) func() { return h.asks("docs", "renew", "public", h.document()) }},
		{"docs remove", func(h *home) func() { return h.asks("docs", "remove", "public", h.document()) }},
		asTyped[*home]("docs"),
		asTyped[*home]("docs list"),
		asTyped[*home]("docs search router"),
		asTyped[*home]("passkey enrol"),
		asTyped[*home]("passkey list"),
		{"signout, of someone who is not signed in", func(h *home) func() { return command(h.World, 1, nil, "signout", "owner") }},
		asTyped[*home]("notify"),
		asTyped[*home]("notify secret"),
		asTyped[*home]("notify test"),
	}
}

// document returns the name of one that is published.
func (h *home) document() string {
	return rig.Decode[[]struct{ Name string }](h.Porta("docs", "list", "--json").OK())[0].Name
}

func logCommands() []job[*home] {
	// The newest line's trace is the one that people come to look up.
	trace := func(h *home) string {
		line := h.Porta("log", "--json", "--request", h.queue(small)).OK().Line()
		return regexp.MustCompile(`"trace_id":"(\w+)"`).FindStringSubmatch(line)[1]
	}
	return []job[*home]{
		asTyped[*home]("log --since 1h"),
		asTyped[*home]("log --account A-4321"),
		{"log --request", func(h *home) func() { return h.does("log", "--request", h.queue(small)) }},
		{"log --trace", func(h *home) func() { return h.does("log", "--trace", trace(h)) }},
		{"explain, a trace", func(h *home) func() { return h.does("explain", trace(h)) }},
		{"explain, the latest refusal", func(h *home) func() { h.Porta("call", "read", "text=").Exits(1); return h.does("explain") }},
		{"log, all of it", func(h *home) func() { return h.does("log") }},
		asTyped[*home]("log verify"),
		asTyped[*home]("log heads"),
		{"db backup", func(h *home) func() {
			path := filepath.Join(h.Dir, "backup.db")
			h.Must(os.RemoveAll(path))
			return h.does("db", "backup", path)
		}},
		{"db copy", func(h *home) func() {
			if !*slow {
				h.Skip("it needs -slow")
			}
			return h.does("db", "copy", database.Postgres(h.TB))
		}},
		{"forget", func(h *home) func() { h.uses++; return h.does("forget", fmt.Sprint("A-", h.uses%accounts)) }},
	}
}
