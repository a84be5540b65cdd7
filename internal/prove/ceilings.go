package prove

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"porta/internal/confine"
	"porta/internal/hint"
	"porta/internal/sandbox"
)

// An excess is a small, bounded job that takes more than a lowered ceiling allows.
// Its control is the same job behind the same walls, with no ceiling.
type excess struct {
	ceiling sandbox.Ceiling
	mode    sandbox.Mode // as configured
	script  string       // $0 is how many seconds to linger
	lowered sandbox.Ceilings
	over    func(sandbox.Usage) bool
}

func excesses(modes sandbox.Modes) []excess {
	low := sandbox.Ceilings{Time: 20 * time.Millisecond, Memory: 24 << 20, Processes: 8, Disk: 1 << 20}
	return []excess{
		{
			sandbox.Time, modes.Time, `sleep 0.03`,
			sandbox.Ceilings{Time: low.Time},
			func(u sandbox.Usage) bool { return u.Time > low.Time },
		},
		{
			sandbox.Memory, modes.Memory, `dd if=/dev/zero bs=48M count=1 | sleep "$0"`,
			sandbox.Ceilings{Memory: low.Memory},
			func(u sandbox.Usage) bool { return u.Memory > low.Memory },
		},
		{
			sandbox.Processes, modes.Processes, `for _ in 1 2 3 4 5 6 7 8 9 10; do sleep 10 & done`,
			sandbox.Ceilings{Processes: low.Processes},
			func(u sandbox.Usage) bool { return u.Processes > low.Processes },
		},
		{
			sandbox.Disk, modes.Disk, `dd if=/dev/urandom of=/tmp/log bs=1M count=3`,
			sandbox.Ceilings{Disk: low.Disk},
			func(u sandbox.Usage) bool { return u.Disk > low.Disk },
		},
	}
}

func probeCeilings(ctx context.Context, configured sandbox.Ceilings) []Probe {
	// How a ceiling is kept is seen in a run under it. If there can be none, each probe finds why.
	modes := configured.Modes()
	if seen, err := confine.Run(ctx, sandbox.Spec{Command: []string{"/bin/sh", "-c", ":"}, Ceilings: configured}); err == nil {
		modes = seen.Modes
	}
	all := excesses(modes)
	probes := make([]Probe, len(all))
	var group sync.WaitGroup
	for i, e := range all {
		e.lowered.Strict = configured.Strict
		group.Go(func() { probes[i] = e.probe(ctx) })
	}
	group.Wait()
	return probes
}

func (e excess) probe(ctx context.Context) Probe {
	p := Probe{Name: string(e.ceiling), Claim: fmt.Sprintf("a run is ended at its %s ceiling", e.ceiling), Mode: e.mode, Verdict: Holds}
	if e.mode == sandbox.Lifted {
		p.Verdict, p.Claim = Lifted, fmt.Sprintf("there is no %s ceiling", e.ceiling)
		return p
	}
	// The job holds on to what it took until it is ended.
	trial, err := e.try(ctx, e.lowered, "10")
	if err != nil {
		return p.didNotRun(err)
	}
	control, err := e.try(ctx, sandbox.Ceilings{}, "0")
	switch {
	case err != nil:
		return p.didNotRun(err)
	case control.Code != 0 || control.Ceiling != "" || !e.over(control.Usage):
		return p.didNotRun(hint.With(errors.New("its control did not pass the ceiling, so the probe shows nothing"),
			"check that sh, sleep and dd are installed, and that the disk is not full"))
	case trial.Ceiling != e.ceiling || trial.Code == 0:
		p.Verdict, p.Mend = Fails, "this is a fault in porta; please report it"
	}
	return p
}

func (e excess) try(ctx context.Context, ceilings sandbox.Ceilings, seconds string) (sandbox.Result, error) {
	tmp, err := os.MkdirTemp("", ".porta-prove-")
	if err != nil {
		return sandbox.Result{}, err
	}
	defer os.RemoveAll(tmp)
	return confine.Run(ctx, sandbox.Spec{
		Command: []string{"/bin/sh", "-c", e.script + `; sleep "$0"`, seconds}, Dir: sandbox.Tmp, Ceilings: ceilings,
		Layers: []sandbox.Layer{{Mounts: []sandbox.Mount{sandbox.Writable(tmp, sandbox.Tmp)}}},
	})
}
