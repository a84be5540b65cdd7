package request

import (
	"encoding/json"
	"time"

	"porta/internal/policy"
)

// JSON is a request as --json prints it, and as the API gives it.
type JSON struct {
	ID        string          `json:"id"`
	State     State           `json:"state"`
	Tool      string          `json:"tool"`
	Args      json.RawMessage `json:"args"`
	Text      string          `json:"text"`
	Hash      string          `json:"hash"`
	Approver  policy.Approver `json:"approver"`
	Created   time.Time       `json:"created"`
	Expires   time.Time       `json:"expires"`
	Result    string          `json:"result"`
	Reason    string          `json:"reason,omitempty"`
	Effect    policy.Effect   `json:"effect"`
	Workspace string          `json:"workspace,omitempty"`
	Run       string          `json:"run,omitempty"`
	Ended     time.Time       `json:"ended,omitzero"`
}

// JSON returns r with the text of its page.
func (r *Request) JSON(text string) JSON {
	return JSON{
		ID: r.ID, State: r.State, Tool: r.Tool, Args: r.Args, Text: text, Hash: r.Hash, Approver: r.Approver,
		Created: r.Created, Expires: r.Expires, Result: string(r.Result), Reason: r.Reason,
		Effect: r.Effect, Workspace: r.Caller.Workspace, Run: r.Run, Ended: r.Ended,
	}
}
