package planted

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"porta/internal/door"
	"porta/internal/durable"
	"porta/internal/gitrepo"
	"porta/internal/policy"
	"porta/internal/request"
	"porta/internal/state"
)

// proposal is the arguments of a call.
type proposal struct {
	Files    []file    `json:"files,omitempty"`
	Settings []setting `json:"settings,omitempty"`
}

// file is a symlink, or the call's file of the same name.
type file struct {
	Path string      `json:"path"`
	Link string      `json:"link,omitempty"`
	Mode fs.FileMode `json:"mode,omitempty"`
	Was  string      `json:"was"` // the fingerprint of what it replaces
}

// setting is an edit to a git config. The next run can read a request, so a
// credential in it, which only the owner can have put there, is kept apart.
type setting struct {
	Path   string      `json:"path"`
	Key    gitrepo.Key `json:"key"`
	Values []string    `json:"values"`
	URLs   []string    `json:"urls,omitempty"` // the remote's, before
	Was    string      `json:"was"`            // the digest of the values that it replaces
	Sealed string      `json:"sealed,omitempty"`
}

func digest[T any](value T) string {
	data, _ := json.Marshal(value) // Only ever strings.
	return request.Digest(data)
}

func sealedDir(dir state.Dir) string { return dir.Join("sealed") }

func sealedFile(dir state.Dir, name string) string {
	return filepath.Join(sealedDir(dir), name+".json")
}

// pruneSealed removes the credentials whose requests can no longer be approved or retried. What fails waits for the next sweep.
func pruneSealed(dir state.Dir) {
	entries, _ := os.ReadDir(sealedDir(dir))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > door.DefaultExpiry+door.KeepContent {
			_ = os.Remove(filepath.Join(sealedDir(dir), entry.Name()))
		}
	}
}

func newSetting(dir state.Dir, path string, edit gitrepo.Edit) (setting, error) {
	s := setting{Path: path, Key: gitrepo.Key(public(string(edit.Key))), Was: digest(edit.Old)}
	for _, value := range edit.New {
		switch {
		case gitrepo.Entry{Key: edit.Key}.Secret():
			value = "(a credential)"
		case edit.Key.NamesRemote():
			value = public(value)
		}
		s.Values = append(s.Values, value)
	}
	if edit.Key.NamesRemote() || edit.Key == gitrepo.Unapproved {
		for _, url := range edit.Old {
			s.URLs = append(s.URLs, gitrepo.Public(url))
		}
	}
	if s.Key == edit.Key && slices.Equal(s.Values, edit.New) {
		return s, nil
	}
	s.Sealed = digest(edit)
	return s, durable.WriteJSON(sealedFile(dir, s.Sealed), edit)
}

// public leaves out a URL's credentials, unless a command could hide in them.
func public(url string) string {
	if strings.Contains(url, "::") {
		return url
	}
	return gitrepo.Public(url)
}

// edit returns the edit that s stands for.
func (s setting) edit(dir state.Dir) (gitrepo.Edit, error) {
	if s.Sealed == "" {
		return gitrepo.Edit{Key: s.Key, New: s.Values}, nil
	}
	edit, _, err := durable.ReadJSON[gitrepo.Edit](sealedFile(dir, s.Sealed))
	if err == nil && digest(edit) != s.Sealed {
		err = errors.New("the credential that belongs to " + string(s.Key) + " is no longer kept")
	}
	return edit, err
}

// aboutRemote is true of an edit that only says where a remote is, or what to take from it.
func aboutRemote(edit gitrepo.Edit) bool {
	section, _, _ := edit.Key.Split()
	return edit.Key == gitrepo.Unapproved || section == "remote" && edit.Inert() ||
		edit.Key.NamesRemote() && !slices.ContainsFunc(edit.New, namesHelper)
}

// draft is a call in the making, and what it will offer.
type draft struct {
	proposal
	files []request.File
	aside []SetAside
}

// offer submits one call for all that would run, and one for the remotes.
func (s *scan) offer(submit func(request.Call) string) ([]SetAside, error) {
	drafts := map[string]*draft{FilesTool: {}, RemotesTool: {}}
	var aside []SetAside
	var errs []error
	for _, f := range s.findings {
		switch {
		case !f.offerable():
			aside = append(aside, SetAside{Path: f.path, Kept: s.renamed[f.path]})
		case len(f.edits) == 0:
			drafts[FilesTool].addFile(f, s.next.read(f.path))
		}
		for _, edit := range f.edits {
			tool := FilesTool
			if aboutRemote(edit) {
				tool = RemotesTool
			}
			errs = append(errs, drafts[tool].addSetting(s.job.State, f.path, edit))
		}
	}
	for _, tool := range []string{FilesTool, RemotesTool} {
		d := drafts[tool]
		if len(d.aside) == 0 {
			continue
		}
		args, _ := json.Marshal(d.proposal) // Only ever strings and numbers.
		id := submit(request.Call{Tool: tool, Caller: policy.OwnerIn(s.job.Workspace), Run: s.job.Run, Args: args, Files: d.files})
		for _, a := range d.aside {
			a.Request = id
			aside = append(aside, a)
		}
	}
	return aside, errors.Join(errs...)
}

func (d *draft) addFile(f finding, replaced node) {
	if slices.ContainsFunc(d.Files, func(other file) bool { return other.Path == f.path }) {
		return
	}
	entry := file{Path: f.path, Was: replaced.fingerprint()}
	if f.node.isLink() {
		entry.Link = string(f.node.Data)
	} else {
		entry.Mode, d.files = f.node.Perm, append(d.files, request.NewFile(f.path, f.node.Data))
	}
	d.Files, d.aside = append(d.Files, entry), append(d.aside, SetAside{Path: f.path})
}

func (d *draft) addSetting(dir state.Dir, path string, edit gitrepo.Edit) error {
	s, err := newSetting(dir, path, edit)
	if len(d.aside) == 0 || d.aside[len(d.aside)-1].Path != path {
		d.aside = append(d.aside, SetAside{Path: path})
	}
	last := &d.aside[len(d.aside)-1]
	d.Settings, last.Keys = append(d.Settings, s), append(last.Keys, s.Key)
	return err
}
