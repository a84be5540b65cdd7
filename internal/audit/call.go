package audit

import (
	"encoding/json"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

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

// Encode returns c as the log stores it. Marshal would be a fortieth of a call's time.
func (c *Call) Encode() Encoded {
	out := append(make([]byte, 0, 768), `{"size":`...)
	out = strconv.AppendInt(out, int64(c.Size), 10)
	text := func(before, value string) {
		out, _ = jsontext.AppendQuote(append(out, before...), value) // It mends what is not UTF-8.
	}
	for _, field := range [...][2]string{
		{`,"profile":`, c.Profile}, {`,"actor":`, c.Actor}, {`,"conversation":`, c.Conversation}, {`,"digest":`, c.Digest},
	} {
		if field[1] != "" {
			text(field[0], field[1])
		}
	}
	if text(`,"excerpt":`, c.Excerpt); c.Tainted {
		out = append(out, `,"tainted":true`...)
	}
	opening, closing := `,"checks":[{"rule":`, "}"
	for _, check := range c.Checks {
		text(opening, check.Rule)
		text(`,"source":`, check.Source)
		before, after := `,"values":[`, `,"result":`
		for _, value := range check.Values {
			text(before, value)
			before, after = ",", `],"result":`
		}
		text(after, check.Result)
		opening, closing = `},{"rule":`, "}]}"
	}
	return Encoded(append(out, closing...))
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
