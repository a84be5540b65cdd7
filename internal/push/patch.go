package push

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"porta/internal/secrets"
)

// patchScanner reads the output of ReadPatches. Each hunk is scanned with its
// context, so that a key is found even if only its middle lines have changed.
type patchScanner struct {
	found *findings

	part         part
	commit, path string
	text         *secrets.Scanner // of the current part
	line         int              // the next, in the new file
	added        [][2]int         // the hunk's runs of added lines, in order
}

type part int

const (
	between    part = iota
	header          // of a commit: its lines are the agent's, and may look like any others
	message         // indented
	fileHeader      // from "diff" to the first hunk
	hunk
)

func (p *patchScanner) read(patches io.Reader) error {
	defer p.begin(between)
	lines := bufio.NewReaderSize(patches, 64<<10)
	for keep, continued := false, false; ; {
		text, err := lines.ReadSlice('\n')
		if !continued && len(text) > 0 {
			text, keep = p.start(text)
		}
		if keep {
			_, _ = p.text.Write(text) // It never fails.
		}
		if continued = errors.Is(err, bufio.ErrBufferFull); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil && !continued {
			return err
		}
	}
}

// start takes the beginning of a line, and returns whether the line is to be scanned, and from where.
func (p *patchScanner) start(line []byte) (text []byte, scan bool) {
	has := func(prefix string) bool { return bytes.HasPrefix(line, []byte(prefix)) }
	switch {
	case p.part == header && has("\n"):
		p.begin(message)
	case p.part == header:
		return line, true
	case p.part == message && has("    "):
		return line[len("    "):], true
	case p.part == hunk && has("+"):
		if last := len(p.added) - 1; last >= 0 && p.added[last][1] == p.line-1 {
			p.added[last][1]++
		} else {
			p.added = append(p.added, [2]int{p.line, p.line})
		}
		fallthrough
	case p.part == hunk && has(" "):
		p.line++
		return line[1:], true
	case p.part == hunk && (has("-") || has(`\`)):
	case has("commit "):
		p.begin(header)
		p.commit = strings.Fields(string(line))[1]
	case has("diff "):
		p.begin(fileHeader)
		return line, true
	case has("+++ "):
		name := strings.TrimRight(string(line[len("+++ "):]), "\t\n")
		unquoted, _ := strconv.Unquote(name) // git quotes only an odd name.
		p.path = strings.TrimPrefix(cmp.Or(unquoted, name), "b/")
	case has("@@ "):
		_, after, _ := strings.Cut(string(line), "+")
		p.line, _ = strconv.Atoi(after[:strings.IndexAny(after, ", ")]) // git wrote it.
		p.begin(hunk)
	}
	return nil, false
}

// begin ends the scan of one part, and starts that of the next.
func (p *patchScanner) begin(next part) {
	if p.text != nil {
		p.text.Flush()
	}
	p.part, p.added = next, p.added[:0]
	if next == hunk {
		p.text = secrets.NewScanner(p.path, p.line, p.inHunk)
		return
	}
	place := map[part]string{header: "its header", message: "its message", fileHeader: "a file's name"}[next]
	p.text = secrets.NewScanner("", 1, func(f secrets.Finding) { p.found.add(f, "commit "+p.commit, place) })
}

// inHunk reports a finding that touches an added line.
func (p *patchScanner) inHunk(f secrets.Finding) {
	i, _ := slices.BinarySearchFunc(p.added, f.Line, func(run [2]int, line int) int { return run[1] - line })
	if i < len(p.added) && (p.added[i][0] <= f.LastLine || f.Secret == "") {
		p.found.add(f, "commit "+p.commit, p.path)
	}
}
