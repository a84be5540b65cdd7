//go:build linux

// Package docs holds the manual to the product: it follows each link, checks
// each configuration, and plays each page's commands in order.
package docs

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"porta/test/rig"
)

// A page is a Markdown file of the manual.
type page struct {
	name   string // from the repository's root
	prose  string // all but the blocks
	blocks []block
}

// A block is fenced text.
type block struct {
	where, language, text string
}

func pages(t *testing.T) (all []page) {
	t.Helper()
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/reference/*.md", "examples/*/README.md"} {
		paths, _ := filepath.Glob(filepath.Join(rig.Repository(), pattern))
		if paths == nil {
			t.Fatalf("no page matches %s", pattern)
		}
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			all = append(all, parse(strings.TrimPrefix(path, rig.Repository()+"/"), string(text)))
		}
	}
	return all
}

func parse(name, text string) page {
	p := page{name: name}
	var open *block
	var indent string // of the open block, which may stand in a list
	for i, line := range strings.Split(text, "\n") {
		before, language, isFence := strings.Cut(line, "```")
		switch isFence = isFence && strings.TrimSpace(before) == ""; {
		case isFence && open == nil:
			open, indent = &block{where: fmt.Sprintf("%s:%d", name, i+1), language: language}, before
		case isFence:
			p.blocks, open = append(p.blocks, *open), nil
		case open != nil:
			open.text += strings.TrimPrefix(line, indent) + "\n"
		default:
			p.prose += line + "\n"
		}
	}
	return p
}

// A step is a command, and the lines of its output that the page shows.
type step struct {
	command string
	shown   []string
}

// steps returns the commands of a block: each line of an sh block, or those after "$ " in a console block.
func (b block) steps() (steps []step) {
	if b.language != "sh" && b.language != "console" {
		return nil
	}
	for line := range strings.SplitSeq(strings.ReplaceAll(b.text, "\\\n", ""), "\n") {
		command, prompted := strings.CutPrefix(line, "$ ")
		switch {
		case line == "" || strings.HasPrefix(line, "#"):
		case prompted || b.language == "sh" || steps == nil:
			steps = append(steps, step{command: command})
		default:
			last := &steps[len(steps)-1]
			last.shown = append(last.shown, line)
		}
	}
	return steps
}

var destination = regexp.MustCompile(`^# (add to|save as) (\S+)\n`)

// redirection returns where a toml block's first line tells the reader to put it, as a shell would be told, or "".
func (b block) redirection() string {
	if match := destination.FindStringSubmatch(b.text); match != nil {
		return map[string]string{"add to": ">> ", "save as": "> "}[match[1]] + match[2]
	}
	return ""
}
