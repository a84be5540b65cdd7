package guard

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"mvdan.cc/sh/v3/expand"

	"porta/internal/gitrepo"
	"porta/internal/hint"
)

// Text that exists only once the command runs is carried through expansions,
// pipes and nested scripts by a stand-in.
const (
	unknown  = "\uE000" // any text at all
	ownPID   = "\uE001" // the id of a process that this very command starts
	someName = "*"      // one name within a folder
)

const (
	maxSteps     = 200_000 // commands followed, counting each turn of a loop
	itemsPerStep = 4       // words expanded, or variables copied to a subshell
	maxDepth     = 32      // scripts, functions and wrappers within one another
	maxText      = 1 << 20 // a longer value counts as unknown
	maxParsed    = 1 << 20 // bytes of the scripts within one another, whose trees can take 250 times as much
)

var errTooLong = errors.New("it is over 1 MiB")

// reading is the state shared by all the shells that one command line starts.
type reading struct {
	env      expand.Environ
	bounds   bounds
	agent    agent
	written  map[string]string // what the line has put in files so far, by path
	resolved map[string]string // folders, without their symbolic links
	steps    int
	depth    int
	parsed   int   // bytes of the scripts being followed
	refusal  error // the first one; it ends the reading
}

func (r *reading) fail(err error) {
	if r.refusal == nil {
		r.refusal = err
	}
}

// refuse names the command, the harm it would do, and the way to go on.
func (r *reading) refuse(c command, harm, instead string) {
	const shown = 200
	line := strings.Join(append([]string{c.name}, c.args...), " ")
	message := fmt.Sprintf("refused `%.*s`: %s", shown, line, harm)
	r.fail(hint.With(errors.New(strings.NewReplacer(unknown, "…", ownPID, "$!").Replace(message)), "%s", instead))
}

// spend counts steps, and reports whether the reading goes on.
func (r *reading) spend(steps int) bool {
	if r.steps += steps; r.steps > maxSteps {
		r.fail(unreadable(fmt.Errorf("it takes over %d steps", maxSteps)))
	}
	return r.refusal == nil
}

// nested returns what inner prints, unless that goes too deep.
func (r *reading) nested(inner func() string) string {
	r.depth++
	defer func() { r.depth-- }()
	if r.depth > maxDepth {
		r.fail(unreadable(fmt.Errorf("it nests over %d levels deep", maxDepth)))
		return unknown
	}
	return inner()
}

// content returns what the file at path will hold when the line gets to it.
func (r *reading) content(path string) string {
	if text, ok := r.written[path]; ok {
		return text
	}
	if path == os.DevNull {
		return ""
	}
	data, err := gitrepo.ReadFile(path, maxText)
	if err != nil {
		return unknown
	}
	return string(data)
}

func bounded(text string) string {
	if len(text) > maxText {
		return unknown
	}
	return text
}

func isUnknown(text string) bool { return strings.Contains(text, unknown) }

func isNumber(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

func asLines(items []string) string { return strings.Join(items, "\n") + "\n" }

func lines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' || r == 0 })
}
