// Package permit makes Codex's approvals requests at the door. The effect of one
// is that Codex, which waits behind the walls, is told to go on.
package permit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"porta/internal/codex"
	"porta/internal/door"
	"porta/internal/policy"
	"porta/internal/request"
	"porta/internal/state"
	"porta/internal/store"
)

// The tools' names.
const (
	CommandTool = "codex.command"
	ChangeTool  = "codex.change"
)

// Owns reports whether a tool's name is one of these.
func Owns(name string) bool { return name == CommandTool || name == ChangeTool }

const (
	key      = "codex.approval" // Of every request: Codex is asked one thing at a time.
	diffFile = "diff"
	gone     = "the task no longer waits for it"
)

type args struct {
	// Asking is new each time, so that one answer never stands for a second asking.
	Asking  string `json:"asking"`
	Task    string `json:"task"`
	Command string `json:"command,omitempty"`
	Dir     string `json:"folder,omitempty"`
	Reason  string `json:"reason,omitempty"`
	Deletes string `json:"deletes,omitempty"`
	// Part is set, as "1/3", if the patch is applied only once several requests are approved.
	Part string `json:"part,omitempty"`
}

// Tool is both tools.
type Tool struct{ State state.Dir }

// sign is a lock that the worker holds for as long as Codex waits. The kernel lets go of it if the worker dies.
func (t Tool) sign(asking string, flags int) *flock.Flock {
	return flock.New(filepath.Join(t.signs(), request.Digest([]byte(asking))), flock.SetFlag(flags))
}

func (t Tool) signs() string { return t.State.Join("worker", "asking") }

func (t Tool) waits(asking string) bool {
	sign := t.sign(asking, os.O_RDONLY)
	defer sign.Close()
	free, err := sign.TryRLock()
	return err == nil && !free
}

// Plan implements [door.Tool].
func (t Tool) Plan(_ context.Context, call request.Call) (request.Plan, policy.Rule, error) {
	var a args
	if err := json.Unmarshal(call.Args, &a); err != nil {
		return request.Plan{}, policy.Rule{}, err
	}
	if !t.waits(a.Asking) {
		return request.Plan{}, policy.Rule{}, errors.New(gone)
	}
	what, effect := "change files", policy.Write
	fields, diff := []request.Field{{Name: "task", Value: a.Task}}, request.Field{Name: "diff", File: diffFile, Format: request.Diff}
	switch {
	case call.Tool == CommandTool:
		what = "run a command"
		fields = append(fields, request.Field{Name: "folder", Value: a.Dir}, request.Field{Name: "command", Value: a.Command, Quoted: true, Format: request.Command})
	case a.Deletes != "":
		what, effect = "delete one file", policy.Delete
		fields = append(fields, request.Field{Name: "file", Value: a.Deletes, Quoted: true}, diff)
	default:
		fields = append(fields, diff)
	}
	if a.Reason != "" {
		fields = append(fields, request.Field{Name: "reason", Value: a.Reason, Quoted: true})
	}
	plan := request.Plan{Sentence: fmt.Sprintf("Let Codex %s outside its own sandbox, but behind porta's walls, for a remote task.", what), Fields: fields}
	if a.Part != "" {
		plan.Warnings = []string{fmt.Sprintf("This is part %s of a patch, which is applied only if every part is approved.", a.Part)}
	}
	return plan, policy.Rule{Effect: effect}, nil
}

// Execute implements [door.Tool]. The worker sees that the request is done, and answers Codex.
func (Tool) Execute(context.Context, *request.Request) ([]byte, error) { return nil, nil }

// Asker asks on behalf of one task.
type Asker struct {
	Tool
	Door                 *door.Door
	Workspace, Run, Task string
	// Waiting is told the id of each request once it is in the inbox.
	Waiting func(id string) error
}

// Ask reports whether the owner approves. If ctx ends first, the request is withdrawn.
// A patch takes one approval for each file that it deletes, and one for all the rest.
func (k Asker) Ask(ctx context.Context, approval codex.Approval) (approved bool, err error) {
	a := args{Task: k.Task, Command: approval.Command, Dir: approval.Dir, Reason: approval.Reason}
	if approval.Changes == nil {
		return k.ask(ctx, request.Call{Tool: CommandTool}, a)
	}
	parts := partsOf(approval.Changes)
	for i, part := range parts {
		if a.Deletes = part.Deletes; len(parts) > 1 {
			a.Part = fmt.Sprintf("%d/%d", i+1, len(parts))
		}
		call := request.Call{Tool: ChangeTool, Files: []request.File{request.NewFile(diffFile, []byte(part.Diff))}}
		if approved, err := k.ask(ctx, call, a); !approved || err != nil {
			return false, err
		}
	}
	return true, nil
}

// partsOf joins the changes that delete nothing. They come first, since they tend to explain the deletions.
func partsOf(changes []codex.Change) (parts []codex.Change) {
	var edits strings.Builder
	for _, change := range changes {
		if change.Deletes != "" {
			parts = append(parts, change)
		} else {
			edits.WriteString(change.Diff)
		}
	}
	if edits.Len() == 0 {
		return parts
	}
	return append([]codex.Change{{Diff: edits.String()}}, parts...)
}

func (k Asker) ask(ctx context.Context, call request.Call, a args) (approved bool, err error) {
	a.Asking, call.Caller, call.Run, call.Key = state.NewID(), policy.OwnerIn(k.Workspace), k.Run, key
	if call.Args, err = json.Marshal(a); err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, k.Clear(context.WithoutCancel(ctx), k.Door)) }()
	sign := k.sign(a.Asking, os.O_RDWR|os.O_CREATE)
	defer sign.Close()
	if err := errors.Join(os.MkdirAll(k.signs(), 0o700), sign.Lock()); err != nil {
		return false, err
	}
	r, err := k.Door.Submit(ctx, k.Tool, call)
	if _, refused := errors.AsType[*door.Refusal](err); refused {
		return false, nil
	}
	if err == nil {
		err = k.Waiting(r.ID)
	}
	if err == nil {
		r, err = k.Door.Wait(ctx, r.ID)
	}
	return err == nil && r.State == request.Done, err
}

// Clear withdraws what Codex has asked and no longer waits for. Only the worker calls it, and while it asks nothing.
func (t Tool) Clear(ctx context.Context, d *door.Door) error {
	open, err := d.List(ctx, store.RequestFilter{Key: key, States: []request.State{request.Waiting, request.Approved}})
	errs := []error{err, os.RemoveAll(t.signs())}
	for _, r := range open {
		if _, err := d.Withdraw(ctx, r.ID, gone); !errors.As(err, new(*door.StateError)) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
