package release

import (
	"debug/buildinfo"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"porta/test/rig"
)

func TestOneCommitGivesTheSameBytes(t *testing.T) {
	w := newWorld(t)
	if first, second := w.Read(dist("SHA256SUMS")), w.Read(built("the second/dist/SHA256SUMS")); first != second {
		t.Errorf("one build gave\n%s\nand the other\n%s", first, second)
	}
	w.Exec("cp", "-R", dist("")+"/.", ".").OK()
	check := "sha256sum " + shown(w, "sha256sum ")[0]
	w.Shell(check).OK().Says(archiveName+".tar.gz: OK", ".deb: OK", "dependencies.tsv: OK")
	w.Shell("echo >> " + archiveName + ".tar.gz; " + check).Fails().Says(archiveName + ".tar.gz: FAILED")
}

func TestAnUnknownTargetIsRefused(t *testing.T) {
	w := newWorld(t)
	w.Exec(built("first/scripts/release"), "linux/z80").Exits(2).Says("linux/z80 is not a target", "linux/arm64")
	w.Read(dist("SHA256SUMS"))
}

func TestVersionTellsWhatItIs(t *testing.T) {
	w := newWorld(t)
	porta := unpack(w) + "/bin/porta"
	commit := w.Exec("git", "-C", built("origin"), "rev-parse", "HEAD").OK().Line()
	told := rig.Decode[struct {
		Version, Commit, Go, Platform string
		Formats                       struct{ Database, Checkpoints int }
	}](w.Exec(porta, "version", "--json").OK())
	migrations, _ := filepath.Glob(built("origin/internal/store/migrations/*.sql"))
	if told.Version != "v"+version || told.Commit != commit || told.Platform != "linux/"+runtime.GOARCH ||
		!strings.Contains(w.Read(built("origin/go.mod")), "\ngo "+strings.TrimPrefix(told.Go, "go")+"\n") ||
		told.Formats.Database != len(migrations) || told.Formats.Checkpoints < 1 {
		t.Errorf("porta version says %+v", told)
	}

	w.Write(w.State()+"/porta.db", "Not a database, which is when one asks for the version.")
	w.Exec(porta, "inbox").Fails()
	for _, asking := range []string{"version", "--version"} {
		w.Exec(porta, asking).OK().Says("porta v"+version+"\n", commit, told.Go, told.Platform, "database")
	}
}

func TestEveryLinkedModuleIsListedWithItsTerms(t *testing.T) {
	w := newWorld(t)
	prefix := unpack(w)
	info, err := buildinfo.ReadFile(prefix + "/bin/porta")
	w.Must(err)
	linked := []string{"std@" + info.GoVersion}
	for _, dep := range info.Deps {
		linked = append(linked, dep.Path+"@"+dep.Version)
	}
	list, texts := w.Read(dist("dependencies.tsv")), w.Read(prefix+"/share/doc/porta/third-party-licences.txt")
	var listed []string
	for line := range strings.Lines(list) {
		fields := strings.Fields(line)
		listed = append(listed, fields[0]+"@"+fields[1])
		if len(fields) < 3 || !strings.Contains(texts, "== "+fields[0]+"@"+fields[1]+"/") {
			t.Errorf("%q lacks its licence, or the text of it", line)
		}
	}
	slices.Sort(linked)
	if slices.Sort(listed); !slices.Equal(listed, linked) {
		t.Errorf("the list has\n%q\nand the binary\n%q", listed, linked)
	}
	w.Exec("grep", "spf13/", dist("dependencies.tsv")).OK().Says("Apache-2.0", "BSD-3-Clause")
	if strings.Contains(list, "md2man") {
		t.Error("what writes the man pages is linked into porta")
	}
}

func TestTheManualAndCompletionsWork(t *testing.T) {
	w := newWorld(t)
	prefix := unpack(w)
	w.OnPath(prefix + "/bin")
	man := rig.Need(t, "man")
	w.Exec(man, "porta").OK().Says("porta - stand between", "SEE ALSO", "v"+version)
	w.Exec(man, "porta-token-create").OK().Says("--role")
	for line := range strings.Lines(w.Exec(prefix+"/bin/porta", "__completeNoDesc", "").OK().Stdout) {
		if command := strings.TrimSpace(line); command != "help" && command != "completion" && command[0] != ':' {
			w.Read(prefix + "/share/man/man1/porta-" + command + ".1")
		}
	}
	w.Exec("bash", "-c", `. /usr/share/bash-completion/bash_completion; . "$0"/share/bash-completion/completions/porta
		COMP_WORDS=(porta appr) COMP_CWORD=1 COMP_LINE='porta appr' COMP_POINT=10; __start_porta; echo "${COMPREPLY[@]}"`, prefix).Says("approve")
}
