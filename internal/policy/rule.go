package policy

import "time"

// Effect says how much harm a tool can do.
type Effect string

// The effects, from harmless to harmful.
const (
	Read         Effect = "read"         // Changes nothing and tells no outsider anything.
	Write        Effect = "write"        // Can be taken back.
	Irreversible Effect = "irreversible" // Cannot be taken back.
	Delete       Effect = "delete"       // Destroys one thing.
)

// Approver says whose answer opens the door.
type Approver string

// The approvers.
const (
	Customer Approver = "customer" // Whoever is in the conversation.
	Staff    Approver = "staff"
	Owner    Approver = "owner" // The person whose machine porta runs on.
)

// Rule is all that policy knows of a tool. Its zero value asks the owner.
type Rule struct {
	Effect    Effect
	Approver  Approver
	Require   []*Expression
	Meters    []Meter
	AskWhen   []AskWhen
	AllowWhen *Expression
	// Observe has calls executed whatever the verdict, which is only logged.
	Observe bool
	// Expires is how long a request may wait; zero is the door's default.
	Expires time.Duration
}

// AskWhen sends the calls for which a condition holds to one approver.
type AskWhen struct {
	If       *Expression
	Approver Approver
}

// Meter is a quota or a budget: at most Max within any span of Per, for each of By.
type Meter struct {
	// Sum is what one call adds to a budget. A quota has none, and counts calls.
	Sum *Expression
	Max int64
	Per time.Duration
	By  Scope
}

// Scope says who shares a meter.
type Scope string

// The scopes.
const (
	ByAccount Scope = "account"
	ByActor   Scope = "actor"
	ByAll     Scope = "all"
)

// Caller is who makes a call. It comes from porta, never from an argument.
type Caller struct {
	Account string `json:"account"`
	Profile string `json:"profile,omitempty"`
	// Actor is the member of staff who acts on the account, if any.
	Actor        string `json:"actor,omitempty"`
	Conversation string `json:"conversation,omitempty"`
	// Language is that of the conversation's person, if the application has named one.
	Language Language `json:"language,omitempty"`
	// Workspace is the folder whose porta.toml governs the call.
	Workspace string `json:"workspace,omitempty"`
	// Tainted holds once the caller may have read text that an attacker wrote.
	Tainted bool `json:"-"`
	// Past is set only while a call is decided, and only if its expressions ask.
	Past *Past `json:"-"`
}

// OwnerIn returns the caller for a run, or for the command line, in a workspace.
func OwnerIn(workspace string) Caller {
	return Caller{Account: string(Owner), Workspace: workspace, Tainted: true}
}

// Input is what a rule's expressions can see.
type Input struct {
	Caller Caller
	Args   map[string]any
	// Facts holds, by name, what porta itself looked up for the call.
	Facts map[string]any
}
