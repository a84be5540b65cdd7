package worker

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"porta/internal/agent"
	"porta/internal/codex"
	"porta/internal/login"
	"porta/internal/workspace"
)

const checkLoginEvery = 10 * time.Minute

// checkLogin renews a login that the workspaces use and that has run out, so that the relay hears of a dead one before a task fails on it.
func (w *worker) checkLogin(ctx context.Context) {
	now := time.Now().Round(0) // The monotonic clock stands still while the machine sleeps.
	if now.Sub(w.loginChecked) < checkLoginEvery {
		return
	}
	w.loginChecked = now
	for _, root := range w.last.Worker.Workspaces {
		cfg, err := workspace.Workspace{Root: root, State: w.Home.State}.Config()
		if err == nil {
			err = agent.Run{State: w.Home.State, Config: cfg, Command: codex.Command(), Dir: root}.RenewCodexLogin(ctx)
		}
		if errors.Is(err, login.ErrNotRenewed) && ctx.Err() == nil { // Any other fault is for a task to report.
			if !w.loginExpired() {
				w.Complain(err)
			}
			w.ledger.LoginFailed = time.Now()
			return
		}
	}
}

// loginExpired holds from a failure until a task succeeds, or the login is renewed.
func (w *worker) loginExpired() bool {
	if w.ledger.LoginFailed.IsZero() {
		return false
	}
	file, err := os.Stat(filepath.Join(cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(w.last.Place.Home, ".codex")), login.CodexFile))
	return err != nil || file.ModTime().Before(w.ledger.LoginFailed)
}
