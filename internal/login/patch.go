package login

import (
	"bytes"
	"encoding/json"
)

// patch returns the JSON object document with the members of changes put in,
// object into object. Members that changes does not name stay as they are.
func patch(document, changes []byte) ([]byte, error) {
	var members, changed map[string]json.RawMessage
	if !bytes.HasPrefix(changes, []byte("{")) {
		return changes, nil
	}
	if err := json.Unmarshal(document, &members); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(changes, &changed); err != nil {
		return nil, err
	}
	for name, change := range changed {
		member, err := patch(members[name], change)
		if err != nil {
			return nil, err
		}
		members[name] = member
	}
	return json.MarshalIndent(members, "", "  ")
}
