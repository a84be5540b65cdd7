package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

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
	line, err := render.JSON(value)
	if err == nil {
		_, err = w.Write(append(line, '\n'))
	}
	return err
}

// newTable returns a writer that aligns tab-separated columns when flushed.
func newTable(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }

// A listing is how a command prints its items: as JSON, or as a table whose cells it makes safe.
type listing[T any] struct {
	heading string // With tabs between its columns.
	row     func(T) []string
	// none and its hint are said in place of an empty table.
	none, hint string
}

func (l listing[T]) print(a *app, items []T, asJSON bool) error {
	switch {
	case asJSON:
		return printJSON(a.stdout, append([]T{}, items...))
	case len(items) == 0:
		a.complain(hint.With(errors.New(l.none), "%s", l.hint))
		return nil
	}
	table := newTable(a.stdout)
	fmt.Fprintln(table, l.heading)
	for _, item := range items {
		cells := l.row(item)
		for i, cell := range cells {
			cells[i] = render.Line(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

func localTime(t time.Time) string { return t.Local().Format(time.DateTime) }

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

// complainer returns complain for many goroutines.
func (a *app) complainer() func(error) {
	var speaking sync.Mutex
	return func(err error) {
		speaking.Lock()
		defer speaking.Unlock()
		a.complain(err)
	}
}
