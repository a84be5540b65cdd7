//go:build linux

package docs

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"porta/test/rig"
)

var (
	// invocation matches each porta in a line: its commands, and the rest as far as it is porta's own.
	invocation = regexp.MustCompile(`(?:^|[ (])(?:porta )+([a-z]+(?: [a-z]+\b)?)(.*?)(?: -- | \| |\)|$)`)
	flag       = regexp.MustCompile(`--[a-z][a-z-]*`)
	span       = regexp.MustCompile("`(porta [^`]+)`")
	testName   = regexp.MustCompile(`\b(Test|Benchmark)[A-Z]\w*`)
)

// help has what porta says of each command that was asked about.
type help struct {
	*rig.World

	said map[string]string
}

// lacks returns the commands and flags in a line that porta does not have.
func (h help) lacks(line string) (unknown []string) {
	for _, match := range invocation.FindAllStringSubmatch(remark.ReplaceAllString(line, ""), -1) {
		command := match[1]
		if _, asked := h.said[command]; !asked {
			h.said[command] = h.Porta(append(strings.Fields(command), "--help")...).Stdout
		}
		// A second word is an argument, unless the first has commands of its own.
		if said := h.said[command]; said == "" || strings.Contains(said, "Available Commands:") && !strings.Contains(said, "porta "+command) {
			unknown = append(unknown, command)
		}
		for _, name := range flag.FindAllString(match[2], -1) {
			if !strings.Contains(h.said[command], name+" ") {
				unknown = append(unknown, command+" "+name)
			}
		}
	}
	return unknown
}

func TestPortaHasEveryCommandAndFlagThatIsNamed(t *testing.T) {
	t.Parallel()
	h := help{rig.New(t), map[string]string{}}
	for _, p := range pages(t) {
		var lines []string
		for _, st := range p.steps() {
			if excuse(st.command) != "" {
				lines = append(lines, st.command)
			}
		}
		for _, match := range span.FindAllStringSubmatch(p.prose, -1) {
			lines = append(lines, strings.ReplaceAll(match[1], "\n", " "))
		}
		for _, line := range lines {
			if unknown := h.lacks(line); unknown != nil {
				t.Errorf("%s: %s: porta has no %q", p.name, line, unknown)
			}
		}
	}
	for _, wrong := range []string{"sudo -iu porta porta trsut", "porta worker pear", "ssh host porta token create --rol app a | porta worker pair"} {
		if len(h.lacks(wrong)) != 1 {
			t.Errorf("the one mistake in %q is not found", wrong)
		}
	}
}

func TestEveryExcuseIsNeeded(t *testing.T) {
	listed, used := 0, map[string]bool{}
	for _, p := range pages(t) {
		for _, st := range p.steps() {
			if start := excuse(st.command); start != "" {
				listed, used[start] = listed+1, true
			}
		}
	}
	for _, start := range excuses() {
		if !used[start] {
			t.Errorf("no page shows %q any more", start)
		}
	}
	t.Logf("%d commands are not run here", listed)
}

func TestTheTestsThatAreNamedExist(t *testing.T) {
	t.Parallel()
	defined := rig.New(t).Exec("grep", "-rhoE", "--include=*_test.go", `^func \w+\(`, rig.Repository()+"/internal", rig.Repository()+"/test").OK().Stdout
	texts := map[string]string{"lists_test.go": fmt.Sprint(runElsewhere, notRun)}
	for _, p := range pages(t) {
		texts[p.name] = p.prose
	}
	for where, text := range texts {
		for _, name := range testName.FindAllString(text, -1) {
			if !strings.Contains(defined, "func "+name+"(") {
				t.Errorf("%s names %s, which does not exist", where, name)
			}
		}
	}
	if !testName.MatchString(texts["docs/security.md"]) {
		t.Error("docs/security.md names no test")
	}
}
