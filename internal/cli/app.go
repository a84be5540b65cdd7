package cli

import (
	"context"
	"io"
	"os"
	"os/user"

	"porta/internal/audit"
	"porta/internal/catalog"
	"porta/internal/config"
	"porta/internal/control"
	"porta/internal/door"
	"porta/internal/front"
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
		return control.Client{Socket: control.Socket}, nil
	}
	d, err := a.door(ctx)
	return control.Local{Door: d}, err
}

// callingDesk returns the desk for making requests in the current workspace.
func (a *app) callingDesk(ctx context.Context) (control.Desk, error) {
	if a.inside {
		return a.desk(ctx)
	}
	w, cfg, err := a.config()
	if err != nil {
		return nil, err
	}
	d, err := a.door(ctx)
	if err != nil {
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

// trust keeps source as the workspace's configuration, and logs that.
func (a *app) trust(ctx context.Context, w workspace.Workspace, source workspace.Source) error {
	d, err := a.door(ctx)
	if err != nil {
		return err
	}
	event := audit.Event{Kind: audit.ConfigTrusted, Workspace: w.Root, Subject: w.File(), Detail: "SHA-256 " + request.Digest(source.Text), By: owner()}
	if err := d.DB.Record(ctx, event); err != nil {
		return err
	}
	if err := w.Trust(source); err != nil {
		return err
	}
	return d.DB.ReviewRetention(ctx)
}
