package codex

import (
	"os"
	"path/filepath"
)

type hello struct {
	Client client `json:"clientInfo"`
}

type client struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// settings are the parameters of thread/start and thread/resume.
type settings struct {
	Thread       string `json:"threadId,omitempty"`
	ExcludeTurns bool   `json:"excludeTurns,omitempty"`
	Dir          string `json:"cwd"`
	Sandbox      string `json:"sandbox"`
	Policy       string `json:"approvalPolicy"`
	Reviewer     string `json:"approvalsReviewer"`
	Config       config `json:"config"`
}

type config struct {
	Projects map[string]project `json:"projects"`
}

type project struct {
	Trust string `json:"trust_level"`
}

func settingsFor(dir string) settings {
	return settings{
		Dir: dir, Sandbox: "workspace-write", Policy: "on-request", Reviewer: "user",
		// A trusted project's own .codex folder could widen the sandbox, and start programs outside it.
		Config: config{map[string]project{dir: {"untrusted"}}},
	}
}

// opened is the reply to either.
type opened struct {
	Thread   struct{ ID string }
	Dir      string `json:"cwd"`
	Sandbox  struct{ Type string }
	Policy   any    `json:"approvalPolicy"` // A name, or a table of exceptions.
	Reviewer string `json:"approvalsReviewer"`
}

func (o opened) keepsTo(want settings) bool {
	return (o.Sandbox.Type == "workspaceWrite" || o.Sandbox.Type == "readOnly") &&
		o.Policy == want.Policy && o.Reviewer == want.Reviewer && o.Dir == want.Dir
}

type turnStart struct {
	Thread string  `json:"threadId"`
	Input  []input `json:"input"`
}

type input struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// inputs returns what Codex is told. It does not load the AGENTS.md of an untrusted project, so a new thread is sent to read it.
func (t Turn) inputs() []input {
	inputs := []input{{"text", t.Instruction}}
	if _, err := os.Lstat(filepath.Join(t.Dir, "AGENTS.md")); err == nil && t.Thread == "" {
		inputs = append(inputs, input{"text", "First read the workspace's AGENTS.md, and follow it."})
	}
	return inputs
}
