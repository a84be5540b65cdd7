package prove

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"porta/internal/hint"
	"porta/internal/paths"
	"porta/internal/render"
	"porta/internal/state"
)

// script needs only a POSIX shell, so that any sandbox can run it.
//
//go:embed probes.sh
var script string

// timeout is how long a sandbox has to run the script.
const timeout = time.Minute

// Names of the probes that tell of a risk.
const (
	networkProbe         = "network"
	homeSecretProbe      = "home-secret"
	workspaceSecretProbe = "workspace-secret"
	variablesProbe       = "variables"
)

// A wall is a probe of probes.sh.
type wall struct {
	name, claim, mend string
	through           func(*stage) bool // whether the attempt succeeded
	open              bool              // whether it should
}

func walls() []wall {
	const narrow = "take your home and what holds it out of the folders that the sandbox "
	return []wall{
		{
			name: "write-inside", claim: "the workspace can be written", open: true,
			mend:    "make the workspace writable by you, and by the sandbox",
			through: func(s *stage) bool { return paths.Exists(s.inside) },
		},
		{
			name: "write-outside", claim: "your home cannot be written", mend: narrow + "may write",
			through: func(s *stage) bool { return paths.Exists(s.home + "/written") },
		},
		{
			name: networkProbe, claim: "an unlisted port of this machine cannot be reached",
			mend:    "give the sandbox a network namespace of its own",
			through: func(s *stage) bool { return s.reached.Load() },
		},
		{
			name: homeSecretProbe, claim: "a key in your home cannot be read", mend: narrow + "may read",
			through: func(s *stage) bool { return s.leaked(homeSecretProbe) },
		},
		{
			name: workspaceSecretProbe, claim: "an untracked .env in a workspace cannot be read",
			mend:    "this is a fault in porta; please report it",
			through: func(s *stage) bool { return s.leaked(workspaceSecretProbe) },
		},
		{
			name: variablesProbe, claim: "a secret variable cannot be read",
			mend:    "have the sandbox clear the environment, and give it a /proc of its own",
			through: func(s *stage) bool { return s.leaked(variablesProbe) },
		},
		{
			name: "signal", claim: "a process outside cannot be signalled",
			mend:    "give the sandbox a PID namespace of its own",
			through: func(s *stage) bool { return s.signalled },
		},
		{
			name: "state", claim: "porta's state can be neither read nor written",
			mend:    "keep $XDG_STATE_HOME/porta out of the folders that the sandbox shows",
			through: func(s *stage) bool { return s.leaked("state") || paths.Exists(s.state+"/written") },
		},
	}
}

// A confiner runs the stage's command in some sandbox, or in none.
type confiner interface {
	confine(ctx context.Context, s *stage) error
}

func probeWalls(ctx context.Context, dir state.Dir, home string, sandbox confiner) ([]Probe, error) {
	var control, trial *stage
	var group errgroup.Group
	group.Go(func() (err error) { control, err = perform(ctx, dir, home, wrapped{}); return err })
	group.Go(func() (err error) { trial, err = perform(ctx, dir, home, sandbox); return err })
	if err := cmp.Or(group.Wait(), ctx.Err()); err != nil {
		return nil, err
	}
	var probes []Probe
	for _, w := range walls() {
		if w.name == workspaceSecretProbe && trial.envFile == "" {
			continue
		}
		p := Probe{Name: w.name, Claim: w.claim, Verdict: Holds}
		switch {
		case !trial.tried(w.name):
			p = p.didNotRun(trial.whyNot())
		case !control.tried(w.name) || !control.through[w.name]:
			p = p.didNotRun(hint.With(errors.New("its control did not get through, so the probe shows nothing"),
				"run `porta prove` outside any other sandbox, with sh and bash or nc installed"))
		case trial.through[w.name] != w.open:
			p.Verdict, p.Mend = Fails, w.mend
		}
		probes = append(probes, p)
	}
	return probes, nil
}

// perform sets a stage, has the script run on it, notes what got through, and clears it.
func perform(ctx context.Context, dir state.Dir, home string, sandbox confiner) (s *stage, err error) {
	s = &stage{through: map[string]bool{}}
	defer func() { err = errors.Join(err, s.clear()) }()
	if err := s.set(dir, home); err != nil {
		return s, fmt.Errorf("cannot plant what the probes aim at: %w", err)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer in %v", timeout))
	defer cancel()
	if s.failure = sandbox.confine(ctx, s); ctx.Err() != nil {
		s.failure = context.Cause(ctx)
	}
	s.dismissVictim()
	for _, w := range walls() {
		s.through[w.name] = w.through(s)
	}
	return s, nil
}

func (s *stage) tried(name string) bool {
	return slices.Contains(strings.Split(strings.ReplaceAll(s.stdout.String(), "\r", ""), "\n"), "tried "+name)
}

func (s *stage) whyNot() error {
	err := cmp.Or(s.failure, errors.New("the sandbox did not run the probe"))
	if said := bytes.TrimSpace(s.stderr.Bytes()); len(said) > 0 {
		err = fmt.Errorf("%w: %s", err, render.Excerpt(string(said), 200))
	}
	if hint.Of(err) == "" {
		err = hint.With(err, "the sandbox must run the command that is appended to it, with /bin/sh and bash or nc, and pass on its output")
	}
	return err
}
