package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"porta/internal/agent"
	"porta/internal/audit"
	"porta/internal/build"
	"porta/internal/codex"
	"porta/internal/config"
	"porta/internal/hint"
	"porta/internal/login"
	"porta/internal/mask"
	"porta/internal/outside"
	"porta/internal/run"
	"porta/internal/store"
	"porta/internal/task"
	"porta/internal/workspace"
)

// exitGrace is how long Codex has to put its thread away and exit, once its turn is over.
const exitGrace = 5 * time.Second

// order is a task that the worker has admitted.
type order struct {
	task.Assignment
	Root string `json:"root"` // The workspace's path.
}

// job is one task, in the process that does it.
type job struct {
	Options
	order
	reports *json.Encoder

	workspace workspace.Workspace
	secrets   []string
	events    int
	sending   sync.Mutex
}

// Do does the one task that a worker has written to its input, and writes the reports to its output. It is a process of its
// own, so that the one which faces Codex never holds the relay's token, and the one which waits stays small.
func Do(ctx context.Context, o Options, input io.Reader, output io.Writer) error {
	j := &job{Options: o, reports: json.NewEncoder(output)}
	if err := json.NewDecoder(input).Decode(&j.order); err != nil {
		return err
	}
	j.workspace = workspace.Workspace{Root: j.Root, State: o.Home.State}
	return j.report(j.do(ctx))
}

func (j *job) report(r task.Report) error {
	if err := r.Check(); err != nil {
		return err
	}
	j.sending.Lock()
	defer j.sending.Unlock()
	return j.reports.Encode(r)
}

// do returns the task's end. By then nothing that it started is left.
func (j *job) do(ctx context.Context) task.Report {
	cfg, err := j.workspace.Config()
	if err != nil {
		return j.failure(j.ID, err)
	}
	j.secrets = handedSecrets(cfg)
	limited, cancel := context.WithTimeoutCause(ctx, j.Timeout(), errTimeout)
	defer cancel()
	outcome, record, err := j.converse(limited, cfg)
	end := j.conclude(ctx, outcome, record, err)
	end.Result = j.outgoing(outcome.Answer, task.MaxResult)
	return end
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
			Door: j.Door, Workspace: j.workspace, Config: cfg, Command: codex.Command(), Dir: j.Root,
			Stdin: stdin, Stdout: stdout, Stderr: &stderr,
		})
		_, _ = stdin.Close(), stdout.Close()
		ran <- err
	}()
	turn := codex.Turn{Dir: j.Root, Instruction: j.Instruction, Thread: j.ThreadID, Version: build.Read().Version}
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
	record = cmp.Or(record, &store.Run{})
	switch {
	case err == nil && outcome.Completed:
		return task.Report{State: task.Succeeded}
	case errors.Is(err, errTimeout), record.Ceiling == "time":
		return errTimeout.as(task.TimedOut)
	case record.Ceiling != "":
		return task.Report{State: task.Failed, Error: "The task was stopped at its workspace's " + record.Ceiling + " ceiling."}
	case ctx.Err() != nil, record.Ending == store.Stopped && outcome.Error == "" && (err == nil || errors.Is(err, codex.ErrGone)):
		return errStopped.as(task.Cancelled)
	case errors.Is(err, agent.ErrNoCredential), outcome.Unauthorized, record.ID != "" && j.loginRefused(ctx, record):
		j.Complain(hint.With(cmp.Or(err, errors.New(outcome.Error)), "sign in with `codex login`, or give the worker a key that works"))
		return errLogin.as(task.Failed)
	case err != nil:
		return j.failure(j.ID, err)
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

// outgoing makes Codex's words fit to leave the machine. They are masked before they are cut, so that no secret is left by half.
func (j *job) outgoing(text string, limit int) string {
	const longestSecret = 16 << 10
	return task.Clip(mask.Secrets(task.Clip(text, 4*limit+longestSecret), j.secrets...), limit)
}
