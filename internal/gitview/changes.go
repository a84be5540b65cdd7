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

// Changes is what a run wrote to its private copies, by the real paths. Inert
// settings that are no bookkeeping are not among them: they end with the run.
type Changes struct {
	// Edits holds, for each config file, the edits that need the owner's approval.
	Edits map[string][]gitrepo.Edit
	// Hooks holds the path of the copy of each hook that the run wrote.
	Hooks map[string]string

	bookkeeping map[string][]gitrepo.Edit
}

// Read returns the changes in the view in dir once its run has ended, also after
// a crash. An error names copies that the run spoilt; the rest is returned with it.
func Read(dir string, pins gitrepo.Pins) (Changes, error) {
	changes := Changes{map[string][]gitrepo.Edit{}, map[string]string{}, map[string][]gitrepo.Edit{}}
	made, _, err := durable.ReadJSON[copies](copiesFile(dir))
	initialises := pins.Initialises()
	for _, c := range made.Configs {
		edits, readErr := c.edits(dir)
		edited := map[gitrepo.Key]bool{}
		for _, edit := range edits {
			edited[edit.Key] = true
		}
		for _, edit := range edits {
			switch {
			case edit.Bookkeeping() || initialises(edit):
				changes.bookkeeping[c.Real] = append(changes.bookkeeping[c.Real], edit)
			case !edit.Inert() || withRemote(edit, edited):
				changes.Edits[c.Real] = append(changes.Edits[c.Real], edit)
			}
		}
		err = errors.Join(err, readErr)
	}
	for _, c := range made.Hooks {
		private := filepath.Join(dir, c.Private)
		for name, now := range stamps(private) {
			if now != c.Start[name] && !isSample(name) {
				changes.Hooks[filepath.Join(c.Real, name)] = filepath.Join(private, name)
			}
		}
	}
	return changes, err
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
func withRemote(edit gitrepo.Edit, edited map[gitrepo.Key]bool) bool {
	section, name, _ := edit.Key.Split()
	return section == "remote" && edited[gitrepo.Key("remote."+name+".url")]
}

// Empty reports whether there is nothing to offer or to merge.
func (c Changes) Empty() bool { return len(c.Edits)+len(c.Hooks)+len(c.bookkeeping) == 0 }

// Merge copies upstreams and other bookkeeping to the real config files, except
// where the owner has changed the same key meanwhile. It can be repeated.
func (c Changes) Merge() error {
	var errs []error
	for path, edits := range c.bookkeeping {
		err := gitrepo.EditConfig(path, func(config gitrepo.Config) ([]gitrepo.Edit, error) {
			now := config.Values()
			return slices.DeleteFunc(slices.Clone(edits), func(e gitrepo.Edit) bool { return !slices.Equal(now[e.Key], e.Old) }), nil
		})
		if err != nil {
			errs = append(errs, fmt.Errorf("the upstreams that the run set were not copied to %s: %w", path, err))
		}
	}
	return errors.Join(errs...)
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
