package command

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"porta/internal/door"
	"porta/internal/hint"
	"porta/internal/outside"
	"porta/internal/request"
	"porta/internal/template"
)

// Prepare implements door.Preparer.
func (t Tool) Prepare(context.Context, *request.Request) error {
	_, err := t.cfg.LookPath(t.def.Command[0])
	return hint.With(err, "install it, or mend the command of [tools.%s]", t.name)
}

// Execute implements door.Tool. A program that exits with an error has failed;
// of one that had to be stopped, or was killed, nothing is known.
func (t Tool) Execute(ctx context.Context, r *request.Request) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, time.Duration(t.def.Timeout),
		fmt.Errorf("the command timed out after %s", t.def.Timeout))
	defer cancel()
	scratch, err := os.MkdirTemp("", "porta-call-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	if t.cfg.AgentCanWrite(scratch) {
		return nil, fmt.Errorf("the agent can write %s, where the command would run: set TMPDIR to another folder", os.TempDir())
	}
	cmd, err := t.command(ctx, r, scratch)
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
		return stdout.kept.Bytes(), nil
	case status != nil && status.Exited() && ctx.Err() == nil:
		err = fmt.Errorf("the command exited with status %d", status.ExitCode())
	default:
		err = fmt.Errorf("%w: %w", cmp.Or(context.Cause(ctx), err), door.ErrUnknown)
	}
	return append(stdout.kept.Bytes(), stderr.kept.Bytes()...), err
}

// command lays out the request's files under scratch, and fills in the templates.
func (t Tool) command(ctx context.Context, r *request.Request, scratch string) (*exec.Cmd, error) {
	values, err := t.check(r.Call)
	if err != nil {
		return nil, err
	}
	for _, file := range r.Files {
		dir := filepath.Join(scratch, "arg-"+file.Name)
		values[file.Name] = filepath.Join(dir, values[file.Name])
		if err := errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(values[file.Name], file.Data, 0o400)); err != nil {
			return nil, err
		}
	}
	var args []string
	for _, word := range t.def.Command[1:] {
		args = append(args, fill(template.Template(word), values))
	}
	cmd := outside.Command(ctx, t.cfg, t.def.Command[0], args...)
	cmd.Dir = filepath.Join(scratch, "empty")
	cmd.Stdin = strings.NewReader(fill(t.def.Stdin, values))
	// The agent reads the output, so the command gets no variable that its owner did not name.
	cmd.Env = []string{"PATH=" + strings.Join(t.cfg.SafePath(), string(os.PathListSeparator)), "PORTA_REQUEST=" + r.ID}
	for _, name := range append([]string{"HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ"}, t.def.Env...) {
		if value, set := os.LookupEnv(name); set && name != "PATH" {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	return cmd, os.Mkdir(cmd.Dir, 0o700)
}

// boundedBuffer keeps just enough for the door to see that there was more than it keeps.
type boundedBuffer struct{ kept bytes.Buffer }

func (b *boundedBuffer) Write(p []byte) (int, error) {
	b.kept.Write(p[:min(len(p), door.MaxOutput+1-b.kept.Len())])
	return len(p), nil
}
