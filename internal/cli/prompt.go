package cli

import (
	"bufio"
	"fmt"
	"io"
	"strings"
)

// screen returns where to show what a person is about to confirm: stdout, and
// their terminal too if stdout leads elsewhere.
func (a *app) screen() io.Writer {
	if isTerminal(a.stdout) {
		return a.stdout
	}
	return io.MultiWriter(a.stdout, a.stdin)
}

// typed asks for a line at the terminal, and reports whether it was want.
func (a *app) typed(want, prompt string) bool {
	line, _ := a.prompt(prompt) // A line cut short is judged as it stands.
	return strings.EqualFold(line, want)
}

// longestLine is just under the 4,095 bytes after which Linux drops the rest of a typed line, in silence.
const longestLine = 4000

// prompt asks for a line at the terminal, which hands over no more than one at a time.
func (a *app) prompt(question string) (line string, err error) {
	fmt.Fprint(a.screen(), question)
	if line, err = bufio.NewReader(a.stdin).ReadString('\n'); err != nil {
		fmt.Fprintln(a.screen())
	}
	return strings.TrimSpace(line), err
}
