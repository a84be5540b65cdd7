package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"porta/internal/gitrepo"
	"porta/internal/outside"
)

// command is one git command in a mirror.
type command struct {
	reach  outside.Reach
	args   []string
	config gitrepo.Config
	env    []string
	memory uint64 // 0 for no limit

	stdin          io.Reader
	stdout, stderr io.Writer
}

// git returns a command that knows nothing of the remote, until it is given to call.
func (m *Mirror) git(args ...string) command {
	return command{reach: m.reach, args: args, config: fixed(), env: []string{"GIT_DIR=" + m.repo()}}
}

func (c command) from(r io.Reader) command { c.stdin = r; return c }
func (c command) to(w io.Writer) command   { c.stdout = w; return c }

func (c command) lines(lines []string) command {
	return c.from(strings.NewReader(strings.Join(lines, "\n") + "\n"))
}

func (c command) with(env ...string) command {
	c.env = slices.Concat(c.env, env)
	return c
}

// run fails with what git said, unless that went to c.stderr.
func (c command) run(ctx context.Context) error {
	var said outside.Tail
	cmd := outside.Command(ctx, c.reach, "git", c.args...)
	cmd.Env = slices.Concat(cmd.Env, environment(c.config), c.env)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = c.stdin, c.stdout, cmp.Or[io.Writer](c.stderr, &said)
	switch err := outside.Run(cmd, c.memory); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case said.String() != "":
		return errors.New(said.String())
	default:
		return fmt.Errorf("git %s: %w", c.args[0], err)
	}
}

func (c command) output(ctx context.Context) (string, error) {
	var out strings.Builder
	err := c.to(&out).run(ctx)
	return strings.TrimSpace(out.String()), err
}

// stream gives read the output as it comes. If the command fails, so does the last Read.
func (c command) stream(ctx context.Context, read func(io.Reader) error) error {
	ctx, cancel := context.WithCancel(ctx)
	r, w := io.Pipe()
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		w.CloseWithError(c.to(w).run(ctx))
	}()
	err := read(r)
	cancel()
	r.Close()
	<-ended
	return err
}
