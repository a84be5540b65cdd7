// Package push lets a run's git fetch from the workspace's pinned remotes, and
// turns each ref that it pushes into a request at the door.
package push

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/go-json-experiment/json/jsontext"

	"porta/internal/config"
	"porta/internal/gitrepo"
	"porta/internal/hint"
	"porta/internal/mirror"
	"porta/internal/paths"
	"porta/internal/policy"
	"porta/internal/request"
	"porta/internal/view"
	"porta/internal/workspace"
)

// ToolName is the name of the Tool in a request.
const ToolName = "git.push"

// BranchKey returns the key of the request that pushes a branch to remote.
func BranchKey(remote gitrepo.Remote, branch string) string {
	return key(gitrepo.Public(remote.Push[0].Real), "refs/heads/"+branch)
}

func key(url, ref string) string { return ToolName + " " + url + " " + ref }

// update is the arguments of a request: one ref of one remote. Only Ref and
// Branch are the agent's words. The ids fix every byte that would be sent.
type update struct {
	Repository string `json:"repository"` // the git folder that has the remote
	Remote     string `json:"remote"`
	URL        string `json:"url"`
	Ref        string `json:"ref"`
	Old        string `json:"old"` // "" for a new ref
	New        string `json:"new"` // "" for a deletion
	Forced     bool   `json:"forced"`

	Added   mirror.Range `json:"added"`
	Dropped mirror.Range `json:"dropped"`
	Tags    []string     `json:"tags,omitempty"`
	// LFS counts the files whose content is staged: all that Added points to, or none.
	LFS int `json:"lfs,omitempty"`
	// Branch is the local branch that should come to track a new Ref.
	Branch string `json:"branch,omitempty"`
}

// claim names a request's stage. Only a real push makes one, so arguments cannot be made up.
func claim(args json.RawMessage) string {
	frozen := jsontext.Value(args).Clone()
	_ = frozen.Format() // Spells each string as a stored request does. What is not JSON names no stage.
	return request.Digest(frozen)
}

// Tool pushes one ref, after approval.
type Tool struct {
	workspace workspace.Workspace
	config    *config.Config
}

// NewTool returns the Tool of a workspace, under its trusted configuration.
func NewTool(w workspace.Workspace, c *config.Config) *Tool { return &Tool{w, c} }

// writable reports whether url is a folder in which this workspace's runs can plant a hook.
func (t *Tool) writable(pins gitrepo.Pins, url gitrepo.URL) bool {
	return slices.ContainsFunc(mirror.Folders(url), func(path string) bool {
		return t.config.AgentCanWrite(path) || paths.Through(pins.Repo.CommonDir, path)
	})
}

// connect opens a remote's mirror, unless using the remote could run a run's code outside the walls.
func (t *Tool) connect(pins gitrepo.Pins, remote gitrepo.Remote, url gitrepo.URL, pushing bool) (*mirror.Mirror, error) {
	unsafe := t.writable(pins, url)
	if folders := mirror.Folders(url); pushing && !unsafe && folders != nil { // Only a push runs hooks.
		someRunCould, err := view.Reach(t.workspace.State, t.config)
		if err != nil {
			return nil, err
		}
		unsafe = slices.ContainsFunc(folders, someRunCould)
	}
	if unsafe {
		return nil, hint.With(fmt.Errorf("runs can write the remote %s, so its hooks must not run outside the walls", url.Real),
			"the owner can list it under [sandbox] write, and git then reaches it inside the walls")
	}
	return mirror.Open(t.workspace.Dir(), t.config, pins, remote, url)
}

// staged is an update with all that it needs.
type staged struct {
	update
	mirror *mirror.Mirror
	stage  *mirror.Stage
}

func (t *Tool) find(call request.Call) (s staged, err error) {
	if err := json.Unmarshal(call.Args, &s.update); err != nil {
		return s, err
	}
	pins, err := gitrepo.Pinned(t.workspace.Dir())
	if err != nil {
		return s, err
	}
	for _, remote := range pins.Remotes {
		i := slices.IndexFunc(remote.Push, func(url gitrepo.URL) bool { return gitrepo.Public(url.Real) == s.URL })
		if remote.GitDir != s.Repository || remote.Name != s.Remote || i < 0 {
			continue
		}
		if s.mirror, err = t.connect(pins, remote, remote.Push[i], true); err != nil {
			return s, err
		}
		var found bool
		if s.stage, found = s.mirror.Claimed(claim(call.Args)); !found {
			return s, hint.With(errors.New("porta does not hold the commits of this push"), "use `git push` inside a run")
		}
		return s, nil
	}
	return s, errors.New("its remote is no longer one of the workspace's")
}

// Plan describes a staged update. One that would lose anything is a deletion.
func (t *Tool) Plan(_ context.Context, call request.Call) (request.Plan, policy.Rule, error) {
	s, err := t.find(call)
	if err != nil {
		return request.Plan{}, policy.Rule{}, err
	}
	plan := request.Plan{
		Sentence: s.sentence(), Destination: s.URL, Warnings: s.warnings(), HasEvidence: true,
		Fields: []request.Field{
			{Name: "ref", Value: s.Ref},
			{Name: "old", Value: orNone(s.Old, "the ref is new")},
			{Name: "new", Value: orNone(s.New, "the ref is deleted")},
			{Name: "tracked by", Value: s.Branch},
		},
	}
	if s.Forced || s.New == "" {
		return plan, policy.Rule{Effect: policy.Delete}, nil
	}
	return plan, policy.Rule{Effect: policy.Irreversible}, nil
}

func (u update) sentence() string {
	kind, what := "ref", commits(u.Added.Count)
	switch {
	case strings.HasPrefix(u.Ref, "refs/heads/"):
		kind = "branch"
	case strings.HasPrefix(u.Ref, "refs/tags/"):
		kind = "tag"
	}
	if u.LFS > 0 {
		what += " and " + english.Plural(u.LFS, "LFS file", "")
	}
	switch {
	case u.New == "":
		return fmt.Sprintf("Delete a %s, now at %.12s, from %s.", kind, u.Old, u.URL)
	case u.Old == "":
		return fmt.Sprintf("Push a new %s at %.12s, with %s, to %s.", kind, u.New, what, u.URL)
	case u.Forced:
		return fmt.Sprintf("Force-push a %s of %s from %.12s to %.12s, adding %s and dropping %d.", kind, u.URL, u.Old, u.New, what, u.Dropped.Count)
	default:
		return fmt.Sprintf("Push %s to a %s of %s, moving it from %.12s to %.12s.", what, kind, u.URL, u.Old, u.New)
	}
}

func (u update) warnings() []string {
	switch dropped := commits(u.Dropped.Count); {
	case u.Forced && u.Dropped.Count > 0:
		return []string{"this is a forced update: it drops " + dropped + " from the remote's ref, listed below"}
	case u.Forced:
		return []string{"this is a forced update: it replaces what the remote's ref names now"}
	case u.Dropped.Count > 0:
		return []string{"this deletion drops " + dropped + " that no other branch or tag of the remote holds, listed below"}
	default:
		return nil
	}
}

func commits(n int) string { return english.Plural(n, "commit", "") }

func orNone(id, why string) string {
	if id == "" {
		return "none: " + why
	}
	return id
}
