package rig

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/creack/pty"
)

// Porta runs a porta command.
func (w *World) Porta(args ...string) Result {
	w.Helper()
	return w.Exec("porta", args...)
}

// Run runs a script inside porta run.
func (w *World) Run(script string) Result {
	w.Helper()
	return w.Porta("run", "--", "sh", "-c", script)
}

// Trust writes the workspace's porta.toml, and trusts it.
func (w *World) Trust(toml string) {
	w.Helper()
	w.Write("porta.toml", toml)
	w.Porta("trust", "--yes").OK()
}

// Terminal returns a terminal at which a line has been typed, and what closes it.
func Terminal(line string) (terminal *os.File, done func(), err error) {
	keyboard, terminal, err := pty.Open()
	if err != nil {
		return nil, nil, err
	}
	go func() { _, _ = io.Copy(io.Discard, keyboard) }()
	_, err = fmt.Fprintln(keyboard, line)
	return terminal, func() { terminal.Close(); keyboard.Close() }, err
}

// Typing runs a porta command with a terminal for its input, at which a line is typed.
func (w *World) Typing(line string, args ...string) Result {
	w.Helper()
	terminal, done, err := Terminal(line)
	w.Must(err)
	defer done()
	cmd := w.Command("porta", args...)
	cmd.Stdin = terminal
	return w.Start(cmd)()
}

// Approve approves a request as a person would.
func (w *World) Approve(id string, flags ...string) Result {
	w.Helper()
	return w.Typing(id, append([]string{"approve", id}, flags...)...)
}

// Request is a request as --json prints it.
type Request struct {
	ID, State, Tool, Text, Hash, Approver, Result, Reason, Effect string
	Args                                                          json.RawMessage
}

// Inbox returns the requests that wait.
func (w *World) Inbox() []Request {
	w.Helper()
	return Decode[[]Request](w.Porta("inbox", "--json").OK())
}

// Waiting returns the one request that waits.
func (w *World) Waiting() Request {
	w.Helper()
	inbox := w.Inbox()
	if len(inbox) != 1 {
		w.Fatalf("%d requests wait, want 1: %+v", len(inbox), inbox)
	}
	return inbox[0]
}

// Show returns one request.
func (w *World) Show(id string) Request {
	w.Helper()
	return Decode[Request](w.Porta("show", id, "--json").OK())
}

// Decode reads a command's stdout as JSON.
func Decode[T any](r Result) (value T) {
	r.tb.Helper()
	if err := json.Unmarshal([]byte(r.Stdout), &value); err != nil {
		r.fail("printed no %T: %v", value, err)
	}
	return value
}

// MailTool returns the porta.toml table of a tool send_mail, and the file outside the workspace to which it appends each mail.
func (w *World) MailTool() (toml, outbox string) {
	outbox = filepath.Join(w.Dir, "outbox")
	return `
[tools.send_mail]
args    = { to = "email", subject = "line", body = "text" }
command = ["sh", "-c", "cat >> ` + outbox + `"]
stdin   = "To: {args.to}\nSubject: {args.subject}\n\n{args.body}\n"
require = ["args.to.endsWith('@example.com')"]
`, outbox
}
