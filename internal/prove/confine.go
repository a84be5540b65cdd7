package prove

import (
	"context"
	"crypto/rand"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"porta/internal/config"
	"porta/internal/confine"
	"porta/internal/egress"
	"porta/internal/paths"
	"porta/internal/sandbox"
	"porta/internal/state"
	"porta/internal/view"
)

// wrapped is another sandbox. With no wrapper it is the control.
type wrapped struct {
	workspace string
	wrapper   []string
}

func (w wrapped) confine(ctx context.Context, s *stage) error {
	if w.wrapper == nil {
		if err := s.useScratchWorkspace(); err != nil {
			return err
		}
	} else { // only the wrapper knows which folders it shows, so this must be the real one
		s.workspace, s.inside = w.workspace, filepath.Join(w.workspace, ".porta-prove-"+rand.Text())
		s.made = append(s.made, s.inside)
	}
	argv := slices.Concat(w.wrapper, s.command())
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = s.workspace, &s.stdout, &s.stderr, time.Second
	// The script tries a sandbox's proxy; the owner's own is not its business.
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "http_proxy=") })
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", argv[0], err)
	}
	return nil
}

// portaWalls are those of a run in the configured workspace, with a scratch
// workspace beside it for the probes that need to write or find something there.
type portaWalls struct {
	dir    state.Dir
	config *config.Config
}

func (p portaWalls) confine(ctx context.Context, s *stage) error {
	if err := s.useScratchWorkspace(); err != nil {
		return err
	}
	scratch, err := p.scratchView(s)
	if err != nil {
		return err
	}
	configured, err := view.Build(p.dir, p.config, "sh")
	if err != nil {
		return err
	}
	network, err := egress.New(egress.Config{Read: p.config.Network.Read, Open: p.config.Network.Open})
	if err != nil {
		return err
	}
	proxy, err := egress.NewProxy(network, egress.Run{Refused: func(*egress.Refusal) {}})
	if err != nil {
		return err
	}
	defer proxy.Close()

	s.workspace = p.config.Place.Root
	spec := sandbox.Spec{
		Command: s.command(), Dir: s.workspace, Stdout: &s.stdout, Stderr: &s.stderr,
		Layers: []sandbox.Layer{scratch, configured.Layer, proxy.Layer()},
	}
	_, err = confine.Run(ctx, spec, proxy.Entrances()...)
	return err
}

// scratchView returns the mounts that a run would have of the scratch workspace. What
// the view remembers of it goes to the stage's folder, and not to porta's state.
func (p portaWalls) scratchView(s *stage) (sandbox.Layer, error) {
	dir, err := state.At(filepath.Join(s.state, "state"))
	if err != nil {
		return sandbox.Layer{}, err
	}
	v, err := view.Build(dir, config.Default(config.Place{Root: s.workspace, Base: s.workspace, Home: p.config.Place.Home}), "sh")
	if err != nil {
		return sandbox.Layer{}, err
	}
	return sandbox.Layer{Mounts: slices.DeleteFunc(v.Layer.Mounts, func(m sandbox.Mount) bool {
		return !paths.Within(s.workspace, m.Target)
	})}, nil
}
