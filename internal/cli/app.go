package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/user"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"porta/internal/catalog"
	"porta/internal/config"
	"porta/internal/control"
	"porta/internal/door"
	"porta/internal/front"
	"porta/internal/hint"
	"porta/internal/request"
	"porta/internal/run"
	"porta/internal/sandbox"
	"porta/internal/state"
	"porta/internal/store"
	"porta/internal/toolbox"
	"porta/internal/upkeep"
	"porta/internal/workspace"
)

// app is what the commands share. It opens each thing when it is first needed.
type app struct {
	stdin          *os.File
	stdout, stderr io.Writer
	inside         bool // Behind the walls of a run.
	parsed         bool // The command line was well formed.
	logsJSON       bool // Messages are lines of JSON.
	hurried        bool // The command is so frequent and short that closing the database shows.
	followsGateway bool // The command uses the database of the workspace's gateway.

	box     *sandbox.Sandbox
	state   state.Dir
	opened  *door.Door
	closers []func()
	upkeep  *upkeep.Upkeep // Goes on while the door is open.
	ranIn   string         // The workspace of this command's runs, once one has ended.
}

func (a *app) stateDir() (dir state.Dir, err error) {
	if a.state == "" {
		a.state, err = state.Open()
	}
	return a.state, err
}

// door opens the door and its database, and finishes any run that a crash cut short.
func (a *app) door(ctx context.Context) (*door.Door, error) {
	if a.opened != nil {
		return a.opened, nil
	}
	dir, err := a.stateDir()
	if err != nil {
		return nil, err
	}
	if w, address := a.sharedDatabase(); address != "" {
		if a.opened, err = catalog.OpenSharedDoor(ctx, w, address); err == nil {
			a.upkeep = upkeep.Start(a.opened.DB, workspace.Finder{State: dir, Only: w.Root})
		}
		return a.opened, err
	}
	if a.opened, err = catalog.OpenDoor(ctx, dir); err != nil {
		return nil, err
	}
	a.upkeep = upkeep.Start(a.opened.DB, workspace.Finder{State: dir})
	if err := run.Recover(ctx, a.opened, dir); err != nil {
		a.complain(err) // It blocks runs in that workspace, and need not block the rest.
	}
	return a.opened, nil
}

// withDoor returns a command's RunE, which opens the door first.
func (a *app) withDoor(run func(ctx context.Context, d *door.Door, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		d, err := a.door(cmd.Context())
		if err != nil {
			return err
		}
		return run(cmd.Context(), d, args)
	}
}

// sharedDatabase returns the database that the workspace's gateway uses, if it names one and the command is for it.
func (a *app) sharedDatabase() (w workspace.Workspace, address config.Database) {
	if !a.followsGateway {
		return w, ""
	}
	w, err := a.workspace()
	if err != nil {
		return w, ""
	}
	if source, err := w.TrustedSource(); err != nil || !config.MayNameDatabase(source.Text) {
		return w, ""
	}
	cfg, err := w.Trusted()
	if err != nil { // Which is reported by whatever needs the configuration.
		return w, ""
	}
	return w, cfg.Serve.Database
}

func (a *app) close() {
	for _, done := range a.closers {
		done()
	}
	if a.opened != nil {
		a.endUpkeep()
		a.opened.DB.Hurried = a.hurried
		_ = a.opened.Close() // Whatever a command acknowledged is already durable.
	}
}

// How long receivers may delay the end of a command. A run waits longer, since no porta may follow it until the morning.
const (
	commandGrace = 2 * time.Second
	runGrace     = 5 * time.Second
)

// endUpkeep ends the background work. Its failure is told, and is not the command's.
func (a *app) endUpkeep() {
	grace := commandGrace
	if a.ranIn != "" {
		grace = runGrace
	}
	unsent, err := a.upkeep.Stop(grace)
	if err != nil {
		a.complain(err)
	}
	for _, q := range unsent {
		if a.ranIn != "" && q.Workspace == a.ranIn && q.Failure != "" {
			a.complain(hint.With(fmt.Errorf("%s has not taken its notices: %s", q.Receiver, q.Failure), "they are kept, and the next porta tries again"))
		}
	}
}

// workspace returns the workspace of the current folder.
func (a *app) workspace() (workspace.Workspace, error) {
	dir, err := a.stateDir()
	if err != nil {
		return workspace.Workspace{}, err
	}
	return workspace.Find(dir, ".")
}

// config returns the current workspace with its trusted configuration, which must be in force.
func (a *app) config() (workspace.Workspace, *config.Config, error) {
	w, err := a.workspace()
	if err != nil {
		return w, nil, err
	}
	cfg, err := w.Config()
	return w, cfg, err
}

// parseOnDisk returns the current workspace's porta.toml, trusted or not.
func (a *app) parseOnDisk() (w workspace.Workspace, source workspace.Source, cfg *config.Config, err error) {
	if w, err = a.workspace(); err != nil {
		return w, source, nil, err
	}
	if source, err = w.OnDisk(); err != nil {
		return w, source, nil, err
	}
	cfg, err = w.Parse(source)
	return w, source, cfg, err
}

// configOnDisk is parseOnDisk, once the file's tests have passed.
func (a *app) configOnDisk(ctx context.Context) (w workspace.Workspace, source workspace.Source, cfg *config.Config, err error) {
	if w, source, cfg, err = a.parseOnDisk(); err != nil {
		return w, source, nil, err
	}
	return w, source, cfg, a.tools(nil, w, cfg).RunTests(ctx)
}

// desk returns the desk for looking at requests: inside a run its own, and outside every workspace's.
func (a *app) desk(ctx context.Context) (control.Desk, error) {
	if a.inside {
		return control.Client{Socket: sandbox.Door}, nil
	}
	d, err := a.door(ctx)
	return control.Local{Door: d}, err
}

// callingDesk returns the desk for making requests in the current workspace.
func (a *app) callingDesk(ctx context.Context) (control.Desk, error) {
	if a.inside {
		return a.desk(ctx)
	}
	w, err := a.workspace()
	if err != nil {
		return nil, err
	}
	// Compiling the rules takes about as long as opening the door, which may put back a porta.toml that a run changed.
	trusted := sync.OnceValues(w.Trusted)
	go func() { _, _ = trusted() }()
	d, err := a.door(ctx)
	cfg, unreadable := trusted()
	if err := cmp.Or(err, w.InForce(), unreadable); err != nil {
		return nil, err
	}
	d.StoredPerDay = func(request.Call) int64 { return int64(cfg.Ceilings.StoredPerDay) }
	return control.Local{Door: d, Tools: a.tools(d.DB, w, cfg), Front: front.NewLocal(d)}, nil
}

// tools returns a configuration's tools until the command ends. Imagining calls needs no database.
func (a *app) tools(db *store.DB, w workspace.Workspace, cfg *config.Config) *toolbox.Box {
	box, done := catalog.Toolbox(db, w, cfg)
	a.closers = append(a.closers, done)
	return box
}

// owner names the person at the terminal, for the log.
func owner() string {
	if u, err := user.Current(); err == nil {
		return "owner (" + u.Username + ")"
	}
	return "owner"
}
