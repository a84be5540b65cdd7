package relay

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"porta/test/model"
	"porta/test/relayed"
	"porta/test/rig"
)

// chat is the official MCP client for TypeScript, signed in to a relay.
type chat struct {
	*rig.World
	calls   *json.Encoder
	results *json.Decoder
}

func newChat(w *rig.World, r *relayed.Relay) chat {
	modules := filepath.Join(rig.Repository(), "test", "tools", "node_modules")
	w.Use("node")
	w.Must(os.CopyFS(w.Workspace, os.DirFS(filepath.Join(rig.Repository(), "test", "relay", "chat"))))
	w.Must(os.Symlink(modules, w.Path("node_modules")))
	w.Exec(rig.Need(w, filepath.Join(modules, ".bin", "tsc"))).OK()

	cmd := w.Command(rig.Need(w, "node"), "dist/chat.mjs", r.URL+"/mcp", r.Porta("consent").OK().Line())
	stdin, err := cmd.StdinPipe()
	w.Must(err)
	stdout, err := cmd.StdoutPipe()
	w.Must(err)
	cmd.Stderr = w.Output()
	w.Must(cmd.Start())
	w.Cleanup(func() { _, _ = stdin.Close(), cmd.Wait() })
	return chat{w, json.NewEncoder(stdin), json.NewDecoder(stdout)}
}

func (c chat) call(tool string, args relayed.Args) relayed.Task {
	c.Helper()
	var result struct {
		IsError           bool
		Content           json.RawMessage
		StructuredContent relayed.Task
	}
	c.Must(c.calls.Encode(relayed.Args{"name": tool, "arguments": args}))
	if c.Must(c.results.Decode(&result)); result.IsError {
		c.Fatalf("%s: %s", tool, result.Content)
	}
	return result.StructuredContent
}

// follow waits until a task is in a state.
func (c chat) follow(t relayed.Task, state string) relayed.Task {
	c.Helper()
	c.Eventually("the task is "+state, func() bool {
		if t.State != state {
			t = c.call("get_task", relayed.Args{"task_id": t.ID, "wait_seconds": 10, "known_state": t.State})
		}
		return t.State == state || t.Ended()
	})
	if t.State != state {
		c.Fatalf("the task should be %s: %+v", state, t)
	}
	return t
}

func TestFromAChatToCodexAndBack(t *testing.T) {
	h := newCodexHome(t, "")
	r := relayed.Start(rig.New(t), "")
	relayed.StartWorker(h.World, r.URL, r.WorkerToken)
	c := newChat(rig.New(t), r)

	h.model.Play(model.Script{Commands: []string{"echo second >> notes.txt", model.Escalate("git commit -qam 'Add a line'")}, Final: "I added a line."})
	edit := c.call("submit_task", relayed.Args{"workspace": "project", "instruction": "Add a line to the notes.", "idempotency_key": "edit"})
	edit = c.follow(edit, "awaiting_local_approval")
	asked := h.Waiting()
	if !strings.HasSuffix(edit.ApprovalURL, "/requests/"+asked.ID) {
		t.Errorf("the chat is sent to %q", edit.ApprovalURL)
	}
	h.Approve(asked.ID).OK().Says("git commit")
	if edit = c.follow(edit, "succeeded"); edit.Result != "I added a line." || h.Read("notes.txt") != "first\nsecond\n" {
		t.Fatalf("the edit ended as %+v: %q", edit, h.model.Results())
	}
	h.Shell("git log --oneline").Says("Add a line")
	editRun := rig.Decode[[]struct{ ID string }](h.Porta("runs", "--json").OK())[0].ID

	h.model.Play(model.Script{Final: "It says second."})
	more := c.call("continue_task", relayed.Args{"task_id": edit.ID, "instruction": "What does it say?", "idempotency_key": "more"})
	if more = c.follow(more, "succeeded"); more.Result != "It says second." || more.ThreadID != edit.ThreadID || !h.model.Saw("Add a line to the notes.") {
		t.Errorf("the thread should go on: %+v", more)
	}

	command, lives := h.lingering()
	h.play(command)
	slow := c.call("submit_task", relayed.Args{"workspace": "project", "instruction": "Take your time.", "idempotency_key": "slow"})
	h.Eventually("a process lingers", lives)
	if c.follow(c.call("cancel_task", relayed.Args{"task_id": slow.ID}), "cancelled"); lives() {
		t.Error("a process outlived its task")
	}

	h.Porta("undo", editRun).OK()
	if notes := h.Read("notes.txt"); notes != "first\n" {
		t.Errorf("after the undo, the notes are %q", notes)
	}
}
