package control

import (
	"bytes"
	"encoding/json"

	"porta/internal/request"
	"porta/internal/toolbox"
)

// A connection carries one query, as a line of JSON, and then replies: any number with text, and one without.

type verb string

const (
	verbCall  verb = "call"
	verbAsk   verb = "ask"
	verbInbox verb = "inbox"
	verbGet   verb = "get"
	verbShow  verb = "show"
	verbWait  verb = "wait"
	// After the reply to this one, the connection carries MCP as stdio would.
	verbMCP verb = "mcp"
)

type query struct {
	Verb verb `json:"verb"`
	// Subject is the tool, the question, the request's id or the profile.
	Subject string    `json:"subject"`
	Args    arguments `json:"args,omitempty"`
}

type arguments []toolbox.Argument

// UnmarshalJSON refuses a long list before it is built, since an empty argument takes twenty times its bytes.
func (a *arguments) UnmarshalJSON(list []byte) error {
	const commasEach = 3 // Values are base64, and hold none.
	if bytes.Count(list, []byte(",")) >= commasEach*toolbox.MaxWords {
		return toolbox.ErrTooManyWords
	}
	return json.Unmarshal(list, (*[]toolbox.Argument)(a))
}

type reply struct {
	Text     []byte             `json:"text,omitempty"`
	Request  *request.Request   `json:"request,omitempty"`
	Requests []*request.Request `json:"requests,omitempty"`
	Error    string             `json:"error,omitempty"`
	Hint     string             `json:"hint,omitempty"`
}
