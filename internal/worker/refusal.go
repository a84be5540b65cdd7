package worker

import (
	"errors"
	"fmt"

	"porta/internal/codex"
	"porta/internal/config"
	"porta/internal/sandbox"
	"porta/internal/task"
	"porta/internal/workspace"
)

// A refusal is an error that names no path, and so may be told to the relay.
type refusal string

func (r refusal) Error() string { return string(r) }

func (r refusal) as(state task.State) task.Report { return task.Report{State: state, Error: string(r)} }

const (
	errNoWorkspace refusal = "The worker has no such workspace."
	errMoved       refusal = "The workspace is not the folder that the worker's configuration names."
	errRepeated    refusal = "This task was started before, and is never started twice."
	errNoThread    refusal = "No task began that thread in this workspace."
	errStopped     refusal = "The task was stopped on the worker's machine."
	errLogin       refusal = "Codex's login has expired, or it has none. Its owner must sign in on the worker's machine."
	errCutShort    refusal = "The worker was interrupted during this task. It may have changed files, has ended, and will not be started again."
	errTimeout     refusal = "The task ran out of time."
)

// failure tells the owner all of err, and the relay only its kind: porta's errors name paths, and quote files.
func (o Options) failure(id string, err error) task.Report {
	o.Complain(fmt.Errorf("task %s: %w", id, err))
	kind, told := errors.AsType[refusal](err)
	switch {
	case told:
	case errors.Is(err, workspace.ErrUntrusted), errors.As(err, new(*config.Error)):
		kind = "A porta.toml on the worker's machine is not trusted. Its owner must review it with `porta trust`."
	case errors.Is(err, workspace.ErrBusy):
		kind = "Another run is going on in the workspace. Nothing was started: submit the task under a new key once that has ended."
	case errors.As(err, new(*sandbox.ExecError)):
		kind = "Codex is not installed on the worker's machine."
	case errors.Is(err, codex.ErrTooWide):
		kind = "Codex would not keep to its sandbox, or to asking its owner. Nothing was started."
	default:
		kind = "The worker could not run Codex to the end of its turn. The worker's own log says why."
	}
	return kind.as(task.Failed)
}
