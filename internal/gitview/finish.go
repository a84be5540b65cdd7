package gitview

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"porta/internal/durable"
	"porta/internal/gitrepo"
)

// Leftovers is what a run wrote to its private copies and Finish did not carry back.
type Leftovers struct {
	// Edits holds, for each real config file, the edits that need the owner's approval.
	Edits map[string][]gitrepo.Edit
	// Hooks maps the real path of each hook that the run wrote to its private one.
	Hooks map[string]string
}

// Finish copies upstreams and other bookkeeping from the view in dir to the real
// config files, except where the owner has changed the same key meanwhile. Other
// inert settings end with the run. A submodule that the run only initialised from
// a pinned URL is bookkeeping too. Finish can be repeated, also after a crash, and
// returns what it could even with an error.
func Finish(dir string, pins gitrepo.Pins) (Leftovers, error) {
	left := Leftovers{map[string][]gitrepo.Edit{}, map[string]string{}}
	made, _, err := durable.ReadJSON[copies](copiesFile(dir))
	for _, c := range made.Configs {
		edits, readErr := c.edits(dir)
		var kept []gitrepo.Edit
		for _, edit := range edits {
			switch {
			case edit.Bookkeeping() || pins.Initialises(edit):
				kept = append(kept, edit)
			case !edit.Inert() || withRemote(edit, edits):
				left.Edits[c.Real] = append(left.Edits[c.Real], edit)
			}
		}
		err = errors.Join(err, readErr, merge(c.Real, kept))
	}
	for _, c := range made.Hooks {
		private := filepath.Join(dir, c.Private)
		for name, now := range stamps(private) {
			if now != c.Start[name] {
				left.Hooks[filepath.Join(c.Real, name)] = filepath.Join(private, name)
			}
		}
	}
	return left, err
}

func (c configCopy) edits(dir string) ([]gitrepo.Edit, error) {
	data, err := gitrepo.ReadReal(filepath.Join(privateDir(dir), c.Private), gitrepo.MaxConfig)
	if err == nil && bytes.Equal(data, c.Start) {
		return nil, nil
	}
	start, startErr := gitrepo.ParseConfig(c.Start)
	end, endErr := gitrepo.ParseConfig(data)
	if err := errors.Join(err, startErr, endErr); err != nil {
		return nil, fmt.Errorf("nothing was kept of the run's copy of %s: %w", c.Real, err)
	}
	return gitrepo.Diff(start, end), nil
}

// withRemote reports whether edit belongs to a remote whose URL is edited too.
func withRemote(edit gitrepo.Edit, all []gitrepo.Edit) bool {
	section, name, _ := edit.Key.Split()
	return section == "remote" && slices.ContainsFunc(all, func(e gitrepo.Edit) bool { return e.Key == gitrepo.Key("remote."+name+".url") })
}

func merge(path string, edits []gitrepo.Edit) error {
	if len(edits) == 0 {
		return nil
	}
	return gitrepo.EditConfig(path, func(real gitrepo.Config) ([]gitrepo.Edit, error) {
		now := real.Values()
		return slices.DeleteFunc(edits, func(e gitrepo.Edit) bool { return !slices.Equal(now[e.Key], e.Old) }), nil
	})
}

// Track is [gitrepo.Track], and also gives the upstream to the workspace's live run, if there is one.
func Track(stateDir, commonDir string, p gitrepo.Pushed) error {
	if err := gitrepo.Track(commonDir, p); err != nil {
		return err
	}
	// The run may be ending, or may have spoilt its copy: the next has the upstream either way.
	made, _, _ := durable.ReadJSON[copies](copiesFile(Dir(stateDir)))
	for _, c := range made.Configs {
		if c.Real == filepath.Join(commonDir, "config") {
			_ = p.SetUpstream(filepath.Join(privateDir(Dir(stateDir)), c.Private))
		}
	}
	return nil
}
