package library

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"porta/internal/door"
	"porta/internal/policy"
	"porta/internal/request"
	"porta/internal/store"
)

// Action names the tool of one kind of change.
type Action string

// The actions.
const (
	Publish Action = "docs.publish"
	Renew   Action = "docs.renew"
	Remove  Action = "docs.remove"
)

// Owns reports whether a tool's name is the library's.
func Owns(name string) bool { return strings.HasPrefix(name, "docs.") }

// Tool returns the tool of an action, or door.ErrNoTool.
func (l *Library) Tool(name string) (door.Tool, error) {
	switch action := Action(name); action {
	case Publish, Renew, Remove:
		return tool{l, action}, nil
	}
	return nil, door.ErrNoTool
}

type tool struct {
	*Library
	action Action
}

// change is a call's arguments.
type change struct {
	Collection string   `json:"collection"`
	Documents  []string `json:"documents"`
}

// A call has up to three files for a document, named by these and the document's name.
const (
	oldText    = "old/" // What was published when the call was made.
	newText    = "new/"
	hiddenText = "hidden/"
)

// A version is what a call holds of one document. What it does not hold is nil.
type version struct {
	name             string
	old, new, hidden *request.File
}

func versionsOf(call request.Call) (collection string, versions []version, err error) {
	var c change
	if err := json.Unmarshal(call.Args, &c); err != nil {
		return "", nil, err
	}
	files := map[string]*request.File{}
	for i, file := range call.Files {
		files[file.Name] = &call.Files[i]
	}
	for _, name := range c.Documents {
		versions = append(versions, version{name, files[oldText+name], files[newText+name], files[hiddenText+name]})
	}
	return c.Collection, versions, nil
}

// text returns what the document says once the call has been executed, or until it is removed.
func (v version) text() []byte { return cmp.Or(v.new, v.old).Data }

// Plan implements door.Tool.
func (t tool) Plan(ctx context.Context, call request.Call) (plan request.Plan, rule policy.Rule, err error) {
	collection, versions, err := versionsOf(call)
	if err == nil {
		_, err = t.Choose(call.Caller, collection)
	}
	if err != nil {
		return plan, rule, err
	}
	err = t.read(ctx, collection, func(shelf *store.Shelf) error { return checkBases(ctx, shelf, versions) })
	if err != nil && !errors.Is(err, errChanged) {
		err = fmt.Errorf("the documents are %w: %w", door.ErrUnavailable, err)
	}
	rule = policy.Rule{Effect: policy.Irreversible, Approver: OwnersOf(collection)} // What has been read cannot be unread.
	if t.action == Remove {
		rule.Effect = policy.Delete
	}
	return t.describe(call.Caller, collection, versions), rule, err
}

var errChanged = errors.New("has changed since this was proposed")

// checkBases fails unless each document is still as the call found it.
func checkBases(ctx context.Context, shelf *store.Shelf, versions []version) error {
	for _, v := range versions {
		published, err := shelf.Document(ctx, v.name)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		if base := cmp.Or(v.old, &request.File{}); base.SHA256 != published.Digest {
			return fmt.Errorf("the document %s %w", v.name, errChanged)
		}
	}
	return nil
}

// Execute implements door.Tool. All of a request's documents change at one moment, or none does.
func (t tool) Execute(ctx context.Context, r *request.Request) ([]byte, error) {
	collection, versions, err := versionsOf(r.Call)
	if err != nil {
		return nil, err
	}
	var editions []store.Edition
	if stems := (indexer{}); t.action != Remove {
		for _, v := range versions {
			editions = append(editions, stems.edition(v.name, v.text()))
		}
	}
	err = t.change(ctx, collection, func(shelf store.Shelving) error {
		// Two approvals may have passed their plans together.
		if err := checkBases(ctx, shelf.Shelf, versions); err != nil {
			return err
		}
		if t.action == Remove {
			return shelf.Remove(ctx, versions[0].name)
		}
		return shelf.Publish(ctx, editions, t.Now())
	})
	if err != nil {
		return nil, err
	}
	done := map[Action]string{Publish: "published", Renew: "renewed", Remove: "removed"}[t.action]
	return fmt.Appendf(nil, "%s %s\n", done, documents(len(versions))), nil
}
