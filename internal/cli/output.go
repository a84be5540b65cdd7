package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"porta/internal/hint"
	"porta/internal/render"
)

// say prints a message for the person.
func (a *app) say(format string, args ...any) { a.prefixed("porta", fmt.Sprintf(format, args...)) }

// hint prints what to do next.
func (a *app) hint(format string, args ...any) { a.prefixed("hint", fmt.Sprintf(format, args...)) }

// prefixed indents the lines after the first, so that none can pass for a message of its own.
func (a *app) prefixed(prefix, message string) {
	if a.logsJSON {
		a.logLine("info", message, "")
		return
	}
	fmt.Fprintf(a.stderr, "%s: %s\n", prefix, strings.ReplaceAll(render.Text(strings.TrimSpace(message)), "\n", "\n  "))
}

// complain prints an error and its hint.
func (a *app) complain(err error) {
	if a.logsJSON {
		a.logLine("error", err.Error(), hint.Of(err))
		return
	}
	a.say("%v", err)
	if next := hint.Of(err); next != "" {
		a.hint("%s", next)
	}
}

// jsonFlag adds --json to a command.
func jsonFlag(cmd *cobra.Command) *bool { return cmd.Flags().Bool("json", false, "print JSON") }

// printJSON prints value on one line, escaping the characters that a terminal would obey or hide.
func printJSON[T any](w io.Writer, value T) error {
	line, err := visibleJSON(value)
	if err == nil {
		_, err = w.Write(append(line, '\n'))
	}
	return err
}

func visibleJSON[T any](value T) ([]byte, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	line := make([]byte, 0, len(encoded)+1)
	for _, r := range string(encoded) {
		if render.Visible(r) {
			line = utf8.AppendRune(line, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			line = fmt.Appendf(line, `\u%04x`, unit)
		}
	}
	return line, nil
}

// newTable returns a writer that aligns tab-separated columns when flushed.
func newTable(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// palette returns the colours of stdout. A run's terminal gets none, since an agent reads it.
func (a *app) palette() render.Palette {
	if a.inside || !isTerminal(a.stdout) {
		return render.Palette{}
	}
	return render.TerminalPalette()
}

// printOutput prints what a tool or a person wrote: exactly into a pipe or a file, and made safe on a terminal.
func (a *app) printOutput(output []byte) error {
	if isTerminal(a.stdout) {
		return render.Quote(a.stdout, "", strings.NewReader(string(output)))
	}
	_, err := a.stdout.Write(output)
	return err
}
