package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"porta/internal/agent"
	"porta/internal/audit"
	"porta/internal/codex"
	"porta/internal/config"
	"porta/internal/hint"
	"porta/internal/login"
	"porta/internal/mask"
	"porta/internal/outside"
	"porta/internal/run"
	"porta/internal/state"
	"porta/internal/store"
	"porta/internal/task"
	"porta/internal/workspace"
)

// exitGrace is how long Codex has to put its thread away and exit, once its turn is over.
const exitGrace = 5 * time.Second

// A refusal is an error that names no path, and so may be told to the relay.
type refusal string

func (r refusal) Error() string { return string(r) }

const (
	errNoWorkspace refusal = "The worker has no such workspace."
	errMoved       refusal = "The workspace is not the folder that the worker's configuration names."
	errRepeated    refusal = "This task was started before, and is never started twice."
	errNoThread    refusal = "No task began that thread in this workspace."
	errTimeout     refusal = "The task ran out of time."
)

// job is one task.
type job struct {
	*worker
	task.Assignment
	out *outbox

	workspace workspace.Workspace
	secrets   []string
	events    int
}

// do returns the task's end. By then nothing that it started is left.
func (j *job) do(ctx context.Context) task.Report {
	cfg, err := j.admit()
	if err != nil {
		return j.failure(err)
	}
	j.secrets = append(handedSecrets(cfg), j.link.Token)
	ctx, cancel := context.WithTimeoutCause(ctx, j.Timeout(), errTimeout)
	defer cancel()
	outcome, record, err := j.converse(ctx, cfg)
	end := j.conclude(context.WithoutCancel(ctx), outcome, record, err)
	end.Result = j.outgoing(outcome.Answer, task.MaxResult)
	return end
}

// admit checks all that the relay has asked for, and marks the task as started. It returns the workspace's own configuration.
func (j *job) admit() (*config.Config, error) {
	own, err := j.config()
	if err != nil {
		return nil, err
	}
	path, listed := own.Worker.Workspaces[j.Workspace]
	if !listed || own.Worker.Relay.String() != j.link.Relay {
		return nil, errNoWorkspace
	}
	if j.workspace, err = locate(j.Home.State, path); err != nil {
		j.Complain(err)
		return nil, errMoved
	}
	if j.ThreadID != "" {
		if ours, err := j.ledger.thread(j.workspace.Root, j.ThreadID).isSet(); !ours {
			return nil, cmp.Or[error](err, errNoThread)
		}
	}
	if again, err := j.ledger.started(j.ID).isSet(); again || err != nil {
		return nil, cmp.Or[error](err, errRepeated)
	}
	cfg, err := j.workspace.Config()
	if err != nil {
		return nil, err
	}
	return cfg, j.ledger.started(j.ID).set()
}

// locate returns the workspace that is exactly path: no symlink leads there, and it is no part of a larger one.
func locate(dir state.Dir, path string) (workspace.Workspace, error) {
	switch real, err := filepath.EvalSymlinks(path); {
	case err != nil:
		return workspace.Workspace{}, hint.With(err, "correct [worker] workspaces in porta.toml")
	case real != path:
		return workspace.Workspace{}, hint.With(fmt.Errorf("%s leads to %s through a symlink", path, real), "if that is the folder you mean, list it under [worker] workspaces")
	}
	w, err := workspace.Find(dir, path)
	if err == nil && w.Root != path {
		err = hint.With(fmt.Errorf("%s is a part of the workspace %s", path, w.Root), "run `porta init` in it, or list the whole")
	}
	return w, err
}

// converse has a Codex of its own take the turn, in a run. Ending ctx kills all that the run holds.
func (j *job) converse(ctx context.Context, cfg *config.Config) (codex.Outcome, *store.Run, error) {
	stdin, toCodex := io.Pipe()
	fromCodex, stdout := io.Pipe()
	var stderr outside.Tail
	running, stop := context.WithCancel(ctx)
	defer stop()
	var record *store.Run
	ran := make(chan error)
	go func() {
		var err error
		record, err = j.Run(running, run.Options{
			Door: j.Door, Workspace: j.workspace, Config: cfg, Command: codex.Command(), Dir: j.workspace.Root,
			Stdin: stdin, Stdout: stdout, Stderr: &stderr,
		})
		_, _ = stdin.Close(), stdout.Close()
		ran <- err
	}()
	turn := codex.Turn{Dir: j.workspace.Root, Instruction: j.Instruction, Thread: j.ThreadID, Version: version()}
	outcome, err := codex.Run(ctx, fromCodex, toCodex, turn, j)
	defer time.AfterFunc(exitGrace, stop).Stop()
	if broke := <-ran; broke != nil && ctx.Err() == nil {
		err = broke
	} else if broke != nil {
		j.Complain(broke)
	}
	if errors.Is(err, codex.ErrGone) {
		err = cmp.Or(context.Cause(ctx), fmt.Errorf("%w: %s", err, stderr.String()))
	}
	return outcome, record, err
}

func (j *job) conclude(ctx context.Context, outcome codex.Outcome, record *store.Run, err error) task.Report {
	switch {
	case err == nil && outcome.Completed:
		j.ledger.LoginFailed = time.Time{}
		return task.Report{State: task.Succeeded}
	case errors.Is(err, errCancelled):
		return task.Report{State: task.Cancelled}
	case errors.Is(err, errTimeout), record != nil && record.Ceiling == "time":
		return task.Report{State: task.TimedOut, Error: string(errTimeout)}
	case record != nil && record.Ceiling != "":
		return task.Report{State: task.Failed, Error: "The task was stopped at its workspace's " + record.Ceiling + " ceiling."}
	case err != nil && record != nil && record.Ending == store.Stopped && !errors.Is(err, codex.ErrTooWide):
		return task.Report{State: task.Cancelled, Error: "The task was stopped on the worker's machine."}
	case errors.Is(err, agent.ErrNoCredential), outcome.Unauthorized, record != nil && j.loginRefused(ctx, record):
		j.ledger.LoginFailed = time.Now()
		j.Complain(hint.With(cmp.Or(err, errors.New(outcome.Error)), "sign in with `codex login`, or give the worker a key that works"))
		return task.Report{State: task.Failed, Error: "Codex's login has expired, or it has none. Its owner must sign in on the worker's machine."}
	case err != nil:
		return j.failure(err)
	}
	return task.Report{State: task.Failed, Error: j.outgoing(cmp.Or(outcome.Error, "Codex interrupted its turn."), task.MaxError)}
}

// loginRefused reports whether porta could not renew the owner's login for a run. Codex does not always pass that on.
func (j *job) loginRefused(ctx context.Context, record *store.Run) bool {
	for event := range j.Door.DB.Events(ctx, store.EventFilter{Run: record.ID, Kind: audit.NetworkRefused}) {
		if strings.Contains(event.Detail, login.ErrNotRenewed.Error()) {
			return true
		}
	}
	return false
}

// failure tells the owner all of err, and the relay only its kind: porta's errors name paths, and quote files.
func (j *job) failure(err error) task.Report {
	j.Complain(fmt.Errorf("task %s: %w", j.ID, err))
	kind, told := errors.AsType[refusal](err)
	switch {
	case told:
	case errors.Is(err, workspace.ErrUntrusted), errors.As(err, new(*config.Error)):
		kind = "A porta.toml on the worker's machine is not trusted. Its owner must review it with `porta trust`."
	case errors.Is(err, workspace.ErrBusy):
		kind = "Another run is going on in the workspace. Nothing was started."
	case errors.Is(err, exec.ErrNotFound):
		kind = "Codex is not installed on the worker's machine."
	case errors.Is(err, codex.ErrTooWide):
		kind = "Codex would not keep to its sandbox, or to asking its owner. Nothing was started."
	default:
		kind = "The worker could not run Codex to the end of its turn. The worker's own log says why."
	}
	return task.Report{State: task.Failed, Error: string(kind)}
}

// outgoing makes Codex's words fit to leave the machine. They are masked before they are cut, so that no secret is left by half.
func (j *job) outgoing(text string, limit int) string {
	const longestSecret = 16 << 10
	return task.Clip(mask.Secrets(task.Clip(text, 4*limit+longestSecret), j.secrets...), limit)
}
