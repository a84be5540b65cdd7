package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"porta/test/rig"
)

// withSystemd gives w a scripted systemctl and loginctl, and returns their
// folder. scripts/systemd-vm meets the real ones.
func withSystemd(w *rig.World) (bin string) {
	bin = filepath.Join(w.Dir, "systemd")
	w.Write(bin+"/systemctl", "#!/bin/sh\necho \"$*\" >> \"$0.calls\"\n[ \"$2\" != show-environment ] || cat \"$0.env\"\n")
	w.Write(bin+"/systemctl.env", "")
	w.Write(bin+"/loginctl", "#!/bin/sh\necho Linger=no\n")
	w.Env = append(w.Env, "PATH="+w.Path("bin")+":"+bin+":/usr/bin:/bin")
	return bin
}

func unitsOf(w *rig.World) []string {
	units, err := filepath.Glob(filepath.Join(w.Home, ".config/systemd/user/*"))
	w.Must(err)
	return units
}

func TestScheduleInstallsListsAndRemoves(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w = w.In(filepath.Join(w.Home, "café 100%h $HOME"))
	bin := withSystemd(w)
	w.Write("bin/systemctl", "#!/bin/sh\nexit 9\n") // As a run could have left it.
	w.Write("night.md", "Work.\n")

	w.Porta("schedule", "--print", "--", "true").OK().Says(
		"Type=oneshot", " prove\n", " loop --until 8h -- true\n", "TimeoutStartSec=29400\n", "MemoryMax=4352M\n",
		"NoNewPrivileges=yes", "PATH="+bin+":", "OnCalendar=22:00\n",
	).Omits("EnvironmentFile")
	if len(unitsOf(w)) > 0 {
		t.Fatal("--print installed something")
	}

	w.Porta("schedule", "--", "false").OK().Says("loginctl enable-linger")
	w.Write(bin+"/loginctl", "#!/bin/sh\necho Linger=yes\n")
	w.Porta("schedule", "--at", "Mon..Fri 23:30", "--prompt", "night.md", "--memory", "1234MiB", "--", "echo", "$HOME 5%").OK().Omits("linger")
	units := unitsOf(w)
	if len(units) != 2 || !strings.Contains(w.Read(bin+"/systemctl.calls"), "--user enable --now "+filepath.Base(units[1])) {
		t.Fatalf("installed %q with:\n%s", units, w.Read(bin+"/systemctl.calls"))
	}

	w.Must(os.RemoveAll(w.Path("bin")))
	elsewhere := w.In(t.TempDir())
	listed := rig.Decode[[]struct{ Name, Workspace, At, Command string }](elsewhere.Porta("schedule", "list", "--json").OK())
	if len(listed) != 1 || listed[0].Workspace != w.Workspace || listed[0].At != "Mon..Fri 23:30" ||
		!strings.HasSuffix(listed[0].Command, `/night.md" --memory 1234MiB --until 8h -- echo "$$HOME 5%%"`) {
		t.Fatalf("listed %+v", listed)
	}
	elsewhere.Porta("schedule", "remove").Exits(1)
	elsewhere.Porta("schedule", "remove", listed[0].Name).OK()
	w.Porta("schedule", "list").OK().Says("nothing is scheduled")
	if left := unitsOf(w); len(left) > 0 {
		t.Errorf("left %q", left)
	}
}

func TestScheduleKeepsSecretsOutAndSaysWhatWillBeMissing(t *testing.T) {
	t.Parallel()
	const secret = "s3cret-0123456789"
	w := rig.New(t)
	bin := withSystemd(w)
	w.Env = append(w.Env, "ANTHROPIC_API_KEY="+secret, "FORGE_TOKEN="+secret, "GH_TOKEN="+secret, "HTTPS_PROXY=http://owner:"+secret+"@127.0.0.1:1", "LANG=C.UTF-8")
	const api = "[apis.forge]\nurl = 'https://forge.example.com'\nsecret = { env = 'FORGE_TOKEN' }\n"
	w.Trust(api + "[network]\npresets = ['github']\n")
	w.Porta("schedule", "--print", "--", "claude", "-p").OK().Omits(secret).
		Says("no ANTHROPIC_API_KEY or FORGE_TOKEN or GH_TOKEN or HTTPS_PROXY", "LANG=C.UTF-8")
	w.Porta("schedule", "--print", "--", "curl", "-H", "Token: "+secret).Exits(2).Says("FORGE_TOKEN").Omits(secret)

	w.Porta("schedule", "--", "true").Exits(1).Says("nothing was scheduled", "no FORGE_TOKEN,")
	if units := unitsOf(w); len(units) > 0 {
		t.Fatalf("installed %q", units)
	}
	w.Write(bin+"/systemctl.env", "FORGE_TOKEN="+secret+"\n")
	w.Porta("schedule", "--", "true").OK().Says("no GH_TOKEN or HTTPS_PROXY").Omits(secret)

	// Either mend ends the warning.
	w.Write(bin+"/systemctl.env", "HTTPS_PROXY=http://127.0.0.1:1\n")
	w.Trust(strings.Replace(api, " }", ", file = '~/forge.key' }", 1))
	w.Porta("schedule", "--print", "--", "true").OK().Omits("at night", "not on the PATH")
	w.Porta("schedule", "--print", "--", "no-such-agent").OK().Says("not on the PATH")
}

func TestScheduleRefusesNowWhatWouldFailAtNight(t *testing.T) {
	t.Parallel()
	rig.Need(t, "systemd-analyze")
	w := rig.New(t)
	bin := withSystemd(w)
	for says, args := range map[string][]string{
		"systemd.time": {"--at", "bedtime"},
		"will come":    {"--at", "2001-01-01 22:00"},
		"in the past":  {"--until", "2001-01-01 07:00"},
		"missing.md":   {"--prompt", "missing.md"},
		"list or":      {"delete"},
	} {
		w.Porta(append(append([]string{"schedule"}, args...), "--", "true")...).Exits(2).Says(says)
	}
	w.Exec("cp", rig.Binary(), "built-here").OK()
	w.Exec(w.Path("built-here"), "schedule", "--", "true").Exits(2).Says("a run could replace")
	w.Must(os.Remove(bin + "/systemctl.env"))
	w.Porta("schedule", "--", "true").Exits(1).Says("cannot reach your systemd")
	w.Write("porta.toml", "[sandbox]\n")
	w.Porta("schedule", "--", "true").Exits(2).Says("porta trust")
	if units := unitsOf(w); len(units) > 0 {
		t.Errorf("installed %q", units)
	}
}
