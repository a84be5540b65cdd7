// Package guard is a pre-tool hook for coding agents. It reads a shell command
// as the shell would, without running anything, and refuses one that discards
// uncommitted work, kills a stranger's process or deletes outside the workspace.
//
// It catches slips, not attacks: the walls and the checkpoints are the boundary.
package guard

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"mvdan.cc/sh/v3/expand"

	"porta/internal/hint"
)

const (
	maxInput = 16 << 20
	// An agent runs the command when its hook times out, so the guard gives up first.
	patience = 4 * time.Second
)

// Guard judges the commands of one agent.
type Guard struct {
	// Env is the agent's environment, as from os.Environ.
	Env []string
	// Confined says that this is inside a run, where no process is a stranger's.
	Confined bool
	// Workspace finds the root of the workspace that holds dir. It is needed unless Env has the [Variables].
	Workspace func(dir string) (string, error)
}

// event is what Codex and Claude Code send to a PreToolUse hook.
type event struct {
	Tool    string `json:"tool_name"`
	Dir     string `json:"cwd"`
	Session string `json:"session_id"`
	Input   struct {
		Command jsontext.Value `json:"command"`
	} `json:"tool_input"`
}

// Hook reads one PreToolUse event and returns nil if its tool may run. Every
// failure of the guard's own, a panic or a stall too, is a refusal.
func (g Guard) Hook(input io.Reader) error {
	verdict := make(chan error, 1)
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				verdict <- unreadable(fmt.Errorf("the guard failed: %v", cause))
			}
		}()
		verdict <- g.judge(input)
	}()
	select {
	case err := <-verdict:
		return err
	case <-time.After(patience):
		return unreadable(fmt.Errorf("no verdict within %v", patience))
	}
}

func (g Guard) judge(input io.Reader) error {
	e, err := readEvent(input)
	if err != nil {
		return badEvent(err)
	}
	switch e.Tool {
	case "Bash", "Monitor", "shell", "shell_command", "exec_command", "":
	default:
		return nil
	}
	var command *string
	if err := json.Unmarshal(e.Input.Command, &command); err != nil || command == nil {
		return badEvent(errors.New("tool_input.command is not a string"))
	}
	dir, err := filepath.Abs(e.Dir)
	if err != nil {
		return badEvent(err)
	}
	env := expand.ListEnviron(g.Env...)
	r := &reading{
		env:      env,
		bounds:   newBounds(g.givenFolders(env, dir), env),
		agent:    agent{session: e.Session, confined: g.Confined},
		written:  map[string]string{},
		resolved: map[string]string{},
	}
	newShell(r, resolve(dir)).program(*command, unknown)
	return r.refusal
}

func readEvent(input io.Reader) (e event, err error) {
	data, err := io.ReadAll(io.LimitReader(input, maxInput+1))
	if err != nil {
		return e, err
	}
	if len(data) > maxInput {
		return e, fmt.Errorf("it is over %d MiB", maxInput>>20)
	}
	return e, json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), &e)
}

func badEvent(cause error) error {
	return hint.With(fmt.Errorf("refused: cannot read the hook's input: %w", cause),
		`porta guard expects a PreToolUse event on stdin, such as {"tool_name":"Bash","tool_input":{"command":"ls"}}`)
}

func unreadable(cause error) error {
	return hint.With(fmt.Errorf("refused: cannot read the command: %w", cause),
		"write it as plain Bash, in smaller steps if it is long")
}
