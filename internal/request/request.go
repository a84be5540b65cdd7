// Package request defines what waits at the door: a call, frozen together with
// the plan that a person reads, and the states of its life.
package request

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"porta/internal/mask"
	"porta/internal/policy"
)

// Call is what a caller wants done.
type Call struct {
	Tool   string          `json:"tool"`
	Caller policy.Caller   `json:"caller"`
	Args   json.RawMessage `json:"args"` // A JSON object.
	Files  []File          `json:"files,omitempty"`
	// Key names the thing acted on, such as a branch. A new request supersedes
	// the waiting one of the same workspace and key.
	Key string `json:"key,omitempty"`
	// After is a key: this call does not execute while a request with that key is open.
	After string `json:"after,omitempty"`
	// Unquoted keeps the call's words out of the log, because a canary is among them.
	Unquoted bool `json:"unquoted,omitempty"`
	// Run is the run that made the call, if any. Asking again from another run is asking the same thing.
	Run string `json:"-"`
	// TraceID joins the call's lines in the log to the caller's own records.
	TraceID string `json:"-"`
	// Personal is what the log must not show of the conversation's person.
	Personal *mask.Known `json:"-"`
	// Values is Args, parsed by strictjson. The door fills it in if the source has not.
	Values map[string]any `json:"-"`
}

// File is bytes that travel with a call. The hash covers them through their digest.
type File struct {
	Name   string `json:"name"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
	Data   []byte `json:"-"`
}

// NewFile freezes data under a name that is unique within its call.
func NewFile(name string, data []byte) File {
	return File{Name: name, Size: int64(len(data)), SHA256: Digest(data), Data: data}
}

// File returns the bytes of the named file, or nil.
func (c Call) File(name string) []byte {
	for _, f := range c.Files {
		if f.Name == name {
			return f.Data
		}
	}
	return nil
}

// FileBytes returns the size of all the call's files.
func (c Call) FileBytes() (total int64) {
	for _, f := range c.Files {
		total += f.Size
	}
	return total
}

// Plan is what a tool would do with a call. Its text is raw: it is made safe when shown.
type Plan struct {
	// Sentence says what will happen, in one line that holds no word of the model's.
	Sentence string `json:"sentence"`
	// Destination is where the effect lands: a URL, or a program.
	Destination string `json:"destination,omitempty"`
	// Definition stands for the tool's configuration: if it changes, waiting requests are stale.
	Definition string   `json:"definition,omitempty"`
	Warnings   []string `json:"warnings,omitempty"`
	Fields     []Field  `json:"fields,omitempty"`
	// HasEvidence says that the tool has more to show, too long to freeze. See door.Witness.
	HasEvidence bool `json:"evidence,omitempty"`
	// Facts is what the tool looked up for its rule. Only what the sentence shows of them is frozen.
	Facts map[string]any `json:"-"`
}

// Field is one thing that the person sees below the sentence.
type Field struct {
	Name  string `json:"name"`
	Value string `json:"value,omitempty"`
	// File names one of the call's files, to be shown whole in place of Value.
	File string `json:"file,omitempty"`
	// Quoted marks the agent's own words.
	Quoted bool   `json:"quoted,omitempty"`
	Format Format `json:"format,omitempty"`
}

// Content is everything that an approval covers.
type Content struct {
	Call
	Plan
	Effect policy.Effect `json:"effect"`
}

// Freeze returns the content's one encoding: content read back from it freezes
// to the same bytes. A request's hash is its Digest.
func (c Content) Freeze() ([]byte, error) {
	encoded, err := json.Marshal(c)
	if err != nil {
		return nil, err
	}
	canonical := jsontext.Value(encoded)
	err = canonical.Format() // Refuses duplicate keys, and spells each string one way.
	return canonical, err
}

// Remains returns what is kept of the content once the rest is erased.
func (c Content) Remains() Content {
	return Content{Call{Tool: c.Tool, Caller: c.Caller, Key: c.Key}, Plan{Sentence: c.Sentence}, c.Effect}
}

// Digest returns the SHA-256 of data, in hexadecimal.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// State is where a request stands in its life.
type State string

// A request is Waiting, then Denied, Expired, Cancelled or Approved. An
// approved one goes Running, then Done, Failed or Unknown.
const (
	Waiting   State = "waiting"
	Denied    State = "denied"    // A person said no.
	Expired   State = "expired"   // Nobody answered, or executed it, in time.
	Cancelled State = "cancelled" // Superseded, stale or withdrawn.
	Approved  State = "approved"
	Running   State = "running"
	Done      State = "done"
	Failed    State = "failed"
	Unknown   State = "unknown" // The effect started, and may or may not have happened.
)

// Ended reports whether the state is final.
func (s State) Ended() bool { return s != Waiting && s != Approved && s != Running }

// Request is a call at the door, or past it.
type Request struct {
	Content
	ID       string
	State    State
	Hash     string
	Approver policy.Approver
	// Rule is the key that decided the call. It is known only to the call that made or found the request.
	Rule string
	// Note is something porta knows beyond the content, such as an earlier attempt's fate.
	Note string

	Created, Expires, Ended time.Time

	// ApprovedHash is the hash that the person saw when they approved.
	ApprovedHash string
	// Executor names the lock that the executing process holds while it lives.
	Executor string
	// Result is the tool's output, or the owner's answer.
	Result []byte
	// Reason says why it ended other than Done; for Denied, in the person's words.
	Reason string
}

// Erased reports whether the request's exact content is no longer kept.
func (r *Request) Erased() bool { return r.Args == nil }

// Intact reports whether the content and the files, which must be loaded, still have the request's hash.
func (r *Request) Intact() bool {
	for _, f := range r.Files {
		if Digest(f.Data) != f.SHA256 {
			return false
		}
	}
	frozen, err := r.Freeze()
	return err == nil && Digest(frozen) == r.Hash
}
