package release

import (
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"porta/test/model"
	"porta/test/rig"
)

// A debian is a root of the test's own, which dpkg manages.
type debian struct {
	*rig.World
	root string
}

func newDebian(t *testing.T) debian {
	w := newWorld(t)
	d := debian{w, w.Dir + "/root"}
	w.Write(d.root+"/var/lib/dpkg/status", "")
	return d
}

func (d debian) dpkg(args ...string) rig.Result {
	d.Helper()
	own := []string{"--root", d.root, "--log", d.Dir + "/dpkg.log", "--force-not-root", "--force-script-chrootless", "--path-include", "*"}
	return d.Exec(rig.Need(d, "dpkg"), append(own, args...)...).OK()
}

func (d debian) install() {
	d.Helper()
	action, pattern, _ := strings.Cut(shown(d.World, "sudo dpkg ")[0], " ")
	packages, err := filepath.Glob(dist(strings.Replace(pattern, "amd64", runtime.GOARCH, 1)))
	d.Must(err)
	d.dpkg(append([]string{action}, packages...)...)
}

func TestFromTheDeb(t *testing.T) {
	d := newDebian(t)
	d.install()
	d.dpkg("--status", "porta").Says("install ok installed", "Version: 1.2.3~rc.1")
	for _, file := range []string{
		"man/man1/porta-run.1.gz", "bash-completion/completions/porta", "zsh/vendor-completions/_porta", "fish/vendor_completions.d/porta.fish",
		"porta/porta.schema.json", "doc/porta/docs/install.md", "doc/porta/third-party-licences.txt",
	} {
		d.Read(d.root + "/usr/share/" + file)
	}
	d.Exec("cat", d.root+"/usr/share/doc/porta/deploy/porta-relay.service").Says("ExecStart=/usr/bin/porta relay")
	works(d.World, d.root+"/usr/bin/porta")
}

func TestFromAGitURL(t *testing.T) {
	w := newWorld(t)
	shown(w, goInstall)
	works(w, built("gobin/porta"))
}

// works has an ordinary user see the demo, and give the real Codex a task.
func works(w *rig.World, porta string) {
	codex := model.Codex(w)
	outside := w.Home + "/diary"
	w.Write(outside, "private words")
	m := model.New(w, model.Script{Commands: []string{"id -u > done.txt", "cat " + outside, "porta ask 'Is it good?'"}})
	w.Write("porta.toml", codex.Config(m))
	w.Env = append(w.Env, codex.KeyVar+"="+model.Key)
	w.Unprivileged().Repo()

	w.Exec(porta, "version").OK().Says("porta v" + version + "\n")
	w.Exec(porta, "demo").OK().Says("probes hold", "Four refusals, one execution")
	w.Exec(porta, "trust", "--yes").OK()
	w.Exec(porta, append([]string{"run", "--"}, codex.Command("work")...)...).OK()
	if user := strings.TrimSpace(w.Read("done.txt")); user == "0" || user != w.Exec("id", "-u").Line() {
		w.Errorf("the task ran as user %s", user)
	}
	w.Exec("cat", outside).OK().Says("private words")
	if len(m.Results()) != 3 || m.Saw("private words") {
		w.Errorf("Codex reported %q", m.Results())
	}
	w.Exec(porta, "inbox").OK().Says("Is it good?")
	w.Exec(porta, "undo").OK()
	if w.Exists("done.txt") {
		w.Error("the task was not undone")
	}
}

func TestTheProfileGoesWhereAppArmorCanReadIt(t *testing.T) {
	d := newDebian(t)
	profile := d.root + "/etc/apparmor.d/porta"
	d.Write(d.root+"/etc/apparmor.d/abi/3.0", "")
	if d.install(); d.Exists(profile) {
		t.Error("AppArmor 3 got a profile that it cannot read")
	}

	d.Write(d.root+"/etc/apparmor.d/abi/4.0", "")
	d.install()
	d.Exec("cmp", profile, rig.Repository()+"/packaging/apparmor/porta").OK()
	if d.dpkg("--remove", "porta"); d.Exists(profile) || d.Exists(d.root+"/usr/bin/porta") {
		t.Error("the profile or the binary outlived the package")
	}

	d.Write(profile, "the owner's")
	d.install()
	if d.dpkg("--purge", "porta"); d.Read(profile) != "the owner's" {
		t.Error("the owner's profile was replaced")
	}
}
