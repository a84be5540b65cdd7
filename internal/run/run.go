// Package run composes one run from its parts: the walls, the view, git, the
// agent's preset, the way out, the door and the checkpoints.
package run

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"porta/internal/config"
	"porta/internal/door"
	"porta/internal/egress"
	"porta/internal/sandbox"
	"porta/internal/state"
	"porta/internal/stop"
	"porta/internal/store"
	"porta/internal/workspace"
)

// Exit codes, after timeout(1). Any other is the command's own.
const (
	ExitCeiling     = 124
	ExitCannotStart = 125
)

// Options describe a run.
type Options struct {
	// Door may be nil if Open is set. Run then calls that while it prepares the rest.
	Door *door.Door
	Open func(context.Context) (*door.Door, error)

	Workspace workspace.Workspace
	// Config is the workspace's trusted configuration, with any flags applied.
	Config  *config.Config
	Command []string
	Dir     string // The command's folder, in the workspace.

	Stdin          io.Reader
	Stdout, Stderr io.Writer

	// Started, if set, is told that the command has begun. It must not block.
	Started func()
	// Box, if set, is a sandbox that the caller launched early to save time. Run closes it.
	Box *sandbox.Sandbox
}

// run is what the parts share.
type run struct {
	Options
	lock   *hold
	record *store.Run

	spec    sandbox.Spec
	servers []server
	walls   wallsPart
	apis    []egress.API // The configured ones, then those of presets.

	door        doorPart
	git         gitPart
	view        viewPart
	network     networkPart
	checkpoints checkpointsPart

	endings       []func(context.Context) error
	serverEndings []func(context.Context) error // They come first.
	notes         notebook
	serving       sync.WaitGroup
	background    sync.WaitGroup // Work beside the main line, which Run waits for.

	mu sync.Mutex // Guards record while the command runs.
}

// parts returns what prepares a run, in order. Later layers win.
func (r *run) parts() []func(context.Context) error {
	return []func(context.Context) error{
		r.recoverEarlierRuns,
		r.addPrivateFolders,
		r.addView,
		r.getAhead,
		r.pinRepository,
		r.addGit,
		r.addPush,
		r.addAPIs,
		r.addToolchains,
		r.addAgent,
		r.addGuard,
		r.followModel,
		r.addNetwork,
		r.addTrustStore,
		r.addDoor,
		r.addOwnersVariables,
		r.beginWalls,
		r.addCheckpoints,
		r.awaitDoor,
		r.addSweep,
	}
}

// Run runs a command confined, and returns once nothing of it is left. Ending
// ctx stops it. The record is nil if the run could not be prepared; otherwise it
// is stored, and an error says why the command did not start or porta could not finish.
func Run(ctx context.Context, o Options) (*store.Run, error) {
	if o.Box == nil {
		var err error
		if o.Box, err = sandbox.Launch(); err != nil {
			return nil, err
		}
	}
	defer o.Box.Close()
	lock, err := takeHold(o.Workspace)
	if err != nil {
		return nil, err
	}
	defer lock.Close()

	ctx, done, err := stop.Listen(ctx, o.Workspace.Dir())
	if err != nil {
		return nil, err
	}
	defer done()

	r := newRun(o, lock)
	defer r.background.Wait()
	afterwards := context.WithoutCancel(ctx)
	if err := r.prepare(ctx); err != nil {
		return nil, errors.Join(err, r.end(afterwards))
	}
	err = r.supervise(ctx)
	return r.record, r.finish(afterwards, err)
}

func newRun(o Options, lock *hold) *run {
	limits := o.Config.Ceilings
	ceilings := Ceilings(limits)
	return &run{
		Options: o, lock: lock,
		record: &store.Run{
			ID: state.NewID(), Workspace: o.Workspace.Root, Command: o.Command, Started: time.Now(),
			Modes: ceilings.Modes(),
			Ceilings: store.Amounts{
				Time: ceilings.Time, Memory: ceilings.Memory, Processes: ceilings.Processes,
				Disk: ceilings.Disk, Tokens: int64(limits.Tokens),
			},
		},
		spec: sandbox.Spec{
			Command: o.Command, Dir: o.Dir, Ceilings: ceilings,
			Stdin: o.Stdin, Stdout: o.Stdout, Stderr: o.Stderr,
		},
	}
}

// Ceilings returns the ceilings that the sandbox keeps.
func Ceilings(c config.Ceilings) sandbox.Ceilings {
	return sandbox.Ceilings{
		Time: time.Duration(c.Time), Memory: int64(c.Memory), Processes: int(c.Processes),
		Disk: int64(c.Disk), Strict: c.Strict,
	}
}

// add puts layers over those of earlier parts.
func (r *run) add(layers ...sandbox.Layer) { r.spec.Layers = append(r.spec.Layers, layers...) }

// atEnd has ending called once nothing runs or is served any more, also if the
// command never started. Endings are called in reverse order, all of them whatever fails.
func (r *run) atEnd(ending func(context.Context) error) { r.endings = append(r.endings, ending) }

func (r *run) end(ctx context.Context) error {
	r.walls.building.Wait()
	// Nothing runs by now, so the walls can come down meanwhile.
	cleared := make(chan error)
	go func() { cleared <- errors.Join(r.Box.Close(), r.emptyTmp()) }()
	var errs []error
	r.walls.listeners.Close()
	r.serving.Wait()
	for _, ending := range slices.Backward(slices.Concat(r.endings, r.serverEndings)) {
		errs = append(errs, ending(ctx))
	}
	return errors.Join(append(errs, <-cleared)...)
}

// update changes the run's record from any goroutine.
func (r *run) update(change func(*store.Run)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(r.record)
}

func (r *run) addOwnersVariables(context.Context) error {
	r.add(sandbox.Layer{Env: r.Config.Sandbox.Set})
	return nil
}
