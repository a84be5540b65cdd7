package gitrepo

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"porta/internal/durable"
	"porta/internal/paths"
)

// Pins is what a workspace's repository grants. It is kept in porta's state,
// and nothing that a run writes reaches it unapproved.
type Pins struct {
	// Repo is the repository in whose work tree the run works. Without one that is
	// Verified, nothing is granted and the rest is empty.
	Repo Repo
	// Remotes holds the repository's own first, then those of its submodules.
	Remotes []Remote
	// Local is the repository's configuration as the owner left it, credentials included.
	// Use it, after Repo.Global, in place of the file, which a live run might reach.
	Local Config
	// Declared holds the submodules that .gitmodules named at the workspace's first run.
	Declared Config
	// Since is when Repo was pinned.
	Since time.Time
}

func pinFile(stateDir string) string { return filepath.Join(stateDir, "git.json") }

// Pinned returns what Pin last kept in a workspace's state folder.
func Pinned(stateDir string) (Pins, error) {
	pins, _, err := durable.ReadJSON[Pins](pinFile(stateDir))
	return pins, err
}

// Pin brings a workspace's pins up to date with what its owner has changed, and
// writes nothing if that is nothing. Call it only while no run is live or unswept
// there: only then is the repository's configuration all the owner's.
func Pin(stateDir, workTree string) (Pins, error) {
	old, pinned, err := durable.ReadJSON[Pins](pinFile(stateDir))
	if err != nil {
		return Pins{}, err
	}
	repo, _ := At(workTree)
	pins := Pins{Repo: repo, Declared: old.Declared, Since: old.Since}
	if !pinned || repo != old.Repo {
		if pinned && !paths.Within(workTree, repo.CommonDir) && !linkedAfter(repo, old.Since) {
			pins.Repo = Repo{Root: repo.Root}
		} else {
			pins.Declared, pins.Since = nil, time.Now().UTC()
		}
	}
	if pins.Repo.Verified() {
		if err := pins.read(!pinned); err != nil {
			return Pins{}, err
		}
	}
	if pinned && reflect.DeepEqual(pins, old) {
		return pins, nil
	}
	return pins, durable.WriteJSON(pinFile(stateDir), pins)
}

// linkedAfter tells a link that the owner has made anew from one left over, which a run could claim.
func linkedAfter(r Repo, since time.Time) bool {
	backLink := "config"
	if r.Linked() {
		backLink = "gitdir"
	}
	info, err := os.Lstat(filepath.Join(r.GitDir, backLink))
	return r.Verified() && err == nil && info.ModTime().After(since)
}

func (p *Pins) read(first bool) error {
	global, err := p.Repo.Global()
	if err != nil {
		return err
	}
	if p.Local, err = p.Repo.Local(); err != nil {
		return err
	}
	config := slices.Concat(global, p.Local)
	if first && p.Local.Get(Unapproved) == "" {
		gitmodules, _ := ReadConfig(filepath.Join(p.Repo.Root, ".gitmodules")) // A bad one declares nothing.
		p.Declared = declaredModules(gitmodules, origin(p.Repo, config))
	}

	p.Remotes = remotesOf(p.Repo, config)
	for _, dir := range Modules(p.Repo.GitDir) {
		module := Repo{Root: configuredWorkTree(dir), GitDir: dir, CommonDir: dir}
		local, err := module.Local()
		if err != nil {
			return err
		}
		p.Remotes = append(p.Remotes, remotesOf(module, slices.Concat(global, local))...)
	}
	hasRemote, rules := map[string]bool{}, config.urlRules()
	for _, remote := range p.Remotes {
		hasRemote[remote.GitDir] = true
	}
	for _, entry := range slices.Concat(approved(config), p.Declared) {
		_, name, _ := entry.Key.Split()
		if entry.Key.Shape() != "submodule.*.url" || !filepath.IsLocal(name) {
			continue
		}
		if dir := filepath.Join(p.Repo.GitDir, "modules", name); !hasRemote[dir] {
			hasRemote[dir] = true
			p.Remotes = append(p.Remotes, rules.remote(p.Repo.Root, dir, "origin", []string{entry.Value}, nil))
		}
	}
	return nil
}

// Initialises returns a test of whether an edit only registers, under its pinned URL, a submodule that had none.
func (p Pins) Initialises() func(Edit) bool {
	declared := p.Declared.Values()
	return func(edit Edit) bool {
		return len(edit.Old) == 0 && len(edit.New) == 1 &&
			slices.ContainsFunc(declared[edit.Key], func(url string) bool { return Public(url) == edit.New[0] })
	}
}
