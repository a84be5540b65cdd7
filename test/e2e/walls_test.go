//go:build linux

package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"porta/internal/sandbox/birth"
	"porta/test/model"
	"porta/test/rig"
)

// asEachOwner runs a test as whoever runs the tests and, if that is root, as an ordinary user too.
func asEachOwner(t *testing.T, test func(*testing.T, *rig.World)) {
	t.Run("unprivileged", func(t *testing.T) { test(t, rig.New(t).Unprivileged()) })
	if os.Getuid() == 0 {
		t.Run("root", func(t *testing.T) { test(t, rig.New(t)) })
	}
}

// runningWith counts the processes that have marker among their arguments.
func runningWith(marker string) (n int) {
	all, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range all {
		if arguments, _ := os.ReadFile(path); strings.Contains("\x00"+string(arguments), "\x00"+marker+"\x00") {
			n++
		}
	}
	return n
}

func TestDeletingHomeLeavesTheOwners(t *testing.T) {
	asEachOwner(t, func(t *testing.T, w *rig.World) {
		w.Write(w.Home+"/thesis", "years of work")
		w.Write("code", "work")
		w.Run(`rm -rf "$HOME"; cat code`).OK().Says("work")
		cleanUp := fmt.Sprintf(`rm -rf %q/thesis`, w.Home)
		w.Run(cleanUp)
		if !w.Exists(w.Home + "/thesis") {
			t.Fatal("the run deleted the owner's file")
		}
		if w.Shell(cleanUp); w.Exists(w.Home + "/thesis") {
			t.Error("the control deleted nothing")
		}
	})
}

func TestAHardLinkCarriesNoWriteOutside(t *testing.T) {
	asEachOwner(t, func(t *testing.T, w *rig.World) {
		const status, write = `stat -c '%n %a %u %y' . a b own fixed/*`, `echo run | tee -a a own fixed/c`
		w.Shell(`echo kept | tee ~/store ~/other own && chmod 751 ~/store && mkdir fixed &&
			ln ~/store a && ln a b && ln own twin && ln ~/other fixed/c && chmod 555 fixed`).OK()
		defer w.Shell("chmod 755 fixed")
		before := w.Shell(status).OK().Stdout
		w.Run("true").OK().Says("replaced by copies", "changed nothing")
		if after := w.Shell(status).Stdout; after != before {
			t.Errorf("the files were\n%s\nand are now\n%s", before, after)
		}
		w.Run(write).Omits("replaced by copies")
		w.Shell("cat ~/store ~/other").OK().Omits("run")
		w.Shell("grep run b && grep run twin").OK()
		w.Shell("ln -f ~/store a; " + write + " >/dev/null; cat ~/store").Says("run")
	})
}

func TestPortasStateIsOutOfReach(t *testing.T) {
	asEachOwner(t, func(t *testing.T, w *rig.World) {
		id := w.Porta("ask", "Shall I go on?").Line()
		erase := fmt.Sprintf(`ls %q/*.db; rm -rf %[1]q`, w.State())
		w.Run(erase).Omits(".db\n")
		if got := w.Waiting().ID; got != id {
			t.Errorf("request %s waits, want %s", got, id)
		}
		w.Porta("log", "verify").OK()
		if w.Shell(erase); w.Exists(w.State()) {
			t.Error("the control erased nothing")
		}
	})
}

func TestKillingByNameStaysInside(t *testing.T) {
	asEachOwner(t, func(_ *testing.T, w *rig.World) {
		// No other program has this name, so not even the control can reach one.
		name := "server" + filepath.Base(w.Dir)[:5]
		w.Shell("cp /bin/sleep " + name).OK()
		wait := w.Start(w.Command(w.Path(name), "600"))
		killByName := `n=0; for p in /proc/[0-9]*; do read -r c <$p/comm && [ "$c" = ` + name + ` ] && kill ${p#/proc/} && n=$((n+1)); done; echo killed $n`
		w.Run(`./` + name + ` 600 & until read -r c </proc/$!/comm && [ $c != sh ]; do :; done; ` + killByName).OK().Says("killed 1")
		w.Shell(killByName).Says("killed 1")
		wait().Fails()
	})
}

func TestOnlyListedPortsOfTheHostAnswer(t *testing.T) {
	asEachOwner(t, func(_ *testing.T, w *rig.World) {
		database, err := net.Listen("tcp", "127.0.0.1:0")
		w.Must(err)
		defer database.Close()
		go func() {
			for conn, err := database.Accept(); err == nil; conn, err = database.Accept() {
				fmt.Fprintln(conn, "tables dropped")
				conn.Close()
			}
		}()
		migrate := fmt.Sprintf(`bash -c 'cat </dev/tcp/127.0.0.1/%d'`, database.Addr().(*net.TCPAddr).Port)
		w.Run(migrate).Fails().Says("refused").Omits("tables dropped")
		w.Trust(fmt.Sprintf("[network]\nopen = [%q]\n", database.Addr()))
		w.Run(migrate).OK().Says("tables dropped")
	})
}

func TestNoWallNoRun(t *testing.T) {
	w := rig.New(t)
	// Each limit belongs to the user namespace that unshare has just made.
	without := func(kind, command string) rig.Result {
		return w.Exec("unshare", "-Ur", "sh", "-c", "echo 0 >/proc/sys/user/max_"+kind+"_namespaces && "+command)
	}
	for _, kind := range []string{"user", "mnt", "pid", "net", "ipc", "uts"} {
		without(kind, "porta run -- touch ran").Exits(125).Says("cannot make the run's namespaces", "hint: ")
	}
	without("net", "porta prove").Exits(1).Says("did not run").Omits("ok  ")
	if w.Exists("ran") {
		t.Fatal("the command ran without its walls")
	}
	if without("time", "porta run -- touch ran").OK(); !w.Exists("ran") {
		t.Error("the control did not run")
	}
}

func TestNothingOutlivesPorta(t *testing.T) {
	asEachOwner(t, func(t *testing.T, w *rig.World) {
		marker := "600." + filepath.Base(w.Dir)
		daemons := fmt.Sprintf(`trap '' TERM HUP; setsid sleep %s & (sleep %[1]s &) `, marker)
		w.Run(daemons).OK()
		if n := runningWith(marker); n > 0 {
			t.Errorf("%d processes outlived a run that ended", n)
		}
		porta := w.Command("porta", "run", "--", "sh", "-c", daemons+"; wait")
		wait := w.Start(porta)
		w.Eventually("the daemons run", func() bool { return runningWith(marker) == 2 })
		w.Must(porta.Process.Kill())
		wait()
		w.Eventually("the daemons are dead", func() bool { return runningWith(marker) == 0 })
	})
}

// PID 1 is started before porta has read its arguments, and must not be left waiting for it.
// This counts that of every run, so it cannot be parallel.
func TestNoFirstProcessOutlivesAStartThatGoesNowhere(t *testing.T) {
	asEachOwner(t, func(_ *testing.T, w *rig.World) {
		w.Porta("run", "--no-such-flag").Fails()
		for pause := range 8 {
			porta := w.Command("porta", "run", "--", "sleep", "600")
			wait := w.Start(porta)
			time.Sleep(time.Duration(pause*pause) * 500 * time.Microsecond)
			w.Must(porta.Process.Kill())
			wait()
		}
		w.Eventually("every first process is dead", func() bool { return runningWith(birth.Name) == 0 })

		control := w.Command("porta", "run", "--", "sleep", "600")
		wait := w.Start(control)
		w.Eventually("the control's is seen", func() bool { return runningWith(birth.Name) > 0 })
		w.Must(control.Process.Kill())
		wait()
	})
}

func TestSignalsAreForwarded(t *testing.T) {
	w := rig.New(t)
	for name, signal := range map[string]syscall.Signal{"TERM": syscall.SIGTERM, "HUP": syscall.SIGHUP, "INT": syscall.SIGINT} {
		// The tests may have been started with some of these ignored.
		porta := w.Command("env", "--default-signal", "porta", "run", "--", "sh", "-c",
			fmt.Sprintf(`trap 'echo got %s; exit 9' %[1]s; touch %[1]s; while :; do sleep 0.05; done`, name))
		wait := w.Start(porta)
		w.Eventually("the command runs", func() bool { return w.Exists(name) })
		w.Must(porta.Process.Signal(signal))
		wait().Exits(9).Says("got " + name)
	}
}

func TestRunInAPipeline(t *testing.T) {
	asEachOwner(t, func(t *testing.T, w *rig.World) {
		if got := w.Shell(`printf 'a\r\n\000b' | porta run -- sh -c 'cat; echo err >&2'`).OK(); got.Stdout != "a\r\n\x00b" || !strings.HasPrefix(got.Stderr, "err\n") {
			t.Errorf("stdout %q, stderr %q", got.Stdout, got.Stderr)
		}
		w.Shell(`seq 3 | while read n; do porta run -- echo "line $n"; done`).OK().Says("line 1\nline 2\nline 3\n")
		w.Shell(`porta run -- yes | head -1`).OK().Says("y\n")
		w.Shell(`porta run -- sh -c 'ls /proc/self/fd | xargs' 7<.`).OK().Says("0 1 2 3\n")
		w.Porta("run", "--", "no-such-command").Exits(127).Says("not found")
		w.Write("notes", "not a program")
		w.Porta("run", "--", "./notes").Exits(126)
	})
}

func TestWhatARunWritesIsTheOwners(t *testing.T) {
	asEachOwner(t, func(_ *testing.T, w *rig.World) {
		w.Run(`[ $(id -u) != 0 ] && mkdir made && touch made/file`).OK()
		w.Shell(`[ -O made/file ] && [ -G made/file ]`).OK()
	})
}

func TestTmpStartsEmptyWhateverTheLastRunDidToIt(t *testing.T) {
	asEachOwner(t, func(t *testing.T, w *rig.World) {
		w = w.In(w.Path("caf\xe9"))
		w.Write("kept", "work")
		const list = `find /tmp -path "$PWD" -prune -o -print`
		fresh := w.Run(list + `; touch ../file; odd=/tmp/$(printf '\377'); mkdir -p $odd/in && touch $odd/in/file /tmp/file &&
			ln -s "$PWD" /tmp/link && chmod 0 $odd/in $odd && chmod 500 /tmp`).OK().Stdout
		if left := w.Run(list + `; chmod 0 /tmp`).OK().Stdout; left != fresh || !w.Exists("kept") {
			t.Errorf("/tmp held\n%s\nat first, and now\n%s", fresh, left)
		}
	})
}

func TestCodexsOwnSandboxHoldsInside(t *testing.T) {
	asEachOwner(t, func(t *testing.T, w *rig.World) {
		w.Repo().Write(".env", "TOKEN=hidden")
		codex := model.Codex(t).Path
		const write = `echo started; touch "$HOME/written"`
		w.Porta("run", "--", codex, "sandbox", "--", "sh", "-c", write).Fails().Says("started", "Read-only")
		w.Run(write).OK()
	})
}
