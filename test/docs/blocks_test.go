//go:build linux

package docs

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"porta/test/rig"
)

func TestEveryConfigurationPassesCheck(t *testing.T) {
	checked := 0
	for _, p := range pages(t) {
		for _, b := range p.blocks {
			if b.language == "toml" {
				checked++
				if said := check(t, b.text); said.Code != 0 {
					t.Errorf("%s: %s", b.where, said.Stderr)
				}
			}
		}
	}
	check(t, "[sandbox]\nwirte = []").Exits(2)
	t.Logf("%d configurations were checked", checked)
}

func check(t *testing.T, toml string) rig.Result {
	w := rig.New(t)
	w.Write("porta.toml", toml)
	return w.Porta("check")
}

func TestEveryCommandDoesAsItsPageSays(t *testing.T) {
	played := 0
	for _, p := range pages(t) {
		runnable := slices.DeleteFunc(p.steps(), func(st step) bool { return excuse(st.command) != "" })
		if played += len(runnable); len(runnable) > 0 {
			t.Run(p.name, func(t *testing.T) {
				if !slices.ContainsFunc(runnable, func(st step) bool { return server.MatchString(st.command) }) {
					t.Parallel() // Servers take the ports that their pages show, so they take turns.
				}
				p.play(t)
			})
		}
	}
	t.Logf("%d commands were run", played)
}

func (p page) steps() (steps []step) {
	for _, b := range p.blocks {
		steps = append(steps, b.steps()...)
	}
	return steps
}

// play follows a page from top to bottom, in one shell.
func (p page) play(t *testing.T) {
	s := openScene(t, p)
	for _, b := range p.blocks {
		if to := b.redirection(); to != "" {
			s.Write(s.Dir+"/block", s.filled(b.text))
			s.must(fmt.Sprintf("cat %s/block %s", s.Dir, s.filled(to)))
		}
		for _, st := range b.steps() {
			if excuse(st.command) != "" {
				continue
			}
			if err := s.play(s.fill(st)); err != nil {
				t.Fatalf("%s: %v", b.where, err)
			}
		}
	}
}

func TestAPageThatLiesFails(t *testing.T) {
	s := openShell(rig.New(t))
	for script, honest := range map[string]bool{
		"sh\nporta version":                          true,
		"sh\nporta version --wrong":                  false,
		"sh\nporta version --wrong # exits 2":        true,
		"console\n$ porta check\nall is well":        false,
		"console\n$ printf '1\\n2 and 3'\n1\n2 and…": true,
		"console\n$ printf '1\\n2'\n2\n1":            false,
	} {
		if err := s.play(parse("", "```"+script+"\n```").steps()[0]); (err == nil) != honest {
			t.Errorf("%q: %v", script, err)
		}
	}
}

// excuse returns the entry of runElsewhere or notRun that covers a command, or "".
func excuse(command string) string {
	for _, start := range excuses() {
		if strings.HasPrefix(command, start) {
			return start
		}
	}
	return ""
}

func excuses() []string {
	return slices.AppendSeq(slices.Collect(maps.Keys(runElsewhere)), maps.Keys(notRun))
}

var looksLikeACommand = regexp.MustCompile(`(?m)^(\$|porta|go|sudo|curl|git) `)

func TestNoBlockEscapes(t *testing.T) {
	for _, p := range pages(t) {
		for _, b := range p.blocks {
			switch b.language {
			case "toml", "sh", "console":
			case "json":
				if !json.Valid([]byte(b.text)) {
					t.Errorf("%s is not JSON", b.where)
				}
			case "", "text":
				if looksLikeACommand.MatchString(b.text) {
					t.Errorf("%s shows a command: mark it sh or console, so that it is run", b.where)
				}
			default:
				t.Errorf("%s: no test covers a block of %s", b.where, b.language)
			}
		}
	}
}
