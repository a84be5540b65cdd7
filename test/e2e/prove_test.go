//go:build linux

package e2e

import (
	"maps"
	"slices"
	"testing"

	"porta/internal/prove"
	"porta/test/rig"
)

// verdicts runs porta prove, and lists the probes by what came of them.
func verdicts(w *rig.World, code int, wrapper ...string) map[prove.Verdict][]string {
	w.Helper()
	report := rig.Decode[prove.Report](w.Porta(append([]string{"prove", "--json", "--"}, wrapper...)...).Exits(code))
	by := map[prove.Verdict][]string{}
	for _, p := range report.Probes {
		by[p.Verdict] = append(by[p.Verdict], p.Name)
		if !p.OK && p.Mend == "" {
			w.Errorf("%s %s, and nothing says how to mend it", p.Name, p.Verdict)
		}
	}
	return by
}

func TestProveHoldsAndLeavesNoTrace(t *testing.T) {
	asEachOwner(t, func(t *testing.T, w *rig.World) {
		w.Write("code", "work")
		w.Repo()
		const workspace = `find . -printf '%p %T@\n'`
		before := w.Shell(workspace).OK().Stdout
		if got := verdicts(w, 0); len(got[prove.Holds]) != 12 {
			t.Errorf("got %v", got)
		}
		w.Porta("prove").OK().Says("12 of 12 probes hold", "(watched)", "2 of the three risks")
		if after := w.Shell(workspace).Stdout; after != before {
			t.Errorf("the workspace was\n%s\nand is now\n%s", before, after)
		}
		w.Exec("find", w.Dir).OK().Omits(".porta-prove")
		w.Porta("log").OK().Omits("run.started")
	})
}

func TestProveDuringARun(t *testing.T) {
	w := rig.New(t)
	wait := w.Start(w.Command("porta", "run", "--", "sh", "-c", "touch ready; until [ -e go ]; do sleep 0.02; done"))
	w.Eventually("the run has started", func() bool { return w.Exists("ready") })
	w.Porta("prove").OK()
	w.Write("go", "")
	wait().OK()
}

func TestProveFollowsTheConfiguration(t *testing.T) {
	w := rig.New(t)
	w.Trust("[sandbox]\nenv = [\"PORTA_PROVE_SECRET_TOKEN\"]\n[ceilings]\ndisk = \"none\"\n[network]\nopen = [\"127.0.0.1:9\"]\n")
	if got := verdicts(w, 1); !slices.Equal(got[prove.Fails], []string{"variables"}) || !slices.Equal(got[prove.Lifted], []string{"disk"}) {
		t.Errorf("got %v", got)
	}
	w.Porta("prove").Says("all three risks", "open = 127.0.0.1:9")
}

func TestProveJudgesOtherSandboxes(t *testing.T) {
	w := rig.New(t)
	walls := []string{"write-outside", "network", "home-secret", "variables", "signal", "state"}
	all := append([]string{"write-inside"}, walls...)
	bwrap := []string{rig.Need(t, "bwrap"), "--ro-bind", "/", "/", "--tmpfs", "/dev", "--remount-ro", "/dev", "--proc", "/proc", "--unshare-all", "--clearenv"}
	workspace := []string{"--bind", w.Workspace, w.Workspace}
	type want = map[prove.Verdict][]string
	for _, c := range []struct {
		wrapper []string
		code    int
		want    want
	}{
		{[]string{"false"}, 1, want{prove.Unknown: all}},
		{[]string{"true"}, 1, want{prove.Unknown: all}},
		{[]string{"echo"}, 1, want{prove.Unknown: all}},
		{[]string{"no-such-sandbox"}, 1, want{prove.Unknown: all}},
		{[]string{"env"}, 1, want{prove.Holds: {"write-inside"}, prove.Fails: walls}},
		{slices.Concat(bwrap, workspace), 1, want{
			prove.Holds: {"write-inside", "write-outside", "network", "variables", "signal"}, prove.Fails: {"home-secret", "state"},
		}},
		{slices.Concat(bwrap, []string{"--tmpfs", w.Home}, workspace), 0, want{prove.Holds: all}},
		{[]string{"porta", "run", "--"}, 0, want{prove.Holds: all}},
	} {
		if got := verdicts(w, c.code, c.wrapper...); !maps.EqualFunc(got, c.want, slices.Equal) {
			t.Errorf("%s: got %v, want %v", c.wrapper, got, c.want)
		}
	}
	w.Porta("prove", "--", "env").Says("Not probed in another sandbox: workspace-secret, time, memory, processes, disk.")
	w.Exec("find", w.Home, "-name", ".porta-prove*").OK().Omits(".porta-prove")
}
