// Package agent makes Codex and Claude Code work inside a run: it gives them
// their model through a placeholder, the owner's settings less any secret,
// porta's guard as a hook, and an account of where they are.
//
// What porta decides goes in read-only files under /etc. What the owner prefers
// goes in the private home, where it is rebuilt before every run.
package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"porta/internal/config"
	"porta/internal/egress"
	"porta/internal/login"
	"porta/internal/meter"
	"porta/internal/sandbox"
	"porta/internal/state"
)

// BriefPath is where any command in a run can read what the agents are told.
const BriefPath = "/run/porta/AGENTS.md"

// A Run is what the presets need to know of one.
type Run struct {
	State   state.Dir
	Config  *config.Config
	Command []string
	Dir     string // the command's folder; the workspace if empty
	// Copied, if set, is told the size of each of the owner's files that has been searched for secrets and copied.
	Copied func(bytes int64)
}

// A Setup is what the presets add to a run.
type Setup struct {
	APIs  []egress.API // the run's own, then the presets'
	Layer sandbox.Layer
	// LeftOut lists what the owner's agents use that does not apply inside.
	LeftOut []Omission

	logins []*login.Login
}

// An Omission is a file of the owner's, or a part of one, that a run does not get.
type Omission struct{ Path, What string }

// A kind describes an agent before any of the owner's files is read.
type kind struct {
	name           string
	dialect        meter.Dialect
	programs       []string            // patterns for the end of its path, or its package's name
	keys           []string            // the variables in which it takes a credential
	folder         string              // its own, in a home
	folderVariable string              // puts that folder elsewhere
	beside         []string            // what else in a home configures it
	history        []string            // patterns for what stays in its folder from run to run
	unneeded       func() []egress.API // requests that it makes by itself, such as analytics, and works without
	open           func(*transfer) (agent, error)
}

func kinds() []kind { return []kind{codexKind(), claudeKind()} }

// An agent is a kind with the owner's settings read.
type agent interface {
	// preset returns the model that the owner's own agent would use, or fails
	// with ErrNoCredential.
	preset() (model, error)
	// install gives the agent its settings and points it at m, which may be none.
	install(m model, brief string) (sandbox.Layer, error)
}

// Prepare sets up each agent that the command calls, that porta.toml lists, or
// whose protocol one of apis meters. No other run can spend on a model. home is
// the private home as the host sees it, and must not be in use.
func Prepare(run Run, home string, apis []egress.API) (*Setup, error) {
	brief := Brief(run.Config)
	s := &Setup{
		APIs:  slices.Clone(apis),
		Layer: sandbox.Layer{Mounts: []sandbox.Mount{sandbox.File(BriefPath, []byte(brief))}, Env: map[string]string{}},
	}
	for _, k := range kinds() {
		if run.wants(k) || run.meters(k) {
			if err := s.add(run, k, home, brief); err != nil {
				return nil, fmt.Errorf("%s: %w", k.name, err)
			}
		}
	}
	maps.DeleteFunc(s.Layer.Env, func(name, _ string) bool { return run.hands(name) })
	return s, nil
}

func (s *Setup) add(run Run, k kind, home, brief string) error {
	t, a, err := run.open(k)
	if err != nil {
		return err
	}
	m, err := s.choose(run, k, a)
	if err != nil {
		return err
	}
	if t.home, err = openHome(home, k); err != nil {
		return err
	}
	defer t.home.Close()
	layer, err := a.install(m, brief)
	if err != nil {
		return err
	}
	s.APIs = append(s.APIs, k.unneeded()...)
	s.Layer.Mounts = append(s.Layer.Mounts, layer.Mounts...)
	maps.Copy(s.Layer.Env, layer.Env)
	s.LeftOut = append(s.LeftOut, t.leftOut...)
	return t.redactor.save()
}

// choose returns the model in porta.toml or, failing that, adds the agent's preset.
func (s *Setup) choose(run Run, k kind, a agent) (model, error) {
	if own, found := ownModel(s.APIs, k.dialect); found {
		return own, nil
	}
	m, err := a.preset()
	if errors.Is(err, ErrNoCredential) && run.managesWithout(k) {
		return model{}, nil
	}
	if err != nil {
		return model{}, err
	}
	m.Name, m.Meter, m.Env = k.name, k.dialect, slices.DeleteFunc(m.Env, run.hands)
	s.APIs = append(s.APIs, m.API)
	if m.account != nil {
		s.APIs = append(s.APIs, *m.account)
	}
	if m.login != nil {
		s.logins = append(s.logins, m.login)
	}
	return m, nil
}

// Close waits for a login that is being renewed, so that the owner keeps it.
func (s *Setup) Close() error {
	var errs []error
	for _, l := range s.logins {
		errs = append(errs, l.Close())
	}
	return errors.Join(errs...)
}

// Variables names those of the owner's variables from which the run's presets
// would take a credential now. It fails where [Prepare] would, for want of one.
func (r Run) Variables() ([]string, error) {
	var names []string
	for _, k := range kinds() {
		if !r.wants(k) || r.meters(k) {
			continue
		}
		_, a, err := r.open(k)
		var m model
		if err == nil {
			m, err = new(Setup).choose(r, k, a)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", k.name, err)
		}
		if os.Getenv(m.source) != "" {
			names = append(names, m.source)
		}
	}
	return names, nil
}

// RenewCodexLogin renews the subscription that the run would give Codex, if it has one that is about to end.
// It fails with login.ErrNotRenewed if that has ended, and cannot be renewed.
func (r Run) RenewCodexLogin(ctx context.Context) error {
	k := codexKind()
	if r.meters(k) {
		return nil
	}
	_, a, err := r.open(k)
	if err != nil {
		return err
	}
	m, err := a.preset()
	if err != nil || m.login == nil {
		return err
	}
	_, err = m.login.Secret(ctx)
	return errors.Join(err, m.login.Close())
}

func (r Run) open(k kind) (*transfer, agent, error) {
	t, err := newTransfer(r, k)
	if err != nil {
		return nil, nil, err
	}
	a, err := k.open(t)
	return t, a, err
}

func (r Run) wants(k kind) bool {
	_, called := callsIn(r.Command)[k.name]
	return called || slices.Contains(r.Config.Sandbox.Agents, config.Agent(k.name))
}

func (r Run) meters(k kind) bool {
	for _, api := range r.Config.APIs {
		if string(api.Meter) == string(k.dialect) {
			return true
		}
	}
	return false
}

// managesWithout reports whether the agent can do its job with no model from
// porta: it is asked only for help, or the owner hands it a key.
func (r Run) managesWithout(k kind) bool {
	return needsNoModel(callsIn(r.Command)[k.name]) || slices.ContainsFunc(k.keys, r.hands)
}

// hands reports whether the owner gives the run this variable by name.
func (r Run) hands(name string) bool {
	_, set := r.Config.Sandbox.Set[name]
	return set || slices.Contains(r.Config.Sandbox.Env, name) && os.Getenv(name) != ""
}

// guardHook runs porta guard before each shell command. Both agents go on after
// a hook that merely fails, so every failure is turned into their code for "block".
func guardHook() table {
	command := table{"type": "command", "command": sandbox.Porta + " guard || exit 2", "timeout": 30}
	return table{"PreToolUse": []table{{"matcher": "Bash", "hooks": []table{command}}}}
}

// toolServer is the MCP server through which the agent reaches porta.toml's tools.
func toolServer() table { return table{"command": sandbox.Porta, "args": []string{"mcp"}} }
