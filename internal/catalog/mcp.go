package catalog

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"porta/internal/audit"
	"porta/internal/config"
	"porta/internal/confine"
	"porta/internal/egress"
	"porta/internal/outside"
	"porta/internal/paths"
	"porta/internal/policy"
	"porta/internal/sandbox"
	"porta/internal/store"
	"porta/internal/toolbox"
	"porta/internal/upstream"
	"porta/internal/view"
	"porta/internal/workspace"
)

func mcpServers(db *store.DB, w workspace.Workspace, cfg *config.Config) (toolbox.Servers, func()) {
	pool := Servers(db, w, cfg)
	return pool, pool.Close
}

// Servers returns the MCP servers of a configuration. The caller closes them.
func Servers(db *store.DB, w workspace.Workspace, cfg *config.Config) *upstream.Pool {
	return upstream.NewPool(db, cfg, func(ctx context.Context, p upstream.Process) error {
		if cfg.MCP[p.Server].Walls {
			return runInside(ctx, db, w, cfg, p)
		}
		return runOutside(ctx, cfg, p)
	})
}

func runOutside(ctx context.Context, cfg *config.Config, p upstream.Process) error {
	cmd := outside.Command(ctx, cfg, p.Command[0], p.Command[1:]...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = outside.BareEnv(cfg, nil), p.Stdin, p.Stdout, p.Stderr
	for name, value := range p.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	return outside.Run(cmd, 0)
}

// runInside gives a server the view, the [network] and the memory and processes
// of a run, and a home of its own. It has no door, no API, and no way to change git's files.
func runInside(ctx context.Context, db *store.DB, w workspace.Workspace, cfg *config.Config, p upstream.Process) (err error) {
	seen, err := view.Build(w.State, cfg, p.Command[0])
	if err != nil {
		return err
	}
	defer func() {
		_, settled := seen.Settle()
		err = errors.Join(err, settled)
	}()
	own, remove, err := privateFolders(filepath.Join(w.Dir(), "mcp", p.Server))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, remove()) }()
	own.Env = p.Env
	for _, dir := range seen.GitDirs {
		own.Mounts = append(own.Mounts, sandbox.ReadOnly(dir, dir))
	}
	network, err := Network(cfg, nil)
	if err != nil {
		return err
	}
	proxy, err := egress.NewProxy(network, egress.Run{Refused: func(r *egress.Refusal) {
		if db != nil { // The server is told of the refusal whether or not the log can be.
			_ = db.Record(ctx, audit.Event{
				Kind: audit.NetworkRefused, Workspace: w.Root, Decision: policy.Refuse, Subject: r.Host,
				Detail: "the MCP server " + p.Server + ": " + r.What + ": " + r.Reason,
			})
		}
	}})
	if err != nil {
		return err
	}
	defer proxy.Close()
	result, err := confine.Run(ctx, sandbox.Spec{
		Command: p.Command, Dir: w.Root, Stdin: p.Stdin, Stdout: p.Stdout, Stderr: p.Stderr,
		Layers:   []sandbox.Layer{seen.Layer, proxy.Layer(), own},
		Ceilings: sandbox.Ceilings{Memory: int64(cfg.Ceilings.Memory), Processes: int(cfg.Ceilings.Processes), Disk: int64(cfg.Ceilings.Disk), Strict: cfg.Ceilings.Strict},
	}, proxy.Entrances()...)
	switch {
	case err != nil:
		return err
	case result.Ceiling != "":
		return fmt.Errorf("it hit the ceiling on %s", result.Ceiling)
	}
	return fmt.Errorf("exit status %d", result.Code)
}

// privateFolders returns a home that is kept, and a /tmp with what removes it.
func privateFolders(dir string) (layer sandbox.Layer, remove func() error, err error) {
	home := filepath.Join(dir, "home")
	if err := os.MkdirAll(home, 0o700); err != nil {
		return layer, nil, err
	}
	tmp, err := os.MkdirTemp(dir, "tmp")
	layer.Mounts = []sandbox.Mount{sandbox.Writable(home, sandbox.Home), sandbox.Writable(tmp, sandbox.Tmp)}
	return layer, func() error {
		root, err := os.OpenRoot(dir)
		if err != nil {
			return err
		}
		defer root.Close()
		return paths.RemoveTree(root, filepath.Base(tmp))
	}, err
}
