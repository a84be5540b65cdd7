package codex

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"porta/internal/render"
)

// maxWaiting bounds the approvals that wait at one time.
const maxWaiting = 32

// The requests of the server's that are implemented.
const (
	commandApproval = "item/commandExecution/requestApproval"
	changeApproval  = "item/fileChange/requestApproval"
)

// Approval is Codex asking to step outside its own sandbox, once: to run Command, or to make Changes.
type Approval struct {
	Method  string
	Command string
	Dir     string // The command's.
	Changes []Change
	Reason  string
}

// Change is what would happen to one file.
type Change struct {
	Diff    string // Unified.
	Deletes string // Its path, if it would be deleted.
}

type itemKey struct{ ThreadID, ItemID string }

type verdict struct {
	Decision string `json:"decision"`
}

// serve answers a request of the server's, or has it answered in its turn.
func (s *session) serve(ctx context.Context, m incoming) error {
	approval, implemented := s.approvalIn(m)
	if !implemented || len(s.waiting) == maxWaiting {
		const methodNotFound = -32601
		if err := s.send(outgoing{ID: m.ID, Error: &rpcError{methodNotFound, "porta does not implement this request"}}); err != nil {
			return err
		}
		return s.owner.Observe(Event{Kind: Refused, Method: m.Method})
	}
	s.waiting <- struct{}{}
	ctx, withdraw := context.WithCancel(ctx)
	s.withdraw.Store(string(m.ID), withdraw)
	earlier, answered := s.lastAsk, make(chan struct{})
	s.lastAsk = answered
	s.asking.Go(func() {
		if earlier != nil {
			<-earlier
		}
		if err := s.ask(ctx, m.ID, approval); err != nil && ctx.Err() == nil {
			s.fail(err)
		}
		s.withdraw.Delete(string(m.ID))
		withdraw()
		<-s.waiting
		close(answered)
	})
	return nil
}

func (s *session) ask(ctx context.Context, id json.RawMessage, approval Approval) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	approved, err := s.owner.Approve(ctx, approval)
	if err != nil {
		return err
	}
	answer := verdict{"decline"}
	if approved {
		answer.Decision = "accept" // Never for the session, and never as a rule.
	}
	return s.send(outgoing{ID: id, Result: &answer})
}

// approvalIn reads a request. It is implemented only if a person can be shown all that accepting it would allow.
func (s *session) approvalIn(m incoming) (a Approval, implemented bool) {
	p, err := decode[struct {
		itemKey
		Kind, Command, Cwd, Reason, GrantRoot string
		NetworkApprovalContext                *struct{}
	}](m.Params)
	a = Approval{Method: m.Method, Reason: p.Reason}
	switch {
	case err != nil:
	case m.Method == commandApproval && (p.Kind == "" || p.Kind == "command") && p.NetworkApprovalContext == nil:
		a.Command, a.Dir = p.Command, p.Cwd
	case m.Method == changeApproval && p.GrantRoot == "":
		for _, c := range s.changes[p.itemKey] { // The request has none: they came with its item.
			a.Changes = append(a.Changes, c.shown())
		}
	}
	return a, a.Command != "" || a.Changes != nil
}

// change is a Change as the server tells it.
type change struct {
	Path string
	Kind struct {
		Type     string
		MovePath string `json:"move_path"`
	}
	Diff string // The whole content of a file that is added or deleted, and otherwise hunks.
}

// shown returns the change with a diff in which no path or content can pass for another file's heading.
func (c change) shown() (shown Change) {
	var diff strings.Builder
	from, to := render.Line(c.Path), render.Line(c.Path)
	lines, mark := strings.Count(strings.TrimSuffix(c.Diff, "\n"), "\n")+1, ""
	switch {
	case c.Kind.Type == "add":
		fmt.Fprintf(&diff, "--- /dev/null\n+++ %s\n@@ -0,0 +1,%d @@\n", to, lines)
		mark = "+"
	case c.Kind.Type == "delete":
		fmt.Fprintf(&diff, "--- %s\n+++ /dev/null\n@@ -1,%d +0,0 @@\n", from, lines)
		mark, shown.Deletes = "-", c.Path
	case c.Kind.MovePath != "":
		to = render.Line(c.Kind.MovePath)
		c.Diff = strings.TrimSuffix(c.Diff, "\n\nMoved to: "+c.Kind.MovePath)
		fallthrough
	default:
		fmt.Fprintf(&diff, "--- %s\n+++ %s\n", from, to)
	}
	for line := range strings.Lines(c.Diff) {
		diff.WriteString(mark + strings.TrimSuffix(line, "\n") + "\n")
	}
	shown.Diff = diff.String()
	return shown
}
