package audit

import (
	"encoding/json"

	"porta/internal/policy"
)

// Call is what the log keeps of a call: enough to explain its decision and to
// recognise its arguments, but not the arguments themselves.
type Call struct {
	Profile      string `json:"profile,omitempty"`
	Actor        string `json:"actor,omitempty"`
	Conversation string `json:"conversation,omitempty"`
	Tainted      bool   `json:"tainted,omitempty"`

	// Size, Digest and Excerpt are of the arguments. The digest is keyed, so it cannot
	// confirm a guess, and the excerpt is masked.
	Size    int    `json:"size"`
	Digest  string `json:"digest"`
	Excerpt string `json:"excerpt"`

	Checks []policy.Check `json:"checks,omitempty"`
}

// Encoded is a part of an event as JSON, in the bytes that the chain covers.
type Encoded string

// Encode returns c as the log stores it.
func (c Call) Encode() Encoded {
	encoded, _ := json.Marshal(c) // It holds only text and numbers.
	return Encoded(encoded)
}

// Decode returns the Call.
func (e Encoded) Decode() (c Call, err error) {
	err = json.Unmarshal([]byte(e), &c)
	return c, err
}

// MarshalJSON implements json.Marshaler.
func (e Encoded) MarshalJSON() ([]byte, error) { return []byte(e), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (e *Encoded) UnmarshalJSON(data []byte) error {
	*e = Encoded(data)
	return nil
}
