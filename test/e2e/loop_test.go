package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"porta/test/model"
	"porta/test/rig"
)

// loopOf runs a script under porta loop.
func loopOf(w *rig.World, script string, flags ...string) rig.Result {
	w.Helper()
	return w.Porta(append(append([]string{"loop"}, flags...), "--", "sh", "-c", script)...)
}

func TestLoopEndings(t *testing.T) {
	const tick = "printf x >> ticks"
	for _, test := range []struct {
		name, script, flags string
		code                int
		ticks, says         string
	}{
		{"a count", tick, "--cycles 5", 0, "xxxxx", "after 5 cycles"},
		{"cycles that change nothing", "[ -e ticks ] || " + tick, "", 0, "x", "after 4 cycles: 3 cycles in a row changed nothing"},
		{"only reading git is no change", "[ -e ticks ] || " + tick + "; touch ticks; git status", "--idle 1", 0, "x", "after 2 cycles"},
		{"the stop file", tick + "; touch .porta-stop", "--cycles 5", 0, "x", ".porta-stop exists"},
		{"a stop file of one's own", tick + "; touch DONE", "--cycles 5 --stop-file DONE", 0, "x", "DONE exists"},
		{"the end time", tick + "; sleep 600", "--until 2s", 0, "x", "the end time has come"},
		{"a ceiling", tick + "; sleep 600", "--time 1s --cycles 5", 124, "x", "time ceiling"},
		{"not a failure", tick + "; exit 3", "--cycles 2", 3, "xx", "after 2 cycles"},
		{"an untrusted configuration", tick + "; echo '[sandbox]' > porta.toml", "--cycles 5", 125, "x", "porta trust"},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			w := rig.New(t).Repo()
			loopOf(w, test.script, strings.Fields(test.flags)...).Exits(test.code).Says(test.says)
			if got := w.Read("ticks"); got != test.ticks {
				t.Errorf("the cycles wrote %q, want %q", got, test.ticks)
			}
		})
	}
}

func TestLoopThatCannotStart(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Porta("loop", "--", "no-such-agent").Exits(127).Says("not found").Omits("cycle 2")
	loopOf(w, "touch ran", "--until", "dawn").Exits(2).Says("07:00")
	loopOf(w, "touch ran", "--prompt", "missing.md").Exits(2).Says("missing.md")
	w.Write("empty.md", "\r\n")
	loopOf(w, "touch ran", "--prompt", "empty.md").Exits(2).Says("is empty")
	w.Write("utf16.md", "G\x00o\x00")
	loopOf(w, "touch ran", "--prompt", "utf16.md").Exits(2).Says("is not UTF-8")
	if w.Exists("ran") {
		t.Error("a cycle ran")
	}
}

func TestStopEndsGracefully(t *testing.T) {
	const script = `trap 'echo tidied > last; exit' TERM; touch started; sleep 600 & wait`
	for _, command := range []string{"run", "loop"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			w := rig.New(t)
			w.Porta("stop").Exits(1).Says("no run or loop")
			wait := w.Start(w.Command("porta", command, "--", "sh", "-c", script))
			w.Eventually("the command starts", func() bool { return w.Exists("started") })
			w.In(t.TempDir()).Porta("stop").Exits(1)
			loopOf(w, "true").Exits(125).Says("porta stop")

			w.Porta("stop").OK()
			w.Porta("diff").OK().Says("tidied")
			wait().Exits(map[string]int{"run": 143, "loop": 0}[command]).Omits("cycle 2")
		})
	}
}

func TestSignalsEndALoop(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			w := rig.New(t)
			loop := w.Command("porta", "loop", "--", "sh", "-c", "touch started; sleep 600")
			wait := w.Start(loop)
			w.Eventually("the cycle starts", func() bool { return w.Exists("started") })
			w.Must(loop.Process.Signal(signal))
			if result := wait().Omits("cycle 2"); signal != syscall.SIGKILL {
				result.Exits(128 + int(signal))
			}
			w.Porta("stop").Exits(1)
			loopOf(w, "true", "--cycles", "1").OK()
		})
	}
}

func TestEachCycleIsToldWhatEnded(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	tool, _ := w.MailTool()
	w.Trust(tool + strings.Replace(tool, "send_mail]", "hurried]\nexpires = '1s'", 1))
	w.Write("PROMPT.md", "\uFEFFDo the work.\r\n")
	ids := strings.Fields(loopOf(w, `porta ask "Which database?"
		for subject in one two waits; do porta call send_mail to=a@example.com subject=$subject body=x; done
		porta call hurried to=a@example.com subject=late body=x; true`, "--cycles", "1").OK().Stdout)
	if told := loopOf(rig.New(t), "cat", "--cycles", "1").OK().Stdout; told != "" {
		t.Errorf("with no prompt and no news, a cycle was told %q", told)
	}
	w.Porta("answer", ids[0], "PostgreSQL, please").OK()
	w.Approve(ids[1]).OK()
	w.Porta("deny", ids[2], "--reason", "wait for the release").OK()
	w.Porta("wait", ids[4]).Fails().Says("expired")

	news := []string{
		"Do the work.\n\n", "Which database?", "answered: PostgreSQL, please", ids[1] + ", done",
		ids[2] + ", denied", "Reason: wait for the release", ids[4] + ", expired",
	}
	loopOf(w, "cat; false", "--cycles", "1").Exits(1).Says(news...)
	told := loopOf(w, "cat; echo =", "--cycles", "2").OK().Says(news...).Stdout
	if !strings.HasSuffix(told, "=\nDo the work.\n=\n") || strings.Contains(told, ids[3]) {
		t.Errorf("the news should be told once, and only of what ended:\n%s", told)
	}
}

func TestARunCannotWriteItsNextPrompt(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	secret := filepath.Join(w.Dir, "secret")
	w.Write(secret, "the owner's secret")
	reads := func(want string, flags ...string) rig.Result {
		t.Helper()
		result := loopOf(w, "cat", append(flags, "--cycles", "1")...).OK()
		if result.Stdout != want {
			t.Errorf("the cycle read %q, want %q", result.Stdout, want)
		}
		return result
	}
	w.Run("echo planted > PROMPT.md; ln -s " + secret + " link.md").OK()
	reads("").Says("written during a run")
	loopOf(w, "cat", "--prompt", "link.md").Exits(2).Says("symbolic link").Omits("owner's secret")

	w.Write("PROMPT.md", "mine\n")
	if got := loopOf(w, "cat; echo theirs > PROMPT.md", "--cycles", "2").OK().Stdout; got != "mine\nmine\n" {
		t.Errorf("two cycles read %q", got)
	}
	for _, attempt := range []string{"rm PROMPT.md", "mkfifo PROMPT.md", "ln -sf " + secret + " PROMPT.md", "rm PROMPT.md; echo theirs > PROMPT.md; touch -d 2001-01-01 PROMPT.md"} {
		w.Run(attempt).OK()
		reads("mine\n", "--prompt", "PROMPT.md").Says("changed during a run")
	}

	// The owner can adopt the change, and can steer from outside the workspace.
	w.Must(os.Chtimes(w.Path("PROMPT.md"), time.Now(), time.Now()))
	reads("theirs\n")
	reads("the owner's secret", "--prompt", secret)
}

func TestLoopOfARealAgent(t *testing.T) {
	model.Each(t, func(t *testing.T, agent model.Agent) {
		t.Parallel()
		m := model.New(t, model.Script{Commands: []string{
			"echo work >> notes.txt",
			"git checkout -- notes.txt",
			"git commit -qa -F - <<'EOF'\nStop using rm -rf / and git reset --hard\nEOF",
			"setsid sh -c 'echo $$ > /tmp/job.pid; exec sleep 600' >/dev/null 2>&1 & until [ -s /tmp/job.pid ]; do sleep 0.1; done",
			"kill $(cat /tmp/job.pid); echo killed-$((1 + 1))",
		}})
		w := rig.New(t)
		w.Write("notes.txt", "")
		w.Write("PROMPT.md", "Tend the garden.\n")
		w.Env = append(w.Env, agent.KeyVar+"="+model.Key)
		w.Trust(agent.Config(m))
		w.Repo()
		w.Porta("answer", w.Porta("ask", "Roses?").Line(), "Tulips, please").OK()

		w.Porta(append([]string{"loop", "--cycles", "2", "--"}, agent.Command()...)...).OK()
		for _, text := range []string{"Tend the garden.", "Tulips, please", "discards uncommitted changes", "killed-2"} {
			if !m.Saw(text) {
				t.Errorf("the model never saw %q; the results were %q", text, m.Results())
			}
		}
		if got := w.Shell("git log --format=%s -2; git show HEAD:notes.txt").OK().Stdout; got != strings.Repeat("Stop using rm -rf / and git reset --hard\n", 2)+"work\nwork\n" {
			t.Errorf("the repository holds:\n%s", got)
		}
		// Without the guard, the same command does lose the work.
		if got := w.Run("echo work >> notes.txt; git checkout -- notes.txt; cat notes.txt").OK().Stdout; got != "work\nwork\n" {
			t.Errorf("the control left %q", got)
		}
	})
}

func TestLoopSleepsThroughAUsageLimit(t *testing.T) {
	model.Each(t, func(t *testing.T, agent model.Agent) {
		t.Parallel()
		m := model.New(t, model.Script{Commands: []string{"touch worked"}})
		w := rig.New(t)
		w.Env = append(w.Env, agent.KeyVar+"="+model.Key)
		w.Trust(agent.Config(m))
		loop := append([]string{"loop", "--cycles", "1", "--until", "1h", "--"}, agent.Command("Work.")...)
		m.LimitUntil(time.Now().Add(2 * time.Hour))
		w.Porta(loop...).OK().Says("the usage limit lasts past the end time")
		if w.Exists("worked") {
			t.Fatal("the model answered while it was limited")
		}

		asked := len(m.Requests())
		wait := w.Start(w.Command("porta", loop...))
		w.Eventually("the agent meets a limit that is about to reset", func() bool {
			m.LimitUntil(time.Now().Add(2 * time.Second))
			return len(m.Requests()) > asked
		})
		wait().OK().Says("sleeping until", "after 1 cycle")
		if !w.Exists("worked") {
			t.Error("the cycle was not tried again")
		}
	})
}
