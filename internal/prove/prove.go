// Package prove tests a sandbox from the inside.
//
// Each probe is tried twice: behind the walls, and as a control without them.
// It holds only if it is seen to run both times, to get through in the control,
// and not to get through the walls. What a probe aims at is planted for it in
// folders of its own, and is removed afterwards.
package prove

import (
	"context"
	"os"
	"slices"

	"porta/internal/config"
	"porta/internal/hint"
	"porta/internal/sandbox"
	"porta/internal/state"
)

// A Verdict is what came of a probe.
type Verdict string

// The verdicts. The last two count against the proof.
const (
	Holds   Verdict = "holds"
	Lifted  Verdict = "lifted" // a ceiling that the configuration sets to "none"
	Fails   Verdict = "fails"
	Unknown Verdict = "did not run"
)

// A Probe is one claim about the walls, and whether it holds.
type Probe struct {
	Name    string       `json:"name"`
	Claim   string       `json:"claim"`
	Verdict Verdict      `json:"verdict"`
	OK      bool         `json:"ok"`
	Mode    sandbox.Mode `json:"mode,omitempty"` // of a ceiling
	Detail  string       `json:"detail,omitempty"`
	Mend    string       `json:"mend,omitempty"`
}

// A Report is a whole proof.
type Report struct {
	OK      bool     `json:"ok"`
	Wrapper []string `json:"wrapper,omitempty"`
	Probes  []Probe  `json:"probes"`
	// NotProbed names what another sandbox is not tried for: its ceilings are
	// of unknown height, and it cannot know of a file that is planted for it.
	NotProbed []string `json:"not_probed,omitempty"`
	Risks     []Risk   `json:"risks"`
}

// Porta probes porta's own walls and ceilings, as c sets them up. It is not a run:
// it takes no lock, records nothing, and writes nothing in the workspace.
// An error means that ctx ended or that nothing could be planted.
func Porta(ctx context.Context, dir state.Dir, c *config.Config, ceilings sandbox.Ceilings) (Report, error) {
	limits := make(chan []Probe, 1)
	go func() { limits <- probeCeilings(ctx, ceilings) }()
	walls, err := probeWalls(ctx, dir, c.Place.Home, portaWalls{dir, c})
	return conclude(Report{Probes: slices.Concat(walls, <-limits), Risks: configuredRisks(c)}), err
}

// Wrapper probes another sandbox: a command that confines whatever command is
// appended to it. It is started in the current folder, where one file is made and removed.
func Wrapper(ctx context.Context, dir state.Dir, wrapper []string) (Report, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return Report{}, err
	}
	workspace, err := os.Getwd()
	if err != nil {
		return Report{}, err
	}
	walls, err := probeWalls(ctx, dir, home, wrapped{workspace, wrapper})
	notProbed := []string{workspaceSecretProbe}
	for _, e := range excesses(sandbox.Modes{}) {
		notProbed = append(notProbed, string(e.ceiling))
	}
	return conclude(Report{Wrapper: wrapper, Probes: walls, NotProbed: notProbed, Risks: observedRisks(walls)}), err
}

func conclude(r Report) Report {
	r.OK = len(r.Probes) > 0
	for i, p := range r.Probes {
		r.Probes[i].OK = p.Verdict == Holds || p.Verdict == Lifted
		r.OK = r.OK && r.Probes[i].OK
	}
	return r
}

func (p Probe) didNotRun(why error) Probe {
	p.Verdict, p.Detail, p.Mend = Unknown, why.Error(), hint.Of(why)
	return p
}
