// Package command carries out a tool by running one of the owner's programs:
// outside the walls, in an empty folder, and never through a shell.
package command

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"porta/internal/config"
	"porta/internal/door"
	"porta/internal/hint"
	"porta/internal/outside"
	"porta/internal/policy"
	"porta/internal/render"
	"porta/internal/request"
	"porta/internal/template"
)

// maxWord is a little under the longest word that Linux passes to a program.
const maxWord = 120 << 10

// Backend is a tool's command. The arguments that reach it are of their declared types.
type Backend struct {
	Config *config.Config
	Tool   config.Tool
}

// Describe refuses values that would become an option, a mail header or a recipient, and shows the owner's templates.
func (b Backend) Describe(call request.Call) (request.Plan, error) {
	if err := checkMail(b.Tool.Stdin, call); err != nil {
		return request.Plan{}, err
	}
	for _, word := range b.Tool.Command {
		placeholders := template.Template(word).Placeholders()
		switch filled := fill(template.Template(word), call); {
		case len(placeholders) == 0:
		case strings.HasPrefix(filled, "-") && !strings.HasPrefix(word, "-"):
			return request.Plan{}, fmt.Errorf(`the argument %s must not start with "-": the program could take it for an option`, placeholders[0].Name)
		case len(filled) > maxWord:
			return request.Plan{}, fmt.Errorf("the argument %s must be under %d KiB, since it goes on a command line", placeholders[0].Name, maxWord>>10)
		}
	}
	return request.Plan{Destination: b.Tool.Command[0], Fields: []request.Field{
		{Name: "command", Value: render.Command(b.Tool.Command)},
		{Name: "input", Value: render.Line(string(b.Tool.Stdin))},
	}}, nil
}

func fill(t template.Template, call request.Call) string {
	in := policy.Input{Caller: call.Caller, Args: call.Values}
	return t.Fill(func(p template.Placeholder) string {
		if value, found := in.Lookup(p.Path()); found {
			return fmt.Sprint(value)
		}
		return p.String() // A script's own braces.
	})
}

// Prepare checks that the program is there.
func (b Backend) Prepare(context.Context) error {
	_, err := b.Config.LookPath(b.Tool.Command[0])
	return hint.With(err, "install it, or mend the tool's command")
}

// Execute runs the program. One that exits with an error has failed; of one
// that had to be stopped, or was killed, nothing is known.
func (b Backend) Execute(ctx context.Context, r *request.Request) ([]byte, error) {
	scratch, err := os.MkdirTemp("", "porta-call-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	if b.Config.AgentCanWrite(scratch) {
		return nil, fmt.Errorf("the agent can write %s, where the command would run: set TMPDIR to another folder", os.TempDir())
	}
	cmd, err := b.command(ctx, r, scratch)
	if err != nil {
		return nil, err
	}
	var stdout, stderr boundedBuffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	err = cmd.Wait()
	switch status := cmd.ProcessState; {
	case status != nil && status.Success():
		return stdout.output(), nil
	case status != nil && status.Exited() && ctx.Err() == nil:
		err = fmt.Errorf("the command exited with status %d", status.ExitCode())
	default:
		err = fmt.Errorf("%w: %w", cmp.Or(context.Cause(ctx), err), door.ErrUnknown)
	}
	return append(stdout.output(), stderr.output()...), err
}

// command lays out the request's files under scratch, and fills in the templates.
func (b Backend) command(ctx context.Context, r *request.Request, scratch string) (*exec.Cmd, error) {
	call := r.Call
	call.Values = maps.Clone(call.Values)
	for _, file := range r.Files {
		dir := filepath.Join(scratch, "arg-"+file.Name)
		path := filepath.Join(dir, fmt.Sprint(call.Values[file.Name]))
		if err := errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(path, file.Data, 0o400)); err != nil {
			return nil, err
		}
		call.Values[file.Name] = path
	}
	var args []string
	for _, word := range b.Tool.Command[1:] {
		args = append(args, fill(template.Template(word), call))
	}
	cmd := outside.Command(ctx, b.Config, b.Tool.Command[0], args...)
	cmd.Dir = filepath.Join(scratch, "empty")
	cmd.Stdin = strings.NewReader(fill(b.Tool.Stdin, call))
	// The agent reads the output, so the command gets no variable that its owner did not name.
	cmd.Env = append(outside.BareEnv(b.Config, b.Tool.Env), "PORTA_REQUEST="+r.ID)
	return cmd, os.Mkdir(cmd.Dir, 0o700)
}

// boundedBuffer keeps the start of what is written to it.
type boundedBuffer struct {
	kept bytes.Buffer
	cut  bool
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	room := door.MaxOutput - b.kept.Len()
	b.cut = b.cut || len(p) > room
	b.kept.Write(p[:min(len(p), room)])
	return len(p), nil
}

func (b *boundedBuffer) output() []byte {
	if b.cut {
		b.kept.WriteString(door.OutputCut)
	}
	return b.kept.Bytes()
}
