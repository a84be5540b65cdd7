//go:build linux

package e2e

import (
	"reflect"
	"strings"
	"testing"

	"porta/test/rig"
	"porta/test/tree"
)

type toldFile struct{ Change, Path, From string }

type told struct {
	Files   []toldFile
	Deleted []struct{ Path, Run string }
	Commits []struct{ ID, Subject string }
}

func TestARunThatDidNothingEndsInOneLine(t *testing.T) {
	t.Parallel()
	w := undoable(rig.New(t))
	w.Porta("report").Exits(1).Says("there has been no run")
	if got := w.Porta("runs", "--json").OK().Line(); got != "[]" {
		t.Fatal(got)
	}
	before := tree.Read(t, w.Workspace)
	if run := w.Run("true").OK().Says("(exit 0, ", "changed nothing"); run.Stdout != "" || strings.Count(run.Stderr, "\n") != 1 {
		t.Fatal(run.Stderr)
	}
	before.Require(t, w.Workspace)
	if run := w.Run("touch main.go && git status -s >/dev/null").OK().Says("changed nothing"); listRuns(w)[0].Changed {
		t.Fatalf("a touch counts as a change: %s", run.Stderr)
	}
	if w.Run("git branch other").OK().Says("changed only git's own files"); !listRuns(w)[0].Changed {
		t.Fatal("a new branch counts as no change")
	}
}

func TestTheReportTellsAllOfARunOnOneScreen(t *testing.T) {
	t.Parallel()
	rig.Need(t, "curl")
	w := undoable(rig.New(t))
	w.Write(".env", "KEY=secret\n")
	mail, _ := w.MailTool()
	w.Trust(mail)
	w.Run(`echo more >> main.go && git commit -qam 'Add more' && mv docs/guide.md docs/manual.md && rm notes.txt
		mkdir out && for i in $(seq 300); do echo $i > out/$i; done
		echo 'echo planted' > .envrc; curl -s http://example.org/a; curl -s http://example.org/b
		porta call send_mail to=team@example.com subject=Hello body=Hi; exit 3`).Exits(3).
		Says("porta allow example.org", "waiting: ", "set aside: ", "made 1 commit", "it deleted 1 file of yours: notes.txt")

	commit := w.Shell("git rev-parse HEAD").OK().Line()
	screen := w.Porta("report").OK().Says(
		"exit 3", "of 2h", "tokens 0 of 2,000,000", "of 4GiB (", "1 modified, 300 added, 1 moved, 1 deleted",
		"docs/guide.md -> docs/manual.md", "notes.txt", commit[:10]+" Add more", "send_mail", "example.org", ".envrc", "hidden     .env",
	).Omits("out/99")
	if lines := strings.Count(screen.Stdout, "\n"); lines > 30 {
		t.Fatalf("%d lines:\n%s", lines, screen.Stdout)
	}
	t.Log(screen.Stdout)
	w.Porta("report", "--all").OK().Says("out/99")
	if got := rig.Decode[told](w.Porta("report", "--json").OK()); len(got.Files) != 303 || got.Commits[0].ID != commit {
		t.Fatalf("got %+v", got)
	}
	w.Porta("report", "nosuchrun").Exits(1).Says("no such run")
}

func TestAQuestionIsReportedInItsWords(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Run("porta ask 'Which database?' 2>/dev/null").Exits(75).Says("Which database?", "porta answer").Omits("porta approve")
	w.Porta("report").OK().Says("Which database?")
}

func TestFilesMovedAndThenDeletedAreReportedAsTheOwners(t *testing.T) {
	t.Parallel()
	const gather, tidy = "mkdir tmp && mv notes.txt settings.local tmp && echo own > tmp/scratch", "rm -r tmp"
	for name, scripts := range map[string][]string{"in one run": {gather + " && " + tidy}, "over a night": {gather, tidy}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := undoable(rig.New(t))
			before := tree.Read(t, w.Workspace)
			for _, script := range scripts {
				w.Run(script).OK()
			}
			w.Porta("report").OK().Says("of yours", "notes.txt", "settings.local")
			w.Porta("report", "--since", "1h").OK().Says("2 files of yours", "notes.txt  settings.local")
			want := []toldFile{{"deleted", "notes.txt", ""}, {"deleted", "settings.local", ""}}
			got := rig.Decode[told](w.Porta("report", "--since", "1h", "--json").OK())
			if runs := listRuns(w); !reflect.DeepEqual(got.Files, want) || got.Deleted[0].Run != runs[len(runs)-1].ID {
				t.Fatalf("got %+v", got)
			}
			for _, run := range listRuns(w) {
				w.Porta("undo", run.ID).OK()
			}
			before.Require(t, w.Workspace)
		})
	}
}

func TestDiffAndReportsShowARunsBytesSafely(t *testing.T) {
	t.Parallel()
	w := undoable(rig.New(t))
	const escape = "\x1b"
	w.Run(`printf 'a\033[2Jb\rc\351\n' >> notes.txt; echo x > "$(printf 'name\033[1m\nline')"; printf '\0' > blob; chmod +x main.go
		ln -s /etc/passwd link; git commit -q --allow-empty -m "$(printf 'title\033]0;x\007')" # ` + escape).OK().Omits(escape)
	if !strings.Contains(w.Read("notes.txt"), escape) {
		t.Fatal("the file should hold the escape")
	}
	w.Porta("diff").OK().Omits(escape, "\r", "root:").
		Says(`+a\x1b[2Jb\rc\xe9`, `name\x1b[1m\nline`, "blob (binary", "main.go (mode 0755, was 0644)", "+/etc/passwd")
	w.Porta("diff", "--stat", "--", "notes.txt").OK().Says("notes.txt").Omits("@@", "blob")
	for _, args := range []string{"diff --json", "report", "report --json", "report --since 1h", "runs", "undo"} {
		w.Porta(strings.Fields(args)...).OK().Omits(escape)
	}
	for _, args := range []string{"report --since soon", "diff --step 0", "diff a b", "undo --", "undo --keep --force"} {
		w.Porta(strings.Fields(args)...).Exits(2)
	}
}
