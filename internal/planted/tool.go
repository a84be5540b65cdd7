package planted

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"porta/internal/gitrepo"
	"porta/internal/policy"
	"porta/internal/request"
	"porta/internal/snapshot"
	"porta/internal/state"
)

// The names of [Tool]. Only a sweep may call them.
const (
	FilesTool   = "files.planted"
	RemotesTool = "git.remote"
)

// Tool writes back what a sweep set aside.
type Tool struct{ State state.Dir }

// Plan shows every file and setting whole.
func (Tool) Plan(_ context.Context, call request.Call) (request.Plan, policy.Rule, error) {
	var p proposal
	if err := json.Unmarshal(call.Args, &p); err != nil {
		return request.Plan{}, policy.Rule{}, err
	}
	plan := request.Plan{Sentence: p.sentence(call.Tool)}
	for _, f := range p.Files {
		if f.Link != "" {
			plan.Fields = append(plan.Fields, request.Field{Name: f.Path + ", a symlink to", Value: f.Link})
		} else {
			plan.Fields = append(plan.Fields, request.Field{Name: fmt.Sprintf("%s (mode %o)", f.Path, f.Mode), File: f.Path})
		}
	}
	for _, settings := range p.byPath() {
		var lines strings.Builder
		for _, s := range settings {
			lines.WriteString(s.describe())
			if _, includes := s.Key.Includes(); includes || s.Key == "core.hookspath" {
				plan.Warnings = append(plan.Warnings, "With "+s.Key.Shape()+", git also obeys the files that it names. Read any that are not shown here.")
			}
		}
		plan.Fields = append(plan.Fields, request.Field{Name: settings[0].Path, Value: lines.String()})
	}
	return plan, policy.Rule{Effect: policy.Irreversible}, nil
}

func (p proposal) sentence(tool string) string {
	if tool == RemotesTool {
		return "Accept the git remotes that a run added or changed, so that runs can fetch from them with your credentials and ask to push to them."
	}
	var things []string
	if len(p.Files) > 0 {
		things = append(things, english.Plural(len(p.Files), "file", ""))
	}
	if len(p.Settings) > 0 {
		things = append(things, english.Plural(len(p.Settings), "git setting", ""))
	}
	return "Write back " + strings.Join(things, " and ") + " that a run left where your own tools would run them, outside the walls."
}

// describe quotes each value, so that none can pass for a line of its own.
func (s setting) describe() string {
	var text strings.Builder
	for _, value := range s.Values {
		fmt.Fprintf(&text, "%s = %q\n", s.Key, value)
	}
	if s.Key == gitrepo.Unapproved {
		for _, url := range s.URLs {
			fmt.Fprintf(&text, "accept %q\n", url)
		}
		return text.String()
	}
	if len(s.Values) == 0 {
		fmt.Fprintf(&text, "%s is removed\n", s.Key)
	}
	for _, url := range s.URLs {
		fmt.Fprintf(&text, "  it was %q\n", url)
	}
	if s.Sealed != "" {
		text.WriteString("  its credential is not shown\n")
	}
	return text.String()
}

// byPath returns the settings of each config file.
func (p proposal) byPath() (groups [][]setting) {
	at := map[string]int{}
	for _, s := range p.Settings {
		if i, known := at[s.Path]; known {
			groups[i] = append(groups[i], s)
		} else {
			at[s.Path], groups = len(groups), append(groups, []setting{s})
		}
	}
	return groups
}

// Execute writes everything back, or nothing if any of it has changed since it was set aside.
func (t Tool) Execute(_ context.Context, r *request.Request) ([]byte, error) {
	var p proposal
	if err := json.Unmarshal(r.Args, &p); err != nil {
		return nil, err
	}
	if err := t.check(p); err != nil {
		return nil, fmt.Errorf("nothing was written: %w", err)
	}
	var written bytes.Buffer
	for _, f := range p.Files {
		n := node{Kind: snapshot.File, Perm: f.Mode, Data: r.File(f.Path)}
		if f.Link != "" {
			n = node{Kind: snapshot.Symlink, Data: []byte(f.Link)}
		}
		if err := t.announce(amendment{Path: snapshot.Path(f.Path), Node: n}); err != nil {
			return written.Bytes(), err
		}
		if err := write(f.Path, n, bytes.NewReader(n.Data)); err != nil {
			return written.Bytes(), err
		}
		fmt.Fprintln(&written, "wrote", f.Path)
	}
	for _, settings := range p.byPath() {
		path := settings[0].Path
		err := gitrepo.EditConfig(path, func(config gitrepo.Config) ([]gitrepo.Edit, error) {
			edits, err := t.edits(settings, config)
			if err != nil {
				return nil, err
			}
			return edits, t.announce(amendment{Path: snapshot.Path(path), Edits: edits})
		})
		if err != nil {
			return written.Bytes(), err
		}
		fmt.Fprintln(&written, "changed", path)
	}
	return written.Bytes(), nil
}

// announce keeps the sweep of a live run from setting aside what the owner approves meanwhile.
func (t Tool) announce(a amendment) error {
	return amend(unswept(t.State), time.Time{}, a)
}

func (t Tool) check(p proposal) error {
	for _, f := range p.Files {
		// Opening first finds a symlink among the folders above.
		if err := inFolderOf(f.Path, func(*os.Root, string) error { return nil }); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("the way to %s has changed meanwhile: %w", f.Path, err)
		}
		switch now, err := readNode(f.Path); {
		case err != nil:
			return err
		case now.isDir():
			return fmt.Errorf("%s is a folder; move it away, then use porta retry", f.Path)
		case now.fingerprint() != f.Was && (now.exists() || f.Was != snapshot.Folder.String()):
			return fmt.Errorf("%s has changed meanwhile", f.Path)
		}
	}
	for _, settings := range p.byPath() {
		data, err := gitrepo.ReadReal(settings[0].Path, gitrepo.MaxConfig)
		if err != nil {
			return err
		}
		config, err := gitrepo.ParseConfig(data)
		if err != nil {
			return fmt.Errorf("%s: %w", settings[0].Path, err)
		}
		if _, err := t.edits(settings, config); err != nil {
			return err
		}
	}
	return nil
}

func (t Tool) edits(settings []setting, config gitrepo.Config) ([]gitrepo.Edit, error) {
	values := config.Values()
	var edits []gitrepo.Edit
	for _, s := range settings {
		edit, err := s.edit(t.State)
		if err != nil {
			return nil, err
		}
		if digest(values[edit.Key]) != s.Was {
			return nil, fmt.Errorf("%s in %s has changed meanwhile", s.Key, s.Path)
		}
		edits = append(edits, edit)
	}
	return edits, nil
}
